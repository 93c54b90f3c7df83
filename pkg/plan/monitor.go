package plan

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// monitorMissing gives an unmonitored pool a monitor. Only the pass that deleted
// the last one for a trial may create the trial's probe: after a crash, nobody
// has just run the preflight.
func monitorMissing(s *situation) *Decision {
	if s.phase() != Unmonitored {
		return nil
	}
	if d := broken(s); d != nil {
		return d
	}
	// Without this, somebody else deleted the monitor, and making one is tuning like any other.
	midSwap := s.Progress.deletedMonitor != "" || s.memory.trial != nil
	switch {
	case s.Want.Restore && s.restoreTarget().Type == "" && !s.SafetyOnly:
		return nil
	case !midSwap && s.Cluster.Paused:
		return paused(s)
	case !midSwap && s.SafetyOnly, s.Want.Restore && s.restoreTarget().Type == "":
		return postponed()
	}
	pass, reason := s.Progress.pass, lb.MonitorMissing
	want := lb.Monitor{Name: s.pool.Name, Settings: lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: s.timing()}}
	switch {
	case s.Want.Restore:
		if !pass.unsupported {
			want.Probe = s.restoreTarget().Probe
		}
	case s.memory.trial != nil && pass.armed && !pass.unsupported:
		want.Settings, reason = s.trialSettings(s.memory.trial), lb.WrongProbe
	case s.fallsBack() && !pass.fallbackRefused:
		want.Probe = *s.memory.fallback
	case !midSwap && s.memory.identity == nil:
		if d := s.beforeFirstMonitor(); d != nil {
			return d
		}
	}
	if id := s.memory.identity; id != nil {
		want.Name, want.Tags = id.name, id.tags
	}
	d := act(reason, lb.Step{Action: lb.CreateMonitor, Monitor: want}, "create the monitor: %s", want.Settings)
	d.scouted = reason == lb.WrongProbe
	if midSwap {
		return d.urgently()
	}
	return d
}

// fallsBack reports whether the probe from before our trial is to come back, in place of TCP.
// One with a path does so only at once, since it is known to pass only as of the trial's start.
func (s *situation) fallsBack() bool {
	f := s.memory.fallback
	return f != nil && (f.Path == "" || s.Progress.deletedMonitor != "")
}

// beforeFirstMonitor handles a pool from which we have never deleted a monitor.
func (s *situation) beforeFirstMonitor() *Decision {
	if s.Cluster.Provisioning {
		return wait(lb.ClusterProvisioning, lookAgain, "CAPO has not made the monitor yet")
	}
	return s.remember(s.memory.keeping(nil), lb.MonitorMissing, "record that the pool had no monitor")
}

// tagsNotHandedOver gives a deleted monitor's tags to a successor that CAPO made without them.
func tagsNotHandedOver(s *situation) *Decision {
	if id := s.memory.identity; id == nil || s.monitor == nil || id.from == s.monitor.ID {
		return nil
	}
	owed := s.memory.tagsOwed(s.monitor)
	if len(owed) == 0 {
		return s.remember(s.memory.handedOver(s.monitor), lb.InSync, "record that the new monitor has the old one's tags")
	}
	want := *s.monitor
	want.Tags = slices.Concat(want.Tags, owed)
	return act(lb.MonitorDrifted, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "give the monitor the tags of the one before it")
}
