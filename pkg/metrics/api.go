package metrics

import (
	"cmp"
	"time"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// availability is how a cluster's API stands, and has stood.
type availability struct {
	state            gate.APIState
	cause            string
	downSince        time.Time
	observed, failed time.Duration
}

// SetAPI takes the latest judgement of whether the API is served.
func (c *Cluster) SetAPI(api gate.API) {
	c.update(func() {
		c.api.state, c.api.cause = api.State, api.Cause
		lb.TrackSince(&c.api.downSince, cmp.Or(api.DownSince, time.Now()), api.State == gate.Down)
	})
}

// Observed counts a stretch of time, and what clients lost of it.
func (c *Cluster) Observed(loss recovery.Loss) {
	c.update(func() { c.api.observed, c.api.failed = c.api.observed+loss.Observed, c.api.failed+loss.Failed })
}

func (a availability) collect(emit emitter) {
	emit(apiState, 1, "state", string(cmp.Or(a.state, gate.APIUnknown)), "cause", a.cause)
	if a.state == gate.Down {
		emit(apiDown, time.Since(a.downSince).Seconds())
	}
	emit(observedTotal, a.observed.Seconds())
	emit(failedTotal, a.failed.Seconds())
}
