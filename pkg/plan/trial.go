package plan

import (
	"cmp"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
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
	if sc := s.Progress.scouting; sc.planned > 0 && !sc.sent {
		return lb.Settings{Probe: t.probe, Timing: sc.timing}
	}
	return lb.Settings{Probe: t.probe, Timing: s.timing()}
}

// judge takes the scouts' verdict, and watches any member that has none.
// A trial runs to its end even if another probe is wanted by then.
func (s *situation) judge(t *trial) *Decision {
	if !s.monitor.Working() {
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
	case s.Progress.dark || s.endpointKeepsClosing():
		return s.withdraw(lb.TrialFailed, "the API endpoint stopped answering under %s", t.probe)
	}
	if d := cmp.Or(s.scoutsObject(t), memberDeparting(s), s.scoutsAwaited(t)); d != nil {
		return d
	}
	watched := !s.scoutsSuffice(t)
	if watched {
		if d := s.membersWatched(t); d != nil {
			return d
		}
	}
	m := s.memory.trialPassed().handedOver(s.monitor)
	m.passes = s.passesOf(func(m lb.Member) bool {
		return s.hasPassed(m) || s.Progress.scouting.passed(m.ID) || watched && m.Healthy() && t.served(m)
	})
	return s.remember(m, lb.TrialPassed, "end the trial: the members pass %s", t.probe)
}

// membersWatched waits for as long as it could take a member to fail the probe and
// Octavia to say so. Members start at full health, so an early ONLINE proves nothing.
func (s *situation) membersWatched(t *trial) *Decision {
	if s.Progress.scouting.planned > 0 && s.tuning() && s.isPatient(s.monitor.Timing) {
		if d := wrongTiming(s); d != nil && s.unlessFighting(d).Verdict != Blocked {
			return d
		}
	}
	length, elapsed := s.trialLength(), s.elapsed(s.Progress.trialSince)
	proven := s.pool.Count(lb.Member.Healthy) > 0
	switch {
	case elapsed < length || !proven && elapsed < 2*length:
		return wait(lb.OnTrial, pollAgain, "watching the members under %s for %s", s.monitor, length)
	case !proven:
		return s.withdraw(lb.TrialFailed, "Octavia shows no member passing %s", t.probe)
	}
	return nil
}

func (s *situation) trialLength() time.Duration {
	return tuning.Predict(s.Want.Model, s.monitor.Settings, s.Snapshot.ConnectTimeout).WorstDetect() + 2*s.Options.Heartbeat
}

// trialIsOver reports whether the probe is about to get its verdict.
func (s *situation) trialIsOver() bool {
	return s.phase() == OnTrial && s.elapsed(s.Progress.trialSince) >= s.trialLength()
}
