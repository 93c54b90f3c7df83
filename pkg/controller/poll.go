package controller

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
)

const (
	// listWait is how long workers wait for a list before they look for themselves.
	listWait = 2 * time.Second
	// clientsPerList bounds the refused logins of one round, which could lock an account.
	clientsPerList = 3
)

// polls lists each project's load balancers, which shows the health of all its
// clusters, and any change to them, for the price of one request.
type polls struct {
	controller *Controller

	mu       sync.Mutex
	projects map[project]map[*worker]*octavia.Client
	perCloud map[string]int
}

// project is what one list covers. Until a cluster's own credentials have shown
// which project its load balancer is in, that is whatever they can see.
type project struct {
	cloud, id string
	client    *octavia.Client
}

// subscription is a worker's place in a poll. The zero value is none.
type subscription struct {
	project project
	client  *octavia.Client
}

// subscribe follows the load balancer through its project's lists, or with no client stops doing so.
func (w *worker) subscribe(client *octavia.Client) {
	var next subscription
	projectID := w.inbox.status.Load().Snapshot.ProjectID
	switch {
	case client == nil:
	case projectID != "" && (w.access.proven || client == w.access.reserve):
		next = subscription{project{cloud: client.Place(), id: projectID}, client}
	default:
		next = subscription{project{cloud: client.Place(), client: client}, client}
	}
	if next != w.polled {
		w.polls.move(w, w.polled, next)
		w.polled = next
	}
}

func (ps *polls) move(w *worker, from, to subscription) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.projects[from.project], w)
	if to.client == nil {
		return
	}
	if ps.projects == nil {
		ps.projects, ps.perCloud = map[project]map[*worker]*octavia.Client{}, map[string]int{}
	}
	if ps.projects[to.project] == nil {
		ps.projects[to.project] = map[*worker]*octavia.Client{}
		ps.perCloud[to.project.cloud]++
		ctx := w.life
		ps.controller.running.Go(func() { ps.run(ctx, to.project) })
	}
	ps.projects[to.project][w] = to.client
}

// round returns a project's workers and the time to its next list, or ends a project that has none.
func (ps *polls) round(p project) (map[*worker]*octavia.Client, time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.projects[p]) == 0 {
		delete(ps.projects, p)
		ps.perCloud[p.cloud]--
		if ps.perCloud[p.cloud] == 0 {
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
	c := ps.controller
	poll := poll{project: p}
	for next := time.Now().Add(rand.N(c.options.PollInterval)); engine.Sleep(ctx, time.Until(next)); {
		workers, interval := ps.round(p)
		if workers == nil {
			return
		}
		next = time.Now().Add(interval)
		c.contained(c.options.Log, func() { poll.once(ctx, workers, interval) })
	}
}

// poll is what one project's goroutine keeps from round to round.
type poll struct {
	project
	// good is the client whose list last succeeded.
	good     *octavia.Client
	failures int
}

// once lists the project, and posts to each worker its entry, or that there is none to be had.
func (p *poll) once(ctx context.Context, workers map[*worker]*octavia.Client, interval time.Duration) {
	listing, listed := context.WithCancel(ctx)
	defer listed()
	go func() {
		for wait := listWait; engine.Sleep(listing, wait); wait = interval {
			for w := range workers {
				w.inbox.postNoListing(0)
			}
		}
	}()
	started := time.Now()
	entries, err := p.list(ctx, workers)
	listed()
	if err != nil {
		p.failures++
		for w := range workers {
			w.inbox.postNoListing(p.failures)
		}
		return
	}
	byID := make(map[string]lb.LoadBalancer, len(entries))
	for _, entry := range entries {
		byID[entry.ID] = entry
	}
	for w := range workers {
		w.inbox.postListing(started, byID[w.loadBalancerID], p.failures > 0)
	}
	p.failures = 0
}

// list keeps to credentials that work, and tries others at random when those
// are refused, so that one cluster's revoked credentials do not blind the rest.
func (p *poll) list(ctx context.Context, workers map[*worker]*octavia.Client) (entries []lb.LoadBalancer, err error) {
	var clients []*octavia.Client
	for _, client := range workers {
		if !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	rand.Shuffle(len(clients), func(i, j int) { clients[i], clients[j] = clients[j], clients[i] })
	if i := slices.Index(clients, p.good); i > 0 {
		clients[0], clients[i] = clients[i], clients[0]
	}
	p.good = nil
	for _, client := range clients[:min(len(clients), clientsPerList)] {
		entries, err = client.LoadBalancers(ctx, lb.Watchful, p.id)
		if err == nil {
			p.good = client
		}
		if !errors.Is(err, lb.ErrDenied) {
			break
		}
	}
	return entries, err
}
