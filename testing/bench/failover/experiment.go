package main

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/traffic"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	requestRate    = 5 // a second, for each load balancer
	requestTimeout = 10 * time.Second
	slowRequest    = 2 * time.Second
	// checksInFlight lets the checks that a fault has already doomed come to their end.
	checksInFlight = 3 * time.Second
	// The controller gets this long to find every server before a fault, and to publish its measurement after one.
	watchPatience, measurementPatience = 45 * time.Second, 15 * time.Second
	// monitorPatience is how long it gets, once all is well, to undo what it did to a monitor in a fault.
	monitorPatience = 45 * time.Second
)

// experiment is one scenario under way on every load balancer.
type experiment struct {
	*bench
	scenario scenario
	// victims are the machines that the scenario harms one by one, in order.
	victims    []*machine
	start, end time.Time
	outages    []*outage
	lanes      map[*balancer]*lane
}

// lane is what an experiment gathers about one load balancer.
type lane struct {
	witness witness
	// requests are those of the stream, which is nil until they have begun.
	requests traffic.Options
	stream   *traffic.Stream
	// before is the controller's reading just ahead of the fault.
	before    reading
	settings  lb.Settings
	predicted tuning.Prediction
	timeline  traffic.Timeline
	clients   []*longLived
	outcome   outcome
}

func (b *bench) newExperiment(s scenario) *experiment {
	e := &experiment{bench: b, scenario: s, lanes: map[*balancer]*lane{}}
	for _, i := range b.random.Perm(len(b.plane.machines))[:s.victims] {
		e.victims = append(e.victims, b.plane.machines[i])
	}
	for _, l := range b.balancers {
		lane := &lane{witness: &recorder{balancer: l}, requests: traffic.Options{
			Address: l.Address(), From: b.network.clients(), Path: objectPath, Token: b.plane.token, Rate: requestRate, Timeout: requestTimeout,
		}}
		if b.provider == lb.OVN {
			lane.witness = &certificates{network: b.network, balancer: l, lane: lane}
		}
		e.lanes[l] = lane
	}
	return e
}

// run plays the scenario under traffic, from a random point of the check period until all is well again.
func (e *experiment) run(ctx context.Context) error {
	observing, stop := context.WithCancel(ctx)
	var observers sync.WaitGroup
	defer observers.Wait()
	defer stop()
	for _, lane := range e.lanes {
		observers.Go(func() { lane.witness.run(observing) })
	}
	err := inTurn(
		func() error { return e.each(func(l *balancer) error { return e.noteMonitor(ctx, l) }) },
		func() error { return e.settle(ctx, time.Time{}) },
		func() error {
			return e.each(func(l *balancer) error { return e.prepare(observing, l, &observers) })
		},
		// A gap needs a success to count from.
		func() error { return e.settle(ctx, time.Time{}) },
		func() error { return e.randomPause(ctx) },
		func() error {
			e.start = time.Now()
			return e.scenario.play(e, ctx)
		},
		func() error {
			ended := time.Now()
			return inTurn(func() error { return wait.Sleep(ctx, checksInFlight) }, func() error { return e.settle(ctx, ended) })
		},
		func() error { return e.awaitUsualMonitors(ctx) },
	)
	e.end = time.Now()
	return err
}

func (e *experiment) noteMonitor(ctx context.Context, l *balancer) (err error) {
	lane := e.lanes[l]
	if lane.settings, err = l.settings(ctx); err != nil {
		return err
	}
	lane.outcome.Monitor, lane.predicted = lane.settings.String(), tuning.Predict(e.provider, lane.settings, 0)
	return nil
}

// prepare takes the controller's reading before the fault, and starts a load balancer's clients. They run until ctx ends.
func (e *experiment) prepare(ctx context.Context, l *balancer, running *sync.WaitGroup) (err error) {
	lane := e.lanes[l]
	if l.cluster != nil && e.controller.running() {
		lane.before, err = e.controller.readWhen(ctx, l.clusterName, watchPatience, func(r reading) bool { return r.watched == len(e.plane.machines) })
		if err != nil {
			return err
		}
		lane.outcome.Unwatched = len(e.plane.machines) - lane.before.watched
	}
	lane.stream = traffic.Start(ctx, lane.requests)
	running.Go(func() {
		<-ctx.Done()
		lane.timeline = lane.stream.Stop()
	})
	if !e.scenario.longLived {
		return nil
	}
	for _, m := range e.victims {
		for _, p := range []pings{defaultPings, quickPings} {
			client, err := connectTo(ctx, l, m, e.plane.token, p)
			if err != nil {
				return err
			}
			lane.clients = append(lane.clients, client)
			running.Go(func() { client.run(ctx) })
		}
	}
	return nil
}

// shutsOut says whether the lane's monitor fails the machine for good, however well that is.
func (l *lane) shutsOut(m *machine) bool {
	return m.hardened && l.settings.Type == lb.HTTPS && !l.settings.Accepts(http.StatusUnauthorized)
}

// settle waits until every member that can serve does so, and every long-lived client has worked, since the given time.
func (e *experiment) settle(ctx context.Context, since time.Time) error {
	return e.each(func(l *balancer) error {
		lane := e.lanes[l]
		unwell := func(m *machine) bool { return !lane.shutsOut(m) && !lane.witness.serves(ctx, m, since) }
		if err := await(ctx, "every member to be in rotation", pollInterval, func() bool { return !slices.ContainsFunc(e.plane.machines, unwell) }); err != nil {
			return err
		}
		stuck := func(c *longLived) bool { return !c.workedSince(since) }
		return await(ctx, "the long-lived clients to work", pollInterval, func() bool { return !slices.ContainsFunc(lane.clients, stuck) })
	})
}

// awaitUsualMonitors keeps the clients running while the controller narrows a probe that it has widened.
// A monitor that stays changed is no error: the results show it.
func (e *experiment) awaitUsualMonitors(ctx context.Context) error {
	if e.monitorsAreUsual(ctx) {
		return nil
	}
	deadline := time.Now().Add(monitorPatience)
	err := await(ctx, "the usual monitors", time.Second, func() bool { return e.monitorsAreUsual(ctx) || time.Now().After(deadline) })
	if err != nil {
		return err
	}
	// Octavia shows a change before the load balancer has it.
	return e.each(func(l *balancer) error { return e.lab.API.Settle(ctx, l.ID) })
}

func (e *experiment) randomPause(ctx context.Context) error {
	return wait.Sleep(ctx, time.Duration(e.random.Int64N(int64(longestPeriod))))
}

func (e *experiment) begin(m *machine, fault tuning.Fault) *outage {
	o := &outage{machine: m, fault: fault, began: time.Now()}
	e.outages = append(e.outages, o)
	return o
}
