package plan

import (
	"cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// trialUnfinished carries a recorded trial to its end, one way or the other.
func trialUnfinished(s *situation) *Decision {
	if s.Snapshot.Provisioning == lb.Failed || len(s.memory.unknown) > 0 {
		return nil
	}
	switch s.phase() {
	case Recorded:
		return s.beginTrial(s.memory.trial)
	case OnTrial:
		return s.judge(s.memory.trial)
	}
	return nil
}

// beginTrial makes way for the probe, if this pass recorded the trial and has
// not tried yet. Otherwise CAPO made a monitor first, or lbhealth stopped.
func (s *situation) beginTrial(t *trial) *Decision {
	pass := s.Progress.pass
	if pass.armed && !pass.deleted && !pass.updated {
		if s.monitor.Type == t.probe.Type {
			return s.updateTo(s.trialSettings(t), lb.WrongProbe).committing()
		}
		return s.remove(lb.WrongProbe)
	}
	if d := poolEmptied(s); d != nil {
		return d
	}
	if s.SafetyOnly && !pass.armed {
		return postponed() // it may be the trial of a leader that we cannot see
	}
	reason := lb.SwapInterrupted
	if pass.unsupported {
		reason = lb.ProviderLacksHTTPS
	}
	m := s.memory.reject(s.Input, t.probe, reason, "")
	return s.remember(m, reason, "%s %s", t.probe, rejections[reason])
}

// trialSettings are those that the trial's probe is put in force with.
func (s *situation) trialSettings(t *trial) lb.Settings {
	return lb.Settings{Probe: t.probe, Timing: s.Progress.scouting.timing}
}

// judge takes the scouts' verdict.
// A trial runs to its end even if another probe is wanted by then.
func (s *situation) judge(t *trial) *Decision {
	if !s.monitor.Working() {
		if sc := s.Progress.scouting; sc.planned == 0 || sc.sent {
			return s.withdraw(lb.SwapInterrupted, "a change failed before the scouts had proved %s", t.probe)
		}
		if d := s.unlessFighting(s.updateTo(s.trialSettings(t), lb.MonitorInError)); d.Verdict == Act {
			return d.committing()
		}
		return s.withdraw(lb.TrialFailed, "Octavia cannot put %s in force", t.probe)
	}
	failed := s.pool.Count(func(m lb.Member) bool { return t.served(m) && !s.departing(m) && m.Failing() })
	switch {
	case s.statusesRefuted():
	case failed > t.spare || emptied(s.pool):
		return s.withdraw(lb.TrialFailed, "%d of the %d members that served before fail %s", failed, len(t.serving), t.probe)
	case s.endpointKeepsClosing():
		return s.withdraw(lb.TrialFailed, "the API endpoint stopped answering under %s", t.probe)
	}
	if d := cmp.Or(s.scoutsObject(t), memberDeparting(s), s.scoutsAwaited(t)); d != nil {
		return d
	}
	m := s.memory.trialPassed().handedOver(s.monitor)
	m.passes = s.passesOf(func(m lb.Member) bool { return s.hasPassed(m) || s.Progress.scouting.passed(m.ID) })
	return s.remember(m, lb.TrialPassed, "end the trial: the members pass %s", t.probe)
}
