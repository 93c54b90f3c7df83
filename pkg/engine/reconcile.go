package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

const (
	// changeTimeout bounds the wait for one of our changes, and the time that a reconcile goes on after it has been told to stop.
	changeTimeout = 2 * time.Minute
	// A whole conversion takes about ten steps, and one for each scout; the rest is room for conflicts.
	maxSteps = 50
)

// reconcile is one run of steps on a load balancer.
type reconcile struct {
	session *Session
	target  Target
	// stop ends when the caller wants to stop, and yield also when Target.Interrupt
	// fires. grace outlasts both, for as long as a swap can take to finish.
	stop, yield, grace context.Context

	goal     goal
	priority lb.Priority
	slot     rule.Slot
	// urgency is that of the step at hand.
	urgency rule.Urgency
	// opened is set once the monitor is disabled. What follows is bookkeeping, and must not hold up the opening of other pools.
	opened bool
	// failures counts the failed requests of a reconcile that must finish.
	failures int
	// doubtfulErr is the error of the last write, if that may have happened all the same.
	doubtfulErr error
}

// Reconcile takes steps until the load balancer is as wanted, or has to be left for
// now. Cancelling ctx stops it early, but not while the pool has no monitor.
func (s *Session) Reconcile(ctx context.Context, t Target, priority lb.Priority) Report {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &reconcile{session: s, target: t, stop: ctx, priority: priority}
	var endGrace, endYield context.CancelFunc
	r.grace, endGrace = WithGrace(ctx, changeTimeout)
	defer endGrace()
	r.yield, endYield = context.WithCancel(ctx)
	defer endYield()
	if t.Interrupt != nil {
		defer context.AfterFunc(t.Interrupt, endYield)()
	}
	if t.Denied != nil {
		defer context.AfterFunc(t.Denied, func() {
			stop()
			endGrace()
		})()
	}
	if t.AskForSlot != nil {
		r.slot = rule.Unasked
	}
	report := r.run()
	s.awaitsStatuses = report.State == lb.Progressing && report.Awaits == rule.Statuses
	return report
}

// run is the loop. Each step is followed by an observation.
func (r *reconcile) run() Report {
	s := r.session
	d, decided := r.decideOnOneRequest()
	switch {
	case decided && d.Awaits == rule.Statuses && s.awaitsStatuses:
		return r.report(d)
	case decided && d.SkipFullRead:
		if err := r.take(d); err != nil {
			return r.failed(err)
		}
	default:
		if err := s.observe(r.context(), r.target, r.readPriority()); err != nil {
			return Failure(err)
		}
		r.goal = s.solve(r.target)
		if r.goal.observing() {
			return r.onlyObserve()
		}
		s.state.BeginReconcile(r.goal.want)
	}

	for range maxSteps {
		d = r.decide()
		switch latest := s.solve(r.target); {
		case latest.observing():
			return r.onlyObserve()
		case latest.leaving != r.goal.leaving, latest.want != r.goal.want && (!r.urgency.MustFinish || !d.MustFinish):
			// The settings have changed. A swap that has begun goes on under the old ones, unless we are leaving.
			r.goal = latest
			s.state.BeginReconcile(latest.want)
			continue
		case d.Kind != rule.Acting:
			return r.report(d)
		case r.doubtfulErr != nil && s.state.History.Writes.JustFailed(d.Step):
			return r.failed(r.doubtfulErr) // it is still due, so it did fail
		}
		if err := r.take(d); err != nil {
			return r.failed(err)
		}
		if d.Step.Action.InKubernetes() {
			return r.report(*rule.Wait(rule.CAPO, lb.Changing, time.Second<<s.specFailures, "waiting for CAPO to carry out its spec"))
		}
	}
	return r.failed(fmt.Errorf("gave up after %d steps, the last being: %s", maxSteps, d.Message))
}

// decide asks for a trial slot only when nothing else stands in the way.
func (r *reconcile) decide() rule.Decision {
	s := r.session
	s.sampleEndpoint(r.grace, r.target, r.goal, false)
	if r.stop.Err() != nil {
		s.state.Monitor.CancelTrial()
	}
	d := s.state.Decide(r.input())
	if d.Awaits == rule.TrialSlot {
		r.slot = r.target.AskForSlot()
		d = s.state.Decide(r.input())
	}
	return d
}

func (r *reconcile) input() rule.Input {
	in := r.session.input(r.target, r.goal)
	in.Slot = r.slot
	return in
}

// onlyObserve ends a reconcile that may not write.
func (r *reconcile) onlyObserve() Report {
	report, _ := r.session.preview(r.yield, r.target, r.session.solve(r.target))
	return report
}

// context is for the next request. Only one that waits behind other work gives way to an interrupt.
func (r *reconcile) context() context.Context {
	switch {
	case r.urgency.MustFinish:
		return r.grace
	case r.priority == lb.Urgent:
		return r.stop
	}
	return r.yield
}

// WithGrace returns a context that ends this long after ctx does.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(graced, grace) // either way the work is over
		cancel()
	})
	return graced, func() {
		stop()
		cancel()
	}
}
