package record

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Cause is why a probe was given up.
type Cause int

// The causes.
const (
	TrialFailed Cause = iota + 1
	PoolEmptied
	NewMemberFailed
	AnonymousDenied
	TooFewMembers
	NoScouts
	Unsupported
	Interrupted
)

// causes has each cause's reason, which is also its name in the tags, and what it says of the probe.
var causes = map[Cause]struct {
	reason lb.Reason
	text   string
}{
	TrialFailed:     {lb.TrialFailed, "was rolled back, as members that served before failed it, or their scouts did not prove it"},
	PoolEmptied:     {lb.FailedOpen, "was withdrawn, as every member failed it"},
	NewMemberFailed: {lb.ReadyMemberFailing, "was withdrawn, as a member whose Machine is ready never passed it"},
	AnonymousDenied: {lb.AnonymousDenied, "was withdrawn, as a server refused anonymous requests"},
	TooFewMembers:   {lb.TooFewMembers, "was withdrawn, as all servers but one had stopped and not passed it since"},
	NoScouts:        {lb.NoScouts, "was not tried, as Octavia refused a scout or did not report on it (an amphora from before Octavia 9.1 needs a failover to a newer image)"},
	Unsupported:     {lb.ProviderLacksHTTPS, "was refused by Octavia"},
	Interrupted:     {lb.SwapInterrupted, "was not proved, as CAPO or somebody else changed the load balancer meanwhile, or lbhealth stopped"},
}

// Reason returns what people are told.
func (c Cause) Reason() lb.Reason { return causes[c].reason }

// Describe says what happened to the probe.
func (c Cause) Describe(probe lb.Probe) string { return probe.String() + " " + causes[c].text }

// causeNamed returns zero for a name that this release does not know.
func causeNamed(name string) Cause {
	for cause, row := range causes {
		if string(row.reason) == name {
			return cause
		}
	}
	return 0
}

// Rejection keeps a probe from being tried again too soon.
type Rejection struct {
	Probe lb.Probe
	Cause Cause
	Until time.Time
	// Monitor is the id of the monitor to remove, so that a withdrawal survives a crash.
	Monitor string
	// Failures and Interruptions count so far, and make the retry delay grow.
	Failures, Interruptions int
	// Retry is the cluster's Retry at the time. Any other asks for a new trial.
	Retry string
}

const (
	// An interrupted swap is retried this often before it gets a long retry delay.
	quickRetries = 2
	quickRetry   = 5 * time.Second
	// A failed trial can cost clients a short outage, so it is repeated far more rarely than a fail-open is undone.
	trialPenalty = 6
	longestDelay = 7 * 24 * time.Hour
	// After this long past its retry delay, a rejection no longer lengthens the next.
	forgetAfter = 30 * 24 * time.Hour
)

// RetriesSoon reports whether the retry delay is only seconds long.
func (r *Rejection) RetriesSoon() bool {
	return r.Cause == Interrupted && r.Interruptions <= quickRetries
}

// Reject ends any trial and records that a probe was given up. It fills in the rejection's counts and
// its retry delay, which starts from firstDelay. wanted is the probe that the policy asks for.
func (r Record) Reject(next Rejection, now time.Time, firstDelay time.Duration, wanted lb.Probe) Record {
	last, probe := r.Rejection, next.Probe
	if last != nil && last.Probe == probe && now.Sub(last.Until) < forgetAfter {
		next.Failures = last.Failures
		if last.Cause == next.Cause { // only those in a row count
			next.Interruptions = last.Interruptions
		}
	}
	next.Until = now.Add(next.count(firstDelay)).Truncate(time.Second).UTC()
	// There is room for one rejection. When the probe that we fell back on fails too, the wanted one must go on waiting.
	if last != nil && last.Probe != probe && last.Probe == wanted && last.Probe.Type == probe.Type && last.Failures > 0 && now.Before(last.Until) {
		monitor := next.Monitor
		next = *last
		next.Monitor = monitor
	}
	if r.Fallback != nil && (*r.Fallback == probe || r.Trial == nil && r.Fallback.Path != "") {
		r.Fallback = nil
	}
	r.Trial, r.Rejection = nil, &next
	return r
}

// count adds one failure or interruption, and returns the retry delay that it earns.
func (r *Rejection) count(firstDelay time.Duration) time.Duration {
	afterTrial := trialPenalty * min(firstDelay, longestDelay)
	switch r.Cause {
	case Interrupted:
		r.Interruptions++
		if r.RetriesSoon() {
			return lb.Doubled(quickRetry, r.Interruptions-1, longestDelay)
		}
		return lb.Doubled(max(firstDelay, time.Hour), r.Interruptions-quickRetries-1, longestDelay)
	case NoScouts: // nothing has failed the probe
		r.Interruptions++
		return lb.Doubled(afterTrial, r.Interruptions-1, longestDelay)
	case TrialFailed, Unsupported:
		r.Failures++
		return lb.Doubled(afterTrial, r.Failures-1, longestDelay)
	}
	r.Failures++
	return lb.Doubled(firstDelay, r.Failures-1, longestDelay)
}

// Rejects reports whether the withdrawal of this very monitor has been recorded.
func (r Record) Rejects(monitor *lb.Monitor) bool {
	return r.Rejection != nil && r.Rejection.Monitor == monitor.ID
}

// PassTrial ends the trial. Earlier failures are still counted, so that a probe cannot flap.
func (r Record) PassTrial() Record {
	last := r.Rejection
	r.Trial, r.Rejection = nil, nil
	// What later fails the new probe may well fail another path too, but never a mere handshake.
	if r.Fallback != nil && r.Fallback.Path != "" {
		r.Fallback = nil
	}
	if last != nil && last.Failures > 0 {
		kept := *last
		kept.Interruptions = 0
		r.Rejection = &kept
	}
	return r
}
