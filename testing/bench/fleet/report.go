package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	// burst allows for what lbhealth's limiter holds in hand, and for requests that arrive closer together than they left.
	burst = 3
	// saturated is the least request rate at which a roll-out counts as filling the limit.
	saturated = 0.9 * defaultQPS
)

type report struct {
	Hardware string         `json:"hardware"`
	CRDs     string         `json:"crds"`
	Watch    bool           `json:"watchMembers"`
	Fleets   []result       `json:"fleets,omitempty"`
	Outages  []outageResult `json:"outages,omitempty"`

	chart chartResources
	// restOnly is set if the fleets went through no phase but the rest.
	restOnly bool
}

// setting says under what conditions the figures were taken.
func (r *report) setting() string {
	return fmt.Sprintf("member watch %s; CRDs of %s; %s", map[bool]string{true: "on", false: "off"}[r.Watch], r.CRDs, r.Hardware)
}

type result struct {
	figures
	Rows []row `json:"rows"`
}

// row holds one figure against its target.
type row struct {
	Figure   string `json:"figure"`
	Target   string `json:"target"`
	Measured string `json:"measured"`
	Met      bool   `json:"met"`
}

// add judges a fleet, and its growth from the smallest one.
func (r *report) add(f figures) {
	rows := r.restRows(f)
	if len(r.Fleets) > 0 {
		rows = append(rows, f.growthFrom(r.Fleets[0].figures))
	}
	if !r.restOnly {
		rows = slices.Concat(rows, f.cloudRows(), f.reactionRows(), []row{f.restartRow()})
	}
	r.Fleets = append(r.Fleets, result{f, rows})
}

func (f figures) growthFrom(small figures) row {
	linear := float64(f.Clusters) / float64(small.Clusters)
	memory, cpu := f.Rest.ResidentMiB/small.Rest.ResidentMiB, f.Rest.Cores/small.Rest.Cores
	return row{
		fmt.Sprintf("Growth from %d clusters", small.Clusters), fmt.Sprintf("<= %.3gx", linear),
		fmt.Sprintf("memory %.1fx, CPU %.1fx", memory, cpu), max(memory, cpu) <= linear,
	}
}

func (f figures) reactionRows() []row {
	idle, hang, rollOut := slices.Max(f.Idle.Metrics), slices.Max(f.Hang.Metrics), slices.Max(f.RollOut.Metrics)
	rate := slices.Min(f.RollOut.RequestsPerSecond)
	rolling := func(name string, idle, busy []float64) row {
		was, is := slices.Max(idle), slices.Max(busy)
		return row{
			name + " during a roll-out, worst", "<= idle + 2 s",
			fmt.Sprintf("%.2f s at %.1f requests/s; idle %.2f s", is, rate, was), is <= was+2 && rate >= saturated,
		}
	}
	hung := func(name string, idle, busy []float64) row {
		was, is := median(idle), median(busy)
		change := 100 * (is/was - 1)
		return row{"One cloud hangs: " + name + ", median", "within 10%", fmt.Sprintf("%+.1f%%: %.3f s; idle %.3f s", change, is, was), math.Abs(change) < 10}
	}
	return []row{
		{
			"Member failure to metrics, worst", "<= 15 s",
			fmt.Sprintf("%.1f s; %.1f s in the hang, %.1f s in the roll-out", idle, hang, rollOut), max(idle, hang, rollOut) <= 15,
		},
		rolling("Fail-open", f.Idle.FailOpen, f.RollOut.FailOpen),
		f.servingRow(),
		rolling("Drain", f.Idle.Drain, f.RollOut.Drain),
		hung("failure to metrics", f.Idle.Metrics, f.Hang.Metrics),
		hung("fail-open", f.Idle.FailOpen, f.Hang.FailOpen),
		hung("drain", f.Idle.Drain, f.Hang.Drain),
	}
}

func (f figures) servingRow() row {
	idle, hang, rollOut := slices.Max(f.Idle.Serving), slices.Max(f.Hang.Serving), slices.Max(f.RollOut.Serving)
	return row{
		"An empty pool serves again, worst", "<= 25 s",
		fmt.Sprintf("%.1f s; %.1f s in the hang, %.1f s in the roll-out", idle, hang, rollOut), max(idle, hang, rollOut) <= 25,
	}
}

func (f figures) restartRow() row {
	r := f.Restart
	return row{
		"Restart: writes; busiest second", fmt.Sprintf("only the %d stopped objects; <= %d + %d", r.Stopped, defaultQPS, burst),
		fmt.Sprintf("%s; %d requests", r.Writes, r.BusiestSecond), r.Writes.Octavia == 0 && r.Writes.Kubernetes <= r.Stopped && r.BusiestSecond <= defaultQPS+burst,
	}
}

func (w writeCount) String() string {
	return fmt.Sprintf("%d to Octavia, %d to Kubernetes", w.Octavia, w.Kubernetes)
}

func (r *report) printLatest(out io.Writer) {
	f := r.Fleets[len(r.Fleets)-1]
	load := slices.Collect(maps.Values(f.LoadAverage))
	fmt.Fprintf(out, "\n%d clusters; %s; load average %.1f to %.1f\n\n", f.Clusters, r.setting(), slices.Min(load), slices.Max(load))
	printRows(out, f.Rows)
	if r.restOnly {
		fmt.Fprintln(out)
		return
	}
	fmt.Fprintf(out, "\nAfter a restart, every cluster had been read in %s.\n", rounded(f.Restart.Seconds))
	c := f.Converge
	if c.Seconds == 0 {
		return
	}
	fmt.Fprintf(out, "Converged in %s with --max-trials %d --cloud-qps %d: %.0f requests a cluster, %.0f s a trial slot, %.0f MiB at most.\n",
		rounded(c.Seconds), c.MaxTrials, c.CloudQPS, c.RequestsPerCluster, c.SlotSeconds, c.PeakMiB)
	fmt.Fprintf(out, "Calculated, not measured, for the default limits: %s by trial slots; %s by the request rate alone.\n\n",
		rounded(c.CalculatedByTrials), rounded(c.CalculatedByRate))
}

func printRows(out io.Writer, rows []row) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tTARGET\tMEASURED\tRESULT")
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Figure, row.Target, row.Measured, map[bool]string{true: "met", false: "MISSED"}[row.Met])
	}
	table.Flush()
}

// verdict is an error if any target was missed.
func (r *report) verdict() error {
	var rows []row
	for _, f := range r.Fleets {
		rows = append(rows, f.Rows...)
	}
	for _, o := range r.Outages {
		rows = append(rows, o.Row)
	}
	total := len(rows)
	missed := slices.DeleteFunc(rows, func(r row) bool { return r.Met })
	if len(missed) > 0 {
		return fmt.Errorf("missed %d of %d targets", len(missed), total)
	}
	return nil
}

func rounded(seconds float64) time.Duration { return time.Duration(math.Round(seconds)) * time.Second }
