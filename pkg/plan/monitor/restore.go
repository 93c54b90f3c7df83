package monitor

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/repair"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// original returns the monitor to bring back. It has no type where the pool had none.
func (p Planner) original() lb.Monitor {
	o := p.Record.Original
	if o == nil { // nothing was recorded, so nothing was changed
		if p.Monitor == nil {
			return lb.Monitor{}
		}
		own := record.Narrowed(p.Monitor)
		own.Tags = nil // they stay as they are
		return own
	}
	target := lb.Monitor{Settings: o.Settings, Disabled: o.Disabled}
	// Nobody watches a restored probe, so one of the type that we had to withdraw does not come back.
	r, inPlace := p.Record.Rejection, p.Monitor != nil && p.Monitor.Type == target.Type
	if r != nil && r.Failures > 0 && r.Probe.Type == target.Type && !inPlace {
		target.Probe = lb.Probe{Type: lb.TCP}
	}
	// Nor do codes that would eject every server, now that they are hardened.
	if inPlace && target.Path != "" && p.Hardened() && !target.Accepts(lb.StatusUnauthorized) {
		target.ExpectedCodes = p.Probe().ExpectedCodes
	}
	if !repair.HAProxyAccepts(target.Timing) {
		target.Timing = lb.CAPODefault().Timing
	}
	return target
}

// SettleIfUntouched finds a load balancer that has nothing of ours. It
// asks for an ACTIVE pool: the removal of our tags may yet end in ERROR, which would lock CAPO out.
func (p Planner) SettleIfUntouched() *rule.Decision {
	spec, status := p.Cluster.Spec, p.Pool.Provisioning
	monitorChanged := record.OpenedFor(p.Monitor) != 0 || record.CodesBeforeWidening(p.Monitor) != ""
	membersChanged := rotation.AnyChanged(p.Pool) || len(p.Pool.Scouts) > 0
	switch {
	case !p.Record.Empty() || spec != nil && spec.Ours || monitorChanged || membersChanged || status == lb.Failed || status.Pending():
		return nil
	case spec != nil && spec.Owner != "":
		return rule.Settle(lb.Restored, "nothing of lbhealth's is left on this load balancer; %s sets the timings to %s, and they stand", spec.Owner, spec.Timing)
	}
	return rule.Settle(lb.Restored, "nothing of lbhealth's is left on this load balancer")
}

func (p Planner) restoreProbeType() *rule.Decision {
	target := p.original()
	if p.Monitor == nil || p.Monitor.Type == target.Type || target.Type == "" && p.OnOVN() {
		return nil
	}
	if target.Type == "" && p.Monitor.Type == lb.TCP && p.Cluster.Spec != nil {
		return nil // CAPO would only make it again
	}
	return p.replace(lb.Changing)
}

// restoreSettings gives the timings back to CAPO, or else restores the monitor in place.
func (p Planner) restoreSettings() *rule.Decision {
	spec, target := p.Cluster.Spec, p.original()
	if spec != nil && spec.Ours {
		return rule.Act(lb.ReleaseSpecTimings, lb.Changing, lb.Step{}, "release the OpenStackCluster's timings: %s%s", spec.Timing, p.otherPorts())
	}
	if p.Monitor == nil {
		return nil
	}
	if spec != nil {
		if d := p.waitForCAPO(p.Record.Original != nil); d != nil {
			return d
		}
	}
	inError := p.Monitor.Provisioning == lb.Failed
	switch {
	case target.Type == "" && inError: // the pool had no monitor, and keeps this one
		return p.sendTimings(lb.RepairMonitor)
	case target.Type == "":
		return nil
	}
	target.ID, target.Name, target.Timing, target.Provisioning = p.Monitor.ID, p.Monitor.Name, p.allowedTiming(), lb.Active
	if p.Monitor.Settings == target.Settings && p.Monitor.Disabled == target.Disabled && !inError {
		return nil
	}
	return rule.Act(lb.RestoreMonitor, lb.Changing, lb.Step{Monitor: target}, "update the monitor: %s -> %s", p.Monitor, &target)
}

func (p Planner) restoreAlgorithm() *rule.Decision {
	if o := p.Record.Original; o != nil && o.Algorithm != "" && o.Algorithm != p.Pool.Algorithm {
		return p.algorithmStep(lb.Step{Algorithm: o.Algorithm})
	}
	return nil
}

// RemoveRecords ends a restore, unless the spec may have timings of ours that it cannot remove.
func (p Planner) RemoveRecords() *rule.Decision {
	if d := p.blockIfTimingsLeft(); d != nil {
		return d
	}
	return p.Store(record.Record{Foreign: p.Record.Foreign}, lb.RemoveRecords, lb.Restored, "remove lbhealth's tags")
}
