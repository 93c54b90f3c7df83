package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

const (
	healthy = iota
	failing
	drained
	setAside
	otherStatus
)

var memberStatuses = [...]string{healthy: "healthy", failing: "failing", drained: "drained", setAside: "set_aside", otherStatus: "other"}

// Cluster records what is known of one cluster. It holds plain values, and
// makes series of them only when scraped.
type Cluster struct {
	metrics *Metrics
	key     clusterKey
	labels  []*dto.LabelPair

	endpointRequests, memberRequests requests

	mu     sync.Mutex
	cloud  string
	state  lb.State
	reason lb.Reason
	view   view
	watch  watch
	// hardened is set if the servers refuse anonymous requests.
	hardened bool

	recoveries map[recovery.Kind]*recoveries
	counts     [lb.CounterCount]int
	rotations  map[string]*rotation
}

// view is what was last seen of the load balancer.
type view struct {
	at         time.Time
	pollFailed bool
	hasPool    bool
	members    [len(memberStatuses)]int
	standby    int
	// mismatches is nil where no Machines are known.
	mismatches *int
	// probe is empty without a working monitor.
	probe      lb.ProbeType
	prediction *tuning.Prediction
	endpoint   recovery.EndpointState
	unguarded  bool
}

type recoveries struct {
	histogram prometheus.Histogram
	last      recovery.Recovery
	count     int
}

func (c *Cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Forget removes the cluster's series. Later calls on this handle export nothing.
func (c *Cluster) Forget() {
	m := c.metrics
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusters[c.key] == c {
		delete(m.clusters, c.key)
	}
}

// SetCloud names the cluster's cloud, as Metrics.Request does.
func (c *Cluster) SetCloud(name string) {
	if name != "" {
		name = c.metrics.useCloud(name)
		// Starting at zero lets increase() see the first gap.
		c.metrics.gaps.WithLabelValues(name)
	}
	c.update(func() { c.cloud = name })
}

// SetState records where the cluster stands. Nobody looks at a disabled
// cluster, so what was last seen of it goes.
func (c *Cluster) SetState(state lb.State, reason lb.Reason) {
	c.update(func() {
		c.state, c.reason = state, reason
		if state == lb.Disabled {
			c.view, c.watch = view{}, watch{}
		}
		// The pool is gone, and the cloud has answered, though no snapshot will say so.
		if reason == lb.LoadBalancerNotFound {
			c.view, c.watch.ready, c.watch.unseen = view{at: c.view.at, endpoint: c.view.endpoint}, nil, nil
		}
	})
}

// Observed records a snapshot, and the prediction for its monitor under the
// provider's model. An unknown provider's model is empty, and has no prediction.
func (c *Cluster) Observed(s lb.Snapshot, model lb.Model) {
	seen := view{at: s.At, hasPool: true}
	monitor := s.Pool.Monitor
	if monitor.Working() {
		seen.probe = monitor.Type
	}
	if model != "" {
		seen.prediction = &tuning.Prediction{}
		if monitor.Working() {
			*seen.prediction = tuning.Predict(model, monitor.Settings, s.ConnectTimeout)
		}
	}
	for _, m := range s.Pool.Members {
		seen.members[statusOf(m, monitor.Working())]++
		if m.TakenOut() && monitor.Working() && m.Healthy() {
			seen.standby++
		}
	}
	c.update(func() {
		seen.endpoint, seen.mismatches, seen.unguarded = c.view.endpoint, c.view.mismatches, c.view.unguarded
		c.view = seen
	})
}

func statusOf(m lb.Member, monitored bool) int {
	switch {
	case m.Drained():
		return drained
	case monitored && m.Failing():
		return failing
	case m.SetAside():
		return setAside
	case monitored && m.Healthy():
		return healthy
	}
	return otherStatus
}

// SetMembership records how far the pool's members are from what the Machines call for. Without Machines it is unknown.
func (c *Cluster) SetMembership(pool lb.Pool, machines []lb.Machine) {
	var mismatches *int
	if len(machines) > 0 {
		n := len(gate.Mismatches(pool, machines))
		mismatches = &n
	}
	c.update(func() { c.view.mismatches = mismatches })
}

// SetHardened records whether the servers refuse anonymous requests, which hides an unready one from any probe.
func (c *Cluster) SetHardened(hardened bool) { c.update(func() { c.hardened = hardened }) }

// SetProbeUnguarded records whether the pool has lbhealth's HTTPS probe while the mode is observe.
func (c *Cluster) SetProbeUnguarded(unguarded bool) {
	c.update(func() { c.view.unguarded = unguarded })
}

// Unchanged records that a poll at the given time found the last snapshot still true.
func (c *Cluster) Unchanged(at time.Time) {
	c.update(func() { c.view.at, c.view.pollFailed = at, false })
}

// PollFailed records that the cloud did not answer a poll for this cluster. A
// cloud is down when that holds for all of its clusters.
func (c *Cluster) PollFailed() { c.update(func() { c.view.pollFailed = true }) }

// SetEndpoint records the state of the endpoint probe.
func (c *Cluster) SetEndpoint(state recovery.EndpointState) {
	c.update(func() { c.view.endpoint = state })
}

// Recovered records outages that have ended.
func (c *Cluster) Recovered(ended ...recovery.Recovery) {
	c.update(func() {
		for _, r := range ended {
			if c.recoveries == nil {
				c.recoveries = map[recovery.Kind]*recoveries{}
			}
			if c.recoveries[r.Kind] == nil {
				c.recoveries[r.Kind] = &recoveries{histogram: recoveryHistogram(r.Kind, c.key)}
			}
			c.recoveries[r.Kind].histogram.Observe(r.Duration().Seconds())
			c.recoveries[r.Kind].last = r
			c.recoveries[r.Kind].count++
		}
	})
}

// Count counts one thing that lbhealth has done.
func (c *Cluster) Count(counter lb.Counter) { c.update(func() { c.counts[counter]++ }) }

// Unmonitored records how long a replacement left the pool without a monitor.
func (c *Cluster) Unmonitored(gap time.Duration) {
	var cloud string
	c.update(func() { cloud = c.cloud })
	c.metrics.gaps.WithLabelValues(c.metrics.useCloud(cloud)).Observe(gap.Seconds())
}
