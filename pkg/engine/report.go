package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Report is all that is known of a load balancer. The status object, the command line and the metrics are all made from it.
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
	// Deleting is set if lbhealth stands by because the cluster is being deleted.
	Deleting bool
	// MidSwap is set while scouts, or the timings set for them, have yet to be removed.
	MidSwap bool
	// Hardened is set if the servers refuse anonymous requests, so that nothing shows whether they are ready.
	Hardened bool
	// Snapshot is the last observation; its id is empty if there is none.
	Snapshot lb.Snapshot
	// Policy and Solution are zero if the load balancer could not be read, or the policy is invalid.
	Policy   lb.Policy
	Solution tuning.Solution

	// The rest changes between reconciles, so whoever reads the report fills it in: what Kubernetes
	// shows, and the latest from the two watches, where a controller runs them.
	Machines []lb.Machine
	Rolling  bool
	Setup    lb.Setup
	Verdicts *verdict.Report
	Endpoint recovery.EndpointState
	Requests lb.Requests
}

// Stale reports whether the snapshot, if there is one, is only the last that could be had.
func (r Report) Stale() bool { return r.State == lb.Unknown }

// Gone reports whether Octavia says that the load balancer does not exist.
func (r Report) Gone() bool { return r.Stale() && errors.Is(r.Err, lb.ErrNotFound) }

// Idle reports whether the cluster gets no request of any kind.
func (r Report) Idle() bool { return r.State == lb.Disabled || r.Deleting }

// API says whether the cluster's API is served.
func (r Report) API() gate.API {
	if r.Idle() {
		return gate.API{State: gate.APIUnknown}
	}
	return r.Gate().API()
}

// WithOutlook adds to the message what it means for clients that the load balancer cannot be read.
func (r Report) WithOutlook() Report {
	if r.Stale() && !r.Gone() {
		r.Message = "lbhealth cannot read the load balancer from Octavia, which alone stops no traffic: " + r.Message
	}
	return r
}

// Gate returns what the checks, and the readiness of each member, follow from.
func (r Report) Gate() gate.Input {
	return gate.Input{
		Snapshot: r.Snapshot, Stale: r.Stale(), Cluster: lb.Cluster{Machines: r.Machines, Rolling: r.Rolling},
		Hardened: r.Hardened, Own: gate.WatchedAnswers(r.Verdicts), Requests: r.Requests,
	}
}

// Needs returns what the needs of a quiet upgrade follow from.
func (r Report) Needs() needs.Input {
	open := r.Verdicts != nil && slices.ContainsFunc(r.Verdicts.Members, func(m verdict.Member) bool { return m.Status == lb.StatusOK })
	return needs.Input{
		State: r.State, Reason: r.Reason, Snapshot: r.Snapshot, Policy: r.Policy, Wanted: r.Solution,
		Setup: r.Setup, Endpoint: r.Endpoint, Hardened: r.Hardened, Open: open,
	}
}

// Prediction returns the times of the monitor in force. It reports false if there is none, or its provider has no model.
func (r Report) Prediction() (tuning.Prediction, bool) {
	monitor := r.Snapshot.Pool.Monitor
	if !monitor.Working() || r.Policy.Model == "" {
		return tuning.Prediction{}, false
	}
	return tuning.Predict(r.Policy.Model, monitor.Settings, r.Snapshot.ConnectTimeout).For(tuning.Servers{Hardened: r.Hardened}), true
}

// ProbeUnguarded reports whether the pool has lbhealth's HTTPS probe, in a mode that forbids lbhealth to fail open.
func (r Report) ProbeUnguarded() bool {
	return r.Policy.Mode == lb.Observe && record.HasOwnHTTPSProbe(r.Snapshot.Pool)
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
	r.Hardened, r.Deleting = servers.Hardened, d.Kind == rule.Paused && t.cluster().Deleting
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
		report.Reason, report.Message = lb.RollbackFailed, "lbhealth could not finish a change that clients need, and tries again: "+report.Message
	case unread:
		report.State, report.Reason = lb.Unknown, Failure(err).Reason
	case errors.Is(err, lb.ErrDenied):
		report.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrQuota):
		report.Reason = lb.QuotaExceeded
	}
	return report
}
