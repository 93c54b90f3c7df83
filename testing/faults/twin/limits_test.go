package twin

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

// This file holds all that the judge excuses.

// outageLimits are the circumstances in which lbhealth cannot, or may not, end
// an outage. Its time starts again when the last of them is over. A pause, an
// unusable Secret, an absent management API, a failing list and lost heartbeats
// are not among them, and nor is the time that lbhealth's own changes take.
//
// Nor are the monitor's own times on amphora. At lbhealth's timings it readmits a repaired
// server no later than the twin's does.
var outageLimits = []struct {
	name    string
	applies func(moment) bool
}{
	{"observe mode", func(m moment) bool { return m.observe }},
	{"no controller is running", func(m moment) bool { return !m.running }},
	// A denial stands until the process can read that it has been lifted.
	{"the identity is denied", func(m moment) bool { return m.secret == identityDenied || m.lostIdentity && !m.secretReadable() }},
	{"no readable Secret since the restart", func(m moment) bool { return !m.hadCredentials && !m.secretReadable() }},
	{"an expired token and an unusable Secret", func(m moment) bool {
		return !m.hasToken && (m.secret.unusable() || m.heard.unusable() && m.apiAway)
	}},
	{"Octavia refuses writes, or is busy with a change that is stalled or not ours", func(m moment) bool { return m.octaviaRefuses }},
	// Such a server cannot be told from a dead one, which widening is there to keep out.
	{"a widened probe fails a server that is well, and out of the watch's sight", func(m moment) bool {
		return m.ours.probe.Widened() && m.well&^m.up != 0 && m.well&m.held == 0
	}},
	// Under TCP nothing else tells that the members in rotation are sick, and without a route a dead amphora cannot be ruled out.
	{"no route to the endpoint under TCP, and every server that serves is a backup", func(m moment) bool {
		return m.noRoute && m.ours.probe.Type == lb.TCP && m.serving&^m.backup == 0
	}},
	{"the OVN provider's agent is behind, and no write can bring a member back", func(m moment) bool { return m.agentBehind }},
	// That monitor ejects within 4 s, where CAPO's rides a closed port out. It then wants 20 s of successes.
	{"OVN's monitor has yet to readmit every server that serves", func(m moment) bool {
		return m.onOVN && m.serving&m.up == 0 && (m.ours.probe.Timing == ovnTiming || m.ours.probe.Timing == simworld.CAPOTiming)
	}},
	// Only the phase of their checks differs. A brief fault can meet one monitor's and not the other's.
	{"the monitor is CAPO's own, and lbhealth has not written for as long as that takes to readmit", func(m moment) bool {
		return m.ours.probe == lb.CAPODefault() && m.serving&m.up == 0 && m.at.Sub(m.wroteAt) > time.Minute
	}},
	// The twin passes their connections on to a server that fails only the HTTPS probe.
	{"no route to the endpoint, and the monitor has yet to eject the vanished hosts that are all it has", func(m moment) bool {
		return m.noRoute && probing(m) && m.inRotation != 0 && m.inRotation&^m.vanished == 0
	}},
	{"no route to the endpoint, and stale statuses", func(m moment) bool { return m.noRoute && m.staleStatuses }},
}

var ovnTiming = lb.Timing{Delay: 2, Timeout: 1, MaxRetriesDown: 2, MaxRetries: 10}

func (m moment) secretReadable() bool { return m.secret == secretGood && !m.apiAway }

func (m moment) excused() bool {
	for _, limit := range outageLimits {
		if limit.applies(m) {
			return true
		}
	}
	return false
}

// seesAndWrites reports whether lbhealth can know that a member which it set aside is needed, and put it back.
func (m moment) seesAndWrites() bool { return !m.noRoute && !m.excused() }

// alreadyUnderWay is how long a request that was decided on just before a ban may take to arrive.
const alreadyUnderWay = time.Second

