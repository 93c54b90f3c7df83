package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// collector exports the series that come and go with clusters and clouds.
type collector struct{ *Metrics }

// Describe sends nothing, which makes the collector an unchecked one: each
// cluster's histograms have descriptors of their own, unknown at registration.
func (collector) Describe(chan<- *prometheus.Desc) {}

// cloudHealth sums up the latest polls for a cloud's clusters.
type cloudHealth struct{ answered, failed bool }

func (m collector) Collect(out chan<- prometheus.Metric) {
	clouds := map[string]cloudHealth{}
	for _, c := range m.allClusters() {
		r := c.report()
		c.update(func() {
			c.collect(out, r)
			health := clouds[c.cloud]
			// A rejected password says nothing about the cloud, and a paused cluster may not be polled.
			if r.Reason != lb.BadCredentials && r.State != lb.Paused && r.State != lb.Disabled {
				health.failed = health.failed || c.pollFailed
				health.answered = health.answered || !c.pollFailed && !c.answeredAt.IsZero()
			}
			clouds[c.cloud] = health
		})
	}
	for name, health := range clouds {
		if name != "" && (health.answered || health.failed) {
			out <- prometheus.MustNewConstMetric(cloudUp, prometheus.GaugeValue, oneIf(health.answered), name)
		}
	}
	m.dropUnusedClouds(clouds)
	m.requests.Collect(out)
	m.latency.Collect(out)
	m.gaps.Collect(out)
	m.loop.limitWait.Collect(out)
}

type emitter func(f *family, value float64, labels ...string)

func (c *Cluster) collect(out chan<- prometheus.Metric, r engine.Report) {
	emit := func(f *family, value float64, labels ...string) {
		out <- &sample{f, value, pairs(c.labels, labels...)}
	}
	if r.State != "" {
		emit(clusterState, 1, "cloud", c.cloud, "state", string(r.State), "reason", string(r.Reason))
	}
	if r.State != lb.Disabled { // nobody looks at it, so what was last seen goes
		if !c.answeredAt.IsZero() {
			emit(lastObservation, unixSeconds(c.answeredAt))
		}
		collectReport(emit, r)
	}
	c.collectWatch(out, emit)
	c.collectRecoveries(out, emit)
	c.collectCounts(emit, isWatched(r))
}

// counters gives each lb.Counter its series.
var counters = map[lb.Counter]struct {
	family *family
	labels []string
}{
	lb.DriftsCorrected:  {driftTotal, nil},
	lb.TrialsPassed:     {replacementsTotal, []string{"result", "succeeded"}},
	lb.TrialsRolledBack: {replacementsTotal, []string{"result", "rolled_back"}},
	lb.TrialsAbandoned:  {replacementsTotal, []string{"result", "failed"}},
	lb.FailOpens:        {failOpensTotal, nil},
	lb.Drains:           {drainsTotal, []string{"result", "succeeded"}},
	lb.DrainsFailed:     {drainsTotal, []string{"result", "failed"}},
	lb.SetAsides:        {setAsideTotal, []string{"result", "succeeded"}},
	lb.SetAsidesFailed:  {setAsideTotal, []string{"result", "failed"}},
}

func (c *Cluster) collectCounts(emit emitter, watched bool) {
	// Only a watched cluster needs the counts of members set aside to start at zero.
	watched = watched || c.counts[lb.SetAsides]+c.counts[lb.SetAsidesFailed] > 0
	for counter, series := range counters {
		if watched || series.family != setAsideTotal {
			emit(series.family, float64(c.counts[counter]), series.labels...)
		}
	}
}

func (c *Cluster) collectRecoveries(out chan<- prometheus.Metric, emit emitter) {
	for kind := range recoveryHelp {
		r := c.recoveries[kind]
		if r == nil {
			// Starting at zero lets increase() see the first outage.
			emit(recoveriesTotal, 0, "kind", string(kind))
			continue
		}
		out <- r.histogram
		emit(recoveriesTotal, float64(r.count), "kind", string(kind))
		emit(lastRecoveryDuration, r.last.Duration().Seconds(), "kind", string(kind))
		emit(lastRecoveryTime, unixSeconds(r.last.End), "kind", string(kind))
	}
}

// probeLabel keeps the label's values to a closed list, whatever a cloud replies.
func probeLabel(probe lb.ProbeType) string {
	switch probe {
	case "":
		return "none"
	case lb.TCP, lb.HTTPS:
		return string(probe)
	}
	return "other"
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// sample is one series at one scrape. Unlike prometheus.NewConstMetric it shares
// a cluster's label pairs among its series, which are most of a scrape's memory.
type sample struct {
	*family
	value  float64
	labels []*dto.LabelPair
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.counter {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}

// pairs returns shared plus the given names and values, sorted as a registry wants them.
func pairs(shared []*dto.LabelPair, namesAndValues ...string) []*dto.LabelPair {
	if len(namesAndValues) == 0 {
		return shared
	}
	all := append(make([]*dto.LabelPair, 0, len(shared)+len(namesAndValues)/2), shared...)
	for pair := range slices.Chunk(namesAndValues, 2) {
		all = append(all, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	slices.SortFunc(all, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	return all
}
