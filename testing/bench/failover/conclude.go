package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conclude turns what a finished experiment has gathered into its results.
func (e *experiment) conclude(ctx context.Context) (trial, error) {
	t := trial{Scenario: e.scenario.name, Started: e.start.UTC(), Seconds: seconds(e.end.Sub(e.start)), Load: loadAverage(), Outcomes: map[string]*outcome{}}
	for _, o := range e.outages {
		if o.fault != "" {
			t.Faults = append(t.Faults, seconds(o.began.Sub(e.start)))
		}
	}
	for l, lane := range e.lanes {
		t.Outcomes[l.name] = &lane.outcome
	}
	return t, e.each(func(l *balancer) error {
		e.fromClients(e.lanes[l])
		e.lanes[l].witness.conclude(e, e.lanes[l])
		after, err := l.settings(ctx)
		e.lanes[l].outcome.MonitorAfter, e.lanes[l].outcome.LeftChanged = after.String(), after != l.usual
		if err != nil || l.cluster == nil {
			return err
		}
		return inTurn(func() error { return e.fromMetrics(ctx, l) }, func() error { return e.fromEvents(ctx, l) })
	})
}

func (e *experiment) fromClients(lane *lane) {
	o := &lane.outcome
	o.Requests = len(lane.timeline)
	for _, r := range lane.timeline {
		if r.Failed() {
			o.Failures = append(o.Failures, failure{At: seconds(r.Start.Sub(e.start)), Cause: cmp.Or(r.Problem, strconv.Itoa(r.Status))})
		} else if r.Took > slowRequest {
			o.Slow++
		}
	}
	for _, c := range lane.clients {
		o.Gaps = append(o.Gaps, c.gaps(e.end))
	}
}

func (e *experiment) fromMetrics(ctx context.Context, l *balancer) error {
	if !e.controller.running() {
		return nil
	}
	lane := e.lanes[l]
	o := &lane.outcome
	measured := func(r reading) bool { return r.badMembers > lane.before.badMembers }
	after, err := e.controller.readWhen(ctx, l.clusterName, measurementPatience, func(r reading) bool { return o.Rotation == nil || measured(r) })
	if err != nil {
		return err
	}
	if o.Rotation != nil {
		o.Rotation.Metric = &measurement{Count: after.badMembers - lane.before.badMembers, Sum: after.inRotation - lane.before.inRotation}
	}
	// The count began at zero, since the controller is restarted after any trial in which it rose.
	o.SetAside = max(o.SetAside, after.setAside)
	return nil
}

// fromEvents copies the controller's Warning Events so far, which is where failing open shows.
func (e *experiment) fromEvents(ctx context.Context, l *balancer) error {
	selector := "type=Warning,involvedObject.kind=Cluster,involvedObject.name=" + l.cluster.Name
	events, err := e.management.Client.CoreV1().Events(clusterNamespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return err
	}
	o := &e.lanes[l].outcome
	for _, event := range events.Items {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%s %s: %s", event.FirstTimestamp.UTC().Format(time.TimeOnly), event.Reason, event.Message))
	}
	return nil
}

// loadAverage is that of the last minute, or 0 where the system does not say.
func loadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(text), " ")
	load, _ := strconv.ParseFloat(first, 64)
	return load
}
