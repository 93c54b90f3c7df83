package monitor

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// addMissingMonitor gives an unmonitored pool a monitor. Only the reconcile that deleted the last
// one for a trial may create the trial's probe: after a crash, nobody has just run the preflight.
func (p Planner) addMissingMonitor() *rule.Decision {
	if p.Monitor != nil || p.Leaving && p.State.deletedID == "" {
		return nil
	}
	if d := p.Repair.BlockInError(); d != nil {
		return d
	}
	// Without this, somebody else deleted the monitor, and making one is tuning like any other.
	midSwap := p.State.deletedID != "" || p.Record.Trial != nil
	restoresNone := p.Want.Restore && p.original().Type == ""
	switch {
	case restoresNone && !p.SafetyOnly:
		return nil
	case !midSwap && p.Cluster.Paused:
		return rule.Pause()
	case !midSwap && p.SafetyOnly, restoresNone:
		return rule.Postpone()
	}
	intent := lb.AddMonitor
	want := lb.Monitor{Name: p.Pool.Name, Settings: lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: p.allowedTiming()}}
	switch {
	case p.Want.Restore:
		if !p.probeRefused(lb.AddMonitor, lb.AddTrialMonitor) {
			want.Probe = p.original().Probe
		}
	case p.Record.Trial != nil && p.State.reconcile.startedTrial && !p.probeRefused(lb.AddTrialMonitor):
		want.Settings, intent = p.trialSettings(), lb.AddTrialMonitor
	case p.fallsBack() && !p.probeRefused(lb.AddMonitor):
		want.Probe = *p.Record.Fallback
	case !midSwap && p.Record.Identity == nil:
		if d := p.beforeFirstMonitor(); d != nil {
			return d
		}
	}
	if id := p.Record.Identity; id != nil {
		want.Name, want.Tags = id.Name, id.Tags
	}
	d := rule.Act(intent, lb.Changing, lb.Step{Monitor: want}, "create the monitor: %s", want.Settings)
	if midSwap {
		return d.ToRestoreService()
	}
	return d
}

// fallsBack reports whether the probe from before our trial is to come back, in place of TCP.
// One with a path does so only at once, since it is known to pass only as of the trial's start.
func (p Planner) fallsBack() bool {
	f := p.Record.Fallback
	return f != nil && (f.Path == "" || p.State.deletedID != "")
}

// beforeFirstMonitor handles a pool from which we have never deleted a monitor.
func (p Planner) beforeFirstMonitor() *rule.Decision {
	if p.Cluster.Provisioning {
		return rule.Wait(rule.Others, lb.ClusterProvisioning, rule.LookAgain, "CAPO has not made the monitor yet")
	}
	return p.Store(p.Record.WithOriginal(nil), lb.RecordOriginal, lb.Changing, "record that the pool had no monitor").About("no monitor")
}

// copyTags gives a deleted monitor's tags to a successor that CAPO made without them.
func (p Planner) copyTags() *rule.Decision {
	if id := p.Record.Identity; id == nil || p.Monitor == nil || id.From == p.Monitor.ID {
		return nil
	}
	missing := p.Record.TagsMissingFrom(p.Monitor)
	if len(missing) == 0 {
		return p.Store(p.Record.WithoutCopiedTags(p.Monitor), lb.RecordTagsCopied, lb.InSync, "record that the new monitor has the old one's tags")
	}
	want := *p.Monitor
	want.Tags = slices.Concat(want.Tags, missing)
	return rule.Act(lb.CorrectMonitor, lb.Changing, lb.Step{Subject: "tags", Monitor: want}, "give the monitor the tags of the one before it")
}
