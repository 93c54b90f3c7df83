package main

import (
	"cmp"
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// outage is a time during which a machine could not serve.
type outage struct {
	machine *machine
	// fault is empty where no ejection is due: for a machine that has yet to start, and in a fault that all servers share.
	fault tuning.Fault
	began time.Time
	// It ends when /readyz passes again, or when the member's removal is requested.
	repaired, removed time.Time
}

func (o *outage) awaitRepair(ctx context.Context) error {
	err := o.machine.WaitReady(ctx)
	o.repaired = time.Now()
	return err
}

// endWith repairs the fault once it has lasted for outageLength.
func (o *outage) endWith(ctx context.Context, repair func() error) error {
	return inTurn(func() error { return wait.Sleep(ctx, outageLength) }, repair, func() error { return o.awaitRepair(ctx) })
}

func (o *outage) ended() time.Time { return cmp.Or(o.repaired, o.removed) }

// inRotation returns for how long the member got new connections during the outage. It is a
// sum, because a reload or the end of a set-aside can put a bad member back.
func (o *outage) inRotation(h history, id string) time.Duration {
	return h.total(member(id, pool.inRotation), o.began, o.ended())
}

// keptOut returns for how long the member got no new connections between its repair and end.
func (o *outage) keptOut(h history, id string, end time.Time) time.Duration {
	return h.total(member(id, pool.inRotation).not(), o.repaired, end)
}

// crossings sets a member's ejection and readmission against their predictions.
func (o *outage) crossings(h history, id string, predicted tuning.Prediction) (all []crossing) {
	ejection, wasEjected := h.firstOnset(member(id, pool.down), o.began)
	if bound := predicted.Detect[o.fault]; o.fault != "" && bound != tuning.Never {
		c := crossing{Kind: eject, Fault: o.fault, Bound: seconds(bound), InRotation: seconds(o.inRotation(h, id))}
		if wasEjected {
			c.Seconds = new(seconds(ejection.Sub(o.began)))
		}
		// A fault that ends before the bound need not be seen.
		if wasEjected || o.ended().Sub(o.began) > bound+allowance {
			all = append(all, c)
		}
	}
	if wasEjected && !o.repaired.IsZero() {
		// A member that is back before it is ready, as under TCP, has no readmission to time.
		if back, ok := h.firstOnset(member(id, pool.up), o.repaired); ok {
			all = append(all, crossing{Kind: readmit, Fault: o.fault, Bound: seconds(predicted.Readmit), Seconds: new(seconds(back.Sub(o.repaired)))})
		}
	}
	return all
}
