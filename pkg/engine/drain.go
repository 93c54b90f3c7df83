package engine

import (
	"context"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// Drain stops new connections to a departing machine's member, once. It needs only
// the id and name of an earlier observation's pool. The decision's verdict is Act
// if a write was tried.
//
// Deprecated: Session.Pass drains, retries, and undoes a drain that has become unsafe.
func Drain(ctx context.Context, t Target, pool lb.Pool, model lb.Model, machine lb.Machine) (plan.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	var tried plan.Decision
	for failures, pause := 0, 200*time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		var err error
		if pool.Members, err = t.Cloud.Members(ctx, lb.Urgent, pool.ID); err == nil {
			d := plan.Drain(pool, model, t.cluster(), machine)
			if d.Verdict != plan.Act {
				if member, _ := pool.MemberOf(machine); member.Drained() {
					return tried, nil // our reply was lost, or an earlier process did it
				}
				return d, nil
			}
			tried, err = d, t.Cloud.Take(ctx, lb.Urgent, pool, d.Step)
		}
		// Old OVN providers refuse with a 500, so even that is tried only a few times.
		if !errors.Is(err, lb.ErrConflict) {
			if failures++; err == nil || refused(err) || failures == 3 {
				return tried, err
			}
		}
		if !Sleep(ctx, pause) {
			return tried, err
		}
	}
}
