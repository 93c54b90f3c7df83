package faults

import (
	"context"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const capoName = "CAPO"

// wakeCAPO asks for a reconcile after a while. w.mu is held.
func (w *world) wakeCAPO(after time.Duration) {
	if w.capo == noCAPO {
		return
	}
	select {
	case w.capoWoken <- after:
		w.capoBusy++
	default:
	}
}

func (w *world) capoIdle() (idle bool) {
	w.locked(func() { idle = w.capoBusy == 0 })
	return idle
}

func (a actor) awaitCAPO() {
	for !a.capoIdle() {
		a.sleep(5 * time.Second)
	}
}

// runCAPO reconciles when woken, and after an error again, with back-off.
func (a actor) runCAPO(ctx context.Context) {
	project := a.cloud.Project(simcloud.DefaultProject)
	auth := cloudapi.Auth{URL: simcloud.AuthURL(cloudURL), Username: project.Username, Password: project.Password, Project: project.Name}
	api, err := cloudapi.Login(context.WithoutCancel(ctx), auth, capoTransport{a})
	if err != nil {
		a.t.Error(err)
		return
	}
	reconciler := fakecapo.Reconciler{API: api, Name: a.balancer.Name, Ports: []int{a.balancer.Port}}
	if a.secondPort {
		reconciler.Ports = append(reconciler.Ports, 9345)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case after := <-a.capoWoken:
			a.sleep(after)
		}
		for rest := time.Second; rest < time.Hour; rest *= 2 {
			var block *lb.Timing
			if spec := a.cluster().Spec; spec != nil {
				block = &spec.Timing
			}
			if reconciler.Reconcile(ctx, block) == nil {
				break
			}
			select {
			case <-a.capoWoken: // a change cuts the back-off short
				a.locked(func() { a.capoBusy-- })
			case <-time.After(rest):
			}
		}
		a.locked(func() { a.capoBusy-- })
	}
}

type capoTransport struct{ actor }

func (c capoTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	c.sleep(c.upTo(50 * time.Millisecond))
	return c.send(r, noFault, simcloud.Fault{})
}
