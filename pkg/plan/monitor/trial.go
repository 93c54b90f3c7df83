package monitor

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// A trial runs to its end even if another probe is wanted by then.

// trialPhase returns the phase, or nothing if this process can do nothing for a trial.
func (p Planner) trialPhase() record.Phase {
	if p.BalancerInError() || len(p.Record.Unknown) > 0 || p.Leaving && !p.ownsTrial() {
		return ""
	}
	return p.Phase()
}

// OnTrial reports whether FinishTrial has a probe to wait for.
func (p Planner) OnTrial() bool { return p.trialPhase() == record.OnTrial }

// JudgeTrial puts a recorded trial's probe in force, and withdraws it if members or scouts fail it.
func (p Planner) JudgeTrial() *rule.Decision {
	switch p.trialPhase() {
	case record.Recorded:
		return p.placeProbe()
	case record.OnTrial:
		return rule.First(p.repairTrialMonitor, p.withdrawIfMembersFail, p.withdrawIfScoutsFail)
	}
	return nil
}

// FinishTrial waits for the scouts, and records that they have proved the probe.
func (p Planner) FinishTrial() *rule.Decision {
	if !p.OnTrial() {
		return nil
	}
	if d := p.waitForScouts(); d != nil {
		return d
	}
	r := p.Record.PassTrial().WithoutCopiedTags(p.Monitor)
	r.Passes = p.passesOf(func(m lb.Member) bool { return p.hasPassed(m) || p.State.scouts.passed(m.ID) })
	return p.Store(r, lb.PassTrial, lb.Changing, "end the trial: the members pass %s", p.Record.Trial.Probe)
}

// placeProbe makes way for the probe, if this reconcile recorded the trial and has
// not tried yet. Otherwise CAPO made a monitor first, or lbhealth stopped.
func (p Planner) placeProbe() *rule.Decision {
	probe, ours := p.Record.Trial.Probe, p.State.reconcile.startedTrial
	tried := p.History.Writes.InThisReconcile(func(w *writes.Write) bool {
		return w.Step.Action == lb.DeleteMonitor || w.Step.Action == lb.UpdateMonitor
	})
	switch {
	case ours && !tried && p.Monitor.Type == probe.Type:
		return p.update(p.trialSettings(), lb.UpdateTrialMonitor).ToBeFinished()
	case ours && !tried:
		return p.remove(lb.RemoveMonitor, lb.Changing)
	}
	if d := p.FailOpen(); d != nil {
		return d
	}
	if p.SafetyOnly && !ours {
		return rule.Postpone() // it may be the trial of a leader that we cannot see
	}
	cause := record.Interrupted
	if p.probeRefused(lb.AddTrialMonitor, lb.AddMonitor) {
		cause = record.Unsupported
	}
	return p.storeRejection(p.reject(p.Record, probe, cause, ""), cause, "%s", cause.Describe(probe))
}

// trialSettings are those that the trial's probe is put in force with.
func (p Planner) trialSettings() lb.Settings {
	return lb.Settings{Probe: p.Record.Trial.Probe, Timing: p.State.scouts.timing}
}

// repairTrialMonitor repairs a monitor in ERROR, unless that would spoil the scouts' result.
func (p Planner) repairTrialMonitor() *rule.Decision {
	probe := p.Record.Trial.Probe
	switch {
	case p.Monitor.Working():
		return nil
	case !p.ownsTrial() || p.State.scouts.sent:
		return p.withdraw(record.Interrupted, "a change failed before the scouts had proved %s", probe)
	}
	if d := p.update(p.trialSettings(), lb.RepairMonitor); p.Repair.StopFight(d) == nil {
		return d.ToBeFinished()
	}
	return p.withdraw(record.TrialFailed, "Octavia cannot put %s in force", probe)
}

func (p Planner) withdrawIfMembersFail() *rule.Decision {
	t := p.Record.Trial
	failed := p.Pool.Count(func(m lb.Member) bool { return t.Serving.Has(m) && !p.Departing(m) && m.Failing() })
	switch {
	case p.StatusesRefuted():
	case failed > t.Spare || p.Pool.Emptied():
		return p.withdraw(record.TrialFailed, "%d of the %d members that served before fail %s", failed, len(t.Serving), t.Probe)
	case p.EndpointKeepsClosing():
		return p.withdraw(record.TrialFailed, "the API endpoint stopped answering under %s", t.Probe)
	}
	return nil
}
