package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var amphora = suites[lb.Amphora]

func TestScheduleBeginsWithOneTakeover(t *testing.T) {
	planned, err := amphora.schedule("slow,frozen", 2)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range planned {
		got = append(got, s.name)
	}
	if diff := cmp.Diff([]string{takeover, "frozen", "frozen", "slow", "slow"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, candidates := range []string{"quick", "2/2/3", "2/2/3/2x", "0/0/3/2", "2/2/3/2,2/2/3/2"} {
		if _, err := amphora.withCandidates(candidates); err == nil || !strings.Contains(err.Error(), "-candidates") {
			t.Errorf("%s: got %v", candidates, err)
		}
	}
	if _, err := amphora.schedule("frozen,thawed", 0); err == nil || !strings.Contains(err.Error(), `"thawed"`) {
		t.Errorf("got %v", err)
	}
	if _, err := amphora.schedule("", -1); err == nil || !strings.Contains(err.Error(), "-repeats") {
		t.Errorf("got %v", err)
	}
}
