package twin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbhealth/lbhealth/pkg/controller"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// process is one life of the controller. The world's lock guards it.
type process struct {
	*world
	name    string
	metrics *metrics.Metrics
	// changed wakes its watch.
	changed chan struct{}
	// ending is closed when it is told to stop, or killed.
	ending chan struct{}
	// endedAt is zero until then.
	endedAt time.Time
	// Goroutines cannot be killed, so a killed process is cut off from everything instead.
	killed   bool
	downtime time.Duration
	// survived is set if it lived to the end of the history.
	survived bool

	// heard is what it last learnt of the Secret, first at heardAt; empty if nothing.
	heard   secretState
	heardAt time.Time
	// hadCredentials is set once it has read a good Secret, and lostIdentity from a denial until it does again.
	hadCredentials, lostIdentity bool
	hasToken                     bool
	// readings are when it read the pool, which ends an observation, while no change was pending.
	readings []time.Time

	// controller is nil until it has started.
	controller  *controller.Controller
	noLease     bool
	connections []*connection
}

// newProcess makes the world's next process, without starting it. w.mu is held.
func (w *world) newProcess() *process {
	w.lives++
	w.process = &process{
		world: w, name: fmt.Sprint("lbhealth-", w.lives),
		changed: make(chan struct{}, 1), ending: make(chan struct{}),
	}
	return w.process
}

func (w *world) currentProcess() *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.process
}

// supervise runs p, and after each process the next, as a Deployment would.
func (w *world) supervise(ctx context.Context, p *process) {
	for {
		exited := make(chan struct{})
		life, stop := context.WithCancel(ctx)
		w.running.Go(func() {
			defer close(exited)
			if err := p.run(life); err != nil {
				w.t.Errorf("seed %d: %v", w.seed, err)
			}
		})
		select {
		case <-p.ending:
		case <-ctx.Done():
		}
		stop()
		select {
		case <-exited:
		case <-time.After(150 * time.Second): // the chart's grace period
		}
		var downtime time.Duration
		w.locked(func() { p.killed, downtime = true, p.downtime })
		if wait.Sleep(ctx, downtime) != nil {
			return
		}
		w.locked(func() {
			p = w.newProcess()
			w.note(p.name, "starts")
		})
	}
}

// collaborators are all that the controller has of the world.
type collaborators struct {
	source    fleet.Source
	transport http.RoundTripper
	sample    func(ctx context.Context, address, path string, n int) []lb.Answer
	dial      func(ctx context.Context, address string, timeout time.Duration) probe.Dialled
	events    recorder
}

// run uses the defaults of `lbhealth run`. On OVN it turns draining and setting aside on.
func (p *process) run(ctx context.Context) error {
	m, err := metrics.New(prometheus.NewRegistry(), "test")
	p.metrics = m
	if err != nil {
		return err
	}
	parts := collaborators{source: source{p}, transport: p, sample: p.sample, events: p.recordEvent}
	if p.watched {
		parts.dial = p.dial
	}
	if p.planted != nil {
		p.planted(&parts)
	}
	var config string
	if p.ovn != nil {
		config = "testdata/ovn.yaml"
	}
	c, err := controller.New(controller.Options{
		ConfigPath: config,
		Source:     parts.source, Events: parts.events, Sample: parts.sample, Dial: parts.dial, Metrics: m, Log: p.logger(),
		Clouds: octavia.NewClouds(octavia.Options{RequestsPerSecond: 20, Transport: parts.transport}), RequestsPerSecond: 20, MaxTrials: 3,
		Plan:       rule.Options{Heartbeat: 10 * time.Second, RequalifyAfter: p.requalifyAfter},
		SyncPeriod: 30 * time.Minute, PollInterval: 10 * time.Second, ProbeInterval: 10 * time.Second,
	})
	if err != nil {
		return err
	}
	p.locked(func() {
		p.controller = c
		c.SetSafetyOnly(p.noLease)
	})
	return c.Run(ctx, func() {})
}

// setLease does what leader election does when the lease cannot be renewed, and when it can again.
func (p *process) setLease(held bool) {
	var c *controller.Controller
	p.happen(fmt.Sprintf("%s holds its lease: %t", p.name, held), func() { c, p.noLease = p.controller, !held })
	if c != nil {
		c.SetSafetyOnly(!held)
	}
}

// end kills the process or sends it SIGTERM. Its counters go with it, so they are scraped first.
func (p *process) end(kill bool, downtime time.Duration) {
	counters := p.scrape()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.endedAt.IsZero() {
		return
	}
	p.upset(fmt.Sprintf("%s is stopped (killed: %t), having counted %v", p.name, kill, counters))
	for name, value := range counters {
		p.counters[name] += value
	}
	p.endedAt, p.killed, p.downtime = time.Now(), kill, downtime
	close(p.ending)
}

// scrape returns the counters that are not zero, under names such as "member_drains_total succeeded".
func (p *process) scrape() map[string]int {
	families, err := p.metrics.Gather()
	if err != nil {
		p.t.Errorf("seed %d: %v", p.seed, err)
	}
	counters := map[string]int{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "lbhealth_")
			for _, label := range series.GetLabel() {
				if label.GetName() == "result" {
					name += " " + label.GetValue()
				}
			}
			if value := int(series.GetCounter().GetValue()); value > 0 {
				counters[name] += value
			}
		}
	}
	return counters
}

// hear records what a read of the Secret told the process. w.mu is held.
func (p *process) hear(secret secretState) {
	if secret != p.heard {
		p.note(p.name, "learns that "+string(secret))
		p.heard, p.heardAt = secret, time.Now()
	}
	switch secret {
	case secretGood:
		p.hadCredentials, p.lostIdentity = true, false
	case identityDenied:
		p.lostIdentity = true
	}
}

// logger writes to the timeline. The judge does not read it.
func (p *process) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == "cluster" {
			return slog.Attr{}
		}
		return a
	}}))
}

func (p *process) Write(line []byte) (int, error) {
	p.locked(func() {
		if !p.killed {
			p.note(p.name, "    "+strings.TrimSpace(string(line)))
		}
	})
	return len(line), nil
}

// recordEvent keeps every Event, even while the management API is away: client-go retries those.
func (p *process) recordEvent(e event) {
	p.locked(func() {
		if !p.killed {
			p.note(p.name, fmt.Sprintf("Event %s (Warning: %t): %s", e.reason, e.warning, e.message))
			p.events = append(p.events, e)
		}
	})
}

// recorder makes an EventRecorder of a function.
type recorder func(event)

func (r recorder) Event(_ runtime.Object, kind, reason, message string) {
	r(event{at: time.Now(), warning: kind == corev1.EventTypeWarning, reason: lb.Reason(reason), message: message})
}

func (r recorder) Eventf(object runtime.Object, kind, reason, format string, args ...any) {
	r.Event(object, kind, reason, fmt.Sprintf(format, args...))
}

func (r recorder) AnnotatedEventf(object runtime.Object, _ map[string]string, kind, reason, format string, args ...any) {
	r.Eventf(object, kind, reason, format, args...)
}
