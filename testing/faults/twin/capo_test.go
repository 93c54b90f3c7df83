package twin

import (
	"context"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const capoResync = 10 * time.Minute

// logInOthers returns the client for all who are not lbhealth.
func (w *world) logInOthers() (*cloudapi.Client, error) {
	return w.cloud.LogIn(w.t.Context(), func(r *http.Request) (*http.Response, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		request, reply, err := w.serve(r, simcloud.Fault{})
		if request.Changed {
			w.upset("somebody else: " + describeRequest(request))
			w.lastChangeIsOurs, w.turnedAway = false, true
		}
		return reply, err
	})
}

// overtake starts a harmless change, which locks the load balancer as any other does.
func (w *world) overtake(ctx context.Context) {
	path := "listeners/" + w.ours.State().Pool().Listener.ID
	// If Octavia refuses this, it refuses lbhealth's write too.
	_ = w.others.Do(ctx, http.MethodPut, path, cloudapi.Object{"listener": cloudapi.Object{"description": "the API"}}, nil)
}

// wakeCAPO asks for a reconcile within this time. w.mu is held.
func (w *world) wakeCAPO(within time.Duration) { w.ours.CAPO.Wake(upTo(w.dice, within)) }

// runCAPO runs the stand-in on our load balancer. The twin's monitor is CAPO's
// own and nobody touches it, so a reconcile would find nothing to do there.
func (w *world) runCAPO(ctx context.Context) {
	w.ours.CAPO.AwaitTurn = func() { w.when(func() bool { return w.reconciling() || ctx.Err() != nil }, func() {}) }
	w.running.Go(func() { w.ours.CAPO.Run(ctx, w.others) })
	for wait.Sleep(ctx, capoResync) == nil {
		w.ours.CAPO.Wake(0)
	}
}
