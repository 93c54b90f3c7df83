package controller

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// apiNews is what has been told of whether the API is served.
type apiNews struct {
	mu sync.Mutex
	// told is the worst state that an Event has named since clients began to fail, or empty.
	told gate.APIState
	// events keeps an API that flaps from using up the Events that client-go allows an object. It is made at the first failure.
	events *rate.Limiter
}

// update is called whenever something that the report holds may have changed. Any goroutine may call it.
func (r *reporter) update() {
	defer r.object.Changed()
	r.api.mu.Lock()
	defer r.api.mu.Unlock()
	report := r.inbox.currentReading().Report
	api := report.API()
	r.metrics.SetAPI(api)
	r.inbox.incidents.Observe(time.Now(), api, r.inbox.status.Load().mode())
	switch {
	case api.ClientsFail && api.State.WorseThan(r.api.told) && r.api.mayTell():
		r.api.told = api.State
		r.say(true, lb.APIFailing, "the API is "+string(api.State)+": "+api.Message, "cause", api.Cause)
	case !api.ClientsFail && api.State != gate.APIUnknown && r.api.told != "":
		r.api.told = ""
		r.say(false, lb.APIRecovered, "new connections to the API are served again")
	}
}

func (n *apiNews) mayTell() bool {
	if n.events == nil {
		n.events = rate.NewLimiter(rate.Every(10*time.Minute), 4)
	}
	return n.events.Allow()
}

// lost counts time that the endpoint watch has observed.
func (r *reporter) lost(loss recovery.Loss) {
	r.metrics.Observed(loss)
	if r.inbox.incidents.Lost(loss.Until, loss.Failed) {
		r.object.Changed()
	}
}
