package engine

import (
	"context"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// Preview says where a load balancer stands and what reconciles would do to it. It never writes.
func (s *Session) Preview(ctx context.Context, t Target) (Report, plan.Preview) {
	if err := s.observe(ctx, t, lb.Routine); err != nil {
		return Failure(err), plan.Preview{}
	}
	return s.preview(ctx, t, s.solve(t))
}

func (s *Session) preview(ctx context.Context, t Target, g goal) (Report, plan.Preview) {
	if g.want.Model == "" && !g.want.Restore {
		d := *rule.Settle(lb.InvalidConfig, "the provider %.40q is only observed; set providers.NAME.model in the config to manage it", s.snapshot.Provider)
		return s.report(t, g, d), plan.Preview{Final: d, After: s.snapshot}
	}
	var failed error
	s.sampleEndpoint(ctx, t, g, false)
	in := s.input(t, g)
	in.SafetyOnly, in.Suspended = false, false // they hold back a step, which is due all the same
	preview := s.state.Preview(in, func(step lb.Step) rule.Preflight {
		result, err := s.preflight(ctx, t, step)
		if err != nil {
			failed = err
		}
		return result
	})
	if failed != nil {
		return Failure(failed), plan.Preview{}
	}
	return s.report(t, g, sumUp(preview, s.snapshot.Pool, g.want.Restore)), preview
}

// sumUp returns the decision that says where the pool stands, which is not where the preview would leave it.
func sumUp(preview plan.Preview, pool lb.Pool, restoring bool) rule.Decision {
	// A drain comes and goes with a Machine. It is listed, but leaves the monitor in sync.
	change := slices.IndexFunc(preview.Steps, func(d rule.Decision) bool {
		return restoring || d.Step.Action != lb.UpdateMember && d.Step.Intent != lb.RefreshListener
	})
	first, was, next := preview.First, pool.Monitor, preview.After.Pool.Monitor
	due := rule.Decision{Kind: rule.Acting, Reason: lb.ChangesNeeded}
	switch {
	case first.Awaits == rule.Scouts || first.Awaits == rule.CAPO:
		return first
	case first.Withdrawal != nil && first.Withdrawal.Cause == record.Interrupted && record.PhaseOf(pool) == record.OnTrial:
		// A new process would start again, but the one that sent the scouts is most likely waiting for them.
		return *rule.Wait(rule.Scouts, lb.Changing, 0, "scouts are proving %s", was.Probe)
	case change < 0:
		return preview.Final
	case was.String() == next.String():
		due.Message = preview.Steps[change].Message
	case was == nil:
		due.Message = rule.Say("the pool has no monitor, and would get %s", next)
	case next == nil:
		due.Message = rule.Say("the monitor is %s, and would be deleted", was)
	default:
		due.Message = rule.Say("the monitor is %s, and would become %s", was, next)
	}
	return due
}
