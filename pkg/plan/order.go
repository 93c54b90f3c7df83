// Package plan decides the one next step for a load balancer, from what was observed and what is wanted.
// It is pure: the engine takes the step, observes again and asks again.
//
// The rules are in the planners repair, rotation, monitor and listener. This file has the order between them.
package plan

import (
	"cmp"

	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// order lists every stage, with the modes that it runs in. The first decision stands.
func (p planners) order() (safety, goal []stage) {
	safety = []stage{ // These keep what lbhealth has put in place from causing an outage, even in a pause or without the lease.
		{always, p.standByIfDeleting},
		{guard | restore, p.monitor.SettleIfUntouched}, // somebody else's probe is not ours to withdraw
		{always, p.repair.Unstick},
		{tune | guard | leave, p.monitor.AbortRetimedTrial}, // has seconds, so it does not wait for Octavia
		{always, p.waitWhileBusy},
		{tune, p.repair.DoWithoutMonitor},
		{always, p.monitor.FinishSwap}, // the stages below assume that there is a monitor
		{always, p.rotation.ContinueReturn},
		{always, p.rotation.EndUnsafeDisable},
		{tune | guard, p.monitor.WidenCodes}, // has seconds, and helps every member
		{tune | guard | restore, p.rotation.PutBackNeeded},
		{tune | guard, p.unlessHeld(p.rotation.PutBackOutliers)},
		{leave, p.monitor.CutTrialShort},
		{tune | guard | leave, p.monitor.JudgeTrial}, // before Guard, as a failed trial earns the longer retry delay
		{tune | leave, p.drainDuringTrial},
		{tune | guard | leave, p.monitor.FinishTrial}, // waits for most of a minute
		{tune | guard, p.monitor.Guard},
		{restore, p.monitor.FailOpen},
		{tune | guard | restore, p.rotation.EndKeepOutIfNeeded},
		{leave, p.rotation.PutBackBeforeLeaving},
		{leave, p.rotation.FollowOnOtherPorts},
		{restore, p.monitor.AbandonTrial},
		{tune | guard | leave, p.monitor.StoreWithdrawal}, // service first, bookkeeping second
	}
	goal = []stage{ // These bring the load balancer to the policy, or back to what it was.
		{always, p.monitor.CleanUpTrial},
		{leave, p.waitUntilSafeToExit},
		{guard, p.postponeRestore},
		{tune | restore, p.standByIfPaused},
		{tune | restore, p.repair.BlockInError},
		{tune | restore, p.repair.BlockAfterStall}, // before RepairPool, which would hold up the amphora's failover
		{tune, p.rotation.Reconcile},               // before the waits below: a departing server loses etcd within seconds
		{tune | restore, p.rotation.FollowOnOtherPorts},
		{tune | restore, p.blockOnUnknownTags}, // before every write of the pool's tags
		{tune | restore, p.repair.RepairPool},
		{tune, p.rotation.WaitForReturn},
		{tune, p.stopIfRefused(p.monitor.Maintain)},
		{restore, p.rotation.PutBackAll},
		{restore, p.monitor.RemoveScouts},
		{restore, p.rotation.EndReturn},
		{restore, p.monitor.Restore},
		{tune | restore, p.rotation.EndKeepOut},
		{tune, p.stopIfRefused(p.monitor.Tune)},
		{tune | restore, p.rotation.WaitForKeptOut},
		{tune, p.stopIfRefused(p.listener.Tune)}, // after the monitor's changes, whose scouts its reload would spoil
		{restore, p.listener.Restore},
		{tune, p.monitor.Explain},
		{restore, p.rotation.WaitForReturn},
		{restore, p.monitor.RemoveRecords}, // last, since they say what to restore
	}
	return safety, goal
}

// decide runs the stages, and then asks what has to come before the step, and whether it has to wait.
func (p planners) decide() *rule.Decision {
	d := p.firstDecision()
	if d.Kind != rule.Acting {
		return d
	}
	d = cmp.Or(p.rotation.PutBackFirst(d), d)
	d = cmp.Or(p.repair.RepairMonitorFirst(d), d)
	d = cmp.Or(p.repair.RepairPoolFirst(d), d)
	return cmp.Or(p.hold(d), p.repair.StopFight(d), d)
}

// hold returns the wait that takes the place of a step for which the load balancer is in no state.
func (p planners) hold(d *rule.Decision) *rule.Decision {
	if d.Kind != rule.Acting {
		return nil
	}
	if held := p.repair.HoldAfterStall(d); held != nil || d.RestoresService || p.monitor.State.JustStartedTrial() || p.Snapshot.LeftPending() {
		return held
	}
	return cmp.Or(p.repair.WaitForOtherParts(), p.repair.WaitIfAmphoraMayBeDead(), p.rotation.WaitWhileAside(d))
}
