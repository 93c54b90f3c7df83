package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// replacement follows a monitor from the first step of its removal until it has a successor, so that those writes are told as one.
type replacement struct {
	// monitor has no id while none is on its way out.
	monitor lb.Monitor
	// reason, why, message and withdrawal are from the step that began it.
	reason       lb.Reason
	why, message string
	withdrawal   *rule.Withdrawal
	began        time.Time
	// disabled is set once the monitor is seen out of force, and deleted once it is seen gone.
	disabled, deleted bool

	// gapSince is when we last disabled or deleted gapMonitor, if the pool has had no working monitor since.
	gapSince   time.Time
	gapMonitor string
}

// harmful reports whether the probe goes because members fail it, and not because its trial was interrupted.
func (r *replacement) harmful() bool {
	return r.withdrawal != nil && r.withdrawal.Cause != record.Interrupted
}

func (r *replacement) recordWrite(sent time.Time, d rule.Decision, err error, pool lb.Pool) {
	if pool.Monitor == nil || d.Withdrawal == nil && !d.Step.RemovesChecks() {
		return
	}
	if d.Step.RemovesChecks() && r.gapSince.IsZero() && !errors.Is(err, lb.ErrConflict) {
		r.gapSince, r.gapMonitor = sent, pool.Monitor.ID
	}
	if r.monitor.ID != pool.Monitor.ID || d.Withdrawal != nil && r.withdrawal == nil {
		*r = replacement{
			monitor: *pool.Monitor, reason: d.Reason, why: d.Why, message: d.Message, withdrawal: d.Withdrawal, began: sent,
			// If it is disabled already, the process that saw that happen has counted it.
			disabled: record.PhaseOf(pool) == record.Opened, gapSince: r.gapSince, gapMonitor: r.gapMonitor,
		}
	}
}

// outOfForce takes a disable or a delete that has had its effect. It counts a withdrawal once, whether there were both or not.
func (r *replacement) outOfForce(step lb.Step) []Change {
	if r.monitor.ID == "" {
		return nil
	}
	counted := r.disabled
	r.disabled, r.deleted = true, r.deleted || step.Action == lb.DeleteMonitor
	if counted || !r.harmful() {
		return nil
	}
	change := Change{Reason: r.reason, Message: cmp.Or(r.why, r.message), Counter: lb.FailOpens, Trouble: ProbeTrouble}
	if r.withdrawal.Cause == record.TrialFailed {
		change.Counter = lb.TrialsRolledBack
	}
	if r.withdrawal.PoolEmpty {
		change.EmptyAt = r.began
	}
	return []Change{change}
}

// inObservation tells of a successor, whether we made it or CAPO did.
func (r *replacement) inObservation(o observation) (found []Change) {
	monitor, busy := o.snapshot.Pool.Monitor, o.snapshot.Busy()
	if !r.gapSince.IsZero() && monitor.Working() && !busy {
		if monitor.ID != r.gapMonitor {
			found = append(found, Change{Unmonitored: o.now.Sub(r.gapSince)})
		}
		r.gapSince = time.Time{}
	}
	if r.monitor.ID == "" || busy && !o.snapshot.LeftPending() || monitor == nil || monitor.ID == r.monitor.ID || monitor.Provisioning == lb.Failed {
		return found
	}
	// A swap that ends where it began is told by its record.
	if r.disabled && monitor.Type != r.monitor.Type {
		found = append(found, r.replacedBy(monitor, o))
	}
	*r = replacement{gapSince: r.gapSince, gapMonitor: r.gapMonitor}
	return found
}

func (r *replacement) replacedBy(monitor *lb.Monitor, o observation) Change {
	// After a return to TCP with no hurry, the state's own Event has yet to say why, and what to do.
	change := Change{Reason: r.reason, SentAt: r.began, Event: lb.Normal, Explains: lb.Changing, Message: rule.Say("replace the monitor: %s -> %s", r.monitor.Settings, monitor.Settings)}
	if r.why != "" {
		change.Message += ", because " + r.why
	}
	if !r.harmful() {
		return change
	}
	change.Event, change.Explains = lb.Warning, r.reason
	// A server that the probe had ejected can be asked only once the probe is gone.
	if refusal := o.verdicts.Refusal(r.monitor.Probe, o.snapshot.Pool, o.cluster); refusal != "" && r.withdrawal.Cause != record.AnonymousDenied {
		change.Message += "; " + refusal
	} else if o.verdicts.AllWell() && r.withdrawal.Cause == record.PoolEmptied {
		change.Message += "; the servers answer lbhealth's own requests, so look at the way from the load balancer to them: security groups, or TLS settings"
	}
	return change
}
