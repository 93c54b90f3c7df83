package controller

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// drainDeparting starts a drain for each machine that is being deleted. It does
// not wait for the guard's pass, which may be in line or in the middle of a
// change. If the snapshot is fresh, it is trusted to show that none is needed.
func (g *guard) drainDeparting(fresh bool) {
	g.mu.Lock()
	s, cluster, client := g.snapshot, g.cluster.Cluster, g.client
	departing := slices.DeleteFunc(slices.Clone(cluster.Machines), func(m lb.Machine) bool { return !m.Deleting })
	maps.DeleteFunc(g.drains, func(name string, _ bool) bool {
		return !slices.ContainsFunc(departing, func(m lb.Machine) bool { return m.Name == name })
	})
	g.mu.Unlock()
	if len(departing) == 0 || client == nil || s.ID == "" || cluster.Paused || cluster.Deleting {
		return
	}
	t := g.target()
	policy, err := t.Policy(s.Provider)
	if err != nil || policy.Mode != lb.Enforce || !policy.Drain {
		return
	}
	t.Cloud = client
	for _, machine := range departing {
		needless := fresh && plan.Drain(s.Pool, policy.Model, cluster, machine).Verdict != plan.Act
		if !needless && g.claimDrain(machine.Name, true) {
			g.running.Go(func() { g.drain(t, s.Pool, policy.Model, machine) })
		}
	}
}

// claimDrain reports whether it changed the claim. A claim outlasts a refusal, so that none is repeated.
func (g *guard) claimDrain(machine string, claimed bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.drains == nil {
		g.drains = map[string]bool{}
	}
	was := g.drains[machine]
	g.drains[machine] = claimed
	return was != claimed
}

func (g *guard) drain(t engine.Target, pool lb.Pool, model lb.Model, machine lb.Machine) {
	d, err := engine.Drain(g.ctx, t, pool, model, machine)
	switch {
	case g.ctx.Err() != nil:
	case d.Verdict != plan.Act:
		g.claimDrain(machine.Name, false)
	case err != nil:
		g.metrics.Drained(false)
		g.log.Warn("cannot drain a member", "machine", machine.Name, "error", err)
		g.event(true, lb.DrainFailed, fmt.Sprintf("cannot drain the member of Machine %s: %v", machine.Name, err))
	default:
		g.metrics.Drained(true)
		g.log.Info(d.Message, "action", d.Step.Action, "reason", d.Reason)
		g.event(false, d.Reason, d.Message)
		g.wake(lb.Routine) // so that the member's exit is known to be no outage
	}
}
