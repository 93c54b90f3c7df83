// Package lifecycle says what has happened to a load balancer, from one
// observation to the next. It is pure.
//
// A reply proves little: Octavia may accept a write and fail it later, or carry
// out one whose reply is lost. So a write only supplies the cause, and becomes a
// transition when an observation shows its effect. Events, counters, the halt of
// a roll-out and the steps that apply reports all follow these transitions.
package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// Kind is what happened.
type Kind int

// The kinds.
const (
	// Stepped: one of our writes has had its effect. Every other kind comes on top of this.
	Stepped Kind = iota
	// Corrected: a setting was put right in place, or a missing monitor made.
	Corrected
	// Replaced: the monitor that we deleted has a successor.
	Replaced
	// TrialPassed: the probe stays.
	TrialPassed
	// TrialFailed: the probe that was on trial is out of force.
	TrialFailed
	// Abandoned: a trial ended without a verdict on its probe.
	Abandoned
	// FailedOpen: a probe that was not on trial is out of force.
	FailedOpen
	// Drained and Undrained: a member is out of rotation, or back in it.
	Drained
	Undrained
	// DrainFailed and UndrainFailed: that has been refused, or tried several times in vain.
	DrainFailed
	UndrainFailed
	// SetAside, PutBack, SetAsideFailed and PutBackFailed are those four for an outlier.
	SetAside
	PutBack
	SetAsideFailed
	PutBackFailed
	// Returned: traffic has reached a member that we enabled.
	Returned
	// Troubled: a change has failed in Octavia, or stays pending.
	Troubled
	// Widened and Narrowed: the probe accepts any answer, as every server fails it; or no longer does.
	Widened
	Narrowed
)

// Transition is one thing that happened.
type Transition struct {
	Kind    Kind
	Reason  lb.Reason
	Message string
	// Action is set for Stepped.
	Action lb.Action
	// Probe is the old one, for Replaced.
	Probe lb.Probe
	// Harmful is set for Replaced if the old probe did harm, and for Abandoned if that is more than bad luck.
	Harmful bool
	// EmptyAt is set for TrialFailed and FailedOpen, if the probe had emptied the pool: it is when we knew that.
	EmptyAt time.Time
}

// Tracker follows one load balancer. Its zero value is ready. It is not safe for concurrent use.
type Tracker struct {
	last    lb.Snapshot
	unseen  []write
	removal *removal
	trouble troubleWatch
	// abandonments counts the trials abandoned since one passed.
	abandonments int
	// reported holds the members whose failure has been told, until a write to them works.
	reported map[string]bool
}

// CAPO gets in the way of a swap now and then, but not this often on one load balancer.
const abandonedLimit = 3

// removal is a monitor on its way out, from the first step until it has a successor.
type removal struct {
	monitor lb.Monitor
	cause   plan.Decision
	began   time.Time
	// outOfForce is set once the monitor is seen disabled, and deleted once it is seen gone.
	outOfForce, deleted bool
	// forScouts is set if we have asked for a successor that scouts are to prove.
	forScouts bool
}

// harmful reports whether the probe goes because members fail it. Abandoned tells of a trial that was only interrupted.
func (r *removal) harmful() bool { return r.cause.Urgent && r.cause.Reason != lb.SwapInterrupted }

// Sent notes a write, whatever came of it.
func (t *Tracker) Sent(now time.Time, d plan.Decision, err error) {
	if d.Step.Action == lb.Preflight {
		return
	}
	w := write{Decision: d, at: now, err: err, before: t.last.Pool}
	if i := slices.IndexFunc(t.unseen, w.repeats); i >= 0 {
		w.misses = t.unseen[i].misses
		if w.turnedAway() && !t.unseen[i].turnedAway() {
			return // the earlier try may yet show
		}
		t.unseen = slices.Delete(t.unseen, i, i+1)
	}
	// Two writes to one member can have the same effect, which must be told once.
	t.unseen = slices.DeleteFunc(t.unseen, func(earlier write) bool {
		return d.Step.Action == lb.UpdateMember && earlier.missed && earlier.Step.Member.ID == d.Step.Member.ID
	})
	t.unseen = append(t.unseen, w)
	t.trouble.sent(now)

	if t.removal != nil && d.Step.Action == lb.CreateMonitor {
		t.removal.forScouts = d.Scouted()
	}
	monitor := t.last.Pool.Monitor
	if monitor == nil || d.Why == "" && d.Step.Action != lb.DeleteMonitor {
		return
	}
	if t.removal == nil || t.removal.monitor.ID != monitor.ID || d.Urgent && !t.removal.cause.Urgent {
		// If it is open already, the process that saw that happen has counted it.
		opened := plan.PhaseOf(t.last.Pool) == plan.Opened
		t.removal = &removal{monitor: *monitor, cause: d, began: now, outOfForce: opened}
	}
}

