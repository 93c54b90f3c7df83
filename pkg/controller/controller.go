// Package controller keeps clusters tuned and safe for as long as they live.
//
// Each cluster has a worker: one goroutine that owns all its state. Others post
// to the worker's inbox, and read its status. Each cloud has a rate limit, so that
// a cloud that hangs holds up no other. Start with worker.go.
package controller

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/record"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/rollout"
	"github.com/lbhealth/lbhealth/pkg/watch"
)

// Options are the controller's collaborators and settings.
type Options struct {
	Source  fleet.Source
	Clouds  *octavia.Clouds
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Events is nil without Kubernetes.
	Events record.EventRecorder
	// Objects writes the status objects. It is nil without Kubernetes.
	Objects *health.Publisher
	// Sample sends anonymous requests to an API endpoint.
	Sample func(ctx context.Context, address, path string, n int) []lb.Answer
	// Dial opens a connection for the member watch. It is nil to turn that off.
	Dial func(ctx context.Context, address string, timeout time.Duration) probe.Dialled

	// ConfigPath is empty for the built-in settings.
	ConfigPath string
	Profile    string
	Plan       rule.Options

	SyncPeriod   time.Duration
	PollInterval time.Duration
	// ProbeInterval is zero to turn off the endpoint watch, and the member watch with it.
	ProbeInterval time.Duration
	// MaxTrials and RequestsPerSecond hold for each cloud.
	MaxTrials         int
	RequestsPerSecond float64
}

// Controller runs a worker for every cluster of its source.
type Controller struct {
	options Options
	config  atomic.Pointer[config.Config]
	// configText is what the last load read, good or bad.
	configText string
	polls      polls
	rollout    *rollout.Rollout
	safetyOnly atomic.Bool
	running    sync.WaitGroup
	// secretReads bounds the backlog's reads of credentials. A start or a reload wakes
	// every worker, and thousands of reads at once would swamp a slow API server.
	secretReads chan struct{}
	// dials bounds the new connections of all member watches.
	dials watch.Limits
	// extraRequests bounds what all endpoint watches send beyond their resting pace.
	extraRequests *rate.Limiter
	// lateTicks counts the ticks of all member watches that ran late. While it grows, we are short of CPU.
	lateTicks atomic.Int64
	lag       watch.Lag

	mu      sync.Mutex
	workers map[string]*worker
}

// New reads the config file, and makes no request.
func New(options Options) (*Controller, error) {
	c := &Controller{
		options: options, rollout: rollout.New(options.MaxTrials),
		workers: map[string]*worker{}, secretReads: make(chan struct{}, 16),
		dials: watch.NewLimits(), extraRequests: rate.NewLimiter(extrasPerSecond, extrasPerSecond),
	}
	c.polls.controller = c
	var err error
	if c.configText, err = c.readConfig(); err != nil {
		return nil, err
	}
	return c, c.useConfig(c.configText)
}

// Run looks after clusters until ctx ends, and returns once no swap is half done.
// It calls synced when it knows of every cluster.
func (c *Controller) Run(ctx context.Context, synced func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer c.running.Wait()
	defer cancel()
	if c.options.ConfigPath != "" {
		c.running.Go(func() { c.watchConfig(ctx) })
	}
	c.running.Go(func() { c.options.Objects.Run(ctx, func(f func()) { c.contained(c.options.Log, f) }) })
	return c.options.Source.Watch(ctx, c.options.Log, func(key string, cluster *capo.Cluster) { c.changed(ctx, key, cluster) }, func() {
		c.options.Objects.FollowsAll()
		synced()
	})
}

// SetSafetyOnly confines the controller to the safety rules, or lifts that. It
// is for a leader that cannot renew its lease, and has seen no other holder.
func (c *Controller) SetSafetyOnly(on bool) {
	if was := c.safetyOnly.Swap(on); was && !on {
		c.wakeAll()
	}
}

func (c *Controller) changed(ctx context.Context, key string, cluster *capo.Cluster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.workers[key]
	if old != nil {
		if cluster != nil && old.follows(*cluster) {
			old.inbox.postCluster(*cluster)
			old.object.Changed()
			return
		}
		old.stop()
	}
	if cluster == nil {
		return
	}
	w := newWorker(ctx, c, *cluster)
	c.workers[key] = w
	c.running.Go(func() {
		defer close(w.done)
		if old != nil {
			<-old.done // it may be finishing a swap, and holds the cluster's series
		}
		w.run()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.workers[key] == w {
			delete(c.workers, key)
		}
	})
}

func (c *Controller) wakeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.workers {
		w.inbox.askForReconcile(lb.Backlog)
	}
}

// contained runs f, and reports false if it panicked. One cluster's odd data
// must not end the process, and with it the safety rules of every other.
func (c *Controller) contained(log *slog.Logger, f func()) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.options.Metrics.Panicked()
			log.Error("contained a panic; please report this bug", "panic", lb.Printable(fmt.Sprint(cause)), "stack", string(debug.Stack()))
		}
	}()
	f()
	return true
}

// Lag says whether the member watches are falling behind.
func (c *Controller) Lag() *watch.Lag { return &c.lag }
