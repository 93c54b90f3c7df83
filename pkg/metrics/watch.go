package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// rotation holds the times that bad members stayed in rotation under one probe.
type rotation struct {
	byMode map[lb.Mode]prometheus.Histogram
	last   time.Duration
}

// EndpointRequest counts a request on a new connection through the load balancer.
func (c *Cluster) EndpointRequest(a lb.Answer) { c.endpointRequests.count(a) }

// MemberRequest counts a request on a connection that is held to one member.
func (c *Cluster) MemberRequest(a lb.Answer) { c.memberRequests.count(a) }

// LeftRotation records how long a bad member got traffic, until it was ejected, set aside or well again.
// The probe is the one in force when it failed, and empty for none.
func (c *Cluster) LeftRotation(probe lb.ProbeType, mode lb.Mode, took time.Duration) {
	label := probeLabel(probe)
	c.update(func() {
		if c.rotations == nil {
			c.rotations = map[string]*rotation{}
		}
		if c.rotations[label] == nil {
			c.rotations[label] = &rotation{byMode: map[lb.Mode]prometheus.Histogram{}}
		}
		r := c.rotations[label]
		if r.byMode[mode] == nil {
			r.byMode[mode] = inRotation.newHistogram()
		}
		r.byMode[mode].Observe(took.Seconds())
		r.last = took
	})
}

// WatchLate counts a tick of the watch that ran too late for verdicts.
func (m *Metrics) WatchLate() { m.loop.lateTicks.Inc() }

func (c *Cluster) collectWatch(s *scrape, emit emitter) {
	c.endpointRequests.collect(emit, endpointRequestsTotal)
	c.memberRequests.collect(emit, memberRequestsTotal)
	for probe, r := range c.rotations {
		for mode, histogram := range r.byMode {
			s.addHistogram(inRotation, histogram, c.labels, "probe", probe, "mode", string(mode))
		}
		emit(lastInRotation, r.last.Seconds(), "probe", probe)
	}
}

// requests counts our own requests to API servers. It needs no lock, so a scrape never holds up the watch.
type requests struct{ served, unready, unanswered atomic.Uint64 }

func (r *requests) count(a lb.Answer) {
	switch {
	case a.Unsent():
	case a.Served():
		r.served.Add(1)
	case a.Status != 0:
		r.unready.Add(1)
	default:
		r.unanswered.Add(1)
	}
}

func (r *requests) collect(emit emitter, f *family) {
	served, unready, unanswered := r.served.Load(), r.unready.Load(), r.unanswered.Load()
	if served+unready+unanswered == 0 {
		return
	}
	emit(f, float64(served), "result", "served")
	emit(f, float64(unready), "result", "unready")
	emit(f, float64(unanswered), "result", "unanswered")
}
