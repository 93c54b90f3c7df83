package simworld

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
)

// CAPOTiming is spelt out, so that a mistake in the product's copy cannot hide.
var CAPOTiming = lb.Timing{Delay: 10, Timeout: 5, MaxRetriesDown: 3, MaxRetries: 5}

// CAPO stands in for CAPO's controller, on one cluster. It does nothing until Run is called.
type CAPO struct {
	// Sleep waits for the delay that Wake was given, and AwaitTurn until a reconcile may start.
	Sleep     func(time.Duration)
	AwaitTurn func()

	cluster *Cluster
	woken   chan time.Duration
	// busy counts the reconciles that are due or under way.
	busy atomic.Int32
}

// Wake asks for a reconcile after a delay, unless one is due already.
func (c *CAPO) Wake(after time.Duration) {
	select {
	case c.woken <- after:
		c.busy.Add(1)
	default:
	}
}

// Idle reports whether no reconcile is due or under way.
func (c *CAPO) Idle() bool { return c.busy.Load() == 0 }

// Run reconciles when woken, and after an error again, with back-off.
func (c *CAPO) Run(ctx context.Context, api *cloudapi.Client) {
	reconciler := fakecapo.Reconciler{API: api, Name: c.cluster.Name}
	for _, pool := range c.cluster.State().Pools {
		reconciler.Ports = append(reconciler.Ports, pool.Listener.Port)
	}
	for ; ; c.busy.Add(-1) {
		select {
		case <-ctx.Done():
			return
		case after := <-c.woken:
			c.Sleep(after)
		}
		for rest := time.Second; rest < time.Hour && c.reconcile(ctx, &reconciler) != nil; rest *= 2 {
			select {
			case <-ctx.Done():
				return
			case <-c.woken: // a change cuts the back-off short
				c.busy.Add(-1)
			case <-time.After(rest):
			}
		}
	}
}

func (c *CAPO) reconcile(ctx context.Context, reconciler *fakecapo.Reconciler) error {
	c.AwaitTurn()
	if spec := c.cluster.Spec.Load(); spec != nil {
		return reconciler.Reconcile(ctx, &spec.Timing)
	}
	return reconciler.Reconcile(ctx, nil)
}
