package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

func TestEachTargetCanBeMissed(t *testing.T) {
	good := outcome{Contender: withAgent, Scenario: replace, Workers: 4, Pinned: 4, LeaseGap: 10.4, WatchGap: 1, AgentActedAfter: new(1.0), AgentMiB: 5, AgentMillicores: 2}
	for want, spoil := range map[string]func(*outcome){
		"":                       func(*outcome) {},
		"NotReady":               func(o *outcome) { o.NotReady = 1 },
		"Replacement: longest l": func(o *outcome) { o.LeaseGap = 12.1 },
		"watch gap":              func(o *outcome) { o.WatchGap = 3.1 },
		"failed new":             func(o *outcome) { o.Failures = traffic.Timeline{{}} },
		"first reset":            func(o *outcome) { o.AgentActedAfter = nil },
		"loses etcd":             func(o *outcome) { o.Scenario, o.LeaseGap = etcdLost, 31 },
		"do nothing":             func(o *outcome) { o.Scenario, o.Harmless, o.Resets = "stall-all", true, 1 },
		"working set":            func(o *outcome) { o.AgentMiB = 0 },
		"CPU":                    func(o *outcome) { o.AgentMillicores = 11 },
		"not on the victim":      func(o *outcome) { o.Contender, o.Pinned, o.NotReady = capoAlone, 3, 4 },
	} {
		r := results{Outcomes: []outcome{good, good}}
		spoil(&r.Outcomes[1])
		missed := slices.DeleteFunc(r.verdicts(), func(v verdict) bool { return v.met })
		if want == "" && r.missed() != nil || want != "" && (len(missed) != 1 || !strings.Contains(missed[0].What, want)) {
			t.Errorf("want a miss of %q alone, got %v", want, missed)
		}
	}
}

func TestRetransmissionsDoNotHideAConnectionsOtherEnd(t *testing.T) {
	got := parseConnections("0 0 a:1 b:6443 cubic bytes_sent:130 bytes_retrans:30 bytes_acked:101 bytes_received:900 segs_out:9\n0 0 a:2 b:6443 cubic")
	if want := []byteCounts{{100, 900}, {0, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestResetsAreAddedUp(t *testing.T) {
	if got := countReset([]kubeadm.Line{{Text: `msg="reset the connections" connections=7 why=x`}, {Text: "reset the connections"}}); got != 8 {
		t.Errorf("got %d, want 8", got)
	}
}

func TestAnUnknownScenarioIsRefused(t *testing.T) {
	if _, err := choose(scriptedScenarios, "replace,lnoe"); err == nil || !strings.Contains(err.Error(), `"lnoe" is none of`) {
		t.Errorf("got %v", err)
	}
}

func TestTheChartShowsEachReplacementToScale(t *testing.T) {
	r := results{Outcomes: []outcome{{Contender: capoAlone, Scenario: etcdLost, LeaseGap: 99}}}
	if r.chart() != nil {
		t.Error("a chart was drawn of no replacement")
	}
	r.Outcomes = append(r.Outcomes,
		outcome{Contender: capoAlone, Scenario: replace, Workers: 4, NotReady: 3, LeaseGap: 80},
		outcome{Contender: withAgent, Scenario: replace, Workers: 4, LeaseGap: 10})
	chart := string(r.chart())
	for _, want := range []string{">CAPO alone<", `width="400.0"`, ">80 s: 3 of 4 workers NotReady<", ">With the node agent too<", `width="50.0"`, ">10 s<"} {
		if !strings.Contains(chart, want) {
			t.Errorf("the chart lacks %s:\n%s", want, chart)
		}
	}
}
