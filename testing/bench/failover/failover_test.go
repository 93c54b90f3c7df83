package main

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/tuning"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func seen(second int, a, b string) view { return view{at(second), map[string]string{"a": a, "b": b}} }

var outAndBack = history{
	seen(0, "UP", "UP"), seen(12, "UP 1/2", "UP"), seen(17, "DOWN", "UP"),
	seen(30, "DOWN", "DOWN"), seen(33, "DOWN 1/2", "UP"), seen(48, "UP", "UP"),
}

func TestPoolIsEmptyOnlyWhileEveryMemberIsOut(t *testing.T) {
	if got := outAndBack.empty(at(60)); got != 3*time.Second {
		t.Errorf("got %s, want 3s", got)
	}
}

func TestCrossings(t *testing.T) {
	predicted := tuning.Prediction{Detect: map[tuning.Fault]time.Duration{tuning.Frozen: 10 * time.Second}, Readmit: 5 * time.Second}
	long := &outage{fault: tuning.Frozen, began: at(10), repaired: at(40)}
	got := long.crossings(outAndBack, "a", predicted)
	want := []crossing{{eject, tuning.Frozen, new(7.0), 10}, {readmit, tuning.Frozen, new(8.0), 5}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if got[0].late() || !got[1].late() {
		t.Error("only the readmission is over its bound and allowance")
	}
	if got := long.crossings(outAndBack[:2], "a", predicted); len(got) != 1 || !got[0].late() {
		t.Errorf("an ejection that never came is not late: %v", got)
	}
	short := &outage{fault: tuning.Frozen, began: at(10), removed: at(15)}
	if got := short.crossings(outAndBack[:2], "a", predicted); len(got) != 0 {
		t.Errorf("a fault shorter than the bound was held to it: %v", got)
	}
}

func frozenWith(openShiftFailed, oursFailed int) *results {
	failing := func(n int) *outcome { return &outcome{Failures: make([]failure, n), MonitorAfter: "<&>"} }
	outcomes := map[string]*outcome{capo: failing(100), openShift: failing(openShiftFailed), ours: failing(oursFailed)}
	return &results{Rate: requestRate, Contenders: []string{capo, openShift, ours}, Trials: []trial{{Scenario: "frozen", Round: 1, Seconds: 80, Outcomes: outcomes}}}
}

func TestBothRivalsSetALimit(t *testing.T) {
	for r, want := range map[*results][2]bool{
		frozenWith(45, 40): {true, true},
		frozenWith(45, 41): {false, true},
		frozenWith(29, 30): {true, false},
	} {
		if v := judge(r); [2]bool{v[0].Met, v[1].Met} != want || (missed(r) == nil) != (want[0] && want[1]) {
			t.Errorf("got %v, want %v", v[:2], want)
		}
	}
}

func TestSavedResultsCanBeCharted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	var r results
	if err := inTurn(func() error { return frozenWith(45, 30).save(path) }, func() error { return r.load(path) }); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(chart(&r), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"100 failed", "45 failed", "30 failed", "<&>"} {
		if !strings.Contains(strings.Join(svg.Texts, "\n"), want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, candidates := range []string{"quick", "2/2/3", "2/2/3/2x", "0/0/3/2", "2/2/3/2,2/2/3/2"} {
		if _, err := parseContenders(candidates); err == nil || !strings.Contains(err.Error(), "-candidates") {
			t.Errorf("%s: got %v", candidates, err)
		}
	}
	if _, err := chooseScenarios("frozen,thawed"); err == nil || !strings.Contains(err.Error(), `"thawed"`) {
		t.Errorf("got %v", err)
	}
}