// Saw takes the next observation, and returns what has happened since the last.
func (t *Tracker) Saw(now time.Time, s lb.Snapshot, c lb.Cluster) []Transition {
	if s.ID != t.last.ID {
		*t = Tracker{}
	}
	t.last = s
	found := t.trouble.saw(now, s)
	if s.Busy() && !s.LeftPending() {
		return found // Octavia already shows the values of a change that may yet fail
	}
	var unseen []write
	for _, w := range t.unseen {
		if w.shows(s.Pool, c) {
			t.trouble.failedWrites = 0
			found = append(found, Transition{Kind: Stepped, Reason: w.Reason, Message: w.Message, Action: w.Step.Action})
			found = append(found, t.meaning(w)...)
			continue
		}
		if !w.missed {
			w.missed = true
			found = append(found, t.missed(&w)...)
		}
		if now.Sub(w.at) < lateEffect {
			unseen = append(unseen, w)
		}
	}
	t.unseen = unseen
	return append(found, t.successor(s.Pool.Monitor)...)
}

// meaning returns what a write that has had its effect amounts to. Bookkeeping amounts to nothing.
func (t *Tracker) meaning(w write) []Transition {
	as := func(kind Kind) []Transition { return []Transition{{Kind: kind, Reason: w.Reason, Message: w.Message}} }
	switch step := w.Step; {
	case w.Opens() || step.Action == lb.DeleteMonitor:
		return t.removed(w)
	case step.Action == lb.CreateMonitor && t.removal != nil && t.removal.deleted:
		return nil // successor tells of it
	case w.Reason == lb.MemberReturning, w.Reason == lb.Scouting:
		return nil
	case w.Reason == lb.ProbeWidened:
		return as(Widened)
	case w.Reason == lb.ProbeNarrowed:
		return as(Narrowed)
	case w.Reason == lb.MemberReturned:
		return as(Returned)
	case step.Action == lb.UpdateMember:
		delete(t.reported, step.Member.ID)
		return as(w.memberChange().done)
	case step.Action != lb.UpdatePool || step.Algorithm != "":
		return as(Corrected)
	case w.Reason == lb.TrialPassed:
		t.abandonments = 0
		return as(TrialPassed)
	case w.Reason == lb.SwapInterrupted || w.Reason == lb.ProviderLacksHTTPS:
		t.abandonments++
		abandoned := as(Abandoned)
		abandoned[0].Harmful = w.Reason == lb.ProviderLacksHTTPS || t.abandonments >= abandonedLimit
		return abandoned
	}
	return nil
}

// removed counts a withdrawal once, whether the monitor was disabled first or not.
func (t *Tracker) removed(w write) []Transition {
	r := t.removal
	if r == nil {
		return nil
	}
	counted := r.outOfForce
	r.outOfForce, r.deleted = true, r.deleted || w.Step.Action == lb.DeleteMonitor
	if counted || !r.harmful() {
		return nil
	}
	withdrawn := Transition{Kind: FailedOpen, Reason: r.cause.Reason, Message: cmp.Or(r.cause.Why, r.cause.Message)}
	if r.cause.Reason == lb.TrialFailed {
		withdrawn.Kind = TrialFailed
	}
	if r.cause.Opens() && !r.cause.Foreseen {
		withdrawn.EmptyAt = r.began
	}
	return []Transition{withdrawn}
}

// successor ends a removal, whether we made the new monitor or CAPO did.
func (t *Tracker) successor(monitor *lb.Monitor) []Transition {
	r := t.removal
	if r == nil || monitor == nil || monitor.ID == r.monitor.ID || monitor.Provisioning == lb.Failed {
		return nil
	}
	t.removal = nil
	// Abandoned tells of a swap that ends where it began.
	if !r.outOfForce || monitor.Type == r.monitor.Type {
		return nil
	}
	message := fmt.Sprintf("replace the monitor: %s -> %s", r.monitor.Settings, monitor.Settings)
	if r.cause.Why != "" {
		message += ", because " + r.cause.Why
	} else if r.forScouts {
		message += ", whose timings are patient until scouts have proved it"
	}
	return []Transition{{Kind: Replaced, Reason: r.cause.Reason, Message: lb.Printable(message), Probe: r.monitor.Probe, Harmful: r.harmful()}}
}

// A member's write is reported as failed after this many tries. Fewer are a blip.
const memberTries = 4

// missed takes note of a write that the observation after it does not show.
func (t *Tracker) missed(w *write) []Transition {
	if w.conflicted() {
		return nil
	}
	w.misses++
	if w.Step.Action == lb.AddScouts && w.turnedAway() {
		return nil // the state says so, and it is no trouble of the cloud's
	}
	if w.Step.Action != lb.UpdateMember || w.Reason == lb.Scouting {
		return t.trouble.missed(*w)
	}
	member := w.Step.Member
	if t.reported[member.ID] || w.misses < memberTries && !w.turnedAway() {
		return nil
	}
	if t.reported == nil {
		t.reported = map[string]bool{}
	}
	t.reported[member.ID] = true
	change, why := w.memberChange(), "Octavia accepts the change, but it does not take"
	if w.err != nil {
		why = w.err.Error()
	}
	next := "trying again with back-off"
	if member.Disabled && errors.Is(w.err, lb.ErrRefused) {
		next = "lbhealth sends no more"
	}
	return []Transition{{
		Kind: change.failed, Reason: change.failure,
		Message: lb.Printable(fmt.Sprintf("cannot %s member %s: %s; %s", change.verb, member.Name, why, next)),
	}}
}
