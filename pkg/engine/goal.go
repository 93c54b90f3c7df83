package engine

import (
	"cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// goal is a target's policy, solved for one observed load balancer.
type goal struct {
	policy   lb.Policy
	solution tuning.Solution
	want     rule.Want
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
	if refusal := s.refuseOthers(g.solution); refusal != nil {
		g.solution, g.invalid = tuning.Solution{}, refusal
	}
	switch {
	case t.Restore || g.policy.Mode == lb.Disable:
		// Restoring needs no valid policy, only the provider's model.
		g.want, g.invalid = rule.Want{Restore: true, Model: g.policy.Model}, nil
	case g.invalid != nil:
		g.want = rule.Want{GuardOnly: true, Model: cmp.Or(g.policy.Model, lb.Amphora), Settings: cmp.Or(s.lastValid.Settings, lb.CAPODefault())}
		g.want.BlindTiming, g.want.LoneTiming = s.lastValid.BlindTiming, s.lastValid.LoneTiming
	default:
		g.want = rule.Want{
			Model: g.policy.Model, Settings: g.solution.Settings, BlindTiming: g.solution.Blind, LoneTiming: g.solution.Lone, Algorithm: g.policy.PoolAlgorithm,
			Insist: g.policy.Probe == lb.ProbeHTTPS, Drain: g.policy.Drain, EjectOutliers: g.policy.EjectOutliers, IdleTimeout: g.policy.IdleTimeout,
		}
		s.lastValid = g.want
	}
	if s.snapshot.Provider == string(lb.OVN) && (g.want.Restore || g.want.GuardOnly) {
		g.want.Model = lb.OVN
	}
	switch {
	case !g.observing():
		s.pursued, g.leaving = new(g.want), t.leaving
	case s.UnsafeToExit(t):
		g.want, g.leaving = *s.pursued, true
	default:
		// A trial's leftovers are not removed under the safety rules alone, but must not be forgotten.
		if t.SafetyOnly = nil; !s.UnsafeToExit(t) {
			s.pursued = nil
		}
	}
	return g
}

// observing reports whether the goal forbids every write.
func (g goal) observing() bool { return g.policy.Mode == lb.Observe && !g.want.Restore && !g.leaving }
