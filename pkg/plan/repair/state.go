// Package repair plans for an Octavia that is busy, stuck or in ERROR, and says when a write has to wait. It is pure.
package repair

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Planner has the rules.
type Planner struct {
	*rule.View
	State *State
}

const (
	// A change that fails after this long did not reach the amphora. Others fail within seconds.
	stallAfter = 2 * time.Minute
	// A change that takes this long is slower than the monitor. That is remembered for slowLasts, or until one of ours is quicker.
	slowChange, slowLasts = 10 * time.Second, 4 * time.Hour
	// While a change is pending we look more often than this, unless Octavia cannot be read.
	longestGap = 90 * time.Second
)

// State is what one process has seen of Octavia's work on a load balancer. It can be copied.
type State struct {
	// change is the one that is under way, and stall the last that stalled, until that is mended.
	change change
	stall  *stall
	// slowUntil is how long this load balancer's changes count as slow.
	slowUntil time.Time
	// When each condition was first seen; zero while it does not hold.
	leftPendingSince, partPendingSince time.Time
	refused                            refusals
	// lastSeen is the time of the latest observation, and listeners has their revisions then.
	lastSeen  time.Time
	listeners string
}

// change is a time for which the load balancer, its pool or its monitor has been pending.
type change struct {
	since, lastSeen time.Time
	// failedBefore names the parts that have been in ERROR throughout.
	failedBefore []string
	// accepted is set if it began with a write of ours that Octavia accepted, and restoresService if that write did.
	accepted, restoresService bool
	// knownAt is the latest time at which any request showed it, and revision is from the latest observation.
	knownAt  time.Time
	revision string
}

// stall is a change that stayed pending for minutes and then failed.
type stall struct {
	change change
	ended  time.Time
	part   string
}

// RecordWrite takes a write that may have happened.
func (s *State) RecordWrite(now time.Time, d rule.Decision, err error) {
	if !d.Step.Action.InKubernetes() {
		s.change = change{since: now, knownAt: now, accepted: err == nil, restoresService: d.RestoresService}
	}
	s.refused.record(now, d, err)
}

// RecordStillPending notes that the change which we are waiting for is not over.
func (s *State) RecordStillPending(now time.Time) { s.change.knownAt = now }

// PendingSince returns when the change that is under way began, or zero.
func (s *State) PendingSince() time.Time { return s.change.since }

// ChangesAreSlow reports whether a write to this load balancer may take longer than its monitor does.
func (s *State) ChangesAreSlow(now time.Time) bool { return now.Before(s.slowUntil) }

// SlowUntil returns when ChangesAreSlow ends or ended. It is zero unless our latest change was slow.
func (s *State) SlowUntil() time.Time { return s.slowUntil }

// RecordObservation takes an observation.
func (s *State) RecordObservation(now time.Time, snapshot lb.Snapshot, model lb.Model) {
	// After a gap, a part that is pending may well be so for another change.
	listeners := snapshot.ListenerRevision + " " + snapshot.OthersRevision
	if now.Sub(s.lastSeen) > longestGap && listeners != s.listeners {
		s.partPendingSince = time.Time{}
	}
	s.lastSeen, s.listeners = now, listeners
	if snapshot.Pool.Monitor != nil {
		s.refused.monitorsAt = time.Time{}
	}
	lb.TrackSince(&s.leftPendingSince, now, snapshot.LeftPending())
	lb.TrackSince(&s.partPendingSince, now, otherPartPending(snapshot, model))
	if snapshot.Busy() {
		s.change.goesOn(now, snapshot)
	} else {
		s.changeEnded(now, failedParts(snapshot))
	}
}

func (c *change) goesOn(now time.Time, snapshot lb.Snapshot) {
	// After a gap, only an unchanged revision shows that this is still the same change.
	if now.Sub(c.knownAt) > longestGap && (c.lastSeen.IsZero() || c.revision != snapshot.Revision) {
		*c = change{}
	}
	failed := failedParts(snapshot)
	if !c.lastSeen.IsZero() { // a reading can straddle the change's end, and show its failure early
		failed = slices.DeleteFunc(failed, func(part string) bool { return !slices.Contains(c.failedBefore, part) })
	}
	lb.TrackSince(&c.since, now, true)
	c.knownAt, c.revision, c.lastSeen, c.failedBefore = now, snapshot.Revision, now, failed
}

func (s *State) changeEnded(now time.Time, failed []string) {
	ended := s.change
	s.change = change{}
	if ended.accepted {
		s.slowUntil = time.Time{}
		if ended.knownAt.Sub(ended.since) >= slowChange {
			s.slowUntil = now.Add(slowLasts)
		}
	}
	newly := slices.IndexFunc(failed, func(part string) bool { return !slices.Contains(ended.failedBefore, part) })
	switch {
	case newly >= 0 && ended.lastSeen.Sub(ended.since) >= stallAfter:
		s.stall = &stall{ended, now, failed[newly]}
	case s.stall == nil:
	case !slices.Contains(failed, s.stall.part), newly < 0 && !ended.lastSeen.IsZero():
		// The part has been repaired, or a change such as a failover has gone through.
		s.stall = nil
	}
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

func failedParts(s lb.Snapshot) (parts []string) {
	for _, part := range partsOf(s) {
		if part.status == lb.Failed {
			parts = append(parts, part.name)
		}
	}
	return parts
}

// otherPartPending reports on the parts that Snapshot.Busy leaves out. Octavia would
// take a write, but something is under way. OVN leaves listeners pending for good.
func otherPartPending(s lb.Snapshot, model lb.Model) bool {
	return s.OthersPending && model != lb.OVN || s.Pool.Count(func(m lb.Member) bool { return m.Provisioning.Pending() }) > 0
}
