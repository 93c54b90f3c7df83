package rule

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Input is all that a decision depends on, apart from what the process remembers.
type Input struct {
	Now      time.Time
	Snapshot lb.Snapshot
	Cluster  lb.Cluster
	Want     Want
	Options  Options
	Slot     Slot
	// SafetyOnly allows only the safety stages' steps, for want of the lease or of good credentials.
	SafetyOnly bool
	// Leaving is set before a process stops, or starts only to observe. It then takes back what is not safe to leave, and nothing else.
	Leaving bool
	// Suspended is set while changes fail on this cloud. No timing or algorithm is changed then.
	Suspended bool
	// SkipBookkeeping leaves out the records that no step depends on.
	SkipBookkeeping bool
	// Supervised is set if the process stays to look after a member that it disables.
	Supervised bool
	// Verdicts are the member watch's. They are nil outside the controller.
	Verdicts *verdict.Report
	// Hang is the controller's latest, or nil.
	Hang *Hang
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
	// IdleTimeout is zero to leave the listener's alone.
	IdleTimeout time.Duration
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

// Slot says whether the cluster has one of its cloud's slots for a trial.
type Slot int

// The answers.
const (
	Granted Slot = iota
	Queued
	Halted
	// Unasked is Queued, for a reconcile that has yet to ask for a slot.
	Unasked
)

// Hang says that for several seconds no new connection has reached a server that works.
type Hang struct {
	At time.Time
	// Peer has accepted every one, and no server has spoken on any. Unready is set in its place if servers answered 500.
	Peer    string
	Unready bool
}

// Observation is one reading of the load balancer, with what History has made of it.
type Observation struct {
	Now      time.Time
	Snapshot lb.Snapshot
	Cluster  lb.Cluster
	// Stored is what the pool's tags hold.
	Stored record.Record
	// First is set for the process's first, and NewChecks if the monitor or its settings have changed.
	First, NewChecks bool
}
