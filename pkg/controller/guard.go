package controller

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// guard looks after one cluster's load balancer.
type guard struct {
	*Controller
	// life ends with the controller, and ctx with the cluster too.
	life, ctx      context.Context
	stop           context.CancelFunc
	done, woken    chan struct{}
	log            *slog.Logger
	loadBalancerID string

	// These belong to the guard's own goroutine.
	session  engine.Session
	story    story
	project  project
	waveOf   string
	failures int
	probing  sync.Once

	mu sync.Mutex
	// metrics is set before anything else can call the guard's methods that use it.
	metrics  *metrics.Cluster
	cluster  capo.Cluster
	client   *octavia.Client
	snapshot lb.Snapshot
	// listed is the latest that we know of the load balancer's entry in its project's list.
	listed lb.LoadBalancer
	state  lb.State
	// passDue is the priority of the pass that has been asked for, and lookDue asks for a cheaper look.
	passDue lb.Priority
	lookDue bool
	// leaveLine ends a wait in the cloud's backlog.
	leaveLine context.CancelFunc
	drains    map[string]bool
	tracker   *recovery.Tracker
	endpoint  *recovery.Endpoint
	// probeNow cuts short the endpoint probe's rest.
	probeNow chan struct{}
}

func newGuard(life context.Context, c *Controller, cluster capo.Cluster) *guard {
	g := &guard{
		Controller: c, life: life, cluster: cluster, loadBalancerID: cluster.LoadBalancerID, passDue: noPass,
		done: make(chan struct{}), woken: make(chan struct{}, 1), probeNow: make(chan struct{}, 1),
		log:      c.options.Log.With("cluster", fleet.Name(cluster)),
		tracker:  recovery.NewTracker(max(time.Minute, 4*c.options.PollInterval), c.options.Plan.Heartbeat),
		endpoint: recovery.NewEndpoint(c.options.ProbeInterval),
	}
	g.ctx, g.stop = context.WithCancel(life)
	g.session = engine.Session{Options: c.options.Plan, Sample: c.options.Sample, Observed: g.observed, Stepped: g.stepped}
	g.update(cluster)
	return g
}

// follows reports whether the cluster is still the one that the guard was made for.
func (g *guard) follows(c capo.Cluster) bool {
	was := g.current()
	return g.ctx.Err() == nil && c.Name == was.Name && c.Object.UID == was.Object.UID && c.LoadBalancerID == was.LoadBalancerID
}

func (g *guard) current() capo.Cluster {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.cluster
}

func (g *guard) update(cluster capo.Cluster) {
	g.mu.Lock()
	was := g.cluster
	g.cluster = cluster
	was.Machines, was.Rolling = cluster.Machines, cluster.Rolling
	switch {
	case g.state == lb.Tuned && g.snapshot.Pool.Count(lb.Member.Failing) == 0 && reflect.DeepEqual(was, cluster):
		// Machines alone change nothing for a healthy pool, and a pass would compete with their drain.
	case slices.ContainsFunc(cluster.Machines, func(m lb.Machine) bool { return m.Deleting }):
		g.raise(lb.Routine) // this may be the last warning of an empty pool
	default:
		g.raise(lb.Backlog)
	}
	g.mu.Unlock()
	g.drainDeparting(false)
}

func (g *guard) run() {
	cluster := g.current()
	g.mu.Lock()
	g.metrics = g.options.Metrics.Cluster(cluster.Namespace, cluster.Name)
	g.mu.Unlock()
	g.session.GapClosed = g.metrics.Unmonitored
	defer g.metrics.Forget()
	defer func() {
		g.waves.leave(g.waveOf, g)
		g.watch(nil, "")
	}()
	timer := time.NewTimer(g.options.SyncPeriod)
	for g.ctx.Err() == nil {
		select {
		case <-g.ctx.Done():
			return
		case <-timer.C:
			g.wake(lb.Backlog)
		case <-g.woken:
		}
		priority, look := g.due()
		if priority == noPass && look && g.session.Changed(g.ctx, g.target()) {
			priority = lb.Routine
		}
		if priority == noPass {
			continue
		}
		o := g.pass(priority)
		if g.ctx.Err() != nil {
			return
		}
		g.concluded(o)
		timer.Reset(g.next(o))
	}
}

func (g *guard) target() engine.Target {
	g.mu.Lock()
	client := g.client
	g.mu.Unlock()
	return fleet.Target(g.options.Source, g.current, client, g.config.Load(), g.options.Profile)
}

func (g *guard) pass(priority lb.Priority) engine.Outcome {
	if o, idle := fleet.Idle(g.current()); idle {
		g.watch(nil, "")
		return o
	}
	if g.leftAlone() {
		return engine.Outcome{State: lb.Disabled, Reason: lb.Restored}
	}
	if g.atRisk() {
		priority = max(priority, lb.Routine)
	}
	client, err := g.connect(priority)
	if err != nil {
		g.watch(nil, "")
		return fleet.NoCredentials(err)
	}
	g.watch(client, g.project.id)
	priority = g.admit(client, priority)
	if g.waveOf != client.Place() {
		g.waves.leave(g.waveOf, g)
		g.waveOf = client.Place()
	}
	t := g.target()
	t.Turn = func() plan.Turn { return g.waves.turn(g.waveOf, g) }
	o := g.session.Pass(g.ctx, t, priority)
	switch {
	case o.State == lb.Disabled:
		g.watch(nil, "")
	case o.Snapshot.ID != "":
		g.watch(client, o.Snapshot.ProjectID)
	}
	return o
}

// leftAlone reports whether the cluster has been restored and is still disabled.
func (g *guard) leftAlone() bool {
	g.mu.Lock()
	state, provider := g.state, g.snapshot.Provider
	g.mu.Unlock()
	if state != lb.Disabled {
		return false
	}
	policy, err := g.target().Policy(provider)
	return err == nil && policy.Mode == lb.Disable
}
