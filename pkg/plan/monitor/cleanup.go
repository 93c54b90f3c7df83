package monitor

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// These rules take back what a trial has put in place, when it is over or nobody will be there to watch it.

// CutTrialShort ends our own trial at once. If its probe is wrong, that would empty the pool before the next process may have started.
func (p Planner) CutTrialShort() *rule.Decision {
	if p.Phase() != record.OnTrial || !p.ownsTrial() || p.scoutsHaveReported() {
		return nil
	}
	return p.withdraw(record.Interrupted, "%s, and cannot wait for the scouts of %s", rotation.WhyLeaving, p.Monitor.Probe)
}

// CleanUpTrial removes what a trial that is over has left: its timings, its scouts, and the backups that it made.
// It is for when Tune does not run.
func (p Planner) CleanUpTrial() *rule.Decision {
	if p.Tuning() && !p.Leaving || p.Want.Restore && !p.Cluster.Paused && !p.Leaving {
		return nil
	}
	if p.SafetyOnly || p.Monitor == nil || p.Record.Trial != nil || p.BalancerInError() {
		return nil
	}
	return rule.First(p.endTrialTimings, p.RemoveScouts, p.Rotation.EndKeepOut, p.Rotation.WaitForKeptOut)
}

// UnsafeToExit reports whether a swap, a trial or a withdrawal is unfinished. The input must have Leaving set.
func (p Planner) UnsafeToExit() bool {
	return rule.First(p.FinishSwap, p.CutTrialShort, p.JudgeTrial, p.FinishTrial, p.StoreWithdrawal, p.CleanUpTrial) != nil
}

// endTrialTimings does not wait for CAPO, which does nothing in a pause.
func (p Planner) endTrialTimings() *rule.Decision {
	switch spec := p.Cluster.Spec; {
	case p.Want.Restore || p.Record.Original == nil:
	case spec != nil && spec.Ours && spec.Owner == "" && p.isTrialTiming(spec.Timing):
		return p.setTimings()
	case p.Monitor.Working() && p.isTrialTiming(p.Monitor.Timing):
		return p.sendTimings(lb.EndTrialTimings)
	}
	return nil
}

// RemoveScouts removes the scouts of a trial that is over, each by its id: an update of all members would race with CAPO.
func (p Planner) RemoveScouts() *rule.Decision {
	if len(p.Pool.Scouts) == 0 {
		return nil
	}
	// When the scouts' creation fails, Octavia puts every member in ERROR, although they serve on.
	if failed := p.Pool.Select(lb.Member.InError); len(failed) > 0 && slices.ContainsFunc(p.Pool.Scouts, lb.Member.InError) {
		m := failed[0]
		return rule.Act(lb.RepairMember, lb.Changing, lb.Step{Subject: m.ID, Member: m}, "update member %s, which a failed change left in ERROR", m.Name)
	}
	scout := p.Pool.Scouts[0]
	return rule.Act(lb.DismissScout, lb.Changing, lb.Step{Subject: scout.ID, Member: scout}, "remove the scout for %s", cmp.Or(scout.Address, scout.Name))
}

// removeScoutsAfterTrial ends the trial's timings first, which matters more to clients.
func (p Planner) removeScoutsAfterTrial() *rule.Decision {
	if len(p.Pool.Scouts) > 0 && p.isTrialTiming(p.Monitor.Timing) {
		if d := p.setTimings(); d != nil && d.Kind != rule.Blocked && p.Repair.StopFight(d) == nil {
			return d
		}
	}
	return p.RemoveScouts()
}
