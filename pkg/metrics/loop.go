package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// loop holds the series that tell how the controller itself is doing.
type loop struct {
	leader, synced    *prometheus.GaugeVec
	passes            *prometheus.CounterVec
	passTime          prometheus.Histogram
	panics, lateTicks prometheus.Counter
	// limitWait is dropped with the other series of a cloud.
	limitWait *prometheus.HistogramVec
}

func newLoop() loop {
	l := loop{
		leader: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "leader",
			Help: "1 while this process holds its shard's lease, or runs without leader election.",
		}, []string{"shard"}),
		synced: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "synced",
			Help: "1 once this process has listed its shard's clusters.",
		}, []string{"shard"}),
		passes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "passes_total",
			Help: "Passes over a cluster, by result.",
		}, []string{"result"}),
		passTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    prefix + "pass_duration_seconds",
			Help:    "Length of a pass, with its waits for the rate limit and for Octavia's changes.",
			Buckets: []float64{.1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300},
		}),
		panics: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "panics_total",
			Help: "Panics that were contained. Each is a bug in lbhealth, and is logged with its stack.",
		}),
		lateTicks: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "watch_late_ticks_total",
			Help: "Ticks of the member watch that ran late, so that there were no verdicts: silence may have been our own.",
		}),
		limitWait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "rate_limit_wait_seconds",
			Help:    "Time that a request, or background work, waited for its cloud's rate limit.",
			Buckets: []float64{.01, .1, .5, 1, 2.5, 5, 10, 30, 120, 600},
		}, []string{"cloud", "priority"}),
	}
	for _, result := range []string{"completed", "failed", "interrupted"} {
		l.passes.WithLabelValues(result)
	}
	return l
}

// SetLeader records whether this process holds the shard's lease.
func (m *Metrics) SetLeader(shard string, leads bool) {
	m.loop.leader.WithLabelValues(shard).Set(oneIf(leads))
}

// SetSynced records whether this process has listed the shard's clusters.
func (m *Metrics) SetSynced(shard string, synced bool) {
	m.loop.synced.WithLabelValues(shard).Set(oneIf(synced))
}

// Reconciled records a reconcile. One that gave way to something more urgent has not failed.
func (m *Metrics) Reconciled(took time.Duration, err error, interrupted bool) {
	result := "completed"
	if interrupted {
		result = "interrupted"
	} else if err != nil {
		result = "failed"
	}
	m.loop.passes.WithLabelValues(result).Inc()
	m.loop.passTime.Observe(took.Seconds())
}

// Panicked counts a panic that was contained.
func (m *Metrics) Panicked() { m.loop.panics.Inc() }

var priorityLabels = [...]string{lb.Backlog: "backlog", lb.Routine: "routine", lb.Unmonitored: "routine", lb.Watchful: "poll", lb.Urgent: "urgent"}

// Waited records a wait for a cloud's rate limit.
func (m *Metrics) Waited(cloud string, p lb.Priority, took time.Duration) {
	m.loop.limitWait.WithLabelValues(m.useCloud(cloud), priorityLabels[p]).Observe(took.Seconds())
}
