package main

import (
	"math"
	"slices"
)

// A quantity is something that each outcome has any number of samples of.
type quantity struct {
	name    string
	summary summary
	samples func(*outcome) []float64
}

// summary is how a quantity's samples become one figure.
type summary int

const (
	total summary = iota
	mean
	worst
)

var (
	failed         = counted("failed", func(o *outcome) int { return len(o.Failures) })
	slow           = counted("served after 2 s or more", func(o *outcome) int { return o.Slow })
	falseEjections = counted("false ejections by the monitor", func(o *outcome) int { return o.FalseEjections })
	setAside       = counted("members set aside", func(o *outcome) int { return o.SetAside })
	unwatched      = counted("members unwatched at the start", func(o *outcome) int { return o.Unwatched })
	lateCrossings  = counted("ejections and readmissions over the bound + 2 s", func(o *outcome) int {
		return len(slices.DeleteFunc(slices.Clone(o.Crossings), func(c crossing) bool { return !c.late() }))
	})
	leftChanged = counted("monitors left changed", func(o *outcome) int {
		if o.LeftChanged {
			return 1
		}
		return 0
	})
	emptyPool = quantity{"seconds of empty pool", total, func(o *outcome) []float64 { return []float64{o.EmptySeconds} }}

	inRotation = quantity{"seconds in rotation while bad", mean, ofRotation(func(r *rotation) float64 { return r.HAProxy })}
	keptOut    = quantity{"seconds out of rotation once repaired", mean, ofRotation(func(r *rotation) float64 { return r.KeptOut })}
	measured   = quantity{"seconds in rotation, by lbhealth's metric", mean, ofMetric(func(metric, _ float64) float64 { return metric })}

	longestInRotation = quantity{"seconds in rotation while bad, at worst", worst, inRotation.samples}

	slowestReturn = quantity{"seconds until a repaired member serves, at worst", worst, func(o *outcome) []float64 { return o.Returns }}

	measurementError = quantity{"seconds between the metric and HAProxy, at worst", worst, ofMetric(func(metric, haproxy float64) float64 {
		return math.Abs(metric - haproxy)
	})}

	slowestDrainRequest = slowestDrain("seconds to the slowest drain request", func(d drain) *float64 { return d.Request })
	slowestDrainServed  = slowestDrain("seconds to the slowest drain in the load balancer", func(d drain) *float64 { return d.Served })
)

func counted(name string, count func(*outcome) int) quantity {
	return quantity{name, total, func(o *outcome) []float64 { return []float64{float64(count(o))} }}
}

func ofRotation(value func(*rotation) float64) func(*outcome) []float64 {
	return func(o *outcome) []float64 {
		if o.Rotation == nil {
			return nil
		}
		return []float64{value(o.Rotation)}
	}
}

// ofMetric takes a time in rotation that the controller never published as endless.
func ofMetric(value func(metric, haproxy float64) float64) func(*outcome) []float64 {
	return func(o *outcome) []float64 {
		r := o.Rotation
		switch {
		case r == nil || r.Metric == nil:
			return nil
		case r.Metric.Count == 0:
			return []float64{math.Inf(1)}
		}
		return []float64{value(r.Metric.Sum, r.HAProxy)}
	}
}

func crossingTime(kind string) quantity {
	return quantity{"seconds for the monitor to " + kind, mean, func(o *outcome) (all []float64) {
		for _, c := range o.Crossings {
			if c.Kind == kind {
				all = append(all, orNever(c.Seconds))
			}
		}
		return all
	}}
}

func slowestDrain(name string, until func(drain) *float64) quantity {
	return quantity{name, worst, func(o *outcome) (all []float64) {
		for _, d := range o.Drains {
			all = append(all, orNever(until(d)))
		}
		return all
	}}
}

func leaseGap(p pings) quantity {
	return longestGap("lease", p, func(g gaps) float64 { return g.Lease })
}
func watchGap(p pings) quantity {
	return longestGap("watch", p, func(g gaps) float64 { return g.Watch })
}

func longestGap(of string, p pings, length func(gaps) float64) quantity {
	return quantity{"seconds of the longest " + of + " gap, " + string(p) + " pings", mean, func(o *outcome) (all []float64) {
		for _, g := range o.Gaps {
			if g.Pings == p {
				all = append(all, length(g))
			}
		}
		return all
	}}
}

func orNever(seconds *float64) float64 {
	if seconds == nil {
		return math.Inf(1)
	}
	return *seconds
}

func (q quantity) of(trials []trial, contender string) (all []float64) {
	for _, t := range trials {
		all = append(all, q.samples(t.Outcomes[contender])...)
	}
	return all
}

// figure is what contenders are compared by. With no samples it is NaN, which meets no target.
func (q quantity) figure(trials []trial, contender string) float64 {
	samples := q.of(trials, contender)
	if len(samples) == 0 {
		return math.NaN()
	}
	if q.summary == worst {
		return slices.Max(samples)
	}
	var sum float64
	for _, s := range samples {
		sum += s
	}
	if q.summary == mean {
		return sum / float64(len(samples))
	}
	return sum
}
