package twin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// These invariants compare what lbhealth told people with what its writes did.

// span is how many times something must have been reported, and may have been.
type span struct{ least, most int }

// add counts a thing that certainly happened and was seen, or that only may have.
func (s *span) add(possible, certain bool) {
	if possible {
		s.most++
	}
	if possible && certain {
		s.least++
	}
}

func (s span) check(what string, got int) error {
	if got < s.least || got > s.most {
		return fmt.Errorf("%s: %d, where the cloud's record shows %d to %d", what, got, s.least, s.most)
	}
	return nil
}

// term is the time for which one HTTPS monitor of lbhealth's stood.
type term struct {
	from, to time.Time
	// standing holds the writes from its creation until it was withdrawn.
	standing []write
	// withdrawal holds those from the one before its disabling or deletion, to its successor's creation.
	withdrawal []write
	// A withdrawal is forced by members that fail the probe, or chosen: by `probe: tcp`, for a pool of one, or for want of the scouts' verdict.
	maybeForced, maybeChosen bool
}

func (h *history) terms() (terms []term) {
	changes := h.changes()
	for i, created := range changes {
		if created.action != createHTTPS {
			continue
		}
		t := term{from: created.at, to: h.moments[len(h.moments)-1].at, standing: changes[i:]}
		end := slices.IndexFunc(t.standing, func(w write) bool { return w.action == disableProbe || w.action == deleteHTTPS })
		if end >= 0 {
			first := t.standing[end]
			t.to, t.standing, t.withdrawal = first.at, t.standing[:end], throughDeletion(t.standing[end-1:])
			t.maybeChosen = h.lately(first, func(m moment) bool { return m.probeTCP || m.disabled || m.fewMembers })
			// Octavia can hold a restore up for minutes after its first write.
			t.maybeChosen = t.maybeChosen || t.withdrawal[0].action == updatePool && t.withdrawal[0].disabled
			t.maybeForced = !t.maybeChosen || h.actedOnSickness(t)
			t.maybeChosen = t.maybeChosen || h.interrupted(t)
		}
		terms = append(terms, t)
	}
	return terms
}

// interrupted reports whether lbhealth tried to give up the term's trial for want of a verdict.
func (h *history) interrupted(t term) bool {
	return slices.ContainsFunc(h.writes, func(w write) bool { return w.interrupts && w.at.After(t.from) && !w.at.After(t.to) })
}

// actedOnSickness reports whether lbhealth tried to withdraw the probe while members failed it, or scouts could not report.
// Octavia or a restart can hold the withdrawal up until long after they have recovered.
func (h *history) actedOnSickness(t term) bool {
	sick := func(m moment) bool { return m.ours.looksSick || h.hardening(m) || m.staleStatuses && m.scouts > 0 }
	return slices.ContainsFunc(h.writes, func(w write) bool {
		inTerm := w.at.After(t.from) && !w.at.After(t.to)
		return inTerm && slices.Contains(swapActions, w.action) && h.lately(w, sick)
	})
}

// throughDeletion cuts changes off at the one that follows the first deletion. Unless CAPO came first, that creates the successor.
func throughDeletion(changes []write) []write {
	i := slices.IndexFunc(changes, func(w write) bool { return w.action == deleteHTTPS })
	if i < 0 {
		return changes
	}
	return changes[:min(i+2, len(changes))]
}

// replacement is lbhealth's deletion of a monitor, and what came of it.
type replacement struct {
	from lb.ProbeType
	// to is TCP where CAPO filled the gap.
	to lb.ProbeType
	// writes run from the deletion to the successor's creation, or else to lbhealth's next change.
	writes []write
}

func (h *history) replacements() (all []replacement) {
	changes := h.changes()
	for i, w := range changes {
		if w.action != deleteTCP && w.action != deleteHTTPS {
			continue
		}
		r := replacement{from: lb.TCP, to: lb.TCP, writes: changes[i:min(i+2, len(changes))]}
		if w.action == deleteHTTPS {
			r.from = lb.HTTPS
		}
		for j := i + 1; j < len(changes); j++ {
			next := changes[j].action
			if next == createHTTPS {
				r.to = lb.HTTPS
			}
			if next == createHTTPS || next == createTCP {
				r.writes = changes[i : j+1]
			}
			if next == createHTTPS || next == createTCP || next == deleteTCP {
				break
			}
		}
		all = append(all, r)
	}
	return all
}

