package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

const (
	// changeTimeout bounds the wait for one of our changes, and the time that a
	// pass goes on after it has been told to stop.
	changeTimeout = 2 * time.Minute
	// A whole conversion takes about ten steps, and one for each scout; the rest is room for conflicts.
	maxSteps = 50
	// maxFailures bounds the failed requests of a pass that must not give up early.
	maxFailures = 8
	// An insistent step is sent this often, which outlasts a usual change.
	insistEvery, maxInsistence = 250 * time.Millisecond, 20
)

// pass is one spell of work on a load balancer.
type pass struct {
	*Session
	Target
	// stop ends when the caller wants to stop, and yield also when Target.Interrupt
	// fires. grace outlasts both, for as long as a swap can take to finish.
	stop, yield, grace context.Context

	goal     goal
	priority lb.Priority
	turn     plan.Turn
	// committed is set from the first step of a swap or withdrawal until the pool has a monitor.
	committed bool
	// rollingBack is set while the step at hand is urgent.
	rollingBack bool
	// serving is set once the monitor is disabled. What follows is bookkeeping,
	// and must not hold up the opening of other pools.
	serving  bool
	failures int
	// unsure is the last step, if it got an error and may have happened all the same.
	unsure    string
	unsureErr error
}

// Pass takes steps until the load balancer is as wanted, or has to be left for
// now. Cancelling ctx stops it early, but not while the pool has no monitor.
func (s *Session) Pass(ctx context.Context, t Target, priority lb.Priority) Outcome {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := &pass{Session: s, Target: t, stop: ctx, priority: priority}
	var endGrace, endYield context.CancelFunc
	p.grace, endGrace = context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	defer context.AfterFunc(ctx, func() {
		Sleep(p.grace, changeTimeout) // either way the work is over
		endGrace()
	})()
	p.yield, endYield = context.WithCancel(ctx)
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
	if t.Turn != nil {
		p.turn = plan.Unasked
	}
	o := p.run()
	s.waitingFor = ""
	if o.State == lb.Progressing {
		s.waitingFor = o.Reason
	}
	return o
}

func (p *pass) run() Outcome {
	d, glanced := p.glance()
	switch {
	case glanced && d.Verdict == plan.Wait && d.Reason == p.waitingFor && p.watchingMembers():
		return p.outcome(p.Target, p.goal, d)
	case glanced && d.Verdict == plan.Act && d.Immediate:
		if o, over := p.step(d); over {
			return o
		}
	default:
		if err := p.observe(p.context(), p.Target, p.priority); err != nil {
			return Failure(err)
		}
		p.goal = p.solve(p.Target)
		if p.goal.observing() {
			return p.observed()
		}
		p.progress.Begin(p.goal.want)
	}
	for range maxSteps {
		d = p.decide()
		switch latest := p.solve(p.Target); {
		case latest.observing():
			return p.observed()
		case latest.leaving != p.goal.leaving, latest.want != p.goal.want && (!p.committed || !d.Committed):
			// The settings have changed in mid-pass. A swap that has begun goes on under the old ones, unless we are leaving.
			p.goal = latest
			p.progress.Begin(latest.want)
			continue
		}
		if d.Verdict != plan.Act {
			return p.outcome(p.Target, p.goal, d)
		}
		if d.Message == p.unsure {
			return p.failed(p.unsureErr) // it is still due, so it did fail
		}
		if o, over := p.step(d); over {
			return o
		}
	}
	return p.failed(fmt.Errorf("gave up after %d steps, the last being: %s", maxSteps, d.Message))
}

// nowObserving reports whether the mode is observe by now, which can change in mid-pass.
func (p *pass) nowObserving() bool { return p.solve(p.Target).observing() }

// observed ends a pass that may not write.
func (p *pass) observed() Outcome {
	o, _ := p.preview(p.yield, p.Target, p.solve(p.Target))
	return o
}

// context is for the next request. Only one that waits behind other work gives way to an interrupt.
func (p *pass) context() context.Context {
	switch {
	case p.committed:
		return p.grace
	case p.priority == lb.Urgent:
		return p.stop
	}
	return p.yield
}

func (p *pass) input() plan.Input {
	in := p.Session.input(p.Target, p.goal)
	in.Turn = p.turn
	return in
}

// decide asks for a trial slot only when nothing else stands in the way.
func (p *pass) decide() plan.Decision {
	p.askEndpoint(p.grace, p.Target, p.goal, false)
	if p.stop.Err() != nil {
		p.progress.Disarm()
	}
	d := plan.Decide(p.input())
	if d.Reason == lb.WaitingForTurn {
		p.turn = p.Turn()
		d = plan.Decide(p.input())
	}
	return d
}

