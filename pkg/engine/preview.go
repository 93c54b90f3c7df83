package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// Preview says where a load balancer stands and what passes would do to it. It never writes.
func (s *Session) Preview(ctx context.Context, t Target) (Outcome, plan.Preview) {
	if err := s.observe(ctx, t, lb.Routine); err != nil {
		return Failure(err), plan.Preview{}
	}
	return s.preview(ctx, t, s.solve(t))
}

func (s *Session) preview(ctx context.Context, t Target, g goal) (Outcome, plan.Preview) {
	if g.want.Model == "" && !g.want.Restore {
		d := plan.Decision{Reason: lb.UnknownProvider, Message: fmt.Sprintf(
			"the provider %.40q is only observed; set providers.NAME.model in the config to manage it", s.snapshot.Provider)}
		return s.outcome(t, g, d), plan.Preview{Final: d, After: s.snapshot}
	}
	var failed error
	s.askEndpoint(ctx, t, g, false)
	in := s.input(t, g)
	in.SafetyOnly, in.Suspended = false, false // they hold back a step, which is due all the same
	preview := plan.Foresee(in, func(d plan.Decision) plan.Preflight {
		result, err := s.preflight(ctx, t, s.snapshot, d)
		if err != nil {
			failed = err
		}
		return result
	})
	if failed != nil {
		return Failure(failed), plan.Preview{}
	}
	// A drain comes and goes with a Machine. It is listed, but leaves the monitor in sync.
	changes := slices.DeleteFunc(slices.Clone(preview.Steps), func(d plan.Decision) bool {
		return (d.Step.Action == lb.UpdateMember || d.Step.Action == lb.UpdateListener) && !g.want.Restore
	})
	d := preview.Final
	switch first := preview.First; {
	case first.Reason == lb.OnTrial || first.Reason == lb.WaitingForCAPO && first.Verdict == plan.Wait:
		d = first
	case first.Reason == lb.SwapInterrupted && plan.PhaseOf(s.snapshot.Pool) == plan.OnTrial:
		// A new process would start again, but the one that sent the scouts is most likely waiting for them.
		d = plan.Decision{Verdict: plan.Wait, Reason: lb.OnTrial, Message: lb.Printable(fmt.Sprintf("scouts are proving %s", s.snapshot.Pool.Monitor.Probe))}
	case len(changes) > 0:
		d = plan.Decision{Verdict: plan.Act, Reason: lb.ChangesNeeded, Message: changes[0].Message}
		if was, next := s.snapshot.Pool.Monitor, preview.After.Pool.Monitor; was.String() != next.String() {
			d.Message = lb.Printable(change(was, next))
		}
	}
	return s.outcome(t, g, d), preview
}

func change(was, next *lb.Monitor) string {
	switch {
	case was == nil:
		return fmt.Sprintf("the pool has no monitor, and would get %s", next)
	case next == nil:
		return fmt.Sprintf("the monitor is %s, and would be deleted", was)
	}
	return fmt.Sprintf("the monitor is %s, and would become %s", was, next)
}
