package monitor

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// withdraw returns the next step of taking back a probe that does harm:
//
//  1. If the pool is empty, or may be in seconds, disable the monitor. That one write restores service.
//  2. Record the rejection, so that no crash can repeat the outage.
//  3. Delete the monitor, for addMissingMonitor to create a TCP one, or the one from before the trial.
//
// The first two are tried once each. If either fails, the delete goes ahead.
func (p Planner) withdraw(cause record.Cause, format string, args ...any) *rule.Decision {
	if d := p.Repair.BlockInError(); d != nil {
		return d
	}
	why := rule.Say(format, args...)
	disableTried := p.State.disabledID == p.Monitor.ID || record.OpenedFor(p.Monitor) != 0
	empty := p.Pool.Emptied() || p.EndpointKeepsClosing() || p.EndpointHangs()
	emptySoon := cause == record.AnonymousDenied || record.IsWidened(p.Monitor) || p.Phase() == record.OnTrial
	if (empty || emptySoon) && !disableTried && p.Snapshot.HasTags() {
		d := p.disable(cause, why)
		d.Withdrawal.PoolEmpty = empty
		return d
	}
	r := p.reject(p.Record.BeforeDeleting(record.BeforeOpening(p.Monitor)), p.Probe(), cause, p.Monitor.ID)
	d := p.storeRejection(r, cause, "%s; going back to %s", why, cmp.Or(r.Fallback, &lb.Probe{Type: lb.TCP}))
	if d == nil || p.Repair.MonitorFailsEveryChange() || disableTried && p.Phase() != record.Opened {
		d = p.remove(lb.RemoveHarmfulMonitor, cause.Reason())
	}
	d.Withdrawal, d.Why = &rule.Withdrawal{Cause: cause, Record: &r}, why
	return d.ToRestoreService()
}

// disable has HAProxy send traffic to every member. Unlike a delete it can carry its cause, and CAPO finds nothing to replace.
func (p Planner) disable(cause record.Cause, why string) *rule.Decision {
	want := p.UnchangedMonitor()
	want.Disabled, want.Tags = true, append(slices.Clone(p.Monitor.Tags), record.OpenedTag(cause))
	d := rule.Act(lb.DisableHarmfulMonitor, cause.Reason(), lb.Step{Monitor: want}, "disable the monitor, so that clients get through: %s", why)
	d.Withdrawal, d.Why, d.SkipFullRead = &rule.Withdrawal{Cause: cause}, why, true
	return d.ToRestoreService()
}

// reject returns the record in which the probe is given up. monitorID is that of the monitor to delete, if there is one.
func (p Planner) reject(r record.Record, probe lb.Probe, cause record.Cause, monitorID string) record.Record {
	rejection := record.Rejection{Probe: probe, Cause: cause, Monitor: monitorID, Retry: p.Cluster.Retry}
	return r.Reject(rejection, p.Now, p.Options.RequalifyAfter, p.Want.Settings.Probe)
}

func (p Planner) storeRejection(r record.Record, cause record.Cause, format string, args ...any) *rule.Decision {
	intent := lb.RecordRejection
	switch cause {
	case record.Interrupted:
		intent = lb.RecordInterruption
	case record.Unsupported:
		intent = lb.RecordUnsupported
	}
	return p.Store(r, intent, cause.Reason(), format, args...)
}

func (p Planner) finishWithdrawal() *rule.Decision {
	if phase := p.Phase(); phase != record.Opened && phase != record.Rejected {
		return nil
	}
	if !p.Record.Rejects(p.Monitor) {
		cause := record.OpenedFor(p.Monitor)
		return p.withdraw(cause, "%s", cause.Describe(p.Monitor.Probe))
	}
	cause := p.Record.Rejection.Cause
	d := p.remove(lb.RemoveHarmfulMonitor, cause.Reason())
	d.Withdrawal = &rule.Withdrawal{Cause: cause}
	return cmp.Or(p.Repair.BlockInError(), d.ToRestoreService())
}

// StoreWithdrawal stores the rejection that a withdrawal went ahead without, so that the next process does not repeat the trial at once.
func (p Planner) StoreWithdrawal() *rule.Decision {
	if p.History.Unstored == nil || p.BalancerInError() {
		return nil
	}
	r := p.Record.Rejection
	return p.storeRejection(p.Record, r.Cause, "record that %s", r.Cause.Describe(r.Probe))
}

// FailOpen withdraws a probe that has emptied the pool. Octavia sends nothing to a pool whose members all
// fail, although they may well still answer clients. The endpoint has the last
// word either way, since statuses can be stale, or come from a standby amphora.
func (p Planner) FailOpen() *rule.Decision {
	switch failing := p.Pool.Count(lb.Member.Failing); {
	case !p.Probing() || p.StatusesRefuted():
	case p.Pool.Emptied():
		return p.withdraw(record.PoolEmptied, "all %d members fail %s", failing, p.Probe())
	case p.EndpointKeepsClosing():
		return p.withdraw(record.PoolEmptied, "the load balancer closes every connection, as it does when all members fail %s", p.Probe())
	case p.EndpointHangs():
		return p.withdraw(record.PoolEmptied, "every connection hangs or fails on the members that are in rotation, and %d others fail %s", failing, p.Probe())
	}
	return nil
}

// Servers begin to refuse the probe's request, as with 403, one at a time. Each then fails the probe while it
// serves clients well, and with the last one the pool is empty. So withdrawIfRefused acts on the first.
func (p Planner) withdrawIfRefused() *rule.Decision {
	if !p.Probing() || p.refusalSeen(p.Monitor.Probe) == "" {
		return nil
	}
	d := p.withdraw(record.AnonymousDenied, "%s", p.refusalSeen(p.Monitor.Probe))
	d.FromWatch = true
	return d
}

// refusalSeen names a server that the watch sees refusing the probe. It is empty if there is none.
func (p Planner) refusalSeen(probe lb.Probe) string {
	if !p.Verdicts.Current(p.Now) {
		return ""
	}
	return p.Verdicts.Refusal(probe, p.Pool, p.Cluster)
}

// leaveUnsafeProbe leaves HTTPS before a change in the control plane empties the pool.
func (p Planner) leaveUnsafeProbe() *rule.Decision {
	if !p.Probing() || p.Want.Settings.Type == lb.TCP {
		return nil
	}
	// A probe without a path is a handshake, which is open to all and outlasts any stall of etcd.
	if d := p.withdrawIfNewMemberFails(); d != nil || p.Monitor.Path == "" {
		return d
	}
	danger := rule.First(p.anonymousOff, p.timingsUnsafe, p.onlyOneMember)
	if danger == nil {
		return nil
	}
	d := p.replace(danger.Reason)
	if d.Kind == rule.Acting {
		d.Message += "; " + danger.Message
	}
	return d
}
