package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// When a member fails the probe, either the member is sick or the probe does not
// suit it. One that has passed before is sick, whatever its Machine says: Cluster
// API can be minutes behind, or down. Only one that never passed points at the probe.

const (
	// A new server is soon either passing or unready. One that fails for this long
	// while its Machine is ready may have been hardened.
	suspectPatience = 2 * time.Minute
	suspectPoll     = 10 * time.Second
)

// memberHistory is what this process has seen of one member under the present probe.
type memberHistory struct {
	// onlineSince and suspectSince are zero unless the member is ONLINE, or fails while its Machine is ready.
	onlineSince, suspectSince time.Time
	// longestOnline is its longest unbroken time ONLINE under each of the timings that the monitor has had.
	// What proves a member under quick ones, a dead one can match under the scouts' patient ones.
	longestOnline map[lb.Timing]time.Duration
	// foundOnline is set if it was ONLINE when this process first looked.
	foundOnline bool
}

// sawMembers brings the histories up to date. It makes new maps, as Foresee shares the old ones.
func (p *Progress) sawMembers(now time.Time, s lb.Snapshot, c lb.Cluster, phase Phase, newChecks bool) {
	monitor := s.Pool.Monitor
	if monitor == nil || monitor.Type == lb.TCP {
		return
	}
	if probe := narrowed(monitor).Probe; probe != p.historyOf {
		if !probe.Covers(p.historyOf) {
			p.history = nil
		}
		p.historyOf = probe
	}
	// A new member, and every member under a new monitor, is ONLINE before it has been
	// checked. But what a process finds at its start has almost surely been so for long.
	settledLongAgo := p.firstSeen.IsZero() && phase == Steady && !s.Busy()
	history := make(map[string]memberHistory, len(s.Pool.Members))
	for _, m := range s.Pool.Members {
		h := p.history[m.ID]
		if newChecks {
			h.onlineSince, h.suspectSince = time.Time{}, time.Time{}
		}
		online := m.Healthy() && monitor.Working() && !s.Busy() && !isWidened(monitor)
		machine := s.Pool.MachineOf(m, c)
		mark(&h.onlineSince, now, online)
		mark(&h.suspectSince, now, m.Failing() && machine.Ready && !machine.Departing())
		if online {
			longest := map[lb.Timing]time.Duration{}
			maps.Copy(longest, h.longestOnline)
			longest[monitor.Timing] = max(longest[monitor.Timing], now.Sub(h.onlineSince))
			h.longestOnline, h.foundOnline = longest, h.foundOnline || settledLongAgo
		}
		history[m.ID] = h
	}
	p.history = history
}

// proofTakes is how long ONLINE has to last to mean that the member passes:
// the monitor's slowest ejection, and the time for Octavia to hear of it.
func (s *situation) proofTakes(t lb.Timing) time.Duration {
	detection := tuning.Predict(s.Want.Model, lb.Settings{Probe: s.monitor.Probe, Timing: t}, s.Snapshot.ConnectTimeout).WorstDetect()
	return min(detection, time.Hour) + s.Options.Heartbeat
}

func (s *situation) hasPassed(m lb.Member) bool {
	h := s.Progress.history[m.ID]
	for timing, online := range h.longestOnline {
		if online >= s.proofTakes(timing) {
			return true
		}
	}
	return s.passRecorded(m) || h.foundOnline
}

func (s *situation) passRecorded(m lb.Member) bool {
	record := s.memory.passes
	return record != nil && s.probe().Covers(record.probe) && slices.Contains(record.members, shortID(m.ID))
}

// passesOf returns the record of the pool's members that match. Those that have left drop out.
func (s *situation) passesOf(passed func(lb.Member) bool) *passes {
	record := &passes{probe: s.probe()}
	for _, m := range s.pool.Members {
		if passed(m) {
			record.members = append(record.members, shortID(m.ID))
		}
	}
	slices.Sort(record.members)
	return record
}

// probeSuspect withdraws a probe that a new member never passes although its
// Machine is ready. It does not wait if every member that passes is leaving.
func probeSuspect(s *situation) *Decision {
	suspect, since := s.longestSuspect()
	staying := s.pool.Count(func(m lb.Member) bool { return m.Healthy() && !s.departing(m) })
	if isWidened(s.monitor) {
		staying = 0 // ONLINE says nothing of them
	}
	if since.IsZero() || staying > 0 && s.elapsed(since) < suspectPatience || s.statusesRefuted() {
		return nil
	}
	return s.withdraw(lb.ReadyMemberFailing, "member %s has never passed %s, although its Machine is ready", suspect.Name, s.monitor.Probe)
}

func (s *situation) longestSuspect() (suspect lb.Member, since time.Time) {
	for _, m := range s.pool.Members {
		own := s.Progress.history[m.ID].suspectSince
		if !own.IsZero() && !s.hasPassed(m) && (since.IsZero() || own.Before(since)) {
			suspect, since = m, own
		}
	}
	return suspect, since
}

// recordsPasses reports whether this process is to keep the record of passes up to date.
func (s *situation) recordsPasses() bool {
	return s.tuning() && s.probing() && s.monitor.Probe == s.Want.Settings.Probe &&
		s.Snapshot.APIMinor >= tagsSince && !s.Suspended && !s.Progress.projected
}

func (s *situation) passUnrecorded(m lb.Member) bool { return s.hasPassed(m) && !s.passRecorded(m) }

// passesUnrecorded stores who has passed, for the next process. It can wait
// while all is well, which spares the one-shot commands a write.
func passesUnrecorded(s *situation) *Decision {
	if !s.recordsPasses() || s.pool.Count(s.passUnrecorded) == 0 {
		return nil
	}
	pressing := s.pool.Count(func(m lb.Member) bool { return s.passUnrecorded(m) && m.Failing() }) > 0
	if !pressing && s.elapsed(s.Progress.firstSeen) < s.proofTakes(s.monitor.Timing) {
		return nil
	}
	m := s.memory
	m.passes = s.passesOf(s.hasPassed)
	d := s.remember(m, lb.InSync, "record that %d members have passed %s", len(m.passes.members), s.monitor.Probe)
	if d != nil {
		d.subject = strings.Join(m.passes.members, " ")
	}
	return d
}

// nextLookAtPasses returns when a member may have proved itself or a suspect's time is up, or zero.
func (s *situation) nextLookAtPasses() time.Duration {
	if !s.tuning() || !s.probing() {
		return 0
	}
	if _, since := s.longestSuspect(); !since.IsZero() {
		return suspectPoll
	}
	unrecorded := func(m lb.Member) bool { return m.Healthy() && !s.passRecorded(m) }
	if s.recordsPasses() && len(s.memory.unknown) == 0 && s.pool.Count(unrecorded) > 0 {
		return s.proofTakes(s.monitor.Timing)
	}
	return 0
}
