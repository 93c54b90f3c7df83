// Package writes is the ledger of what one process has sent to one load balancer, and of what came of it. It is pure.
//
// A reply proves little: Octavia may accept a write and fail it later, or carry out one whose reply is lost.
// So a write counts as done only once an observation shows its effect.
package writes

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// Kept is how long the ledger remembers a write that was accepted.
	Kept = time.Hour
	// lateEffect is how long after a write its effect is still looked for. A request
	// that timed out can be carried out later, and Kubernetes tells of the spec late.
	lateEffect = 2 * time.Minute
)

// Write is one step that was sent.
type Write struct {
	Step    lb.Step
	Reason  lb.Reason
	Message string
	// At is when the reply came.
	SentAt, At time.Time
	// Before is the pool as it was last observed.
	Before lb.Pool
	// Err is the reply. RequestID is the id under which Octavia logged the request, if it said.
	Err       error
	RequestID string
	// Misses counts the tries in a row, this one included, that the observation after them did not show.
	Misses int
}

// entry is the ledger's line for one write.
type entry struct {
	intent  lb.Intent
	subject string
	at      time.Time
	// period is the value that SetPeriod had last been given.
	period time.Time
	// counted is set for an accepted write, until the goal changes.
	counted bool
	// current is set until the next reconcile begins.
	current bool
	// awaited is set while the write's effect is looked for, and missed once an observation has not shown it.
	awaited, missed bool
	// write is nil once the entry is neither current nor awaited, which saves most of its memory.
	write *Write
}

func (e entry) isFor(step lb.Step) bool { return e.intent == step.Intent && e.subject == step.Subject }

// Last is the latest write to Octavia, as its operator would look it up.
type Last struct {
	At        time.Time
	Action    lb.Action
	RequestID string
}

// Ledger holds the writes of the last hour. Its zero value is ready.
type Ledger struct {
	Last    Last
	entries []entry
	period  time.Time
}

// Clone returns a ledger that shares nothing which changes.
func (l Ledger) Clone() Ledger {
	l.entries = slices.Clone(l.entries)
	return l
}

// BeginReconcile starts the writes that InThisReconcile goes through.
func (l *Ledger) BeginReconcile() {
	for i := range l.entries {
		l.entries[i].current = false
	}
}

// Add takes a write. One that met a conflict did not happen, and is left out.
func (l *Ledger) Add(w Write) {
	if errors.Is(w.Err, lb.ErrConflict) {
		return
	}
	awaited := true
	for i := range l.entries {
		earlier := &l.entries[i]
		switch {
		case !earlier.awaited:
		case earlier.isFor(w.Step) && lb.TurnedAway(w.Err) && !lb.TurnedAway(earlier.write.Err):
			awaited = false // the earlier try may yet show
		case earlier.isFor(w.Step):
			w.Misses, earlier.awaited = earlier.write.Misses, false
		case w.Step.Action == lb.UpdateMember && earlier.missed && earlier.write.Step.Member.ID == w.Step.Member.ID:
			earlier.awaited = false // two writes to one member can have the same effect, which must be told once
		}
	}
	l.entries = append(l.entries, entry{
		intent: w.Step.Intent, subject: w.Step.Subject, at: w.At, period: l.period,
		counted: w.Err == nil, current: true, awaited: awaited, write: &w,
	})
	if !w.Step.Action.InKubernetes() {
		l.Last = Last{At: w.At, Action: w.Step.Action, RequestID: w.RequestID}
	}
}

// Result is what an observation shows of a write.
type Result struct {
	Write
	// Done is false for a write that has had no effect so far. That is given once, and its effect may still follow.
	Done bool
}

// Check returns what is new in an observation, oldest write first.
func (l *Ledger) Check(now time.Time, s lb.Snapshot, c lb.Cluster) (results []Result) {
	if s.Busy() && !s.LeftPending() {
		return nil // Octavia already shows the values of a change that may yet fail
	}
	for i := range l.entries {
		e := &l.entries[i]
		switch {
		case !e.awaited:
		case e.write.showsIn(s, c):
			e.awaited, e.missed, results = false, false, append(results, Result{Write: *e.write, Done: true})
		case !e.missed:
			missed := *e.write // a clone shares the old one
			missed.Misses++
			e.write, e.missed, results = &missed, true, append(results, Result{Write: missed})
		}
		e.awaited = e.awaited && now.Sub(e.at) < lateEffect
		if !e.awaited && !e.current {
			e.write = nil
		}
	}
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return e.write == nil && (!e.counted || now.Sub(e.at) >= Kept) })
	if len(l.entries) == 0 {
		l.entries = nil // give the memory back
	}
	return results
}

// InThisReconcile reports whether a write that matches has been sent since the reconcile began.
func (l *Ledger) InThisReconcile(matches func(*Write) bool) bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.current && matches(e.write) })
}

// JustFailed reports whether the latest write was this same step, and got an error, and has not shown since.
func (l *Ledger) JustFailed(step lb.Step) bool {
	if len(l.entries) == 0 {
		return false
	}
	e := l.entries[len(l.entries)-1]
	return e.current && e.isFor(step) && e.write.Err != nil && (e.awaited || e.missed || lb.TurnedAway(e.write.Err))
}

// Accepted returns when this same step was accepted within the last hour, in the present period, oldest first.
func (l *Ledger) Accepted(step lb.Step, now time.Time) (times []time.Time) {
	for _, e := range l.entries {
		if e.counted && e.isFor(step) && e.period.Equal(l.period) && now.Sub(e.at) < Kept {
			times = append(times, e.at)
		}
	}
	return times
}

// SetPeriod has Accepted count only the writes that were made under this same value.
func (l *Ledger) SetPeriod(period time.Time) { l.period = period }

// ResetCounts has Accepted leave out every write so far.
func (l *Ledger) ResetCounts() {
	for i := range l.entries {
		l.entries[i].counted = false
	}
}