// memberChanges counts the writes of one kind to members that took effect.
func (h *history) memberChanges(a action) (changes span) {
	for _, w := range h.changes() {
		changes.add(w.action == a, !diedUnseen(w) && !h.leftUnseen(w) && w.amphoraDiedAt.IsZero()) // a write to a dead amphora fails
	}
	return changes
}

// failures asks for no report, since a write that is refused once may be tried again.
func (h *history) failures(actions ...action) span {
	ignored := func(w write) bool { return w.disables() && h.ovn.release == simcloud.OVN3 }
	return span{most: count(h.writes, func(w write) bool { return slices.Contains(actions, w.action) && (!w.changed || ignored(w)) })}
}

// failedSwaps counts the TCP monitors that were deleted for nothing. A swap that
// was recorded in the pool and given up before its deletion may count too.
func (h *history) failedSwaps() (failed span) {
	for _, r := range h.replacements() {
		calledOff := h.lately(r.writes[len(r.writes)-1], func(m moment) bool { return m.disabled || m.probeTCP })
		failed.add(r.from == lb.TCP && r.to == lb.TCP, !diedUnseen(r.writes...) && !calledOff)
		failed.add(r.from == lb.HTTPS && h.diedUnrecorded(r.writes[0]), false)
	}
	for _, t := range h.terms() {
		failed.add(h.interrupted(t), false)
	}
	changes := slices.DeleteFunc(h.changes(), func(w write) bool { return w.machine != "" })
	for i := 1; i < len(changes); i++ {
		failed.add(changes[i-1].action == updatePool && changes[i].action == updatePool && !probing(changes[i].moment), false)
	}
	return failed
}

func countersMatch(h *history) error {
	// Where the judge cannot tell whether a trial had passed, the two sums still hold each term to one story.
	var succeeded, rolledBack, failedOpen, forced, trialsEnded span
	for _, t := range h.terms() {
		// A restore first removes the trial's record. If it is called off then, the probe stands as if it had passed.
		restoreBegan := slices.ContainsFunc(t.standing, func(w write) bool { return w.action == updatePool && w.disabled })
		maybePassed := t.to.Sub(t.from) >= shortestTrial || restoreBegan
		maybeOnTrial := !h.hadTimeToFinish(t.from, t.to)
		trialSeen := !diedUnseen(t.standing...) && !restoreBegan
		certainlyForced := !t.maybeChosen && !diedUnseen(t.withdrawal...)

		succeeded.add(maybePassed, !maybeOnTrial && trialSeen)
		rolledBack.add(t.maybeForced && maybeOnTrial, !maybePassed && certainlyForced)
		failedOpen.add(t.maybeForced && maybePassed, !maybeOnTrial && certainlyForced)
		forced.add(t.maybeForced, certainlyForced)
		trialsEnded.add(true, trialSeen && (!maybeOnTrial || certainlyForced))
	}
	replacements := func(result string) int { return h.counters["monitor_replacements_total "+result] }
	return errors.Join(
		succeeded.check("replacements that succeeded", replacements("succeeded")),
		rolledBack.check("replacements rolled back", replacements("rolled_back")),
		h.failedSwaps().check("replacements that failed", replacements("failed")),
		failedOpen.check("fail-opens", h.counters["fail_opens_total"]),
		forced.check("fail-opens plus rollbacks", h.counters["fail_opens_total"]+replacements("rolled_back")),
		trialsEnded.check("successes plus rollbacks", replacements("succeeded")+replacements("rolled_back")),
		h.memberChanges(drain).check("drains that succeeded", h.counters["member_drains_total succeeded"]),
		h.failures(drain).check("drains that failed", h.counters["member_drains_total failed"]),
		h.memberChanges(setAside).check("members set aside", h.counters["members_set_aside_total succeeded"]),
		h.failures(setAside).check("failures to set one aside", h.counters["members_set_aside_total failed"]),
	)
}

