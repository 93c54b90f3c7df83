package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// scrape gathers the series of all clusters. A registry would hash, check and sort each one. For a large
// fleet that takes long enough to make the member watch late, so these go to the encoder as they are made.
type scrape struct {
	families map[*family]*dto.MetricFamily
	// pairs holds each label once, as most are the same for every cluster.
	pairs map[[2]string]*dto.LabelPair
}

func newScrape() *scrape {
	return &scrape{families: map[*family]*dto.MetricFamily{}, pairs: map[[2]string]*dto.LabelPair{}}
}

// add takes one series. It has the shared labels, and those given as names and values in turn.
func (s *scrape) add(f *family, value float64, shared []*dto.LabelPair, labels ...string) {
	m := &dto.Metric{Label: s.labels(shared, labels)}
	if f.kind == dto.MetricType_COUNTER {
		m.Counter = &dto.Counter{Value: &value}
	} else {
		m.Gauge = &dto.Gauge{Value: &value}
	}
	s.put(f, m)
}

func (s *scrape) addHistogram(f *family, h prometheus.Histogram, shared []*dto.LabelPair, labels ...string) {
	m := &dto.Metric{}
	_ = h.Write(m) // a histogram's never fails
	m.Label = s.labels(shared, labels)
	s.put(f, m)
}

func (s *scrape) put(f *family, m *dto.Metric) {
	all := s.families[f]
	if all == nil {
		all = &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind}
		s.families[f] = all
	}
	all.Metric = append(all.Metric, m)
}

func (s *scrape) labels(shared []*dto.LabelPair, namesAndValues []string) []*dto.LabelPair {
	if len(namesAndValues) == 0 {
		return shared
	}
	all := append(make([]*dto.LabelPair, 0, len(shared)+len(namesAndValues)/2), shared...)
	for i := 0; i < len(namesAndValues); i += 2 {
		key := [2]string(namesAndValues[i:])
		if s.pairs[key] == nil {
			s.pairs[key] = labelPair(key[0], key[1])
		}
		all = append(all, s.pairs[key])
	}
	slices.SortFunc(all, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	return all
}

func labelPair(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }
