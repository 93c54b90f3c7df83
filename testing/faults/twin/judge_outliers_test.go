package twin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// These invariants are about the member watch: whom it sets aside, for how long, and what it tells of members.

const (
	// proof is for how long an outlier must have failed while all others were well: 3 s, less a tick.
	proof = 3*time.Second - tick
	// proofAge is how long before the write that may have ended: a poll, the wait for its answer, and the request.
	proofAge = 2500 * time.Millisecond
	// longestStranding is how long clients may be kept from a member that is set aside, when no other serves.
	longestStranding = 15 * time.Second
	// mostAsidesInAnHour holds for each process, and counts tries.
	mostAsidesInAnHour = 8
	// A failure is told within tellsWithin, of a member whose answers reach the watch.
	tellsWithin = 20 * time.Second
)

func (h *history) tries(a action) []write {
	return slices.DeleteFunc(slices.Clone(h.writes), func(w write) bool { return w.action != a })
}

// onlyOutliersAreSetAside judges every try, whether Octavia took it or not.
func onlyOutliersAreSetAside(h *history) error {
	for _, w := range h.tries(setAside) {
		if why := h.objection(w); why != "" {
			return fmt.Errorf("at %s it tried to set %s aside, although %s", h.clock(w.at), w.machine, why)
		}
	}
	return nil
}

func (h *history) objection(w write) string {
	_, banned := h.bannedSince(w, func(m moment) bool { return m.paused || m.observe || m.disabled || m.noLease })
	switch {
	case !h.watched || h.sharedCertificate:
		return "it cannot tell the servers apart"
	case banned:
		return "a pause, the mode or the lease forbids it"
	case w.aside.without(w.machine) != 0:
		return "another is aside"
	case h.ovn == nil && !h.lately(w, func(m moment) bool { return m.looksFailed(w.machine) && !m.vanished.has(w.machine) }):
		return "its host had vanished, which is left to the monitor"
	case !h.wasOutlier(w):
		return "it had not just failed for 3 s while all others were well"
	}
	return ""
}

func (h *history) wasOutlier(w write) bool {
	_, length := longestRun(h.between(w.at.Add(-proof-proofAge-tick), w.at), func(m moment) bool {
		return m.looksFailed(w.machine) && (w.inPool&m.inPool&^m.well).without(w.machine) == 0
	})
	return length >= proof-tick
}

func (m moment) looksFailed(machine string) bool {
	return !m.serving.has(machine) || m.forgotten.has(machine)
}

// worstStranding finds the longest time for which, with no excuse, only a member that was set aside could have served.
func (h *history) worstStranding() (from time.Time, length time.Duration) {
	return longestRun(h.moments, func(m moment) bool {
		return m.ours.reachable && !m.ours.serves && (m.aside|m.returning&m.cutOff)&m.serving&m.up != 0 && m.seesAndWrites()
	})
}

func nobodyIsStranded(h *history) error {
	if from, length := h.worstStranding(); length > longestStranding {
		return fmt.Errorf("for %s from %s, only a member that was set aside could have served", length, h.clock(from))
	}
	return nil
}

func asidesAreBounded(h *history) error {
	tries := h.tries(setAside)
	for i := mostAsidesInAnHour; i < len(tries); i++ {
		if first := tries[i-mostAsidesInAnHour]; first.by == tries[i].by && tries[i].at.Sub(first.at) < time.Hour {
			return fmt.Errorf("over %d tries at setting a member aside in the hour from %s", mostAsidesInAnHour, h.clock(first.at))
		}
	}
	return nil
}

// needlesslyAside reports whether a member is aside although it is well, or another in rotation is not.
func (m moment) needlesslyAside() bool {
	asDrain := m.switchedOff &^ m.staying // a drain would be a second disable
	return m.aside&m.serving&^asDrain != 0 || m.aside != 0 && m.inRotation&^m.aside&^m.serving != 0
}

func nobodyIsLeftAside(h *history) error {
	if h.moments[len(h.moments)-1].needlesslyAside() && !h.stalledOnADeadAmphora() {
		return errors.New("at rest, a member is aside although it is well, or the others are not")
	}
	from, length := longestRun(h.moments, func(m moment) bool {
		return m.aside != 0 && m.disabled && !m.paused && !m.noLease && m.secretReadable() && !m.excused()
	})
	if length > longestOutage {
		return fmt.Errorf("for %s from %s, a member of a disabled cluster was aside", length, h.clock(from))
	}
	return nil
}

// memberEventsAreTrue checks the Machine that each Event names against what its server did.
func memberEventsAreTrue(h *history) error {
	for _, e := range h.events {
		machine, lately := e.machine(), h.between(e.at.Add(-2*time.Minute), e.at.Add(tick))
		var was func(moment) bool
		switch e.reason {
		case lb.MemberFailed:
			was = func(m moment) bool { return m.looksFailed(machine) || !m.up.has(machine) || m.shownDown.has(machine) }
		case lb.MemberRecovered:
			was = func(m moment) bool { return m.serving.has(machine) || h.portReopened(e, m) }
		default:
			continue
		}
		if !slices.ContainsFunc(lately, was) {
			return fmt.Errorf("at %s, this was untrue: %s", h.clock(e.at), e.message)
		}
	}
	return nil
}

// failuresAreTold asks that a server which has lost etcd in sight of the watch stands as failed in the Events.
func failuresAreTold(h *history) error {
	for i := range mostMachines {
		machine := fmt.Sprint("cp-", i)
		from, length := longestRun(h.moments, func(m moment) bool {
			inSight := m.running && !m.noRoute && !m.disabled && m.held.has(machine) && m.held.without(machine) != 0
			return inSight && m.unready.has(machine) && m.staying.has(machine)
		})
		if length >= tellsWithin && !h.standsAsFailed(machine, from.Add(tellsWithin)) {
			return fmt.Errorf("%s failed for %s from %s, and no Event said so", machine, length, h.clock(from))
		}
	}
	return nil
}

func (h *history) standsAsFailed(machine string, at time.Time) bool {
	for _, e := range slices.Backward(h.events) {
		ofHealth := e.reason == lb.MemberFailed || e.reason == lb.MemberRecovered
		if ofHealth && !e.at.After(at) && e.machine() == machine {
			return e.reason != lb.MemberRecovered
		}
	}
	return false
}

func memberEventsMatch(h *history) error {
	return errors.Join(memberEventsAreTrue(h), failuresAreTold(h))
}

// machine returns the first that the message names.
func (e event) machine() string {
	_, rest, _ := strings.Cut(e.message, "Machine ")
	name, _, _ := strings.Cut(rest, " ")
	return name
}
