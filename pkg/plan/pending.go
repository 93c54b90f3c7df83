package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Octavia pushes every change to the amphora. If it cannot reach the agent there,
// the load balancer stays pending for 10 to 30 minutes and the changed part ends in
// ERROR. Only a failover helps, and none can start while a change is pending.

const (
	stuckAfter = 5 * time.Minute
	// A change that fails after this long did not reach the amphora. Others fail within seconds.
	stallAfter = 2 * time.Minute
	// stallDelay leaves the cloud's operator time for a failover.
	stallDelay = 4 * time.Hour
	// A change that takes this long is slower than the monitor. That is remembered for slowLasts, or until one of ours is quicker.
	slowChange, slowLasts = 10 * time.Second, 4 * time.Hour
	// While a change is pending we look more often than this, unless Octavia cannot be read.
	longestGap = 90 * time.Second
)

// change is the last write that this process sent to Octavia.
type change struct {
	at        time.Time
	action    lb.Action
	requestID string
}

// pendingSpell is a time for which the load balancer, or a part of it, has been pending.
type pendingSpell struct {
	since, lastSeen time.Time
	// failedBefore names the parts that have been in ERROR throughout.
	failedBefore []string
	// accepted is set if it began with a write of ours that Octavia accepted, and urgent if that write was.
	accepted, urgent bool
	// knownAt is the latest time at which any request showed it, and revision is from the latest observation.
	knownAt  time.Time
	revision string
}

// stall is a change that stayed pending for minutes and then failed.
type stall struct {
	spell pendingSpell
	ended time.Time
	part  string
}

// StillPending notes that the change which we are waiting for is not over.
func (p *Progress) StillPending(now time.Time) { p.pending.knownAt = now }

func (p *Progress) sawPending(now time.Time, s lb.Snapshot) {
	failed := failedParts(s)
	if s.Busy() {
		// After a gap, only an unchanged revision shows that this is still the same change.
		if now.Sub(p.pending.knownAt) > longestGap && (p.pending.lastSeen.IsZero() || p.pending.revision != s.Revision) {
			p.pending = pendingSpell{}
		}
		p.pending.knownAt, p.pending.revision = now, s.Revision
		if !p.pending.lastSeen.IsZero() { // a reading can straddle the change's end, and show its failure early
			failed = slices.DeleteFunc(failed, func(part string) bool { return !slices.Contains(p.pending.failedBefore, part) })
		}
		mark(&p.pending.since, now, true)
		p.pending.lastSeen, p.pending.failedBefore = now, failed
		return
	}
	spell := p.pending
	p.pending = pendingSpell{}
	if spell.accepted {
		p.slowUntil = time.Time{}
		if spell.knownAt.Sub(spell.since) >= slowChange {
			p.slowUntil = now.Add(slowLasts)
		}
	}
	newly := slices.IndexFunc(failed, func(part string) bool { return !slices.Contains(spell.failedBefore, part) })
	switch {
	case newly >= 0 && spell.lastSeen.Sub(spell.since) >= stallAfter:
		p.stall = &stall{spell, now, failed[newly]}
	case p.stall == nil:
	case !slices.Contains(failed, p.stall.part), newly < 0 && !spell.lastSeen.IsZero():
		// The part has been repaired, or a change such as a failover has gone through.
		p.stall = nil
	}
}

func failedParts(s lb.Snapshot) (parts []string) {
	for _, part := range partsOf(s) {
		if part.status == lb.Failed {
			parts = append(parts, part.name)
		}
	}
	return parts
}

type part struct {
	name   string
	status lb.Provisioning
}

func partsOf(s lb.Snapshot) []part {
	parts := []part{{"pool " + s.Pool.ID, s.Pool.Provisioning}}
	if m := s.Pool.Monitor; m != nil {
		parts = append(parts, part{"monitor " + m.ID, m.Provisioning})
	}
	for _, m := range s.Pool.Members {
		parts = append(parts, part{"member " + m.ID, m.Provisioning})
	}
	return parts
}

// minorPartPending reports on the parts that Snapshot.Busy leaves out. Octavia would
// take a write, but something is under way. OVN leaves listeners pending for good.
func minorPartPending(s lb.Snapshot, model lb.Model) bool {
	return s.OthersPending && model != lb.OVN || s.Pool.Count(func(m lb.Member) bool { return m.Provisioning.Pending() }) > 0
}

func busy(s *situation) *Decision {
	if !s.Snapshot.Busy() {
		return nil
	}
	return s.awaitOctavia(s.Progress.pending.since)
}

func (s *situation) awaitOctavia(since time.Time) *Decision {
	if s.elapsed(since) < stuckAfter {
		return wait(lb.LoadBalancerBusy, pollAgain, "Octavia is carrying out a change")
	}
	return block(lb.LoadBalancerStuck, lookAgain, "the load balancer has been pending since %s or before; only the cloud's operator can release it. %s", stamp(since), s.forOperator())
}

func broken(s *situation) *Decision {
	if s.Snapshot.Provisioning != lb.Failed {
		return nil
	}
	return block(lb.LoadBalancerInError, lookAgain, "the load balancer is in ERROR, where Octavia takes no change; the cloud's operator has to fail it over. %s", s.forOperator())
}

// stalled leaves the load balancer alone after a stall, since each write would block a failover again.
func stalled(s *situation) *Decision {
	st := s.Progress.stall
	if st == nil || s.Want.Model == lb.OVN || s.elapsed(st.ended) >= stallDelay {
		return nil
	}
	return block(lb.LoadBalancerStuck, stallDelay-s.elapsed(st.ended),
		"a change stayed pending from %s to %s and then failed, so Octavia cannot reach the amphora; it needs a failover, for the cloud's operator to run: "+
			"openstack loadbalancer failover %s. lbhealth starts no change before %s, since each would block that. %s",
		stamp(st.spell.since), stamp(st.ended), s.Snapshot.ID, stamp(st.ended.Add(stallDelay)), s.forOperator())
}

// unlessHeldBack keeps a write from a load balancer that is in no state for it.
// An urgent one goes ahead, unless it is an urgent one that has just stalled.
func (s *situation) unlessHeldBack(d *Decision) *Decision {
	if d.Verdict != Act {
		return d
	}
	if held := stalled(s); held != nil && (!d.Urgent || s.Progress.stall.spell.urgent) {
		return held
	}
	if d.Urgent || s.Progress.pass.armed || s.Snapshot.LeftPending() {
		return d
	}
	if minorPartPending(s.Snapshot, s.Want.Model) {
		return s.awaitOctavia(s.Progress.minorPendingSince)
	}
	return cmp.Or(amphoraMayBeDead(s), s.putBackMayBeNeeded(d), d)
}

// forOperator has all that the cloud's operator will ask for.
func (s *situation) forOperator() string {
	l := s.Snapshot
	facts := []string{fmt.Sprintf("load balancer %.64s (%.100s) is %.20s, in project %.64s, region %.40s, provider %.40s",
		l.ID, l.Name, l.Provisioning, l.ProjectID, cmp.Or(l.Region, "default"), l.Provider)}
	const mostParts = 4
	for i, part := range partsOf(l) {
		if (i == 0 || part.status != lb.Active) && len(facts) <= mostParts {
			facts = append(facts, fmt.Sprintf("%.80s is %.20s", part.name, part.status))
		}
	}
	if c := s.Progress.lastChange; !c.at.IsZero() {
		facts = append(facts, fmt.Sprintf("lbhealth's last write was %s at %s, request id %s", c.action, stamp(c.at), cmp.Or(c.requestID, "unknown")))
	}
	return "For the operator: " + strings.Join(facts, "; ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
