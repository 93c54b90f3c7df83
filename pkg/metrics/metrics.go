// Package metrics exports what the controller sees and does as Prometheus
// series. docs/reference/metrics.md lists them. Everything here is safe for concurrent use.
package metrics

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	prefix = "lbhealth_"
	// cloudGrace is how long a cloud's series outlive its last cluster and request.
	cloudGrace = 10 * time.Minute
)

// Metrics holds every series of one process.
type Metrics struct {
	registry      *prometheus.Registry
	requests      *prometheus.CounterVec
	latency, gaps *prometheus.HistogramVec
	reloads       *prometheus.CounterVec
	reloadOK      prometheus.Gauge
	loop          loop

	mu       sync.Mutex
	clusters map[clusterKey]*Cluster
	// clouds holds when each cloud was last in use.
	clouds map[string]time.Time
}

type clusterKey struct{ namespace, name string }

// New registers the series that no cluster has. Those of the Go runtime are the caller's to add. Gather has them all.
func New(registry *prometheus.Registry, version string) (*Metrics, error) {
	m := &Metrics{
		registry: registry,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "octavia_requests_total",
			Help: `Requests to Octavia, and to Keystone under the resource "token". Code 0 means no reply.`,
		}, []string{"cloud", "method", "resource", "code"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "octavia_request_duration_seconds",
			Help:    `Latency of requests to Octavia, and to Keystone under the resource "token".`,
			Buckets: []float64{.025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, []string{"cloud", "method", "resource"}),
		gaps: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "unmonitored_gap_duration_seconds",
			Help:    "Time from disabling or deleting a monitor until its replacement was seen active.",
			Buckets: []float64{1, 2, 3, 5, 10, 20, 30, 60, 120},
		}, []string{"cloud"}),
		reloads: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "config_reloads_total",
			Help: "Reloads of the config file, by result.",
		}, []string{"result"}),
		reloadOK: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "config_last_reload_successful",
			Help: "0 while the config file is rejected and the last good one stays in force.",
		}),
		loop:     newLoop(),
		clusters: map[clusterKey]*Cluster{},
		clouds:   map[string]time.Time{},
	}
	m.reloads.WithLabelValues("success")
	m.reloads.WithLabelValues("failure")
	m.reloadOK.Set(1)
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        prefix + "build_info",
		Help:        "Always 1, with the version of lbhealth and of Go.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	})
	build.Set(1)
	for _, c := range []prometheus.Collector{
		build, m.reloads, m.reloadOK, m.requests, m.latency, m.gaps,
		m.loop.leader, m.loop.synced, m.loop.passes, m.loop.passTime, m.loop.panics, m.loop.lateTicks, m.loop.limitWait,
	} {
		if err := registry.Register(c); err != nil {
			return nil, fmt.Errorf("register metrics: %w", err)
		}
	}
	return m, nil
}

// Request records one request to a cloud. The resource is a word such as
// "pools", never a path, and status is 0 if no reply came.
func (m *Metrics) Request(cloud, method, resource string, status int, took time.Duration) {
	cloud = m.useCloud(cloud)
	m.requests.WithLabelValues(cloud, method, resource, strconv.Itoa(status)).Inc()
	m.latency.WithLabelValues(cloud, method, resource).Observe(took.Seconds())
}

// ConfigReloaded records an attempt to load a changed config file.
func (m *Metrics) ConfigReloaded(ok bool) {
	result := "failure"
	if ok {
		result = "success"
	}
	m.reloads.WithLabelValues(result).Inc()
	m.reloadOK.Set(oneIf(ok))
}

// Cluster returns a cluster's handle, the same one until it is forgotten. The
// namespace is empty for a load balancer guarded without Kubernetes. report is called at each scrape.
func (m *Metrics) Cluster(namespace, name string, report func() engine.Report) *Cluster {
	key := clusterKey{lb.Printable(namespace), lb.Printable(name)}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.clusters[key]
	if c == nil {
		c = &Cluster{metrics: m, key: key, report: report, labels: []*dto.LabelPair{labelPair("cluster", key.name), labelPair("namespace", key.namespace)}}
		m.clusters[key] = c
	}
	return c
}

// useCloud notes that a cloud is in use, and returns its label.
func (m *Metrics) useCloud(name string) string {
	name = lb.Printable(name)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clouds[name] = time.Now()
	return name
}

func (m *Metrics) allClusters() []*Cluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.clusters))
}

// dropUnusedClouds keeps the series bounded although tenants choose their clouds.
func (m *Metrics) dropUnusedClouds(inUse map[string]cloudHealth) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, used := range m.clouds {
		if _, ok := inUse[name]; ok || time.Since(used) < cloudGrace {
			continue
		}
		delete(m.clouds, name)
		cloud := prometheus.Labels{"cloud": name}
		m.requests.DeletePartialMatch(cloud)
		m.latency.DeletePartialMatch(cloud)
		m.gaps.DeletePartialMatch(cloud)
		m.loop.limitWait.DeletePartialMatch(cloud)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
