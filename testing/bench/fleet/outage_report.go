package main

import (
	"fmt"
	"io"
)

// outageResult is one outage scenario's figures, and the verdict on them.
type outageResult struct {
	outageFigures
	Row row `json:"row"`
}

func (r *report) addOutage(f outageFigures) {
	worst := f.LongestEmpty
	r.Outages = append(r.Outages, outageResult{f, row{
		Figure:   f.Scenario + ": an empty pool serves again, worst",
		Target:   fmt.Sprintf("<= %g s", f.TargetSeconds),
		Measured: fmt.Sprintf("%s; median %s", worst, f.MedianEmpty),
		Met:      !worst.Unfinished && worst.Seconds <= f.TargetSeconds,
	}})
}

func (r *report) printOutages(out io.Writer) {
	fmt.Fprintf(out, "\nOutages in one cloud, at the default limits; %s\n\n", r.setting())
	var rows []row
	for _, o := range r.Outages {
		rows = append(rows, o.Row)
	}
	printRows(out, rows)
	fmt.Fprintln(out)
	for _, o := range r.Outages {
		fmt.Fprintf(out, "%s: %d of %d pools failed their checks, and %d emptied. From the failure until the last served on TCP: %s. Load average %.1f.\n",
			o.Scenario, o.Failed, o.Clusters, o.Emptied, o.LongestUntilTCP, o.LoadAverage)
	}
	fmt.Fprintln(out)
}
