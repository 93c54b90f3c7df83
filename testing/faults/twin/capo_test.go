package twin

import (
	"context"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const capoResync = 10 * time.Minute

// capoTiming is spelt out, so that a mistake in the product's copy cannot hide.
var capoTiming = lb.Timing{Delay: 10, Timeout: 5, MaxRetriesDown: 3, MaxRetries: 5}

// logInOthers returns the client for all who are not lbhealth.
func (w *world) logInOthers() (*cloudapi.Client, error) {
	project := w.cloud.Project(simcloud.DefaultProject)
	auth := cloudapi.Auth{URL: simcloud.AuthURL(cloudURL), Username: project.Username, Password: project.Password, Project: project.Name}
	return cloudapi.Login(w.t.Context(), auth, roundTripper(func(r *http.Request) (*http.Response, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		request, reply, err := w.serve(r, simcloud.Fault{})
		if request.Changed {
			w.upset("somebody else: " + describeRequest(request))
			w.lastChangeIsOurs, w.turnedAway = false, true
		}
		return reply, err
	}))
}

// overtake starts a harmless change, which locks the load balancer as any other does.
func (w *world) overtake(ctx context.Context) {
	path := "listeners/" + w.ours.State().Pool().Listener.ID
	// If Octavia refuses this, it refuses lbhealth's write too.
	_ = w.others.Do(ctx, http.MethodPut, path, cloudapi.Object{"listener": cloudapi.Object{"description": "the API"}}, nil)
}

// wakeCAPO asks for a reconcile within this time. w.mu is held.
func (w *world) wakeCAPO(within time.Duration) {
	select {
	case w.capoWoken <- upTo(w.dice, within):
	default:
	}
}

// runCAPO runs the stand-in on our load balancer. The twin's monitor is CAPO's
// own and nobody touches it, so a reconcile would find nothing to do there.
func (w *world) runCAPO(ctx context.Context) {
	reconciler := fakecapo.Reconciler{API: w.others, Name: w.ours.Name, Ports: []int{w.ours.Port}}
	retryDelay := time.Second
	for next := capoResync; ; {
		select {
		case <-ctx.Done():
			return
		case after := <-w.capoWoken:
			time.Sleep(after)
		case <-time.After(next):
		}
		var block *lb.Timing
		w.when(func() bool { return w.reconciling() || ctx.Err() != nil }, func() {
			if w.hasSpec {
				block = new(w.spec.Timing)
			}
		})
		if reconciler.Reconcile(ctx, block) == nil {
			next, retryDelay = capoResync, time.Second
		} else {
			next, retryDelay = retryDelay, min(2*retryDelay, capoResync)
		}
	}
}
