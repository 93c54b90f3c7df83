// Package plan decides the one next step for a load balancer, from what was
// observed and what is wanted. It is pure: the engine takes the step, observes
// again and asks again. Start with rules.go, which lists every rule in order.
package plan

import (
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Verdict is the kind of a decision.
type Verdict int

// The verdicts.
const (
	// Settled: nothing is left to do.
	Settled Verdict = iota
	// Act: take the step.
	Act
	// Wait: ask again later.
	Wait
	// Declined: all is done but the HTTPS probe, which is not safe here for now.
	Declined
	// Blocked: somebody has to act.
	Blocked
)

// Decision is what to do next, and why.
type Decision struct {
	Verdict Verdict
	Reason  lb.Reason
	Message string
	// After is when to ask again; zero if only a change can alter the decision.
	After time.Duration
	Step  lb.Step
	// Urgent marks a step that takes back our own change, or gives a monitor to a pool
	// that we left without one. Nothing may hold it up, not even the end of the process.
	Urgent bool
	// Committed marks a step after which the pass must go on to a working monitor.
	Committed bool
	// Immediate marks a step that changes who gets traffic, and for which a fresh
	// reading of the members is enough. It need not wait for a whole observation.
	Immediate bool
	// Insistent marks a step to send again and again while Octavia is busy, as an observation in between would take too long.
	Insistent bool
	// Why is the cause of a withdrawal, on the steps that begin one.
	Why string
	// Foreseen marks the first step of a withdrawal from a pool that is not empty yet.
	Foreseen bool

	// record is what a withdrawal wants remembered, whether or not its step stores it.
	record *memory
	// subject tells apart corrections of one kind that are about different things.
	subject string
	// watched marks a step that rests on the watch's verdicts, and needs no sample of the endpoint.
	watched bool
	// prompted marks another step that the watch's verdicts can make due. Unlike a watched one, it has no back-off of its own.
	prompted bool
	// outlier marks a write that sets a member aside, or undoes that.
	outlier bool
	// scouted marks a step towards a trial. scouting is set on the one that records it.
	scouted  bool
	scouting scouting
	// because is why an outlier is put back, for a retry to repeat.
	because string
}

// Want is the goal for one load balancer.
type Want struct {
	// Restore asks for the original settings in place of Settings.
	Restore bool
	// GuardOnly asks only that our earlier work cause no outage, for want of a valid policy.
	GuardOnly bool
	Model     lb.Model
	Settings  lb.Settings
	// BlindTiming replaces the timings in Settings while the probe in force cannot see readiness,
	// and LoneTiming in a control plane of one. Either is zero to replace nothing.
	BlindTiming, LoneTiming lb.Timing
	Algorithm               string
	// Insist is set by `probe: https`: the obstacles that only auto heeds do not count.
	Insist bool
	// Drain asks for the members of departing Machines to be taken out of rotation.
	Drain bool
	// EjectOutliers asks the same for a member that fails while all others are well.
	EjectOutliers bool
}

// Options are the operator's settings that hold for every cluster.
type Options struct {
	// Heartbeat is how far Octavia's member statuses may trail the data plane.
	Heartbeat time.Duration
	// RequalifyAfter is the first retry delay of a probe that failed open.
	RequalifyAfter time.Duration
	// Retry overrides a stored rejection, for one trial.
	Retry bool
}

// Turn is a cluster's standing in the staged roll-out of its cloud.
type Turn int

// The standings.
const (
	Granted Turn = iota
	Queued
	Halted
	// Unasked is Queued, for a pass that has yet to ask for a slot.
	Unasked
)

// Input is all that a decision depends on.
type Input struct {
	Now      time.Time
	Snapshot lb.Snapshot
	Cluster  lb.Cluster
	Want     Want
	Options  Options
	Turn     Turn
	Progress Progress
	// SafetyOnly allows only the safety rules' steps, for want of the lease or of good credentials.
	SafetyOnly bool
	// Leaving is set before a process stops, or starts only to observe. It then takes back what is not safe to leave, and nothing else.
	Leaving bool
	// Suspended is set while changes fail on this cloud. No timing or algorithm is changed then.
	Suspended bool
	// Verdicts are the member watch's. They are nil outside the controller.
	Verdicts *verdict.Report
	// Hang is the controller's latest, or nil.
	Hang *Hang
}

func act(reason lb.Reason, step lb.Step, format string, args ...any) *Decision {
	return &Decision{Verdict: Act, Reason: reason, Step: step, Message: say(format, args...)}
}

func wait(reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Verdict: Wait, Reason: reason, After: after, Message: say(format, args...)}
}

func decline(reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Verdict: Declined, Reason: reason, After: after, Message: say(format, args...)}
}

func block(reason lb.Reason, after time.Duration, format string, args ...any) *Decision {
	return &Decision{Verdict: Blocked, Reason: reason, After: after, Message: say(format, args...)}
}

func settle(reason lb.Reason, format string, args ...any) *Decision {
	return &Decision{Verdict: Settled, Reason: reason, Message: say(format, args...)}
}

func (d *Decision) urgently() *Decision {
	d.Urgent, d.Committed = true, true
	return d
}

func (d *Decision) committing() *Decision {
	d.Committed = true
	return d
}

// say builds a message, parts of which come from the cloud or a tenant.
func say(format string, args ...any) string { return lb.Printable(fmt.Sprintf(format, args...)) }
