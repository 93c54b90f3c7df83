package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// Cluster counts what happens to one cluster. Its gauges are made from the cluster's report, at each scrape.
type Cluster struct {
	metrics *Metrics
	key     clusterKey
	labels  []*dto.LabelPair
	report  func() engine.Report

	endpointRequests, memberRequests requests

	mu    sync.Mutex
	cloud string
	// answeredAt is when the cloud last showed the load balancer, and pollFailed is set if a poll has failed since.
	answeredAt time.Time
	pollFailed bool

	api        availability
	counts     [lb.CounterCount]int
	recoveries map[recovery.Kind]*recoveries
	rotations  map[string]*rotation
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

// CloudAnswered records an answer about the load balancer. at is the time of the reading, or zero if it is gone.
func (c *Cluster) CloudAnswered(at time.Time) {
	c.update(func() { c.answeredAt, c.pollFailed = lb.Later(at, c.answeredAt), false })
}

// PollFailed records that the cloud did not answer a poll for this cluster. A
// cloud is down when that holds for all of its clusters.
func (c *Cluster) PollFailed() { c.update(func() { c.pollFailed = true }) }

// Recovered records outages that have ended.
func (c *Cluster) Recovered(ended ...recovery.Recovery) {
	c.update(func() {
		for _, r := range ended {
			if c.recoveries == nil {
				c.recoveries = map[recovery.Kind]*recoveries{}
			}
			if c.recoveries[r.Kind] == nil {
				c.recoveries[r.Kind] = &recoveries{histogram: recoveryDurations[r.Kind].newHistogram()}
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
