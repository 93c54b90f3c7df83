package plan

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A rule is named for the problem that it finds, and returns nil if it finds
// none. Rules run in order, and the first decision stands. "Before" and "after"
// in a comment below state an order that matters; TestOrder holds each.
type rule func(*situation) *Decision

// safetyRules keep what lbhealth has put in place from causing an outage. They
// run in a pause, with a broken policy, without the lease and without the Secret.
var safetyRules = []rule{
	leftPending,          // before busy, which would wait for ever for a change that has ended
	patienceUndone,       // before busy: it has seconds, and asks until Octavia is free
	busy,                 // before every write below, which Octavia would refuse
	monitorMissing,       // before the rules below, which assume a monitor
	withdrawalUnfinished, // finish what any process has begun; it undoes drains itself
	returnUnrefreshed,    // finish putting back a member on OVN
	disableMustEnd,       // on OVN, where a member that is out cannot step in
	everyServerFails,     // before the put-backs below: it has seconds, and helps every member
	drainUnsafe,          // before trialUnfinished, which waits for most of a minute
	outlierKeptOut,       // likewise; it runs in a pause too, as it only takes back our own change
	trialUnfinished,      // before poolEmptied, as a failed trial earns the longer retry delay
	probeRefused,         // before poolEmptied, which cannot name the cause
	poolEmptied,          // fail open
	wellServerEjected,    // the same, for a widened probe
	keptOutNeeded,        // after poolEmptied, whose one write helps more
	withdrawalUnrecorded, // after poolEmptied: service first, bookkeeping second
}

// tuningRules bring the load balancer to the policy. They run after the safety rules.
var tuningRules = []rule{
	leftoversInPause,       // before paused, which would leave a trial's timings in force
	paused,                 // before every write below
	broken,                 // before every write below, which Octavia would refuse
	stalled,                // before poolInError, whose repair would hold up the amphora's failover
	returnOver,             // the member may then be taken out again
	drainNeedless,          // put back a member whose Machine stays after all
	memberDeparting,        // before unreadable and the waits below: the server loses etcd within seconds
	outlierInRotation,      // after memberDeparting, whose drain needs no undoing; before the waits below
	unreadable,             // before every write of the pool's tags
	poolInError,            // a pool in ERROR locks CAPO out too, so it is repaired even if nothing else is due
	returnAwaited,          // after poolInError, as it may block for good
	sharedFaultOver,        // narrow a widened probe
	tooFewCodes,            // before wrongTiming, which may wait for CAPO
	probeUnsafe,            // before wrongTiming, which may wait for CAPO
	passesUnrecorded,       // remember which members have passed the probe
	timingsAdopted,         // leave the spec to whoever else sets it
	keptOutNeedlessly,      // put back a member that a swap has kept out
	canaryAwaited,          // before scoutsLeftAfterTimings, which would remove its scout
	scoutsLeftAfterTimings, // before swapDue: a scout is never used twice
	swapDue,                // before wrongTiming, whose timings it would change again
	wrongTiming,            // before wrongProbe: CAPO must be done and asleep while the monitor is swapped
	timingsUnrecorded,      // after wrongTiming, whose own record would cover it
	tagsNotHandedOver,      // give a new monitor the tags of the one before it
	wrongAlgorithm,         // before wrongProbe, which may decline for hours
	keptOutAwaited,         // before wrongProbe, whose answer would end a one-shot command
	wrongProbe,             // start a swap, or say why not
	stillWidened,           // say that the probe accepts any answer
	inSync,                 // always decides
}

// restoreRules undo everything. They have safety rules of their own, since a
// restore does not see a trial to its end, and puts back every member.
var restoreRules = []rule{
	untouched, // before poolEmptied: someone else's probe is not ours to withdraw
	leftPending, busy, monitorMissing, withdrawalUnfinished, returnUnrefreshed, disableMustEnd, drainUnsafe, outlierNeeded, poolEmptied, keptOutNeeded,
	scoutingAbandoned, // before the rules below, which can take longer than a wrong probe lets the pool last
	pausedUnlessOnTrial, broken, stalled, unreadable, poolInError,
	stillTakenOut,                 // put every member back
	scoutsLeft,                    // before probeNotRestored, which may block for good
	returnOver,                    // on OVN, once traffic has reached it
	probeNotRestored,              // before timingNotRestored: CAPO undoes our timings, but never our probe
	sharedFaultOver, stillWidened, // before timingNotRestored, which would narrow the codes while every server fails
	timingsAdopted,                    // before timingNotRestored, after which an adoption cannot be seen
	timingsUnrecorded,                 // before timingNotRestored, whose release may leave them with no manager
	timingNotRestored,                 // release the spec, or update the monitor
	tagsNotHandedOver,                 // before poolNotRestored, which forgets the old monitor's tags
	algorithmNotRestored,              // if we changed it
	keptOutNeedlessly, keptOutAwaited, // after probeNotRestored, which kept them out
	returnAwaited,   // after the steps above, as it may block for good
	timingsLeft,     // likewise
	poolNotRestored, // after all else, since it removes the record of what to restore
}

// leavingRules run before a process stops, or starts only to observe.
var leavingRules = []rule{
	leftPending, patienceUndone, busy, gapUnfilled, withdrawalUnfinished, returnUnrefreshed, disableMustEnd,
	trialCutShort,
	memberLeftOut,
	withdrawalUnrecorded, // so that the next process does not repeat the trial at once
	trialLeftovers,
	stillUnfinished,
}

// Decide returns the one next thing to do.
func Decide(in Input) Decision {
	s := newSituation(in)
	for _, rule := range s.rules() {
		d := rule(s)
		if d == nil {
			continue
		}
		// Each of the first four may put another step ahead of the rule's own.
		d = s.putBackFirst(d)
		d = s.undrainedFirst(d)
		d = s.monitorRepairedFirst(d)
		d = s.poolRepairedFirst(d)
		d = s.unlessHeldBack(d)
		d = s.unlessFighting(d)
		return *s.withNextLook(d)
	}
	return *s.withNextLook(settle(lb.Restored, "the original settings are in place"))
}

func (s *situation) rules() []rule {
	switch {
	case s.Cluster.Deleting:
		return []rule{deleting}
	case s.Leaving:
		return leavingRules
	case s.Want.Restore && !s.SafetyOnly:
		return restoreRules
	case s.Want.Restore:
		return slices.Concat([]rule{untouched}, safetyRules, []rule{changesPostponed})
	case s.Want.GuardOnly:
		return slices.Concat([]rule{untouched}, safetyRules, []rule{trialLeftovers})
	case s.SafetyOnly:
		return slices.Concat(safetyRules, []rule{changesPostponed})
	}
	return slices.Concat(safetyRules, tuningRules)
}

// changesPostponed stands in for the tuning rules where none of their steps may be taken.
func changesPostponed(s *situation) *Decision {
	if s.Want.Restore {
		return postponed()
	}
	for _, rule := range tuningRules {
		switch d := rule(s); {
		case d == nil:
		case d.Verdict == Act || d.Reason == lb.WaitingForTurn:
			return postponed()
		default:
			return d
		}
	}
	return nil
}

func postponed() *Decision {
	return wait(lb.SafetyOnly, lookAgain, "changes wait until lbhealth holds its lease again; its probe is still withdrawn if it empties the pool")
}