// diedUnseen reports whether a process ended between one of these writes and its
// next reading. Counters and Events follow readings, so that one may be lost.
func diedUnseen(writes ...write) bool {
	return slices.ContainsFunc(writes, func(w write) bool {
		// A reading that straddles the end of the change has to be repeated.
		complete := func(at time.Time) bool { return at.After(w.at) && at.Add(time.Second).Before(w.by.endedAt) }
		return !w.by.survived && !slices.ContainsFunc(w.by.readings, complete)
	})
}

// seenByOneProcess reports whether one process made these writes and saw their effect. One that finds no monitor
// cannot know what it replaces. It tells of the monitor that it creates, and then of the withdrawal on record.
func seenByOneProcess(writes []write) bool {
	return !diedUnseen(writes...) && !slices.ContainsFunc(writes, func(w write) bool { return w.by != writes[0].by })
}

// diedUnrecorded reports whether a probe was deleted with no update of the pool before it, and the
// process ended before it made one. As docs/design/safety.md says, the next process cannot know
// of that withdrawal. It finds a trial with no probe, and takes it for a swap that failed.
func (h *history) diedUnrecorded(deletion write) bool {
	before := h.lastChange(deletion.at, swapActions...)
	madeUp := slices.ContainsFunc(h.changes(), func(w write) bool {
		return w.by == deletion.by && w.action == updatePool && w.at.After(deletion.at)
	})
	return before.action != updatePool && !madeUp && !deletion.by.survived
}

// leftUnseen reports whether a drained member left the pool before the next reading could show the drain.
func (h *history) leftUnseen(w write) bool {
	i := slices.IndexFunc(w.by.readings, w.at.Before)
	left, gone := h.leftAt[w.machine]
	return gone && (i < 0 || left.Before(w.by.readings[i].Add(time.Second)))
}

// The cloud shows the end of a trial only in lbhealth's tags, which the judge
// does not read. It knows that no trial passes in under shortestTrial, and that
// every one ends within longestTrial of undisturbed work. In between it takes either.
const (
	shortestTrial = 2 * time.Second
	longestTrial  = 2 * time.Minute
)

// hadTimeToFinish reports whether any swap or trial that was under way at one time must have ended by another.
func (h *history) hadTimeToFinish(from, to time.Time) bool {
	_, length := longestRun(h.between(from, to), func(m moment) bool {
		return m.running && !m.observe && !m.octaviaRefuses && m.secretReadable() && m.heard == secretGood
	})
	return length >= longestTrial
}

// hardening reports whether the member watch may take the probe for one that is about to empty the pool,
// as a server refuses it. It then withdraws the probe as it would from an empty pool, in a pause too.
func (h *history) hardening(m moment) bool {
	return h.watched && !h.sharedCertificate && m.refusing != 0
}

// portReopened reports whether all that lbhealth can know of a member is that a TCP
// monitor ejected it and has readmitted it. It is told as recovered, and may still be sick.
func (h *history) portReopened(recovered event, m moment) bool {
	machine := recovered.machine()
	for _, e := range slices.Backward(h.events) {
		if e.reason == lb.MemberFailed && e.machine() == machine && e.at.Before(recovered.at) {
			ejectedByTCP := func(then moment) bool { return then.ours.probe.Type == lb.TCP && !then.up.has(machine) }
			unheard := !m.held.has(machine) || m.held&(m.serving|m.unready) == 0 // the silence of all may be lbhealth's own network
			return m.up.has(machine) && unheard && slices.ContainsFunc(h.between(e.at.Add(-time.Minute), m.at), ejectedByTCP)
		}
	}
	return false
}

func probing(m moment) bool { return m.ours.probe.Type == lb.HTTPS }

// stalledOnADeadAmphora reports whether a write met one. lbhealth then leaves the load balancer alone for longer than a history lasts.
func (h *history) stalledOnADeadAmphora() bool {
	return slices.ContainsFunc(h.changes(), func(w write) bool { return !w.amphoraDiedAt.IsZero() && w.action != writeSpec })
}
