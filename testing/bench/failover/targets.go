package main

import (
	"fmt"
	"math"
	"slices"
)

// A quantity is something that each outcome has any number of samples of.
type quantity struct {
	name    string
	samples func(*outcome) []float64
	// timed quantities are averaged, and the rest added up.
	timed bool
}

func counted(name string, count func(*outcome) int) quantity {
	return quantity{name: name, samples: func(o *outcome) []float64 { return []float64{float64(count(o))} }}
}

func crossingTime(kind string) quantity {
	return quantity{name: "seconds to " + kind, timed: true, samples: func(o *outcome) (all []float64) {
		for _, c := range o.Crossings {
			if c.Kind == kind {
				all = append(all, orNever(c.Seconds))
			}
		}
		return all
	}}
}

func drainTime(name string, until func(drain) *float64) quantity {
	return quantity{name: name, timed: true, samples: func(o *outcome) (all []float64) {
		for _, d := range o.Drains {
			all = append(all, orNever(until(d)))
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

var (
	failed          = counted("failed", func(o *outcome) int { return len(o.Failures) })
	slow            = counted("served after 2 s or more", func(o *outcome) int { return o.Slow })
	longLivedFailed = counted("failed, long-lived client", func(o *outcome) int { return o.LongLivedFailed })
	falseEjections  = counted("false ejections", func(o *outcome) int { return o.FalseEjections })
	lateCrossings   = counted("ejections and readmissions over the bound + 2 s", func(o *outcome) int {
		return len(slices.DeleteFunc(slices.Clone(o.Crossings), func(c crossing) bool { return !c.late() }))
	})
	emptyPool       = quantity{name: "seconds of empty pool", samples: func(o *outcome) []float64 { return []float64{o.EmptySeconds} }}
	drainRequest    = drainTime("seconds to the drain request", func(d drain) *float64 { return d.Request })
	drainConfigured = drainTime("seconds to the drain in haproxy.cfg", func(d drain) *float64 { return d.Configured })
)

func (q quantity) of(trials []trial, contender string) (all []float64) {
	for _, t := range trials {
		all = append(all, q.samples(t.Outcomes[contender])...)
	}
	return all
}

// figure is what contenders are compared by. A mean of nothing is NaN, which meets no target.
func (q quantity) figure(trials []trial, contender string) (total float64) {
	samples := q.of(trials, contender)
	for _, s := range samples {
		total += s
	}
	if q.timed {
		return total / float64(len(samples))
	}
	return total
}

// target limits a quantity to a share of CAPO's. With no scenario it covers all.
type target struct {
	scenario string
	quantity quantity
	share    float64
	text     string
}

var targets = []target{
	{"takeover", failed, 0, "0"},
	{"replace", failed, 0, "0"},
	{"restart", failed, 0, "0"},
	{"etcd-lost", failed, 1.0 / 4, "1/4 of CAPO's"},
	{"frozen", failed, 2.0 / 5, "2/5 of CAPO's"},
	{"vanish", crossingTime(eject), 1.0 / 2, "1/2 of CAPO's"},
	{"vanish", crossingTime(readmit), 1.0 / 4, "1/4 of CAPO's"},
	{"etcd-stall", emptyPool, 0, "0"},
	{"slow", emptyPool, 0, "0"},
	{"", lateCrossings, 0, "0"},
}

const drainBudget = 1.0 // seconds

// verdict is how lbhealth's default fared against one target.
type verdict struct {
	What   string `json:"what"`
	Got    string `json:"got"`
	AtMost string `json:"atMost"`
	Met    bool   `json:"met"`
}

func judge(r *results) (all []verdict) {
	for _, t := range targets {
		trials := r.trials(t.scenario)
		if len(trials) == 0 {
			continue
		}
		what, got := "All scenarios: "+t.quantity.name, t.quantity.figure(trials, ours)
		if t.scenario != "" {
			what = titleOf(t.scenario) + ": " + t.quantity.name
		}
		limit, text := t.share*t.quantity.figure(trials, capo), t.text
		if t.share > 0 {
			text = number(limit) + ", " + text
		}
		rival := t.quantity.figure(trials, openShift)
		all = append(all,
			verdict{what, number(got), text, got <= limit},
			verdict{what, number(got), number(rival) + ", OpenShift's", got <= rival})
	}
	if samples := drainRequest.of(r.Trials, ours); len(samples) > 0 {
		worst := slices.Max(samples)
		all = append(all, verdict{"Slowest drain: seconds from deletion to request", number(worst), number(drainBudget), worst <= drainBudget})
	}
	return all
}

func missed(r *results) error {
	if n := len(slices.DeleteFunc(judge(r), func(v verdict) bool { return v.Met })); n > 0 {
		return fmt.Errorf("targets missed: %d", n)
	}
	return nil
}
