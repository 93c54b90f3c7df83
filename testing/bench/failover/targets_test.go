package main

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// passing returns one trial that meets every target of its scenario, and is at the limit of most.
func passing(scenario string) *results {
	fared := func(failures int, inRotation, readmitted float64) *outcome {
		return &outcome{
			Failures: make([]failure, failures), MonitorAfter: "<&>",
			Rotation:  &rotation{HAProxy: inRotation, Metric: &measurement{Count: 1, Sum: inRotation + 2}},
			Crossings: []crossing{{Kind: readmit, Seconds: &readmitted, Bound: 50}},
		}
	}
	outcomes := map[string]*outcome{capo: fared(100, 40, 44), openShift: fared(45, 26, 13), ours: fared(12, 22, 11), oursOnTCP: fared(12, 22, 11)}
	for _, name := range onBoth {
		if most, has := map[string]int{"frozen": 15, "vanish": 0, "shared-fault": 0, "hardening": 0, "hardened-start": 100, "lone": 102}[scenario]; has {
			outcomes[name].Failures = make([]failure, most)
		}
	}
	return &results{Rate: requestRate, Contenders: []string{capo, openShift, ours, oursOnTCP}, Trials: []trial{{Scenario: scenario, Seconds: 80, Outcomes: outcomes}}}
}

func misses(r *results) (all []string) {
	for _, v := range judge(r) {
		if !v.Met {
			all = append(all, v.Contender+": "+v.What)
		}
	}
	return all
}

func TestEachTargetCanBeMissed(t *testing.T) {
	for _, test := range []struct {
		scenario, contender string
		spoil               func(*outcome)
		want                string
	}{
		{"frozen", ours, func(o *outcome) { o.Failures = make([]failure, 16) }, "lbhealth: frozen: failed"},
		{"etcd-lost", oursOnTCP, func(o *outcome) { o.Failures = make([]failure, 13) }, "lbhealth on TCP: etcd-lost: failed"},
		{"frozen", openShift, func(o *outcome) { o.Failures = make([]failure, 11) }, "lbhealth: frozen: failed"},
		{"vanish", ours, func(o *outcome) { o.Rotation.HAProxy = 22.1 }, "lbhealth: vanish: " + longestInRotation.name},
		{"vanish", ours, func(o *outcome) { o.SetAside = 1 }, "lbhealth: vanish: " + setAside.name},
		{"vanish", oursOnTCP, func(o *outcome) { o.Failures = make([]failure, 1) }, "lbhealth on TCP: vanish: failed"},
		{"shared-fault", ours, func(o *outcome) { o.Failures = make([]failure, 1) }, "lbhealth: shared-fault: failed"},
		{"shared-fault", ours, func(o *outcome) { o.LeftChanged = true }, "lbhealth: shared-fault: " + leftChanged.name},
		{"hardening", ours, func(o *outcome) { o.Failures = make([]failure, 1) }, "lbhealth: hardening: failed"},
		{"hardened-start", oursOnTCP, func(o *outcome) { o.Failures = make([]failure, 101) }, "lbhealth on TCP: hardened-start: failed"},
		{"lone", ours, func(o *outcome) { o.Failures = make([]failure, 103) }, "lbhealth: lone: failed"},
		{"vanish", capo, func(o *outcome) { o.Rotation.Metric.Sum = 37.9 }, "CAPO: vanish: " + measurementError.name},
		{"frozen", ours, func(o *outcome) { o.Rotation.Metric = &measurement{} }, "lbhealth: frozen: " + measurementError.name},
		{"etcd-stall", oursOnTCP, func(o *outcome) { o.SetAside = 1 }, "lbhealth on TCP: etcd-stall: " + setAside.name},
		{"slow", ours, func(o *outcome) { o.EmptySeconds = 0.1 }, "lbhealth: slow: " + emptyPool.name},
		{"slow", ours, func(o *outcome) { o.Failures = make([]failure, 101) }, "lbhealth: slow: failed"},
		{"slow", ours, func(o *outcome) { o.Unwatched = 1 }, "lbhealth: All scenarios: " + unwatched.name},
	} {
		r := passing(test.scenario)
		if err := missed(r); err != nil {
			t.Fatalf("%s, unspoilt: %v: %q", test.scenario, err, misses(r))
		}
		test.spoil(r.Trials[0].Outcomes[test.contender])
		if diff := cmp.Diff([]string{test.want}, misses(r)); diff != "" || missed(r) == nil {
			t.Errorf("want a miss of %q: %s", test.want, diff)
		}
	}
}

func TestEachOVNTargetCanBeMissed(t *testing.T) {
	failures := func(n int) []failure { return make([]failure, n) }
	for want, test := range map[string]struct{ atLimit, over outcome }{
		"takeover: failed":                     {over: outcome{Failures: failures(1)}},
		"restore: failed":                      {over: outcome{Failures: failures(1)}},
		"replace: failed":                      {outcome{Failures: failures(10)}, outcome{Failures: failures(11)}},
		"hypervisor: failed":                   {outcome{Failures: failures(15)}, outcome{Failures: failures(16)}},
		"hardened-start: failed":               {outcome{Failures: failures(100)}, outcome{Failures: failures(101)}},
		"lone: failed":                         {outcome{Failures: failures(102)}, outcome{Failures: failures(103)}},
		"slow: " + setAside.name:               {over: outcome{SetAside: 1}},
		"All scenarios: " + slowestReturn.name: {outcome{Returns: []float64{1, 30}}, outcome{Returns: []float64{1, 30.1}}},
	} {
		scenario, _, _ := strings.Cut(strings.Replace(want, "All scenarios", "frozen", 1), ":")
		with := func(o outcome) *results {
			outcomes := map[string]*outcome{capo: {Failures: failures(100)}, timingsAlone: {}, ours: &o}
			return &results{Provider: lb.OVN, Trials: []trial{{Scenario: scenario, Outcomes: outcomes}}}
		}
		if got := misses(with(test.atLimit)); len(got) > 0 {
			t.Errorf("at the limit of %q: missed %q", want, got)
		}
		if diff := cmp.Diff([]string{ours + ": " + want}, misses(with(test.over))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestVerdictGivesTheDistanceToTheAim(t *testing.T) {
	want := verdict{What: "etcd-lost: failed", Contender: ours, Got: "12 (12%)", AtMost: "12 (12% of CAPO's)", Met: true, Aim: "5 over the aim of 7%"}
	if diff := cmp.Diff(want, judge(passing("etcd-lost"))[0]); diff != "" {
		t.Error(diff)
	}
}

func TestSavedResultsCanBeCharted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	var r results
	if err := inTurn(func() error { return passing("frozen").save(path) }, func() error { return r.load(path) }); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(chart(&r), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"100 failed", "45 failed", "15 failed", "<&>"} {
		if !strings.Contains(strings.Join(svg.Texts, "\n"), want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
}
