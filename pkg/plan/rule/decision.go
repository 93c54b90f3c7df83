// Package rule holds what the three planners share: what a rule sees, and what it returns. It is pure.
package rule

import (
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// Rule returns nil if it has nothing to say.
type Rule func() *Decision

// First runs the rules in order, and returns the first decision.
func First(rules ...Rule) *Decision {
	for _, rule := range rules {
		if d := rule(); d != nil {
			return d
		}
	}
	return nil
}

// Kind is the kind of a decision.
type Kind int

// The kinds.
const (
	// Settled: nothing is left to do.
	Settled Kind = iota
	// Acting: take the step.
	Acting
	// Waiting: ask again later.
	Waiting
	// Declined: all is done but the HTTPS probe, which is not safe here for now.
	Declined
	// Blocked: somebody has to act.
	Blocked
	// Paused: the cluster is paused, or being deleted.
	Paused
)

// Awaited is what a wait is for.
type Awaited int

// The things that are waited for.
const (
	// Others is anything that may not happen without somebody else.
	Others Awaited = iota
	// Clock: only time has to pass.
	Clock
	// Statuses: Octavia has to report on members.
	Statuses
	// Scouts: Octavia has to report on a trial's scouts.
	Scouts
	// NextTry: an interrupted trial starts again in seconds.
	NextTry
	// CAPO has to carry out its spec.
	CAPO
	// TrialSlot: other trials on the cloud have to end.
	TrialSlot
)

// Decision is what to do next, and why.
type Decision struct {
	Kind Kind
	// Reason and Message are for people. No code branches on them.
	Reason  lb.Reason
	Message string
	// After is when to ask again; zero if only a change can alter the decision.
	After time.Duration
	// Awaits is set for a wait.
	Awaits Awaited

	Step lb.Step
	Urgency
	// Why is the part of the message that gives the cause of a withdrawal or a put-back.
	Why string
	// Withdrawal is set on the steps that take back a harmful or unproved probe.
	Withdrawal *Withdrawal
	// SentAt is filled in by whoever takes the step.
	SentAt time.Time
}

// Urgency says how a step has to be carried out.
type Urgency struct {
	// RestoresService marks a step that takes back our own change, or gives a monitor to a pool
	// that we left without one. Nothing may hold it up, not even the end of the process.
	RestoresService bool
	// MustFinish marks a step after which the reconcile must go on until the pool is safe again.
	MustFinish bool
	// SkipFullRead marks a step that changes who gets traffic, and for which a fresh reading of the members is enough.
	SkipFullRead bool
	// RetryWhileBusy marks a step to send again and again while Octavia is busy, as an observation in between would take too long.
	RetryWhileBusy bool
	// FromWatch marks a step that rests on the member watch, and needs no sample of the endpoint. Its rule has a back-off of its own.
	FromWatch bool
}

// Withdrawal describes the taking back of a probe.
type Withdrawal struct {
	Cause record.Cause
	// PoolEmpty is set on the first step, if clients get no answer already.
	PoolEmpty bool
	// Record is what has to be stored, whether or not this step stores it. It is nil if that is done, or not due yet.
	Record *record.Record
}

// Act returns the decision to take a step. It fills in the step's intent and action.
func Act(intent lb.Intent, reason lb.Reason, step lb.Step, format string, args ...any) *Decision {
	step.Intent, step.Action = intent, intent.Info().Action
	return &Decision{Kind: Acting, Reason: reason, Step: step, Message: Say(format, args...)}
}

// Wait returns the decision to ask again later.
func Wait(awaits Awaited, reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Kind: Waiting, Awaits: awaits, Reason: reason, After: after, Message: Say(format, args...)}
}

// Decline returns the decision to do without the HTTPS probe.
func Decline(reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Kind: Declined, Reason: reason, After: after, Message: Say(format, args...)}
}

// Block returns the decision that a person has to act.
func Block(reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Kind: Blocked, Reason: reason, After: after, Message: Say(format, args...)}
}

// Settle returns the decision that nothing is left to do.
func Settle(reason lb.Reason, format string, args ...any) *Decision {
	return &Decision{Kind: Settled, Reason: reason, Message: Say(format, args...)}
}

// Pause returns the decision for a paused cluster.
func Pause() *Decision {
	return &Decision{Kind: Paused, Reason: lb.ClusterPaused, Message: "the cluster is paused"}
}

// HaltPoll is how often a halted cluster looks whether the halt is over.
const HaltPoll = 5 * time.Minute

// Suspend returns what stands in for an optional step while Input.Suspended is set.
func Suspend() *Decision {
	return Block(lb.RolloutHalted, HaltPoll, "the roll-out on this cloud is halted, as changes failed or stayed pending on several of its load balancers")
}

// Postpone returns the wait that stands in for a step while Input.SafetyOnly forbids it.
func Postpone() *Decision {
	return Wait(Others, lb.Changing, LookAgain, "changes wait until lbhealth holds its lease again; its probe is still withdrawn if it empties the pool")
}

// ToRestoreService marks the step as one that clients need.
func (d *Decision) ToRestoreService() *Decision {
	d.RestoresService, d.MustFinish = true, true
	return d
}

// ToBeFinished sets MustFinish.
func (d *Decision) ToBeFinished() *Decision {
	d.MustFinish = true
	return d
}

// About sets the step's subject. A nil decision stays nil.
func (d *Decision) About(subject string) *Decision {
	if d != nil {
		d.Step.Subject = subject
	}
	return d
}

// Say builds a message, parts of which come from the cloud or a tenant.
func Say(format string, args ...any) string { return lb.Printable(fmt.Sprintf(format, args...)) }
