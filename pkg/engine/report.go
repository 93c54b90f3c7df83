package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// Report is where a reconcile or a preview left a load balancer.
type Report struct {
	State   lb.State
	Reason  lb.Reason
	Message string
	// After is when another reconcile is due; zero if only a change calls for one.
	After time.Duration
	// Awaits is what a wait is for.
	Awaits rule.Awaited
	// Err is set when a request failed. The message repeats it.
	Err error
	// MidSwap is set while scouts, or the timings set for them, have yet to be removed.
	MidSwap bool
	// Hardened is set if the servers refuse anonymous requests, so that nothing shows whether they are ready.
	Hardened bool
	// Snapshot is the last observation; its id is empty if there is none.
	Snapshot lb.Snapshot
	// Policy and Solution are zero if the load balancer could not be read, or the policy is invalid.
	Policy   lb.Policy
	Solution tuning.Solution
}

// Failure returns the report on a load balancer that could not be read.
func Failure(err error) Report {
	r := Report{State: lb.Unknown, Reason: lb.CloudUnreachable, Message: lb.Printable(err.Error()), Err: err}
	switch {
	case errors.Is(err, lb.ErrDenied):
		r.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrNotFound):
		r.Reason = lb.LoadBalancerNotFound
	}
	return r
}

// report returns the report on a load balancer whose last decision was d.
func (s *Session) report(t Target, g goal, d rule.Decision) Report {
	r := Report{
		State: stateFor(g, d), Reason: d.Reason, Message: d.Message, After: d.After, Awaits: d.Awaits,
		MidSwap: s.state.Monitor.SwapUnfinished(s.snapshot.Pool), Snapshot: s.snapshot, Policy: g.policy, Solution: g.solution,
	}
	servers := s.state.Servers(s.input(t, g))
	r.Hardened = servers.Hardened
	switch {
	case g.invalid == nil && g.policy.Model != "":
		r.Solution, _ = tuning.Solve(g.policy, servers, s.snapshot.ConnectTimeout) // it has solved this policy before
		if monitor := s.snapshot.Pool.Monitor; d.Kind == rule.Declined && monitor != nil && monitor.Path == "" && !servers.Lone {
			r.Solution.Timing = cmp.Or(r.Solution.Blind, r.Solution.Timing)
		}
	case g.invalid != nil && (d.Kind != rule.Waiting || g.observing()):
		r.State, r.Reason, r.Message = lb.Blocked, lb.InvalidConfig, lb.Printable(g.invalid.Error())
		if errors.Is(g.invalid, tuning.ErrNoHTTPS) {
			r.Reason = lb.ProviderLacksHTTPS
		}
	}
	return r
}

func stateFor(g goal, d rule.Decision) lb.State {
	switch {
	case g.observing():
		return lb.Observing
	case d.Kind == rule.Waiting || d.Kind == rule.Acting:
		return lb.Progressing
	case d.Kind == rule.Blocked || d.Kind == rule.Declined && g.want.Insist:
		return lb.Blocked
	case d.Kind == rule.Declined:
		return lb.Fallback
	case d.Kind == rule.Paused:
		return lb.Paused
	case g.want.Restore:
		return lb.Disabled
	}
	return lb.Tuned
}

func (r *reconcile) report(d rule.Decision) Report { return r.session.report(r.target, r.goal, d) }

func (r *reconcile) failed(err error) Report {
	report := r.report(rule.Decision{})
	report.State, report.Reason, report.Message, report.Err = lb.Blocked, lb.WriteFailed, lb.Printable(err.Error()), err
	switch _, unread := errors.AsType[readError](err); {
	case r.urgency.RestoresService:
		report.Reason = lb.RollbackFailed
	case unread:
		report.State, report.Reason = lb.Unknown, Failure(err).Reason
	case errors.Is(err, lb.ErrDenied):
		report.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrQuota):
		report.Reason = lb.QuotaExceeded
	}
	return report
}
