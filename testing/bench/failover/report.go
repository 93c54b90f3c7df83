package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// always are shown even when zero; sometimes only where some contender has any.
var (
	always    = []quantity{failed}
	sometimes = []quantity{
		slow, inRotation, measured, keptOut, slowestReturn, setAside, crossingTime(eject), crossingTime(readmit), lateCrossings,
		falseEjections, emptyPool, leftChanged, slowestDrainRequest, slowestDrainServed,
		leaseGap(defaultPings), leaseGap(quickPings), watchGap(defaultPings), watchGap(quickPings),
	}
)

// mostListed is how many counts a cell gives one by one.
const mostListed = 5

func report(out io.Writer, r *results) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	// The remarks are many, so they come first and leave the targets on the screen.
	for _, remark := range remarks(r) {
		fmt.Fprintln(w, remark)
	}
	var loads []float64
	for _, t := range r.Trials {
		loads = append(loads, t.Load)
	}
	fmt.Fprintf(w, "\nSeed %d. %d new connections a second. %d cores, load average %s to %s.\n",
		r.Seed, r.Rate, r.Cores, number(slices.Min(loads)), number(slices.Max(loads)))
	fmt.Fprint(w, "Counts are totals (each trial's); times are means, or the worst (least-most).\n\n")
	row := func(label string, cell func(contender string) string) {
		fmt.Fprint(w, label)
		for _, name := range r.Contenders {
			fmt.Fprint(w, "\t", cell(name))
		}
		fmt.Fprintln(w)
	}
	row("", func(name string) string { return name })
	row("", func(name string) string { return r.monitor(name) })
	for _, s := range r.suite().scenarios {
		trials := r.trials(s.name)
		if len(trials) == 0 {
			continue
		}
		row(r.heading(s.name), func(string) string { return "" })
		began := func(name string) string { return trials[0].Outcomes[name].Monitor }
		if slices.ContainsFunc(r.Contenders, func(name string) bool { return began(name) != r.monitor(name) }) {
			row("  monitor at the start", began)
		}
		for i, q := range slices.Concat(always, sometimes) {
			if i < len(always) || slices.ContainsFunc(r.Contenders, func(name string) bool { return q.figure(trials, name) > 0 }) {
				row("  "+q.name, func(name string) string { return q.cell(trials, name) })
			}
		}
	}
	fmt.Fprintln(w, "\nTARGET\tCONTENDER\tGOT\tAT MOST\tRESULT")
	for _, v := range judge(r) {
		result := "MISSED"
		if v.Met {
			result = "met"
		}
		if v.Aim != "" {
			result += "; " + v.Aim
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", v.What, v.Contender, v.Got, v.AtMost, result)
	}
}

func (r *results) heading(scenario string) string {
	title, n := r.suite().titleOf(scenario), len(r.trials(scenario))
	if n == 1 {
		return title
	}
	return fmt.Sprintf("%s, %d times", title, n)
}

// monitor returns what a contender had after the first takeover.
func (r *results) monitor(contender string) string {
	return r.Trials[0].Outcomes[contender].MonitorAfter
}

// remarks lists late crossings, odd measurements, monitors that were left changed, the controller's warnings, and errors.
func remarks(r *results) (all []string) {
	seen := map[string]bool{}
	for i, t := range r.Trials {
		for _, name := range r.Contenders {
			o := t.Outcomes[name]
			say := func(format string, args ...any) {
				all = append(all, fmt.Sprintf("Trial %d, %s, %s: ", i+1, t.Scenario, name)+fmt.Sprintf(format, args...))
			}
			if o.LeftChanged {
				say("the monitor ended as %s", o.MonitorAfter)
			}
			if o.Rotation != nil && o.Rotation.Metric != nil && o.Rotation.Metric.Count != 1 {
				say("the controller measured %d times in rotation for one fault", o.Rotation.Metric.Count)
			}
			for _, warning := range o.Warnings {
				if !seen[name+warning] {
					say("%s", warning)
				}
				seen[name+warning] = true
			}
			for _, c := range o.Crossings {
				if c.late() {
					say("seconds to %s: %s, predicted %s", c.Kind, number(orNever(c.Seconds)), number(c.Bound))
				}
			}
		}
	}
	for _, b := range r.Broken {
		all = append(all, fmt.Sprintf("Scenario %s was given up: %s", b.Scenario, b.Error))
	}
	return all
}

func (q quantity) cell(trials []trial, contender string) string {
	samples, figure := q.of(trials, contender), q.figure(trials, contender)
	switch {
	case len(samples) == 0:
		return "-"
	case len(samples) == 1 || figure == 0:
		return number(figure)
	case q.summary != total || len(samples) > mostListed:
		return fmt.Sprintf("%s (%s-%s)", number(figure), number(slices.Min(samples)), number(slices.Max(samples)))
	}
	var each []string
	for _, s := range samples {
		each = append(each, number(s))
	}
	return fmt.Sprintf("%s (%s)", number(figure), strings.Join(each, " "))
}

func number(x float64) string {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return "never"
	}
	scale := 10.0
	if x < 2 {
		scale = 100
	}
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', -1, 64)
}