// tellsOf reports whether the Event is that of a replacement of one type by another.
func (e event) tellsOf(from, to lb.ProbeType) bool {
	return strings.HasPrefix(e.message, "replace the monitor: "+string(from)) && strings.Contains(e.message, " -> "+string(to))
}

func (e event) tellsOfDraining() bool {
	return e.reason == lb.MemberDrained && strings.HasPrefix(e.message, "drain ")
}

// tellsOfFailure reports whether the Event is that of a write to a member that keeps failing, or that the provider ignores.
func (e event) tellsOfFailure() bool {
	return e.reason == lb.WriteFailed && (strings.HasPrefix(e.message, "cannot ") && strings.Contains(e.message, " member k8s-") || strings.HasPrefix(e.message, "enable "))
}

// On OVN a disable that may not have arrived is undone too.
func (h *history) putBacksAreTold() error {
	putBacks, undrains := h.memberChanges(putBack), h.memberChanges(undrain)
	all := span{putBacks.least + undrains.least, putBacks.most + undrains.most + h.memberChanges(enableAgain).most}
	return all.check("Events of a member put back", count(h.events, func(e event) bool {
		return strings.HasPrefix(e.message, "enable ") || strings.HasPrefix(e.message, "put ")
	}))
}

func eventsMatch(h *history) error {
	var toHTTPS, toTCP, warnings span
	for _, r := range h.replacements() {
		toHTTPS.add(r.to == lb.HTTPS, !diedUnseen(r.writes...))
		toTCP.add(r.from == lb.HTTPS, seenByOneProcess(r.writes))
	}
	for _, t := range h.terms() {
		fromDeletion := t.withdrawal[max(0, len(t.withdrawal)-2):] // the deletion, and the write after it
		warnings.add(t.maybeForced, !t.maybeChosen && !diedUnseen(t.withdrawal...) && seenByOneProcess(fromDeletion))
	}
	told := func(match func(event) bool) int { return count(h.events, match) }
	// A swap that nothing forced is told only if it is the start of a change. Several tries at one can share that Event.
	toTCP.least = min(toTCP.least, warnings.least)
	starts := span{min(toHTTPS.least, 1), len(h.writes)}
	return errors.Join(
		starts.check("Events of the start of a change", told(func(e event) bool { return e.reason == lb.Changing })),
		toTCP.check("Events of a return to TCP", told(func(e event) bool { return e.tellsOf(lb.HTTPS, lb.TCP) })),
		warnings.check("Warnings of a return to TCP", told(func(e event) bool { return e.tellsOf(lb.HTTPS, lb.TCP) && e.warning })),
		h.memberChanges(drain).check("Events of a drain", told(event.tellsOfDraining)),
		h.memberChanges(setAside).check("Events of a member set aside", told(func(e event) bool { return e.reason == lb.MemberSetAside })),
		h.putBacksAreTold(),
		h.failures(drain, undrain, setAside, putBack, enableAgain, endReturn).check("Events of a failed write to a member", told(event.tellsOfFailure)),
	)
}

// noFalseWarning asks that nothing calls a swap a failure while its probe stands and every member passes it.
func noFalseWarning(h *history) error {
	failures := []lb.Reason{lb.SwapInterrupted, lb.TrialFailed, lb.FailedOpen, lb.ReadyMemberFailing}
	for _, e := range h.events {
		thriving := !slices.ContainsFunc(h.between(e.at.Add(-time.Minute), e.at.Add(tick)), func(m moment) bool { return m.ours.looksSick })
		standing := slices.ContainsFunc(h.terms(), func(t term) bool { return e.at.After(t.from) && e.at.Before(t.to) })
		if e.warning && (e.reason == lb.Changing || e.reason == lb.InSync || standing && thriving && slices.Contains(failures, e.reason)) {
			return fmt.Errorf("at %s, a swap that succeeded was told as Warning %s: %s", h.clock(e.at), e.reason, e.message)
		}
	}
	return nil
}
