package engine

import (
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// Change is one thing that an observation shows to have happened. Events, counters, the
// halt of a roll-out and the steps that apply reports all follow these, and never a reply alone.
type Change struct {
	Reason  lb.Reason
	Message string
	// Step is set if the change is the effect of one write.
	Step lb.Step
	// SentAt is when that write, or the first of several, was sent.
	SentAt  time.Time
	Event   lb.EventType
	Counter lb.Counter
	Trouble Trouble
	// Explains is the reason of a state that the Event has told already, so that it needs none of its own.
	Explains lb.Reason
	// EmptyAt is when we knew that a probe had emptied the pool, for the change that took it out of force.
	EmptyAt time.Time
	// Unmonitored is set, and nothing else, when the pool has a monitor again after going without one for this long.
	Unmonitored time.Duration
}

// Trouble is what a change says against going on with a roll-out.
type Trouble int

// The kinds of trouble.
const (
	NoTrouble Trouble = iota
	// ProbeTrouble: a probe did harm, or could not be tried.
	ProbeTrouble
	// CloudTrouble: a change has failed in Octavia, or stays pending.
	CloudTrouble
)

const (
	// CAPO gets in the way of a swap now and then, but not this often on one load balancer.
	interruptionLimit = 3
	// A member's write is reported as failed after this many tries. Fewer are a blip.
	memberTries = 4
)

// changes turns what the ledger has found into Changes.
type changes struct {
	replacement replacement
	trouble     cloudTrouble
	// interruptions counts the trials given up since one passed.
	interruptions int
	// failedMembers holds the members whose failure has been told, until a write to them works.
	failedMembers map[string]bool
}

// observation is a reading, with all that is needed to say what it means.
type observation struct {
	now      time.Time
	snapshot lb.Snapshot
	cluster  lb.Cluster
	verdicts *verdict.Report
	wanted   lb.Settings
	results  []writes.Result
	// pendingSince is when the change that is under way began.
	pendingSince time.Time
}

// since returns what has happened since the last observation.
func (c *changes) since(o observation) []Change {
	found := c.trouble.inObservation(o)
	for _, result := range o.results {
		if result.Done {
			found = append(found, opening(result.Write, o.wanted)...)
			found = append(found, c.done(result.Write)...)
		} else {
			found = append(found, c.missed(result.Write)...)
		}
	}
	return append(found, c.replacement.inObservation(o)...)
}

// opening tells of a swap as a whole, at a step with which it may have begun.
func opening(w writes.Write, wanted lb.Settings) []Change {
	if !w.Step.Intent.Info().OpensSwap {
		return nil
	}
	return []Change{{
		Reason: lb.Changing, Explains: lb.Changing, Event: lb.Normal, SentAt: w.SentAt,
		Message: rule.Say("change the monitor from %s to %s, once the new probe has been proved without traffic", w.Before.Monitor, wanted),
	}}
}

// done tells of a write that has had its effect, as the table of intents says.
func (c *changes) done(w writes.Write) []Change {
	info := w.Step.Intent.Info()
	change := Change{Reason: w.Reason, Message: w.Message, Step: w.Step, SentAt: w.SentAt, Event: info.Event, Counter: info.Counter}
	c.trouble.failedWrites = 0
	switch intent := w.Step.Intent; {
	case w.Step.RemovesChecks():
		return append([]Change{change}, c.replacement.outOfForce(w.Step)...)
	case w.Step.Action == lb.CreateMonitor && c.replacement.deleted:
		change.Event, change.Counter = lb.NoEvent, lb.NoCounter // the replacement is told as a whole
	case info.Failure != nil:
		delete(c.failedMembers, w.Step.Member.ID)
		return []Change{change}
	case intent == lb.PassTrial:
		c.interruptions = 0
	case intent == lb.RecordInterruption || intent == lb.RecordUnsupported:
		if c.interruptions++; intent == lb.RecordUnsupported || c.interruptions >= interruptionLimit {
			change.Trouble = ProbeTrouble
		}
	}
	if change.Event != lb.NoEvent {
		change.Explains = change.Reason
	}
	return []Change{change}
}

// missed tells of a write that keeps having no effect.
func (c *changes) missed(w writes.Write) []Change {
	failure, member := w.Step.Intent.Info().Failure, w.Step.Member
	if failure == nil {
		return c.trouble.inMissedWrite(w, c.replacement.deleted)
	}
	if c.failedMembers[member.ID] || w.Misses < memberTries && !lb.TurnedAway(w.Err) {
		return nil
	}
	if c.failedMembers == nil {
		c.failedMembers = map[string]bool{}
	}
	c.failedMembers[member.ID] = true
	why, next := "Octavia accepts the change, but it does not take", "trying again with back-off"
	if w.Err != nil {
		why = w.Err.Error()
	}
	if member.Disabled && errors.Is(w.Err, lb.ErrRefused) {
		next = "lbhealth sends no more"
	}
	return []Change{{
		Reason: lb.WriteFailed, Event: lb.Warning, Counter: failure.Counter,
		Message: rule.Say("cannot %s member %s: %s; %s", failure.Verb, member.Name, why, next),
	}}
}
