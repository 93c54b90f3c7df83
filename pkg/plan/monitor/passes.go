package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// When a member fails the probe, either the member is sick or the probe does not
// suit it. It is sick if it has passed before, or if the watch saw it well and now does not.
// That holds even if its Machine is ready: Cluster API can be minutes behind, or down.

// A new server is soon either passing or unready. One that fails for this long while its Machine is ready may have been hardened.
const newMemberMayFailFor = 2 * time.Minute

// memberHistory is what this process has seen of one member under the present probe.
type memberHistory struct {
	// onlineSince is set while the member is ONLINE, and failingSince while it fails although its Machine is ready.
	onlineSince, failingSince time.Time
	// longestOnline is kept for each timing: under the trial's slow timings a dead
	// member stays ONLINE for 45 s, which must not count as passing. The slice is never changed.
	longestOnline []timeOnline
	// foundOnline is set if it was ONLINE when this process first looked.
	foundOnline bool
}

type timeOnline struct {
	under  lb.Timing
	length time.Duration
}

// wasOnline returns the list with this time in it, if it is the longest under its timing.
func wasOnline(list []timeOnline, t timeOnline) []timeOnline {
	if slices.ContainsFunc(list, func(old timeOnline) bool { return old.under == t.under && old.length >= t.length }) {
		return list
	}
	return append(slices.DeleteFunc(slices.Clone(list), func(old timeOnline) bool { return old.under == t.under }), t)
}

func (s *State) followMembers(o rule.Observation) {
	pool, monitor, busy := o.Snapshot.Pool, o.Snapshot.Pool.Monitor, o.Snapshot.Busy()
	if monitor == nil || monitor.Type == lb.TCP {
		return
	}
	probe := record.Narrowed(monitor).Probe
	if !probe.Covers(s.membersOf) {
		s.members = nil
	}
	// A new member, and every member under a new monitor, is ONLINE before it has been
	// checked. But what a process finds at its start has almost surely been so for long.
	settledLongAgo := o.First && o.Stored.Phase(monitor) == record.Steady
	members := make(map[string]memberHistory, len(pool.Members))
	for _, m := range pool.Members {
		h, machine := s.members[m.ID], pool.MachineOf(m, o.Cluster)
		if o.NewChecks {
			h.onlineSince, h.failingSince = time.Time{}, time.Time{}
		}
		online := m.Healthy() && monitor.Working() && !busy && !record.IsWidened(monitor)
		lb.TrackSince(&h.onlineSince, o.Now, online)
		lb.TrackSince(&h.failingSince, o.Now, m.Failing() && machine.Ready && !machine.Departing())
		if online {
			h.longestOnline = wasOnline(h.longestOnline, timeOnline{monitor.Timing, o.Now.Sub(h.onlineSince)})
			h.foundOnline = h.foundOnline || settledLongAgo
		}
		members[m.ID] = h
	}
	s.members, s.membersOf = members, probe
}

// proofTakes is how long ONLINE has to last to mean that the member passes:
// the monitor's slowest ejection, and the time for Octavia to hear of it.
func (p Planner) proofTakes(t lb.Timing) time.Duration {
	detection := tuning.Predict(p.Want.Model, lb.Settings{Probe: p.Monitor.Probe, Timing: t}, p.Snapshot.ConnectTimeout).WorstDetect()
	return min(detection, time.Hour) + p.Options.Heartbeat
}

func (p Planner) hasPassed(m lb.Member) bool {
	h := p.State.members[m.ID]
	proves := func(t timeOnline) bool { return t.length >= p.proofTakes(t.under) }
	return h.foundOnline || p.passRecorded(m) || slices.ContainsFunc(h.longestOnline, proves)
}

func (p Planner) passRecorded(m lb.Member) bool {
	passes := p.Record.Passes
	return passes != nil && p.Probe().Covers(passes.Probe) && passes.Members.Has(m)
}

