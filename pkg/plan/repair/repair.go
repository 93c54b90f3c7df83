package repair

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// leftPendingAfter tells a status that was left behind from a change that has just begun.
const leftPendingAfter = 4 * time.Second

// Unstick repeats an update whose end was lost. Octavia marks an object
// pending only after it has called the provider, and OVN's can report the end
// before that. A pool then refuses every write to its members, CAPO's too, for good.
func (p Planner) Unstick() *rule.Decision {
	if !p.OnOVN() || !p.Snapshot.LeftPending() || p.Cluster.Paused {
		return nil
	}
	what, intent, step := "pool", lb.UnstickPool, p.unchangedPool()
	if !p.Pool.Provisioning.Pending() {
		what, intent, step = "monitor", lb.UnstickMonitor, lb.Step{Monitor: p.UnchangedMonitor()}
	}
	if p.Since(p.State.leftPendingSince) < leftPendingAfter {
		return rule.Wait(rule.Clock, lb.Changing, rule.PollAgain, "the %s is pending, but its load balancer is not", what)
	}
	d := rule.Act(intent, lb.Changing, step, "update the %s, which Octavia left pending", what)
	if p.StopFight(d) != nil {
		return nil // it counts as stuck
	}
	return d
}

// RepairPool repeats the pool's update. After one that failed, Octavia answers
// 409 to every write to the monitor or a member, CAPO's too, until one succeeds.
func (p Planner) RepairPool() *rule.Decision {
	if p.Pool.Provisioning != lb.Failed {
		return nil
	}
	if p.MonitorFailsEveryChange() {
		return rule.Block(lb.LoadBalancerStuck, rule.LookAgain, "the pool is in ERROR, which locks its monitor, whose timings %s make every update of the pool fail; "+
			"the cloud's operator has to set the pool's provisioning status to ACTIVE. %s", p.Monitor.Timing, p.factsForOperator())
	}
	return rule.Act(lb.RepairPool, lb.Changing, p.unchangedPool(), "update the pool, which is in ERROR")
}

// RepairPoolFirst returns the pool's repair, if the step could not get past its ERROR.
func (p Planner) RepairPoolFirst(d *rule.Decision) *rule.Decision {
	locked := []lb.Action{lb.UpdateMonitor, lb.DeleteMonitor, lb.CreateMonitor, lb.UpdateMember, lb.AddScouts, lb.RemoveScout}
	repair := p.RepairPool()
	if repair == nil || !slices.Contains(locked, d.Step.Action) {
		return nil
	}
	repair.RestoresService, repair.MustFinish = d.RestoresService, d.MustFinish
	return repair
}

// RepairMonitorFirst returns the monitor's repair, if the step writes to the pool or a member. Each
// change renders the amphora's whole configuration, so what made the monitor fail
// would fail the pool too, and a pool in ERROR locks the monitor for good.
func (p Planner) RepairMonitorFirst(d *rule.Decision) *rule.Decision {
	// Another probe that was never in force needs a trial, if that is at all possible.
	suspect := p.MonitorFailsEveryChange() || p.monitorInError() && p.Monitor.Type == lb.TCP
	if !suspect || d.RestoresService || p.Pool.Provisioning == lb.Failed || d.Step.Action != lb.UpdatePool && d.Step.Action != lb.UpdateMember {
		return nil
	}
	// The original settings may be unrecorded yet, so as little as possible changes.
	want := p.UnchangedMonitor()
	if p.Cluster.Spec != nil {
		want.Timing = p.Cluster.Spec.Timing
	} else if p.MonitorFailsEveryChange() {
		want.Timing = lb.CAPODefault().Timing
	}
	return rule.Act(lb.RepairMonitor, lb.Changing, lb.Step{Monitor: want}, "update the monitor: %s -> %s", p.Monitor, &want)
}

// unchangedPool returns an update that changes nothing but the pool's status.
func (p Planner) unchangedPool() lb.Step { return lb.Step{Algorithm: p.Pool.Algorithm} }

func (p Planner) monitorInError() bool {
	return p.Monitor != nil && p.Monitor.Provisioning == lb.Failed && !p.OnOVN()
}

// MonitorFailsEveryChange reports whether the monitor has timings that fail every change but its own repair or deletion.
func (p Planner) MonitorFailsEveryChange() bool {
	return p.monitorInError() && !HAProxyAccepts(p.Monitor.Timing)
}

// HAProxyAccepts reports whether HAProxy takes the timings. Octavia takes more.
func HAProxyAccepts(t lb.Timing) bool {
	return t.Delay >= 1 && t.Delay <= tuning.MaxDelay && t.Timeout <= tuning.MaxDelay
}
