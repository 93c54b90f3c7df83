package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/repair"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

const (
	// maxFailures bounds the failed requests of a reconcile that must finish.
	maxFailures = 8
	// A step with RetryWhileBusy is sent this often, which outlasts a usual change.
	busyRetryEvery, maxBusyTries = 250 * time.Millisecond, 20
	// A conflict on the spec is usual, as CAPO writes its status. More than this many in a row are a failure.
	maxSpecConflicts = 3
)

// readError is a failed read, which says nothing against the writes before it.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// take takes one step, and observes its result in Octavia. An error ends the reconcile.
func (r *reconcile) take(d rule.Decision) error {
	r.urgency, r.priority = d.Urgency, r.priorityOf(d)
	if r.stop.Err() != nil && !d.RestoresService {
		return r.stop.Err()
	}
	if err := r.context().Err(); err != nil {
		return err
	}
	switch {
	case d.Step.Action == lb.Preflight:
		return r.runPreflight(d)
	case d.Step.Action.InKubernetes():
		return r.writeSpec(d)
	}
	return r.writeOctavia(d)
}

func (r *reconcile) priorityOf(d rule.Decision) lb.Priority {
	if phase := record.PhaseOf(r.session.snapshot.Pool); phase != record.Unmonitored {
		r.opened = phase == record.Opened
	}
	switch {
	case d.SkipFullRead || d.MustFinish && !r.opened:
		return lb.Urgent
	case d.MustFinish:
		return lb.Unmonitored
	}
	return lb.Routine
}

func (r *reconcile) runPreflight(d rule.Decision) error {
	result, err := r.session.preflight(r.context(), r.target, d.Step)
	r.session.tellReply(d, err)
	if err != nil {
		return readError{err}
	}
	r.session.state.RecordPreflight(d.Step, result)
	return r.observeWhenDone(false) // the probes can take seconds, and tags are written whole
}

func (r *reconcile) writeSpec(d rule.Decision) error {
	s := r.session
	var timing *lb.Timing
	if d.Step.Action == lb.ApplySpec {
		timing = &d.Step.Timing
	}
	sent := time.Now()
	err := r.target.WriteSpec(r.context(), timing)
	s.recordWrite(sent, d, "", err)
	s.specFailures++
	switch conflict := errors.Is(err, lb.ErrConflict); {
	case err == nil:
		s.specFailures = 0
	case conflict && s.specFailures > maxSpecConflicts:
		return fmt.Errorf("cannot %s, after several tries: %w; see who else writes its monitor block", d.Message, err)
	case !conflict && s.specFailures > 1: // the first may have lost only its reply
		return err
	}
	return nil
}

func (r *reconcile) writeOctavia(d rule.Decision) error {
	err := r.send(d)
	for tries := 1; d.RetryWhileBusy && errors.Is(err, lb.ErrConflict) && tries < maxBusyTries && Sleep(r.context(), busyRetryEvery); tries++ {
		err = r.send(d)
	}
	r.doubtfulErr = nil
	refused := errors.Is(err, lb.ErrDenied) || errors.Is(err, lb.ErrRefused)
	switch {
	case err == nil, errors.Is(err, lb.ErrConflict):
	case d.Step.Member.TakenOut():
		// Taking a member out is retried by its own back-off, and is no reason to leave the rest undone.
	case d.Step.Action == lb.AddScouts && lb.TurnedAway(err), repair.RefusesMonitors(d, err):
		// The next decision says what that means.
	case refused && (!d.MustFinish || d.Step.Intent == lb.StartTrial), r.failures >= maxFailures:
		return err
	case d.MustFinish:
		r.failures++
	default:
		r.doubtfulErr = err // only an observation can tell whether it happened
	}
	if !d.MustFinish {
		r.priority = lb.Routine
	} else if err == nil && d.Step.Intent == lb.DisableHarmfulMonitor {
		r.priority = lb.Unmonitored
	}
	return r.observeWhenDone(true)
}

func (r *reconcile) send(d rule.Decision) error {
	sent := time.Now()
	r.session.outdated = true
	requestID, err := r.target.Cloud.Send(r.context(), r.priority, r.session.snapshot.PoolFor(d.Step), d.Step)
	r.session.recordWrite(sent, d, requestID, err)
	return err
}

// recordWrite takes every write, to Octavia or to the spec, once it has its reply.
func (s *Session) recordWrite(sent time.Time, d rule.Decision, requestID string, err error) {
	d.SentAt = sent
	s.state.RecordWrite(time.Now(), d, requestID, err)
	s.changes.replacement.recordWrite(sent, d, err, s.snapshot.Pool)
	s.tellReply(d, err)
}

func (s *Session) tellReply(d rule.Decision, err error) {
	if s.OnReply != nil {
		s.OnReply(d, err)
	}
}

// observeWhenDone observes again once Octavia is done with the change, if one was made.
func (r *reconcile) observeWhenDone(changing bool) error {
	s, ctx, deadline := r.session, r.context(), time.Now().Add(changeTimeout)
	// Every moment of a swap, a withdrawal or a drain counts; other changes can save requests.
	// Each failure lengthens the first pause, and so paces the retries.
	pause, longest := time.Duration(1+r.failures)*250*time.Millisecond, 2*time.Second
	if r.urgency.MustFinish || r.urgency.SkipFullRead {
		longest = 500 * time.Millisecond
	}
	for ; ; changing, pause = true, min(2*pause, longest) {
		var current lb.LoadBalancer
		var err error
		if changing {
			if !Sleep(ctx, pause) {
				return ctx.Err()
			}
			current, err = r.target.Cloud.LoadBalancer(ctx, r.readPriority(), r.target.LoadBalancerID)
		}
		if current.Provisioning.Pending() {
			s.state.Repair.RecordStillPending(time.Now())
			if time.Now().Before(deadline) {
				continue
			}
		}
		if err == nil {
			err = s.observe(ctx, r.target, r.readPriority())
		}
		done := !s.snapshot.Busy() || r.goal.want.Model == lb.OVN && s.snapshot.LeftPending()
		switch {
		case err == nil && (done || time.Now().After(deadline)):
			return nil
		case err != nil:
			r.failures++
			if !r.urgency.MustFinish || r.failures > maxFailures || errors.Is(err, lb.ErrNotFound) {
				return readError{err}
			}
			longest = 4 * time.Second
		}
	}
}
