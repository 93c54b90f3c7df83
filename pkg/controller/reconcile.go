package controller

import (
	"context"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// This file has the work that a worker does through the engine. worker.go says when.

func (w *worker) target(client *octavia.Client) engine.Target {
	return fleet.Target(w.options.Source, w.inbox.latestCluster, client, w.config.Load(), w.options.Profile)
}

// fullTarget adds all that a decision depends on.
func (w *worker) fullTarget(client *octavia.Client) engine.Target {
	t := w.target(client)
	t.Verdicts, t.HasRoute, t.Hang, t.Suspended = w.inbox.verdicts.Load, w.inbox.hasRoute, w.inbox.hang.Load, w.ticket.Suspended
	t.SafetyOnly = func() bool { return w.withdrawOnly || w.safetyOnly.Load() }
	// A reconcile can take minutes, and has to see a reload that makes the mode observe.
	t.Policy = func(provider string) (lb.Policy, error) { return w.target(nil).Policy(provider) }
	return t
}

// readStatuses reads the members' statuses, and calls for a reconcile if they have changed.
func (w *worker) readStatuses(interrupt context.Context) {
	asked, seenAt := w.due.statuses, w.inbox.status.Load().Snapshot.At
	w.due.statuses = none
	client := w.access.client()
	if client == nil || !w.session.StatusesChanged(interrupt, w.target(client)) {
		return
	}
	w.due.reconcile = max(w.due.reconcile, w.inbox.leastPriority())
	if w.inbox.status.Load().Snapshot.At.Equal(seenAt) {
		w.due.reconcile = max(w.due.reconcile, asked) // it did not get what was asked for
	}
}

// reconcile has the engine observe the load balancer and take its steps.
func (w *worker) reconcile(interrupt context.Context, priority lb.Priority) {
	started, denied := time.Now(), context.Background()
	if w.access.reading != nil {
		denied = w.access.reading.denied
	}
	o := w.access.try(func(client *octavia.Client, withdrawOnly bool) engine.Report {
		w.withdrawOnly = withdrawOnly
		t := w.fullTarget(client)
		t.Interrupt, t.Denied = interrupt, denied
		w.ticket.Stage(&t, client.Place())
		return w.session.Reconcile(w.ctx, t, priority)
	})
	interrupted := errors.Is(o.Err, context.Canceled) && (interrupt.Err() != nil || denied.Err() != nil)
	w.options.Metrics.Reconciled(time.Since(started), o.Err, interrupted)
	if !interrupted { // otherwise another reconcile follows, or the worker has stopped
		w.publish(o)
	}
}

// observed hears of each of the engine's observations.
func (w *worker) observed(s lb.Snapshot, changes []engine.Change) {
	t := w.target(nil)
	next := *w.inbox.status.Load()
	next.Policy, _ = t.Policy(s.Provider) // the reconcile reports an invalid one
	next.Snapshot, next.attention, next.addresses = s, plan.AttentionFor(s.Pool, next.Policy.Mode), t.AddressesUnder(next.Policy, s)
	was := w.inbox.status.Swap(&next)

	w.ticket.Observed(s, changes)
	w.reporter.observed(s, changes)
	w.watchEndpoint(was, &next)
	w.watchMembers()
}

// publish publishes where a reconcile left the cluster, and sets the time of the next.
func (w *worker) publish(o engine.Report) {
	next := *w.inbox.status.Load()
	last := next.Report
	next.Report = o.WithOutlook()
	next.Snapshot, next.Policy = last.Snapshot, last.Policy // the last observation stands, even if this reconcile made none
	if o.Snapshot.ID == "" {                                // a reconcile that could read nothing has learnt nothing of the servers
		next.Hardened = last.Hardened
	}
	next.cannotRead = o.State == lb.Unknown && w.access.reserve == nil
	next.retrying = o.Err != nil && w.inbox.leastPriority() == lb.Urgent
	// Even a process that has never heard from Octavia can tell whether clients are served.
	blind := next.Snapshot.ID == "" && o.Reason == lb.CloudUnreachable && w.access.client() != nil
	if blind {
		t := w.target(nil)
		policy, _ := t.Policy("") // the provider is unknown, so only the endpoint is taken from this policy
		next.Policy.Endpoint, next.addresses = policy.Endpoint, t.AddressesUnder(policy, lb.Snapshot{})
	}
	w.inbox.status.Store(&next)
	if blind {
		w.watchEndpoint(&next, &next)
	}

	w.ticket.Concluded(o)
	w.reporter.published(&next)
	if next.Idle() {
		w.access = access{}
	}
	w.subscribe(w.access.client())
	w.timer.Reset(w.nextReconcile(o))
}

// leave finishes or undoes what is not safe to leave with nobody to mind it.
func (w *worker) leave() {
	client := w.access.client()
	if client == nil || !w.session.UnsafeToExit(w.fullTarget(client)) {
		return
	}
	left := w.session.Leave(context.WithoutCancel(w.ctx), func(ctx context.Context) engine.Target {
		w.rereadCluster(ctx)
		return w.fullTarget(client)
	})
	if !left {
		w.log.Warn("cannot end a trial, or put a member back, before stopping; the next process will, or `lbhealth restore`")
	}
}

// rereadCluster stands in for the Kubernetes watch, once that has stopped. If the API server does not answer, what it last said stands.
func (w *worker) rereadCluster(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	known := w.inbox.latestCluster()
	if fresh, err := w.options.Source.Get(ctx, known); err == nil && fresh.Object.UID == known.Object.UID {
		w.inbox.postCluster(fresh)
	}
}
