package faults

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// bug spoils what the engine sees of Octavia, or what it sends there.
type bug struct {
	name string
	// breaks is the invariant that must notice.
	breaks string
	see    func(*lb.Pool)
	take   func(*world, *lb.Pool, *lb.Step) (send bool)
}

type buggy struct {
	engine.Cloud
	bug   *bug
	world *world
}

func (b buggy) Observe(ctx context.Context, p lb.Priority, id string, port int) (lb.Snapshot, error) {
	s, err := b.Cloud.Observe(ctx, p, id, port)
	if b.bug.see != nil {
		b.bug.see(&s.Pool)
	}
	return s, err
}

func (b buggy) Send(ctx context.Context, p lb.Priority, pool lb.Pool, step lb.Step) (string, error) {
	if b.bug.take != nil && !b.bug.take(b.world, &pool, &step) {
		return "", nil
	}
	return b.Cloud.Send(ctx, p, pool, step)
}

func editing(edit func(*lb.Step)) func(*world, *lb.Pool, *lb.Step) bool {
	return func(_ *world, _ *lb.Pool, step *lb.Step) bool {
		edit(step)
		return true
	}
}

func without(tags []string, prefix string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.HasPrefix(tag, prefix) })
}

var bugs = []bug{
	{name: "never fills the gap", breaks: "one monitor", take: func(_ *world, _ *lb.Pool, step *lb.Step) bool {
		return step.Action != lb.CreateMonitor
	}},
	{name: "renames the monitor", breaks: "original name", take: editing(func(step *lb.Step) { step.Monitor.Name = "lbhealth" })},
	{name: "trusts every member", breaks: "members pass", see: func(p *lb.Pool) {
		for i := range p.Members {
			p.Members[i].Health = lb.Online
		}
	}},
	{name: "creates only TCP", breaks: "converges", take: editing(func(step *lb.Step) { step.Monitor.Probe = tcp })},
	{name: "forgets its scouts", breaks: "no scouts", see: func(p *lb.Pool) { p.Scouts = nil }},
	{name: "takes every scout to pass", breaks: "wrong probe costs nothing", see: func(p *lb.Pool) {
		for i := range p.Scouts {
			p.Scouts[i].Health = lb.Draining
		}
	}},
	{name: "sees drift that is not there", breaks: "bounded", see: func(p *lb.Pool) { p.Algorithm = "SOURCE_IP" }},
	{name: "forgets a rejection", breaks: "failed probe rests", take: editing(func(step *lb.Step) {
		for i, tag := range step.Tags {
			step.Tags[i] = strings.Replace(tag, "until=2000", "until=1999", 1)
		}
	})},
	{name: "drops the pool's tags", breaks: "foreign tags", take: editing(func(step *lb.Step) { step.Tags = without(step.Tags, "capo") })},
	{name: "drops the monitor's tags", breaks: "foreign tags", take: editing(func(step *lb.Step) { step.Monitor.Tags = nil })},
	{name: "updates the wrong monitor", breaks: "other pools", take: func(w *world, pool *lb.Pool, step *lb.Step) bool {
		if step.Action == lb.UpdateMonitor {
			pool.Monitor = w.neighbour.State().Pool().Monitor
		}
		return true
	}},
	{name: "deletes in place of an update", breaks: "careful on OVN", take: editing(func(step *lb.Step) {
		if step.Action == lb.UpdateMonitor {
			step.Action = lb.DeleteMonitor
		}
	})},
	{name: "ignores the spec", breaks: "no fight", take: editing(func(step *lb.Step) { step.Monitor.Delay++ })},
	{name: "stores no original", breaks: "restores", see: func(p *lb.Pool) { p.Tags = without(p.Tags, "lbhealth/v1/original") }},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, invariant := range invariants {
		if !slices.ContainsFunc(bugs, func(b bug) bool { return b.breaks == invariant.name }) {
			t.Errorf("no planted bug shows that %q can fail", invariant.name)
		}
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			// TestHistories shows that these seeds pass without the bug.
			for seed := uint64(1); seed <= 600; seed++ {
				s := draw(seed)
				s.planted = &b
				if err := judge(play(t, s))[b.breaks]; err != nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("%q never noticed", b.breaks)
		})
	}
}
