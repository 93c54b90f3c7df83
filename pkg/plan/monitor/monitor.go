// Package monitor plans a pool's health monitor: its timings, the swap to another probe with
// the scouts that prove it, the withdrawal of a probe that does harm, and the restore. It is pure.
package monitor

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/repair"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Planner has the rules. Each exported one is a stage of package plan.
type Planner struct {
	*rule.View
	State    *State
	Repair   repair.Planner
	Rotation rotation.Planner
}

// FinishSwap gives an unmonitored pool a monitor, and goes on with a withdrawal that any process has begun.
func (p Planner) FinishSwap() *rule.Decision {
	return rule.First(p.addMissingMonitor, p.finishWithdrawal)
}

// Guard takes back a probe that keeps clients from servers which could answer.
func (p Planner) Guard() *rule.Decision {
	return rule.First(
		p.withdrawIfRefused, // before FailOpen, which cannot name the cause
		p.FailOpen,
		p.withdrawIfWellServerEjected,
	)
}

// Maintain makes the changes that must not wait for CAPO, as Tune may.
func (p Planner) Maintain() *rule.Decision {
	return rule.First(p.narrowCodes, p.acceptMoreCodes, p.leaveUnsafeProbe, p.recordPasses, p.handOverTimings)
}

// Tune brings the timings, the algorithm and the probe to the policy.
func (p Planner) Tune() *rule.Decision {
	return rule.First(
		p.waitForTestScout,       // before the removal of scouts, which would take this one too
		p.removeScoutsAfterTrial, // before the next swap: a scout is never used twice
		p.swapBeforeTimings,      // a swap that can start now would change the timings again
		p.setTimings,
		p.recordOwnTimings, // after setTimings, whose own record would cover it
		p.copyTags,
		p.setAlgorithm,
		p.changeProbe, // after setTimings: CAPO must be done and asleep while the monitor is swapped
	)
}

// Explain says why Tune has nothing to do. It always decides.
func (p Planner) Explain() *rule.Decision {
	return rule.First(p.nextProbeStep, p.explainWidening, p.inSync)
}

// Restore brings back the original monitor and algorithm.
func (p Planner) Restore() *rule.Decision {
	return rule.First(
		p.restoreProbeType,               // before the timings: CAPO undoes those, but never our probe
		p.narrowCodes, p.explainWidening, // before restoreSettings, which would narrow the codes while every server fails
		p.handOverTimings, p.recordOwnTimings, // before restoreSettings, whose release of the spec hides who had set it
		p.restoreSettings,
		p.copyTags,
		p.restoreAlgorithm,
	)
}

func (p Planner) inSync() *rule.Decision {
	spec, want := p.Cluster.Spec, p.WantedTiming()
	switch {
	case spec == nil || spec.Owner == "" || spec.Timing == want:
		return rule.Settle(lb.InSync, "the monitor is %s", p.Monitor)
	case p.Cluster.Custody.Orphaned:
		return rule.Settle(lb.TimingsOwned, "the OpenStackCluster has the timings %s, which no manager claims, as when Git drops them under CAPO 0.15; "+
			"for lbhealth to set %s, %s", spec.Timing, want, p.howToClearSpec())
	}
	return rule.Settle(lb.TimingsOwned, "%s sets the timings to %s, and they stand; lbhealth recommends %s", spec.Owner, spec.Timing, want)
}

// allowedTiming returns the only numbers that may be sent to Octavia, but for the seconds that
// scouts need. Where CAPO enforces its spec, anything else would start a fight.
func (p Planner) allowedTiming() lb.Timing {
	switch {
	case p.Cluster.Spec != nil:
		return p.Cluster.Spec.Timing
	case p.Want.Restore:
		return p.original().Timing
	}
	return p.WantedTiming()
}

// sendTimings returns the step that gives the monitor the allowed timings, and puts it in force.
// Older OVN providers blank every timing that an update leaves out, so it has all four.
func (p Planner) sendTimings(intent lb.Intent) *rule.Decision {
	return p.update(lb.Settings{Probe: p.Monitor.Probe, Timing: p.allowedTiming()}, intent)
}

func (p Planner) update(settings lb.Settings, intent lb.Intent) *rule.Decision {
	want := lb.Monitor{ID: p.Monitor.ID, Name: p.Monitor.Name, Settings: settings}
	if p.Monitor.Provisioning == lb.Failed {
		intent = lb.RepairMonitor
	}
	return rule.Act(intent, lb.Changing, lb.Step{Monitor: want}, "update the monitor: %s -> %s", p.Monitor, &want)
}

func (p Planner) remove(intent lb.Intent, reason lb.Reason) *rule.Decision {
	return rule.Act(intent, reason, lb.Step{}, "delete the monitor: %s", p.Monitor).ToBeFinished()
}
