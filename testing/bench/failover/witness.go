package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/traffic"
)

// witness tells, for one experiment, what a load balancer does with its members.
type witness interface {
	// run observes until ctx ends.
	run(ctx context.Context)
	// serves reports whether the machine gets new connections, on evidence from the given time or later.
	serves(ctx context.Context, m *machine, since time.Time) bool
	drained(ctx context.Context, m *machine) bool
	// conclude adds what it has seen to the lane's outcome.
	conclude(e *experiment, lane *lane)
}

// certificates is the witness on OVN, which has no statistics. It goes by whose certificate comes with each reply.
type certificates struct {
	network  network
	balancer *balancer
	lane     *lane
}

func (*certificates) run(context.Context) {}

func servedBy(m *machine) func(traffic.Result) bool {
	return func(r traffic.Result) bool { return !r.Failed() && slices.Contains(strings.Fields(r.Server), m.name) }
}

func (c *certificates) serves(ctx context.Context, m *machine, since time.Time) bool {
	if c.lane.stream == nil {
		return servedBy(m)(traffic.Once(ctx, c.lane.requests))
	}
	return slices.ContainsFunc(c.lane.stream.Timeline().Between(since, time.Now()), servedBy(m))
}

func (c *certificates) drained(ctx context.Context, m *machine) bool {
	has, err := c.balancer.OVNHasBackend(ctx, c.network.memberAddress(m, c.balancer.index))
	return err == nil && !has
}

func (c *certificates) conclude(e *experiment, lane *lane) {
	for _, out := range e.outages {
		if out.repaired.IsZero() {
			continue
		}
		// The experiment ends only once every machine has served again.
		after := lane.timeline.Between(out.repaired, e.end)
		lane.outcome.Returns = append(lane.outcome.Returns, seconds(after[slices.IndexFunc(after, servedBy(out.machine))].Start.Sub(out.repaired)))
	}
	for m, id := range c.balancer.members {
		if _, written := e.firstWrite(id, e.start); written && !slices.Contains(e.victims, m) {
			lane.outcome.SetAside++
		}
	}
}
