package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// leftPatience tells a status that was left behind from a change that has just begun.
const leftPatience = 4 * time.Second

// leftPending repeats an update whose end was lost. Octavia marks an object
// pending only after it has called the provider, and OVN's can report the end
// before that. A pool then refuses every write to its members, CAPO's too, for good.
func leftPending(s *situation) *Decision {
	if s.Want.Model != lb.OVN || !s.Snapshot.LeftPending() || s.Cluster.Paused {
		return nil
	}
	what, step := "pool", s.poolAsItIs()
	if !s.pool.Provisioning.Pending() {
		what, step = "monitor", lb.Step{Action: lb.UpdateMonitor, Monitor: s.monitorAsItIs()}
	}
	if s.elapsed(s.Progress.leftSince) < leftPatience {
		return wait(lb.LeftPending, pollAgain, "the %s is pending, but its load balancer is not", what)
	}
	if d := s.unlessFighting(act(lb.LeftPending, step, "update the %s, which Octavia left pending", what)); d.Verdict == Act {
		return d
	}
	return nil // it counts as stuck
}

// poolInError repeats the pool's update. After one that failed, Octavia answers
// 409 to every write to the monitor or a member, CAPO's too, until one succeeds.
func poolInError(s *situation) *Decision {
	if s.pool.Provisioning != lb.Failed {
		return nil
	}
	if s.poisoned() {
		return block(lb.PoolInError, lookAgain, "the pool is in ERROR, which locks its monitor, whose timings %s make every update of the pool fail; "+
			"the cloud's operator has to set the pool's provisioning status to ACTIVE. %s", s.monitor.Timing, s.forOperator())
	}
	return act(lb.PoolInError, s.poolAsItIs(), "update the pool, which is in ERROR")
}

// poolRepairedFirst puts the pool's repair before a step that could not get past it.
func (s *situation) poolRepairedFirst(d *Decision) *Decision {
	repair := poolInError(s)
	if repair == nil || !slices.Contains([]lb.Action{lb.UpdateMonitor, lb.DeleteMonitor, lb.CreateMonitor, lb.UpdateMember, lb.AddScouts, lb.RemoveScout}, d.Step.Action) {
		return d
	}
	repair.Urgent, repair.Committed = d.Urgent, d.Committed
	return repair
}

// monitorRepairedFirst puts a monitor's repair before a write to its pool or a member. Each
// change renders the amphora's whole configuration, so what made the monitor fail
// would fail the pool too, and a pool in ERROR locks the monitor for good.
func (s *situation) monitorRepairedFirst(d *Decision) *Decision {
	// Another probe that was never in force needs a trial, if that is at all possible.
	suspect := s.poisoned() || s.monitorInError() && s.monitor.Type == lb.TCP
	if !suspect || d.Urgent || s.pool.Provisioning == lb.Failed || d.Step.Action != lb.UpdatePool && d.Step.Action != lb.UpdateMember {
		return d
	}
	// The original settings may be unrecorded yet, so as little as possible changes.
	want := s.monitorAsItIs()
	if s.Cluster.Spec != nil {
		want.Timing = s.Cluster.Spec.Timing
	} else if s.poisoned() {
		want.Timing = lb.CAPODefault().Timing
	}
	return act(lb.MonitorInError, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "update the monitor: %s -> %s", s.monitor, &want)
}

// poolAsItIs returns an update that changes nothing but the pool's status.
func (s *situation) poolAsItIs() lb.Step {
	return lb.Step{Action: lb.UpdatePool, Algorithm: s.pool.Algorithm}
}

// monitorAsItIs returns what an update must send to leave the monitor unchanged.
func (s *situation) monitorAsItIs() lb.Monitor {
	return lb.Monitor{ID: s.monitor.ID, Name: s.monitor.Name, Settings: s.monitor.Settings, Disabled: s.monitor.Disabled}
}

func (s *situation) monitorInError() bool {
	return s.monitor != nil && s.monitor.Provisioning == lb.Failed && s.Want.Model != lb.OVN
}

// poisoned reports whether the monitor is sure to fail every change but its own repair or deletion.
func (s *situation) poisoned() bool { return s.monitorInError() && !usable(s.monitor.Timing) }

// usable reports whether HAProxy takes the timings. Octavia takes more.
func usable(t lb.Timing) bool {
	return t.Delay >= 1 && t.Delay <= tuning.MaxDelay && t.Timeout <= tuning.MaxDelay
}
