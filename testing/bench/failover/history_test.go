package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/lab"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

// seen takes HAProxy's statuses of members a and b, with " backup" appended for a backup.
func seen(second int, a, b string) view {
	server := func(text string) lab.HAProxyServer {
		status, backup := strings.CutSuffix(text, " backup")
		return lab.HAProxyServer{Status: status, Backup: backup}
	}
	return view{at(second), pool{"a": server(a), "b": server(b)}}
}

var outAndBack = history{
	seen(0, "UP", "UP"), seen(12, "UP 1/2", "UP"), seen(17, "DOWN", "UP"),
	seen(30, "DOWN", "DOWN"), seen(33, "DOWN 1/2", "UP"), seen(48, "UP", "UP"),
}

func TestWhoIsInRotation(t *testing.T) {
	for _, test := range []struct {
		a, b string
		want bool
	}{
		{"UP 1/2", "UP", true},
		{"no check", "UP", true},
		{"DOWN 1/2", "UP", false},
		{"MAINT", "UP", false},
		{"UP backup", "UP", false},
		{"UP backup", "DOWN", true},
		{"UP backup", "UP backup", true},
		{"DOWN backup", "DOWN", false},
	} {
		if got := seen(0, test.a, test.b).pool.inRotation("a"); got != test.want {
			t.Errorf("%q beside %q: got %t, want %t", test.a, test.b, got, test.want)
		}
	}
}

func TestPoolIsEmptyOnlyWhileEveryMemberIsOut(t *testing.T) {
	if got := outAndBack.total(pool.empty, at(0), at(60)); got != 3*time.Second {
		t.Errorf("got %s, want 3s", got)
	}
}

func TestTimeInRotationCountsAReturnBeforeTheRepair(t *testing.T) {
	h := history{
		seen(0, "UP", "UP"), seen(14, "UP backup", "UP"), seen(20, "UP", "UP"),
		seen(23, "DOWN", "UP"), seen(45, "UP backup", "UP"), seen(49, "UP", "UP"),
	}
	o := &outage{began: at(10), repaired: at(40)}
	if got := o.inRotation(h, "a"); got != 7*time.Second {
		t.Errorf("in rotation for %s, want 4s and then 3s", got)
	}
	if got := o.keptOut(h, "a", at(60)); got != 9*time.Second {
		t.Errorf("kept out for %s, want 9s", got)
	}
}

func TestCrossings(t *testing.T) {
	predicted := tuning.Prediction{Detect: map[tuning.Fault]time.Duration{tuning.Frozen: 10 * time.Second}, Readmit: 5 * time.Second}
	long := &outage{fault: tuning.Frozen, began: at(10), repaired: at(40)}
	got := long.crossings(outAndBack, "a", predicted)
	want := []crossing{
		{Kind: eject, Fault: tuning.Frozen, Seconds: new(7.0), Bound: 10, InRotation: 7},
		{Kind: readmit, Fault: tuning.Frozen, Seconds: new(8.0), Bound: 5},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if got[0].late() || !got[1].late() {
		t.Error("only the readmission is over its bound and allowance")
	}
	if got := long.crossings(outAndBack[:2], "a", predicted); len(got) != 1 || !got[0].late() {
		t.Errorf("an ejection that never came is not late: %v", got)
	}
	aside := history{seen(0, "UP", "UP"), seen(14, "UP backup", "UP"), seen(30, "DOWN backup", "UP")}
	if got := long.crossings(aside, "a", predicted); len(got) != 1 || got[0].late() {
		t.Errorf("the ejection of a member that was already aside is late: %v", got)
	}
	short := &outage{fault: tuning.Frozen, began: at(10), removed: at(15)}
	if got := short.crossings(outAndBack[:2], "a", predicted); len(got) != 0 {
		t.Errorf("a fault shorter than the bound was held to it: %v", got)
	}
}
