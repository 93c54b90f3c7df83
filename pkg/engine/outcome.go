package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// Outcome is where a pass or a preview left a load balancer.
type Outcome struct {
	State   lb.State
	Reason  lb.Reason
	Message string
	// After is when another pass is due; zero if only a change calls for one.
	After time.Duration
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

// Failure returns the outcome for a load balancer that could not be read.
func Failure(err error) Outcome {
	o := Outcome{State: lb.Unknown, Reason: lb.CloudUnreachable, Message: lb.Printable(err.Error()), Err: err}
	switch {
	case errors.Is(err, lb.ErrDenied):
		o.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrNotFound):
		o.Reason = lb.LoadBalancerNotFound
	}
	return o
}

// goal is a target's policy, solved for one observed load balancer.
type goal struct {
	policy   lb.Policy
	solution tuning.Solution
	want     plan.Want
	// invalid says why there is no policy to enforce.
	invalid error
	// leaving is set while we take back our own unfinished work, before stopping or before only observing.
	leaving bool
}

func (s *Session) solve(t Target) goal {
	var g goal
	if g.policy, g.invalid = t.Policy(s.snapshot.Provider); g.invalid == nil && g.policy.Model != "" {
		g.solution, g.invalid = tuning.Solve(g.policy, tuning.Servers{}, s.snapshot.ConnectTimeout)
	}
	switch {
	case t.Restore || g.policy.Mode == lb.Disable:
		// Restoring needs no valid policy, only the provider's model.
		g.want, g.invalid = plan.Want{Restore: true, Model: g.policy.Model}, nil
	case g.invalid != nil:
		g.want = plan.Want{GuardOnly: true, Model: cmp.Or(g.policy.Model, lb.Amphora), Settings: cmp.Or(s.want.Settings, lb.CAPODefault())}
		g.want.BlindTiming, g.want.LoneTiming = s.want.BlindTiming, s.want.LoneTiming
	default:
		g.want = plan.Want{
			Model: g.policy.Model, Settings: g.solution.Settings, BlindTiming: g.solution.Blind, LoneTiming: g.solution.Lone, Algorithm: g.policy.PoolAlgorithm,
			Insist: g.policy.Probe == lb.ProbeHTTPS, Drain: g.policy.Drain, EjectOutliers: g.policy.EjectOutliers,
		}
		s.want = g.want
	}
	if s.snapshot.Provider == string(lb.OVN) && (g.want.Restore || g.want.GuardOnly) {
		g.want.Model = lb.OVN
	}
	switch {
	case !g.observing():
		s.pursued, g.leaving = new(g.want), t.leaving
	case s.Unfinished(t):
		g.want, g.leaving = *s.pursued, true
	default:
		s.pursued = nil
	}
	return g
}

// observing reports whether the goal forbids every write.
func (g goal) observing() bool { return g.policy.Mode == lb.Observe && !g.want.Restore && !g.leaving }

func (s *Session) outcome(t Target, g goal, d plan.Decision) Outcome {
	o := Outcome{
		Reason: d.Reason, Message: d.Message, After: d.After, MidSwap: s.progress.MidSwap(), Snapshot: s.snapshot, Policy: g.policy, Solution: g.solution,
	}
	var servers tuning.Servers
	if s.snapshot.ID != "" {
		servers = plan.Servers(s.input(t, g))
		o.Hardened = servers.Hardened
	}
	if g.invalid == nil && g.policy.Model != "" && s.snapshot.ID != "" {
		o.Solution, _ = tuning.Solve(g.policy, servers, s.snapshot.ConnectTimeout) // it has solved this policy before
		if monitor := s.snapshot.Pool.Monitor; d.Verdict == plan.Declined && monitor != nil && monitor.Path == "" && !servers.Lone {
			o.Solution.Timing = cmp.Or(o.Solution.Blind, o.Solution.Timing)
		}
	}
	switch {
	case g.invalid != nil && (d.Verdict != plan.Wait || g.observing()):
		o.State, o.Reason, o.Message = lb.Blocked, lb.InvalidConfig, lb.Printable(g.invalid.Error())
		if errors.Is(g.invalid, tuning.ErrNoHTTPS) {
			o.Reason = lb.ProviderLacksHTTPS
		}
	case g.observing():
		o.State = lb.Observing
	case d.Verdict == plan.Wait || d.Verdict == plan.Act:
		o.State = lb.Progressing
	case d.Verdict == plan.Blocked || d.Verdict == plan.Declined && g.want.Insist:
		o.State = lb.Blocked
	case d.Verdict == plan.Declined:
		o.State = lb.Fallback
	case d.Reason == lb.ClusterPaused || d.Reason == lb.ClusterDeleting:
		o.State = lb.Paused
	case g.want.Restore:
		o.State = lb.Disabled
	default:
		o.State = lb.Tuned
	}
	return o
}

func (p *pass) failed(err error) Outcome {
	o := p.outcome(p.Target, p.goal, plan.Decision{})
	o.State, o.Reason, o.Message, o.Err = lb.Blocked, lb.WriteFailed, lb.Printable(err.Error()), err
	switch {
	case p.rollingBack:
		o.Reason = lb.RollbackFailed
	case errors.Is(err, lb.ErrDenied):
		o.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrQuota):
		o.Reason = lb.QuotaExceeded
	}
	return o
}

// blinded is failed for a read, which says nothing against the writes before it.
func (p *pass) blinded(err error) Outcome {
	o := p.failed(err)
	if !p.rollingBack {
		unread := Failure(err)
		o.State, o.Reason = unread.State, unread.Reason
	}
	return o
}
