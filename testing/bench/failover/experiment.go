package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

const (
	requestRate    = 5 // a second, for each load balancer
	requestTimeout = 10 * time.Second
	slowRequest    = 2 * time.Second
	// checksInFlight lets the checks that a fault has already doomed come to their end.
	checksInFlight = 3 * time.Second
)

// experiment is one scenario under way on every load balancer.
type experiment struct {
	*bench
	victim     *machine
	start, end time.Time
	outages    []*outage
	watchers   map[*balancer]*watcher
	outcomes   map[string]*outcome
}

// outage is a time during which a machine could not serve.
type outage struct {
	machine *machine
	// fault is empty for a machine that has yet to start.
	fault tuning.Fault
	began time.Time
	// It ends when /readyz passes again, or when the member's removal is requested.
	repaired, removed time.Time
}

func (e *experiment) begin(m *machine, fault tuning.Fault) *outage {
	o := &outage{machine: m, fault: fault, began: time.Now()}
	e.outages = append(e.outages, o)
	return o
}

func (o *outage) awaitRepair(ctx context.Context) error {
	err := o.machine.WaitReady(ctx)
	o.repaired = time.Now()
	return err
}

func (e *experiment) randomPause(ctx context.Context) error {
	return sleep(ctx, time.Duration(e.random.Int64N(int64(longestPeriod))))
}

// settle waits until every HAProxy has every member at full health.
func (e *experiment) settle(ctx context.Context) error {
	return e.each(func(l *balancer) error {
		return await(ctx, "every member to be up", pollInterval, func() bool {
			status := e.watchers[l].latest()
			return !slices.ContainsFunc(e.plane.machines, func(m *machine) bool { return status[l.members[m]] != "UP" })
		})
	})
}

// try plays a scenario under traffic, from a random point of the check period until all is well again.
func (b *bench) try(ctx context.Context, s scenario) (trial, error) {
	e := &experiment{bench: b, victim: b.plane.machines[b.random.IntN(3)], watchers: map[*balancer]*watcher{}, outcomes: map[string]*outcome{}}
	observing, stop := context.WithCancel(ctx)
	var observers sync.WaitGroup
	defer observers.Wait()
	defer stop()
	for _, l := range b.balancers {
		w := &watcher{}
		e.watchers[l], e.outcomes[l.name] = w, &outcome{}
		observers.Go(func() { w.run(observing, l) })
	}
	err := inTurn(
		func() error { return e.settle(ctx) },
		func() error {
			return e.each(func(l *balancer) error { return e.startClients(observing, l, &observers) })
		},
		func() error { return e.randomPause(ctx) },
		func() error {
			e.start = time.Now()
			return s.play(e, ctx)
		},
		func() error { return sleep(ctx, checksInFlight) },
		func() error { return e.settle(ctx) },
	)
	if err != nil {
		return trial{}, err
	}
	e.end = time.Now()
	stop()
	observers.Wait()
	t := trial{Scenario: s.name, Started: e.start.UTC(), Seconds: seconds(e.end.Sub(e.start)), Load: loadAverage(), Outcomes: e.outcomes}
	for _, o := range e.outages {
		if o.fault != "" {
			t.Faults = append(t.Faults, seconds(o.began.Sub(e.start)))
		}
	}
	return t, e.each(func(l *balancer) error { return e.conclude(ctx, l) })
}

// startClients has the load balancer's outcome filled in once ctx has ended.
func (e *experiment) startClients(ctx context.Context, l *balancer, running *sync.WaitGroup) (err error) {
	o := e.outcomes[l.name]
	if o.settings, err = l.settings(ctx); err != nil {
		return err
	}
	client, err := connectTo(ctx, l, e.victim, e.plane.token)
	if err != nil {
		return err
	}
	stream := traffic.Start(ctx, traffic.Options{Address: l.Address(), Path: objectPath, Token: e.plane.token, Rate: requestRate, Timeout: requestTimeout})
	running.Go(func() {
		client.run(ctx)
		o.timeline, o.LongLivedFailed = stream.Stop(), int(client.failed.Load())
	})
	return nil
}

func (e *experiment) conclude(ctx context.Context, l *balancer) error {
	o, h := e.outcomes[l.name], e.watchers[l].views
	o.Requests, o.EmptySeconds = len(o.timeline), seconds(h.empty(e.end))
	for _, r := range o.timeline {
		if r.Failed() {
			o.Failures = append(o.Failures, failure{At: seconds(r.Start.Sub(e.start)), Cause: cmp.Or(r.Problem, strconv.Itoa(r.Status))})
		} else if r.Took > slowRequest {
			o.Slow++
		}
	}
	predicted := tuning.Predict(lb.Amphora, o.settings, 0)
	for _, out := range e.outages {
		o.Crossings = append(o.Crossings, out.crossings(h, l.members[out.machine], predicted)...)
	}
	for m, id := range l.members {
		for _, at := range h.changes(id, true) {
			if !slices.ContainsFunc(e.outages, func(out *outage) bool { return out.machine == m && at.After(out.began) }) {
				o.FalseEjections++
			}
		}
	}
	after, err := l.settings(ctx)
	if err != nil {
		return err
	}
	o.Monitor, o.MonitorAfter = o.settings.String(), after.String()
	o.Warnings, err = e.warnings(ctx, l)
	return err
}

// crossings sets a member's ejection and readmission against their predictions.
func (o *outage) crossings(h history, id string, predicted tuning.Prediction) (all []crossing) {
	first := func(out bool, from time.Time) (time.Time, bool) {
		times := h.changes(id, out)
		if i := slices.IndexFunc(times, from.Before); i >= 0 {
			return times[i], true
		}
		return time.Time{}, false
	}
	ejection, wasEjected := first(true, o.began)
	if bound := predicted.Detect[o.fault]; o.fault != "" && bound != tuning.Never {
		c := crossing{Kind: eject, Fault: o.fault, Bound: seconds(bound)}
		if wasEjected {
			c.Seconds = new(seconds(ejection.Sub(o.began)))
		}
		// A fault that ends before the bound need not be seen.
		if wasEjected || cmp.Or(o.repaired, o.removed).Sub(o.began) > bound+allowance {
			all = append(all, c)
		}
	}
	if wasEjected && !o.repaired.IsZero() {
		// A member that is back before it is ready, as under TCP, has no readmission to time.
		if back, ok := first(false, o.repaired); ok {
			all = append(all, crossing{Kind: readmit, Fault: o.fault, Bound: seconds(predicted.Readmit), Seconds: new(seconds(back.Sub(o.repaired)))})
		}
	}
	return all
}

// warnings returns the controller's Warning Events so far, which is where failing open shows.
func (e *experiment) warnings(ctx context.Context, l *balancer) (all []string, err error) {
	if l.cluster == nil {
		return nil, nil
	}
	selector := "type=Warning,involvedObject.name=" + l.cluster.ObjectName(kube.OpenStackCluster)
	events, err := e.management.Client.CoreV1().Events(clusterNamespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, event := range events.Items {
		all = append(all, fmt.Sprintf("%s %s: %s", event.FirstTimestamp.UTC().Format(time.TimeOnly), event.Reason, event.Message))
	}
	return all, nil
}

// loadAverage is that of the last minute, or 0 where the system does not say.
func loadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(text), " ")
	load, _ := strconv.ParseFloat(first, 64)
	return load
}
