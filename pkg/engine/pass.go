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
	// A whole conversion takes under ten steps; the rest is room for conflicts.
	maxSteps = 30
	// maxFailures bounds the failed requests of a pass that must not give up early.
	maxFailures = 8
	// An emptied pool closes connections at once. A sample that takes this long
	// tells of our own network or CPU, and must not end a trial.
	slowSample = 2 * time.Second
)

// pass is one spell of work on a load balancer.
type pass struct {
	*Session
	Target
	goal     goal
	priority lb.Priority
	turn     plan.Turn
	// committed is set from the first step of a swap or rollback until the pool has a monitor.
	committed bool
	// rollingBack is set while the step at hand is urgent.
	rollingBack bool
	failures    int
}

// Pass takes steps until the load balancer is as wanted, or has to be left for
// now. Cancelling ctx stops it early, but not while the pool has no monitor.
func (s *Session) Pass(ctx context.Context, t Target, priority lb.Priority) Outcome {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		Sleep(work, changeTimeout) // either way the work is over
		cancel()
	})()
	p := &pass{Session: s, Target: t, priority: priority}
	if t.Turn != nil {
		p.turn = plan.Queued
	}
	o := p.run(ctx, work)
	s.waitingFor = ""
	if o.State == lb.Progressing {
		s.waitingFor = o.Reason
	}
	return o
}

func (p *pass) run(ctx, work context.Context) Outcome {
	if o, ok := p.stillWaiting(ctx); ok {
		return o
	}
	if err := p.observe(ctx, p.Target, p.priority); err != nil {
		return Failure(err)
	}
	p.goal = p.solve(p.Target)
	if p.goal.observing() {
		o, _ := p.preview(ctx, p.Target, p.goal)
		return o
	}
	p.progress.Begin(p.goal.want)
	var d plan.Decision
	for range maxSteps {
		if ctx.Err() != nil {
			p.progress.Disarm()
		}
		if d = p.decide(); d.Verdict != plan.Act {
			return p.outcome(p.goal, d)
		}
		p.committed, p.rollingBack, p.priority = d.Committed, d.Urgent, lb.Routine
		if ctx.Err() != nil && !d.Urgent {
			return p.failed(ctx.Err())
		}
		stepCtx := ctx
		if d.Committed {
			stepCtx, p.priority = work, lb.Urgent
		}
		if o, over := p.step(stepCtx, d); over {
			return o
		}
	}
	return p.failed(fmt.Errorf("gave up after %d steps, the last being: %s", maxSteps, d.Message))
}

// stillWaiting answers a poll of the members with one request, where it can.
func (p *pass) stillWaiting(ctx context.Context) (Outcome, bool) {
	if p.waitingFor != lb.OnTrial && p.waitingFor != lb.WaitingForMembers || p.snapshot.ID != p.LoadBalancerID {
		return Outcome{}, false
	}
	// The trial's own verdict comes sooner from the endpoint than from Octavia's heartbeat.
	if p.progress.Watching() {
		began := time.Now()
		answers := p.Sample(ctx, p.Address(p.snapshot), p.want.Settings.Path, 4)
		if ctx.Err() != nil || time.Since(began) >= slowSample {
			answers = nil
		}
		p.progress.Sampled(answers)
	}
	fresh, same, err := p.Cloud.Refresh(ctx, max(p.priority, lb.Routine), p.snapshot)
	if err != nil || !same {
		return Outcome{}, false
	}
	p.saw(p.Target, fresh)
	p.goal = p.solve(p.Target)
	p.progress.Begin(p.goal.want)
	d := plan.Decide(p.input())
	if d.Urgent {
		p.priority = lb.Urgent
	}
	return p.outcome(p.goal, d), d.Verdict == plan.Wait && d.Reason == p.waitingFor
}

func (p *pass) input() plan.Input {
	return plan.Input{
		Now: time.Now(), Snapshot: p.snapshot, Cluster: p.cluster(), Want: p.goal.want,
		Options: p.Options, Turn: p.turn, Progress: p.progress,
	}
}

