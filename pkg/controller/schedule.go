package controller

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// noPass is the priority of no pass at all.
const noPass lb.Priority = -1

// wake asks for a pass.
func (g *guard) wake(p lb.Priority) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.raise(p)
}

// raise is wake with g.mu held.
func (g *guard) raise(p lb.Priority) {
	g.passDue = max(g.passDue, p)
	if p > lb.Backlog && g.leaveLine != nil {
		g.leaveLine()
	}
	g.signal()
}

func (g *guard) signal() {
	select {
	case g.woken <- struct{}{}:
	default:
	}
}

// due takes what has been asked for.
func (g *guard) due() (pass lb.Priority, look bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	pass, look, g.passDue, g.lookDue = g.passDue, g.lookDue, noPass, false
	return pass, look
}

// atRisk reports whether the next pass may have to roll back, and so must not wait in the backlog.
func (g *guard) atRisk() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.listed.Health == lb.Down || g.snapshot.Pool.Count(lb.Member.Failing) > 0 || plan.InTrial(g.snapshot.Pool) ||
		g.snapshot.ID != "" && g.snapshot.Pool.Monitor == nil
}

// interruptibly has cancel called as soon as something more pressing than the backlog is due.
func (g *guard) interruptibly(cancel context.CancelFunc) (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaveLine = cancel; g.passDue > lb.Backlog {
		cancel()
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leaveLine = nil
	}
}

// admit holds work that can wait until the cloud has room, and returns the priority to do it at.
func (g *guard) admit(client *octavia.Client, priority lb.Priority) lb.Priority {
	if priority == lb.Backlog {
		ctx, cancel := context.WithCancel(g.ctx)
		defer cancel()
		defer g.interruptibly(cancel)()
		_ = client.Admit(ctx) // an interruption admits us too
	}
	since, _ := g.due()
	return max(priority, since, lb.Routine)
}

// next returns when the next pass is due, unless something calls for one sooner.
func (g *guard) next(o engine.Outcome) time.Duration {
	after := g.options.SyncPeriod
	if o.Err == nil {
		g.failures = 0
		if o.After > 0 && o.After < after {
			return o.After
		}
	} else {
		g.failures++
		after = min(time.Second<<min(g.failures, 10), 2*time.Minute)
		if o.Reason == lb.RollbackFailed || o.Reason == lb.CloudUnreachable && g.atRisk() {
			after = min(after, 10*time.Second)
		}
	}
	// The jitter spreads out clusters that started together.
	return after*3/4 + rand.N(after/2+1)
}
