package main

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// pollInterval is the resolution of every time that is read from HAProxy.
const pollInterval = 100 * time.Millisecond

// recorder is the witness on amphora. It writes down one HAProxy's history, from its stats socket.
type recorder struct {
	balancer *balancer
	mu       sync.Mutex
	views    history
}

func (r *recorder) run(ctx context.Context) {
	for wait.Sleep(ctx, pollInterval) == nil {
		// The socket fails for a moment during a reload. The last view stands until the new process answers.
		servers, err := r.balancer.HAProxyServers()
		if err == nil && !maps.Equal(servers, r.latest()) {
			r.mu.Lock()
			r.views = append(r.views, view{time.Now(), servers})
			r.mu.Unlock()
		}
	}
}

func (r *recorder) latest() pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.views) == 0 {
		return nil
	}
	return r.views[len(r.views)-1].pool
}

// serves also asks that the member be active and at full health.
func (r *recorder) serves(_ context.Context, m *machine, _ time.Time) bool {
	return r.latest()[r.balancer.members[m]] == lab.HAProxyServer{Status: "UP"}
}

func (r *recorder) drained(_ context.Context, m *machine) bool {
	return r.latest().backup(r.balancer.members[m])
}

func (r *recorder) ejected(m *machine) bool { return r.latest().down(r.balancer.members[m]) }

func (r *recorder) conclude(e *experiment, lane *lane) {
	l, o, h := r.balancer, &lane.outcome, r.views
	o.EmptySeconds = seconds(h.total(pool.empty, e.start, e.end))
	for _, out := range e.outages {
		id := l.members[out.machine]
		if e.scenario.hardened && lane.shutsOut(out.machine) {
			continue // it was never in rotation
		}
		o.Crossings = append(o.Crossings, out.crossings(h, id, lane.predicted)...)
		if e.scenario.timed {
			o.Rotation = &rotation{HAProxy: seconds(out.inRotation(h, id)), KeptOut: seconds(out.keptOut(h, id, e.end))}
		}
	}
	for m, id := range l.members {
		for _, at := range h.onsets(member(id, pool.down)) {
			if at.After(e.start) && !slices.ContainsFunc(e.outages, func(out *outage) bool { return out.machine == m && at.After(out.began) }) {
				o.FalseEjections++
			}
		}
		// A drain also makes a backup, but only of a victim.
		if !slices.Contains(e.victims, m) {
			o.SetAside += len(h.onsets(member(id, pool.backup)))
		}
	}
}
