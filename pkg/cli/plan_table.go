package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// gains are the faults that a gain is told by, the one that costs clients most first.
var gains = []struct {
	fault tuning.Fault
	name  string
}{{tuning.EtcdLost, "lost etcd"}, {tuning.Frozen, "frozen server"}, {tuning.Dropped, "vanished host"}, {tuning.Refused, "closed port"}}

// gain names the worst fault that the later monitor ejects sooner, as in "lost etcd: never ejected, to 14s". It is empty if there is none.
func gain(now engine.Report, later lb.Snapshot) string {
	before, monitored := now.Prediction()
	now.Snapshot = later
	after, known := now.Prediction()
	for _, g := range gains {
		switch was, is := before.Detect[g.fault], after.Detect[g.fault]; {
		case !known || is == tuning.Never:
		case !monitored || was == tuning.Never:
			return fmt.Sprintf("%s: never ejected, to %s", g.name, tuning.Format(is))
		case is < was:
			return fmt.Sprintf("%s: ejected after %s, to %s", g.name, tuning.Format(was), tuning.Format(is))
		}
	}
	return ""
}

// printTable gives each cluster a row. Below it come the messages of those that need a look, and all advice, each once.
func printTable(w io.Writer, results []result) {
	table := newTable(w)
	fmt.Fprintln(table, "CLUSTER\tMONITOR\tWOULD BECOME\tGAIN\tSTATE")
	var messages, advice sharedLines
	for _, r := range results {
		before, after := "-", "-"
		if r.read {
			before = r.Before.String()
		}
		if r.read && r.After.String() != before {
			after = r.After.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s (%s)\n", r.Cluster, before, after, cmp.Or(r.Gain, "-"), r.State, r.Reason)
		if r.needsWords {
			messages.add(r.Message, r.Cluster)
		}
		for _, line := range r.Advice {
			advice.add(line, r.Cluster)
		}
	}
	_ = table.Flush() // a failed write ends the command by itself
	if len(messages.lines) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range messages.lines {
		fmt.Fprintf(w, "%s: %s\n", messages.whose(line), line)
	}
	for _, line := range advice.lines {
		fmt.Fprintf(w, "\nAdvice for %s: %s\n", advice.whose(line), line)
	}
	if slices.ContainsFunc(results, func(r result) bool { return r.SpecYAML != "" }) {
		fmt.Fprintln(w, "\nWhere somebody else sets the timings, `lbhealth plan CLUSTER` prints the change to commit.")
	}
}
