package twin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/simworld"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// This file is the network between lbhealth and the API endpoint.

// askDeadline is how long a held connection waits for an answer.
const askDeadline = 10 * time.Minute

// connection is one that a process holds. The world's lock guards it.
type connection struct {
	probe.Held
	by *process
	// machine is empty if the certificate names several.
	machine string
	// A connection that was reset says so at once. One that a NAT has forgotten is silent for good.
	reset, forgotten bool
	closed           chan struct{}
	closing          sync.Once
}

// sample stands in for probe.Sample.
func (w *world) sample(ctx context.Context, _, path string, n int) []lb.Answer {
	return simworld.Sample(ctx, path, n, func(path string) lb.Answer {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch w.othersTakeTurns(); {
		case path == "":
			return lb.Answer{Problem: `"" is not a URL path`}
		case w.noRoute:
			return lb.NoConnection.Answer()
		}
		return w.ours.Ask(path)
	})
}

// othersTakeTurns moves the round robin on, as other clients do. w.mu is held.
func (w *world) othersTakeTurns() {
	for range pick(w.dice, 0, 0, 0, 1, 2) {
		w.ours.Ask("/version")
	}
}

// dial stands in for probe.Dial.
func (p *process) dial(ctx context.Context, _ string, timeout time.Duration) probe.Dialled {
	var cutOff bool
	p.locked(func() {
		cutOff = p.noRoute || p.killed
		p.othersTakeTurns()
	})
	if cutOff {
		_ = wait.Sleep(ctx, timeout) // it has failed either way
		return probe.Dialled{Failure: lb.NoConnection.Answer()}
	}
	d := p.ours.Dial(ctx, timeout)
	if d.Held == nil {
		return d
	}
	c := &connection{Held: d.Held, by: p, closed: make(chan struct{})}
	if names := d.Certificate.Names; len(names) == 1 {
		c.machine = names[0]
	}
	p.locked(func() { p.connections = append(p.connections, c) })
	d.Held = c
	return d
}

// Ask waits for the network before and after the server's answer, as TCP's retransmissions do.
func (c *connection) Ask(path string) lb.Answer {
	deadline := time.Now().Add(askDeadline)
	if failure := c.awaitNetwork(deadline); failure != 0 {
		return failure.Answer()
	}
	answer := c.Held.Ask(path)
	if failure := c.awaitNetwork(deadline); failure != 0 {
		return failure.Answer()
	}
	return answer
}

// awaitNetwork returns why no packet got through by the deadline; zero if one did.
func (c *connection) awaitNetwork(deadline time.Time) lb.Failure {
	for {
		var silent, reset bool
		c.by.locked(func() { silent, reset = c.forgotten || c.by.noRoute, c.reset || c.by.killed })
		switch {
		case !silent && reset:
			return lb.ConnectionClosed
		case !silent:
			return 0
		case !time.Now().Before(deadline):
			return lb.NoAnswer
		}
		select {
		case <-c.closed:
			return lb.ConnectionClosed
		case <-time.After(time.Second):
		}
	}
}

func (c *connection) Close() {
	c.closing.Do(func() { close(c.closed) })
	c.Held.Close()
	c.by.locked(func() {
		c.by.connections = slices.DeleteFunc(c.by.connections, func(other *connection) bool { return other == c })
	})
}