// passesOf returns the record of the pool's members that match. Those that have left drop out.
func (p Planner) passesOf(passed func(lb.Member) bool) *record.Passes {
	members := record.ListOf(p.Pool.Select(passed))
	slices.Sort(members)
	return &record.Passes{Probe: p.Probe(), Members: members}
}

// withdrawIfNewMemberFails withdraws a probe that a new member never passes although its Machine is ready.
func (p Planner) withdrawIfNewMemberFails() *rule.Decision {
	if p.StatusesRefuted() {
		return nil
	}
	for _, m := range p.Pool.Members {
		if since := p.failsOnlyTheProbeSince(m); !since.IsZero() && p.Since(since) >= p.mayFailFor(m) {
			return p.withdraw(record.NewMemberFailed, "member %s has never passed %s, although its Machine is ready", m.Name, p.Monitor.Probe)
		}
	}
	return nil
}

// failsOnlyTheProbeSince returns when a member began to fail the probe with no sign of being sick. It is zero for any other member.
func (p Planner) failsOnlyTheProbeSince(m lb.Member) time.Time {
	since, v := p.State.members[m.ID].failingSince, p.VerdictOn(m)
	switch {
	case since.IsZero() || p.hasPassed(m):
		return time.Time{}
	case v.State.SeemsWell():
		return lb.Later(since, v.Since)
	case v.SeenWell && v.Connected(): // the watch saw it fall sick
		return time.Time{}
	}
	return since
}

// mayFailFor is how long a new member has to pass the probe. That is short if clients may soon have no other server.
func (p Planner) mayFailFor(m lb.Member) time.Duration {
	switch {
	case p.Pool.Count(func(other lb.Member) bool { return other.Healthy() && !p.Departing(other) }) == 0:
		return 0
	case record.IsWidened(p.Monitor): // the others are ONLINE even if they are sick, and this one may yet pass the wider codes
		return p.ReadmissionTakes(m) + p.Options.Heartbeat
	}
	return newMemberMayFailFor
}

func (p Planner) keepsRecordOfPasses() bool {
	return p.Tuning() && p.Probing() && p.Monitor.Probe == p.Want.Settings.Probe && p.Snapshot.HasTags() && !p.Suspended && !p.SkipBookkeeping
}

// recordPasses stores who has passed, for the next process. It can wait
// while all is well, which spares the one-shot commands a write.
func (p Planner) recordPasses() *rule.Decision {
	if !p.keepsRecordOfPasses() {
		return nil
	}
	unrecorded := p.Pool.Select(func(m lb.Member) bool { return p.hasPassed(m) && !p.passRecorded(m) })
	canWait := !slices.ContainsFunc(unrecorded, lb.Member.Failing) && p.Since(p.History.FirstSeen) < p.proofTakes(p.Monitor.Timing)
	if len(unrecorded) == 0 || canWait {
		return nil
	}
	r := p.Record
	r.Passes = p.passesOf(p.hasPassed)
	return p.Store(r, lb.RecordPasses, lb.InSync, "record that %d members have passed %s", len(r.Passes.Members), p.Monitor.Probe).About(strings.Join(r.Passes.Members, " "))
}

// NextLook returns when time alone may change a decision, or zero.
func (p Planner) NextLook() (next time.Duration) {
	if !p.Probing() {
		return 0
	}
	if p.StatusesRefuted() {
		next = rule.AskEndpointAgain // Octavia's statuses will not change if the endpoint stops answering
	}
	if p.Tuning() && p.Pool.Count(func(m lb.Member) bool { return !p.failsOnlyTheProbeSince(m).IsZero() }) > 0 {
		return rule.AskEndpointAgain
	}
	unrecorded := func(m lb.Member) bool { return m.Healthy() && !p.passRecorded(m) }
	if p.keepsRecordOfPasses() && len(p.Record.Unknown) == 0 && p.Pool.Count(unrecorded) > 0 {
		return rule.Soonest(next, p.proofTakes(p.Monitor.Timing))
	}
	return next
}
