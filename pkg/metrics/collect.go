package metrics

import (
	"maps"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// cloudHealth sums up the latest polls for a cloud's clusters.
type cloudHealth struct{ answered, failed bool }

// Gather returns every series: those of the clusters and the clouds, and those of the registry.
func (m *Metrics) Gather() ([]*dto.MetricFamily, error) { return m.gather(func() {}) }

// gather calls pause before each cluster, with no lock held.
func (m *Metrics) gather(pause func()) ([]*dto.MetricFamily, error) {
	s, clouds := newScrape(), map[string]cloudHealth{}
	for _, c := range m.allClusters() {
		pause()
		r := c.report()
		c.update(func() {
			c.collect(s, r)
			health := clouds[c.cloud]
			// A rejected password says nothing about the cloud, and a paused cluster may not be polled.
			if r.Reason != lb.BadCredentials && r.State != lb.Paused && r.State != lb.Disabled {
				health.failed = health.failed || c.pollFailed
				health.answered = health.answered || !c.pollFailed && !c.answeredAt.IsZero()
			}
			clouds[c.cloud] = health
		})
	}
	for _, name := range slices.Sorted(maps.Keys(clouds)) {
		if health := clouds[name]; name != "" && (health.answered || health.failed) {
			s.add(cloudUp, oneIf(health.answered), nil, "cloud", name)
		}
	}
	m.dropUnusedClouds(clouds)
	all, err := m.registry.Gather()
	all = slices.AppendSeq(all, maps.Values(s.families))
	slices.SortFunc(all, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	return all, err
}

type emitter func(f *family, value float64, labels ...string)

func (c *Cluster) collect(s *scrape, r engine.Report) {
	emit := func(f *family, value float64, labels ...string) { s.add(f, value, c.labels, labels...) }
	if r.State != "" {
		emit(clusterState, 1, "cloud", c.cloud, "state", string(r.State), "reason", string(r.Reason))
	}
	if r.State != lb.Disabled { // nobody looks at it, so what was last seen goes
		if !c.answeredAt.IsZero() {
			emit(lastObservation, unixSeconds(c.answeredAt))
		}
		collectReport(emit, r)
	}
	c.api.collect(emit)
	c.collectWatch(s, emit)
	c.collectRecoveries(s, emit)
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

func (c *Cluster) collectRecoveries(s *scrape, emit emitter) {
	for kind, histogram := range recoveryDurations {
		r := c.recoveries[kind]
		if r == nil {
			// Starting at zero lets increase() see the first outage.
			emit(recoveriesTotal, 0, "kind", string(kind))
			continue
		}
		s.addHistogram(histogram, r.histogram, c.labels)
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