// step takes one step and observes its result. It reports whether the pass is over.
func (p *pass) step(d plan.Decision) (Outcome, bool) {
	p.committed, p.rollingBack, p.priority = d.Committed, d.Urgent, p.priorityOf(d)
	if p.stop.Err() != nil && !d.Urgent {
		return p.failed(p.stop.Err()), true
	}
	if err := p.context().Err(); err != nil {
		return p.failed(err), true
	}
	switch d.Step.Action {
	case lb.Preflight:
		result, err := p.preflight(p.context(), p.Target, p.snapshot, d)
		p.report(d, err)
		if err != nil {
			return p.blinded(err), true
		}
		p.progress.Probed(d, result)
		// The probes can take seconds, and tags are written whole.
		return p.await(d, false)
	case lb.ApplySpec, lb.ReleaseSpec:
		return p.writeSpec(d), true
	}
	err := p.write(d)
	for tries := 1; d.Insistent && errors.Is(err, lb.ErrConflict) && tries < maxInsistence && Sleep(p.context(), insistEvery); tries++ {
		err = p.write(d)
	}
	p.unsure = ""
	switch {
	case err == nil, errors.Is(err, lb.ErrConflict):
	case d.Step.Member.TakenOut():
		// Taking a member out is retried by its own back-off, and is no reason to leave the rest undone.
	case d.Step.Action == lb.AddScouts && lb.TurnedAway(err):
		// The next decision says what that means for the probe.
	case refused(err) && (!p.committed || d.StartsTrial()), p.failures >= maxFailures:
		return p.failed(err), true
	case p.committed:
		p.failures++
	default:
		// A write that seems to have failed may have happened, so only looking can tell.
		p.unsure, p.unsureErr = d.Message, err
	}
	if !p.committed || err == nil && d.Opens() {
		p.priority = lb.Routine
	}
	return p.await(d, true)
}

func (p *pass) priorityOf(d plan.Decision) lb.Priority {
	if phase := plan.PhaseOf(p.snapshot.Pool); phase != plan.Unmonitored {
		p.serving = phase == plan.Opened
	}
	if d.Immediate || d.Committed && !p.serving {
		return lb.Urgent
	}
	return lb.Routine
}

// write sends the step to Octavia.
func (p *pass) write(d plan.Decision) (err error) {
	sent := time.Now()
	requestID, err := p.Cloud.Send(p.context(), p.priority, p.snapshot.Pool, d.Step)
	p.progress.Took(time.Now(), d, err)
	if err == nil {
		p.progress.Logged(requestID)
	}
	p.report(d, err)
	unmonitors := d.Opens() || d.Step.Action == lb.DeleteMonitor
	if unmonitors && p.gapSince.IsZero() && !errors.Is(err, lb.ErrConflict) {
		p.gapSince, p.gapMonitor = sent, p.snapshot.Pool.Monitor.ID
	}
	return err
}

func refused(err error) bool { return errors.Is(err, lb.ErrDenied) || errors.Is(err, lb.ErrRefused) }

// A conflict on the spec is usual, as CAPO writes its status. More than this many in a row are a failure.
const maxSpecConflicts = 3

func (p *pass) writeSpec(d plan.Decision) Outcome {
	var timing *lb.Timing
	if d.Step.Action == lb.ApplySpec {
		timing = &d.Step.Timing
	}
	err := p.WriteSpec(p.context(), timing)
	p.progress.Took(time.Now(), d, err)
	p.report(d, err)
	p.specFailures++
	switch conflict := errors.Is(err, lb.ErrConflict); {
	case err == nil:
		p.specFailures = 0
	case conflict && p.specFailures > maxSpecConflicts:
		return p.failed(fmt.Errorf("cannot %s, after several tries: %w; see who else writes its monitor block", d.Message, err))
	case !conflict && p.specFailures > 1: // the first may have lost only its reply
		return p.failed(err)
	}
	return p.outcome(p.Target, p.goal, plan.Decision{Verdict: plan.Wait, Reason: lb.WaitingForCAPO, Message: "waiting for CAPO to carry out its spec", After: time.Second << p.specFailures})
}

// await observes again once Octavia is done with the change, if one was made.
func (p *pass) await(d plan.Decision, changing bool) (Outcome, bool) {
	ctx, deadline := p.context(), time.Now().Add(changeTimeout)
	// Every moment of a swap, a withdrawal or a drain counts; other changes can save requests.
	// Each failure lengthens the first pause, and so paces the retries.
	pause, longest := time.Duration(1+p.failures)*250*time.Millisecond, 2*time.Second
	if d.Committed || d.Immediate {
		longest = 500 * time.Millisecond
	}
	for ; ; changing, pause = true, min(2*pause, longest) {
		var err error
		pending := false
		if changing {
			if !Sleep(ctx, pause) {
				return p.failed(ctx.Err()), true
			}
			var current lb.LoadBalancer
			current, err = p.Cloud.LoadBalancer(ctx, p.priority, p.LoadBalancerID)
			if current.Provisioning.Pending() {
				p.progress.StillPending(time.Now())
			}
			pending = current.Provisioning.Pending() && time.Now().Before(deadline)
		}
		if err == nil && !pending {
			err = p.observe(ctx, p.Target, p.priority)
			if err == nil && (p.nothingUnderWay() || time.Now().After(deadline)) {
				return Outcome{}, false
			}
		}
		if err != nil {
			p.failures++
			if !p.committed || p.failures > maxFailures || errors.Is(err, lb.ErrNotFound) {
				return p.blinded(err), true
			}
			longest = 4 * time.Second
		}
	}
}

func (p *pass) nothingUnderWay() bool {
	return !p.snapshot.Busy() || p.goal.want.Model == lb.OVN && p.snapshot.LeftPending()
}

func (p *pass) report(d plan.Decision, err error) {
	if p.Stepped != nil {
		p.Stepped(d, err)
	}
}
