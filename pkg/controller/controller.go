// Package controller guards clusters for as long as they live. Each cluster has
// a goroutine of its own, and each cloud a rate limit, so that a cloud that
// hangs holds up no other.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/record"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// Options are the controller's collaborators and settings.
type Options struct {
	Source  fleet.Source
	Clouds  *octavia.Clouds
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Events is nil without Kubernetes.
	Events record.EventRecorder
	// Sample sends anonymous requests to an API endpoint.
	Sample func(ctx context.Context, address, path string, n int) []lb.Answer

	// ConfigPath is empty for the built-in settings.
	ConfigPath string
	Profile    string
	Plan       plan.Options

	SyncPeriod   time.Duration
	PollInterval time.Duration
	// ProbeInterval is zero to turn the endpoint probe off.
	ProbeInterval time.Duration
	// MaxTrials and RequestsPerSecond hold for each cloud.
	MaxTrials         int
	RequestsPerSecond float64
}

// Controller guards every cluster of its source.
type Controller struct {
	options Options
	config  atomic.Pointer[config.Config]
	// configText is what the last load read, good or bad.
	configText string
	polls      polls
	waves      waves
	running    sync.WaitGroup
	// secretReads bounds the backlog's reads of credentials. A start or a reload wakes
	// every guard, and thousands of reads at once would swamp a slow API server.
	secretReads chan struct{}

	mu     sync.Mutex
	guards map[string]*guard
}

// New reads the config file, and makes no request.
func New(options Options) (*Controller, error) {
	c := &Controller{options: options, guards: map[string]*guard{}, secretReads: make(chan struct{}, 16)}
	c.polls.controller, c.waves.limit = c, options.MaxTrials
	var err error
	if c.configText, err = c.readConfig(); err != nil {
		return nil, err
	}
	return c, c.useConfig(c.configText)
}

// Run guards clusters until ctx ends, and returns once no swap is half done.
// It calls synced when it knows of every cluster.
func (c *Controller) Run(ctx context.Context, synced func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer c.running.Wait()
	defer cancel()
	if c.options.ConfigPath != "" {
		c.running.Go(func() { c.watchConfig(ctx) })
	}
	return c.options.Source.Watch(ctx, c.options.Log, func(key string, cluster *capo.Cluster) { c.changed(ctx, key, cluster) }, synced)
}

func (c *Controller) changed(ctx context.Context, key string, cluster *capo.Cluster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.guards[key]
	if old != nil {
		if cluster != nil && old.follows(*cluster) {
			old.update(*cluster)
			return
		}
		old.stop()
	}
	if cluster == nil {
		return
	}
	g := newGuard(ctx, c, *cluster)
	c.guards[key] = g
	c.running.Go(func() {
		defer close(g.done)
		if old != nil {
			<-old.done // it may be finishing a swap, and holds the cluster's series
		}
		g.run()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.guards[key] == g {
			delete(c.guards, key)
		}
	})
}

func (c *Controller) wakeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.guards {
		g.wake(lb.Backlog)
	}
}
