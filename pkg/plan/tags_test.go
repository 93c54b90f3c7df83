package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

var unreadableTags = map[string][]string{
	"a later version": {"lbhealth/v2/original?timing=10/5/3/5&type=TCP"},
	"a later field":   {"lbhealth/v1/resent?timing=5/4/2/2&jitter=1"},
	"a lost chunk":    {"lbhealth/v1/monitor?name=a", "lbhealth/v1/monitor.2?c"},
}

// Even a fail-open, which goes ahead, leaves the tags as they are.
func TestUnreadableTagsAreReportedAndKept(t *testing.T) {
	for name, tags := range unreadableTags {
		tagged := func(in *World) { in.Snapshot.Pool.Tags = tags }
		for goal, edits := range map[string][]Edit{
			"enforce": {Timing(CAPOTiming), WantLeastConnected}, "restore": {Restoring}, "fail open": {Probe(Readyz), AllFail}, "gap": {NoMonitor},
		} {
			p := Preview(NewWorld(tagged, Several(edits...)), nil)
			if p.Final.Reason != lb.InvalidConfig || !strings.Contains(p.Final.Message, "lbhealth/v") {
				t.Errorf("%s, %s: ends on %s: %s", name, goal, Brief(p.Final), p.Final.Message)
			}
			if after := p.After.Pool; !slices.Equal(after.Tags, tags) || after.Monitor == nil || after.Monitor.Type != lb.TCP {
				t.Errorf("%s, %s: leaves %s and the tags %q", name, goal, after.Monitor, after.Tags)
			}
		}
	}
}

// Anyone in the project can write a pool's tags.
func FuzzPlanOnTags(f *testing.F) {
	for _, edit := range []Edit{Tuned, Trying, FailedTrial} {
		f.Add(strings.Join(NewWorld(edit).Snapshot.Pool.Tags, "\n"))
	}
	for _, tags := range unreadableTags {
		f.Add(strings.Join(tags, "\n"))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		tags := slices.Compact(slices.Sorted(strings.SplitSeq(lines, "\n")))
		m := record.Read(tags)
		for _, goal := range []Edit{WantLeastConnected, Restoring, Several(Probe(Readyz), AllFail), NoMonitor} {
			in := NewWorld(goal, func(in *World) { in.Snapshot.Pool.Tags = tags })
			p := Preview(in, func(lb.Step) rule.Preflight { return rule.Preflight{Answers: []lb.Answer{{Status: 200}}} })
			if p.Final.Kind == rule.Acting || len(p.Steps) > 20 {
				t.Errorf("no end after %d steps: %s", len(p.Steps), p.Final.Message)
			}
			for _, tag := range slices.Concat(m.Foreign, m.Unknown) {
				if !slices.Contains(p.After.Pool.Tags, tag) {
					t.Errorf("the steps lose %q", tag)
				}
			}
		}
	})
}
