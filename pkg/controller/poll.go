package controller

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
)

// polls lists each project's load balancers, which shows the health of all its
// clusters, and any change to them, for the price of one request.
type polls struct {
	controller *Controller

	mu       sync.Mutex
	projects map[project]map[*guard]*octavia.Client
	perCloud map[string]int
}

// project is what one list covers. Until a cluster's own credentials have shown
// which project its load balancer is in, that is whatever they can see.
type project struct {
	cloud, id string
	client    *octavia.Client
}

func projectOf(client *octavia.Client, id string) project {
	switch {
	case client == nil:
		return project{}
	case id == "":
		return project{cloud: client.Place(), client: client}
	}
	return project{cloud: client.Place(), id: id}
}

// move has the guard told of one project's lists in place of another's. The zero project is none.
func (ps *polls) move(ctx context.Context, g *guard, client *octavia.Client, from, to project) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.projects[from], g)
	if to == (project{}) {
		return
	}
	if ps.projects == nil {
		ps.projects, ps.perCloud = map[project]map[*guard]*octavia.Client{}, map[string]int{}
	}
	if ps.projects[to] == nil {
		ps.projects[to] = map[*guard]*octavia.Client{}
		ps.perCloud[to.cloud]++
		ps.controller.running.Go(func() { ps.run(ctx, to) })
	}
	ps.projects[to][g] = client
}

// round returns a project's guards and the time to its next list, or ends a project that has none.
func (ps *polls) round(p project) (map[*guard]*octavia.Client, time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.projects[p]) == 0 {
		delete(ps.projects, p)
		if ps.perCloud[p.cloud]--; ps.perCloud[p.cloud] == 0 {
			delete(ps.perCloud, p.cloud)
		}
		return nil, 0
	}
	// Lists go ahead of other requests, so they must leave half the rate limit to those.
	options := ps.controller.options
	fair := time.Duration(2 * float64(ps.perCloud[p.cloud]) / options.RequestsPerSecond * float64(time.Second))
	return maps.Clone(ps.projects[p]), max(options.PollInterval, fair)
}

func (ps *polls) run(ctx context.Context, p project) {
	failures := 0
	for next := time.Now().Add(rand.N(ps.controller.options.PollInterval)); engine.Sleep(ctx, time.Until(next)); {
		guards, interval := ps.round(p)
		if guards == nil {
			return
		}
		started := time.Now()
		next = started.Add(interval)
		// Picking at random keeps one cluster's bad credentials from blinding the rest.
		clients := slices.Collect(maps.Values(guards))
		listed, err := clients[rand.N(len(clients))].LoadBalancers(ctx, lb.Watchful, p.id)
		if err != nil {
			failures++
			for g := range guards {
				g.pollFailed(failures)
			}
			continue
		}
		byID := make(map[string]lb.LoadBalancer, len(listed))
		for _, l := range listed {
			byID[l.ID] = l
		}
		for g := range guards {
			g.polled(started, byID[g.loadBalancerID], failures > 0)
		}
		failures = 0
	}
}

// polled decides from a load balancer's entry, zero if it has none, whether to look closer.
func (g *guard) polled(at time.Time, listed lb.LoadBalancer, afterFailure bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if at.Before(g.snapshot.At) {
		return
	}
	was := g.listed
	g.listed = listed
	unsettled := func(m lb.Member) bool { return !m.Disabled && m.Health != lb.Online }
	switch {
	case listed != was && listed.Health == lb.Down:
		g.raise(lb.Urgent)
	case listed.Health != was.Health && was.ID != "", listed != was && listed.Health == lb.Degraded:
		g.raise(lb.Routine)
	case listed != was, afterFailure && g.state == lb.Unknown:
		g.raise(lb.Backlog)
	case g.state == lb.Unknown || g.snapshot.ID == "":
		// A pass is due by its own back-off.
	case listed.Health != lb.Online || g.snapshot.Pool.Count(unsettled) > 0:
		g.lookDue = true
		g.signal()
	case listed == g.snapshot.LoadBalancer:
		g.metrics.Unchanged(at)
		g.recovered(g.tracker.Unchanged(at)...)
	}
}

func (g *guard) pollFailed(inARow int) {
	g.metrics.PollFailed()
	if inARow == 2 { // let the cluster find out why with its own credentials, which may have been rotated
		g.wake(lb.Backlog)
	}
}