// decide asks for a trial slot only when nothing else stands in the way.
func (p *pass) decide() plan.Decision {
	d := plan.Decide(p.input())
	if d.Reason == lb.WaitingForTurn {
		p.turn = p.Turn()
		d = plan.Decide(p.input())
	}
	return d
}

// step takes one step and observes its result. It reports whether the pass is over.
func (p *pass) step(ctx context.Context, d plan.Decision) (Outcome, bool) {
	switch d.Step.Action {
	case lb.Preflight:
		result, err := p.preflight(ctx, p.Target, p.snapshot, d)
		p.report(d, err)
		if err != nil {
			return p.blinded(err), true
		}
		p.progress.Probed(d, result)
		// The probes can take seconds, and tags are written whole.
		return p.await(ctx, false)
	case lb.ApplySpec, lb.ReleaseSpec:
		return p.writeSpec(ctx, d), true
	}
	sent := time.Now()
	err := p.Cloud.Take(ctx, p.priority, p.snapshot.Pool, d.Step)
	p.progress.Took(time.Now(), d, err)
	p.report(d, err)
	conflict := errors.Is(err, lb.ErrConflict)
	if d.Step.Action == lb.DeleteMonitor && !conflict {
		p.gapSince, p.gapMonitor = sent, p.snapshot.Pool.Monitor.ID
	}
	if err != nil && !conflict {
		// A delete that seems to have failed may have happened, so only looking can tell.
		if p.failures++; !p.committed || p.failures > maxFailures || d.StartsTrial() && refused(err) {
			return p.failed(err), true
		}
	}
	return p.await(ctx, true)
}

func refused(err error) bool { return errors.Is(err, lb.ErrDenied) || errors.Is(err, lb.ErrRefused) }

func (p *pass) writeSpec(ctx context.Context, d plan.Decision) Outcome {
	var timing *lb.Timing
	if d.Step.Action == lb.ApplySpec {
		timing = &d.Step.Timing
	}
	err := p.WriteSpec(ctx, timing)
	p.progress.Took(time.Now(), d, err)
	p.report(d, err)
	if err != nil && !errors.Is(err, lb.ErrConflict) {
		return p.failed(err)
	}
	return p.outcome(p.goal, plan.Decision{Verdict: plan.Wait, Reason: lb.WaitingForCAPO, Message: "waiting for CAPO to carry out its spec", After: time.Second})
}

// await observes again once Octavia is done with the change, if one was made.
func (p *pass) await(ctx context.Context, changing bool) (Outcome, bool) {
	deadline := time.Now().Add(changeTimeout)
	// Every moment of a gap or a rollback counts; other changes can save requests.
	pause, longest := 250*time.Millisecond, 2*time.Second
	if p.committed {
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
			pending = current.Provisioning.Pending() && time.Now().Before(deadline)
		}
		if err == nil && !pending {
			if err = p.observe(ctx, p.Target, p.priority); err == nil && (p.nothingUnderWay() || time.Now().After(deadline)) {
				return Outcome{}, false
			}
		}
		if err != nil {
			if p.failures++; !p.committed || p.failures > maxFailures || errors.Is(err, lb.ErrNotFound) {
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

func (p *pass) failed(err error) Outcome {
	o := p.outcome(p.goal, plan.Decision{})
	o.State, o.Reason, o.Message, o.Err = lb.Blocked, lb.WriteFailed, lb.Printable(err.Error()), err
	switch {
	case p.rollingBack:
		o.Reason = lb.RollbackFailed
	case errors.Is(err, lb.ErrDenied):
		o.Reason = lb.BadCredentials
	case errors.Is(err, lb.ErrQuota):
		o.Reason = lb.QuotaExceeded
	}
	return o
}

// blinded is failed for a read, which says nothing against the writes before it.
func (p *pass) blinded(err error) Outcome {
	o := p.failed(err)
	if !p.rollingBack {
		unread := Failure(err)
		o.State, o.Reason = unread.State, unread.Reason
	}
	return o
}
