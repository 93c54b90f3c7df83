package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/lbhealth/lbhealth/testing/traffic"
)

// outcome is that of one trial. Its times are in seconds.
type outcome struct {
	Contender string `json:"contender"`
	Scenario  string `json:"scenario"`
	// Harmless is set for a fault in which the agent must do nothing.
	Harmless bool `json:"harmless"`
	// Pinned of the Workers were connected to the victim when its fault began.
	Workers  int     `json:"workers"`
	Pinned   int     `json:"pinned"`
	NotReady int     `json:"notReady"`
	LeaseGap float64 `json:"leaseGap"`
	WatchGap float64 `json:"watchGap"`
	// Sent counts the requests on new connections.
	Sent     int              `json:"sent"`
	Failures traffic.Timeline `json:"failures"`
	// Resets counts the connections that agents have reset.
	Resets int `json:"resets"`
	// These two count from the removal of the etcd member.
	VMEndedAfter    float64  `json:"vmEndedAfter,omitempty"`
	AgentActedAfter *float64 `json:"agentActedAfter,omitempty"`

	// AgentsRan is set if they did so from the start, so that their use can be measured.
	AgentsRan       bool    `json:"agentsRan"`
	AgentMiB        float64 `json:"agentMiB,omitempty"`
	AgentMillicores float64 `json:"agentMillicores,omitempty"`
}

// check is something that a real node must show.
type check struct {
	What string `json:"what"`
	Got  string `json:"got"`
	Want string `json:"want"`
}

type results struct {
	Provider string    `json:"provider"`
	Etcd     string    `json:"etcd"`
	Outcomes []outcome `json:"outcomes"`
	Checks   []check   `json:"checks,omitempty"`
}

func (r *results) recorder(contender, scenario string) func(outcome) {
	return func(o outcome) {
		o.Contender, o.Scenario = contender, scenario
		r.Outcomes = append(r.Outcomes, o)
		log.Printf("  %d of %d NotReady; lease gap %.1f s, watch gap %.1f s; %d of %d requests failed; %d connections reset",
			o.NotReady, o.Workers, o.LeaseGap, o.WatchGap, len(o.Failures), o.Sent, o.Resets)
	}
}

func (r *results) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintf(w, "\nOn %s, with etcd %s. Times are in seconds; the last two count from the etcd member's removal.\n\n", r.Provider, r.Etcd)
	fmt.Fprintln(w, "CONTENDER\tSCENARIO\tNOTREADY\tLEASE GAP\tWATCH GAP\tFAILED\tRESET\tVM ENDED\tAGENT ACTED")
	for _, o := range r.Outcomes {
		ended, acted := "-", "-"
		if o.VMEndedAfter > 0 {
			ended = fmt.Sprintf("%.1f", o.VMEndedAfter)
		}
		if o.AgentActedAfter != nil {
			acted = fmt.Sprintf("%.1f", *o.AgentActedAfter)
		}
		fmt.Fprintf(w, "%s\t%s\t%d of %d\t%.1f\t%.1f\t%d of %d\t%d\t%s\t%s\n",
			o.Contender, o.Scenario, o.NotReady, o.Workers, o.LeaseGap, o.WatchGap, len(o.Failures), o.Sent, o.Resets, ended, acted)
	}
	fmt.Fprintln(w, "\nTARGET\tGOT\tMUST BE\tRESULT")
	for _, v := range r.verdicts() {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", v.What, v.Got, v.Want, map[bool]string{true: "met", false: "MISSED"}[v.met])
	}
}

// save writes the JSON, and beside it the chart.
func (r *results) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	err = os.WriteFile(path, append(text, '\n'), 0o644)
	if chart := r.chart(); err == nil && chart != nil {
		err = os.WriteFile(strings.TrimSuffix(path, ".json")+".svg", chart, 0o644)
	}
	return err
}
