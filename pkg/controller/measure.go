package controller

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// observed takes in each of the engine's observations.
func (g *guard) observed(s lb.Snapshot) {
	policy, _ := g.target().Policy(s.Provider) // an invalid one has no model, and so no prediction
	g.metrics.Observed(s, policy.Model)
	failing := s.Pool.Count(lb.Member.Failing)

	g.mu.Lock()
	worse := failing > g.snapshot.Pool.Count(lb.Member.Failing)
	g.snapshot, g.listed = s, s.LoadBalancer
	g.recovered(g.tracker.Observe(s)...)
	g.endpoint.MembersFailing(s.At, failing)
	g.mu.Unlock()

	if worse {
		select {
		case g.probeNow <- struct{}{}:
		default:
		}
	}
	if g.options.ProbeInterval > 0 {
		g.probing.Do(func() { g.running.Go(g.probeEndpoint) })
	}
	g.drainDeparting(true)
}

func (g *guard) recovered(ended ...recovery.Recovery) {
	g.metrics.Recovered(ended...)
	for _, r := range ended {
		g.log.Info("recovered", "kind", r.Kind, "member", lb.Printable(r.Member), "seconds", r.Duration().Seconds())
	}
}

// probeEndpoint sends our own requests through the load balancer, to learn what clients feel.
func (g *guard) probeEndpoint() {
	timer := time.NewTimer(rand.N(g.options.ProbeInterval))
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-timer.C:
		case <-g.probeNow:
		}
		timer.Reset(g.probeOnce())
	}
}

// probeOnce returns the time to the next probe.
func (g *guard) probeOnce() time.Duration {
	g.mu.Lock()
	s, off := g.snapshot, g.state == lb.Disabled || g.cluster.Deleting
	if off {
		g.endpoint = recovery.NewEndpoint(g.options.ProbeInterval)
	}
	g.mu.Unlock()
	t := g.target()
	address := t.Address(s)
	if off || address == "" {
		g.metrics.SetEndpoint(recovery.Unknown)
		return g.options.ProbeInterval
	}
	policy, _ := t.Policy(s.Provider)
	sent := time.Now()
	answers := g.options.Sample(g.ctx, address, cmp.Or(policy.Path, "/readyz"), 1)

	g.mu.Lock()
	defer g.mu.Unlock()
	if len(answers) > 0 && g.ctx.Err() == nil {
		if r, ended := g.endpoint.Observe(sent, answers[0], len(s.Pool.Members)); ended {
			g.recovered(r)
		}
		g.metrics.SetEndpoint(g.endpoint.State())
	}
	// At a fixed pace the probes can fall into step with a steady client. Round
	// robin then never gives them the bad member, and gives it to the client more often.
	delay := g.endpoint.Delay(time.Now())
	if g.endpoint.State() == recovery.Failing {
		return rand.N(2 * delay)
	}
	return delay - rand.N(delay/10+1)
}
