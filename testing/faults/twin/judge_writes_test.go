package twin

import (
	"fmt"
	"slices"
	"time"
)

// These invariants hold lbhealth to what docs/design/controller.md lets it write.

// bannedSince returns when the ban that a write fell under began, if it had had time to take hold.
func (h *history) bannedSince(w write, banned func(moment) bool) (since time.Time, ok bool) {
	if !banned(w.moment) {
		return since, false
	}
	since = w.at
	for _, m := range slices.Backward(h.between(h.began, w.at)) {
		if !banned(m) {
			break
		}
		since = m.at
	}
	return since, w.at.Sub(since) > alreadyUnderWay
}

// lastChange returns the latest of lbhealth's changes before a time that is one of these actions; zero if none is.
func (h *history) lastChange(before time.Time, actions ...action) write {
	for _, w := range slices.Backward(h.writes) {
		if w.changed && w.at.Before(before) && slices.Contains(actions, w.action) {
			return w
		}
	}
	return write{}
}

var swapActions = []action{updatePool, disableProbe, deleteTCP, deleteHTTPS, createTCP, createHTTPS, addScouts}

// finishing reports whether a swap, trial or withdrawal may have been under way when a ban began.
func (h *history) finishing(since time.Time) bool {
	for _, w := range slices.Backward(h.writes) {
		if w.at.Before(since.Add(alreadyUnderWay)) && slices.Contains(swapActions, w.action) {
			return !h.hadTimeToFinish(w.at, since)
		}
	}
	return false
}

// fillsOwnGap reports whether a write follows lbhealth's deletion of the monitor.
func (h *history) fillsOwnGap(w write) bool {
	last := h.lastChange(w.at, deleteTCP, deleteHTTPS, createTCP, createHTTPS)
	return last.action == deleteTCP || last.action == deleteHTTPS
}

func pauseIsKept(h *history) error {
	for _, w := range h.writes {
		since, banned := h.bannedSince(w, func(m moment) bool { return m.paused })
		if banned && !h.allowedInPause(w, since) {
			return fmt.Errorf("at %s, in a pause, it tried to %s", h.clock(w.at), w.action)
		}
	}
	return nil
}

func (h *history) allowedInPause(w write, since time.Time) bool {
	switch w.action {
	case undrain, putBack, enableAgain, updateListener, release, removeScout, repairMember:
		return true
	case widen:
		return h.lately(w, func(m moment) bool { return m.unready != 0 })
	case writeSpec, tuneMonitor:
		return h.lately(w, func(m moment) bool { return m.patient })
	case createTCP, createHTTPS:
		return h.fillsOwnGap(w)
	case addScouts:
		return h.finishing(since)
	case deleteTCP:
		// A swap starts with an update of the pool, which must have come before the pause.
		last := h.lastChange(w.at, swapActions...)
		return last.action == updatePool && last.at.Before(since.Add(alreadyUnderWay))
	case disableProbe, deleteHTTPS, updatePool:
		emptied := func(m moment) bool {
			return probing(m) && (m.ours.looksEmpty || h.hardening(m) || m.ours.probe.Widened() && m.well&m.shownDown != 0)
		}
		return h.finishing(since) || emptied(w.moment) || slices.ContainsFunc(h.between(since.Add(-time.Minute), w.at), emptied)
	}
	return false
}

// observeIsKept allows only the writes that take back the process's own unfinished work.
func observeIsKept(h *history) error {
	for _, w := range h.writes {
		since, banned := h.bannedSince(w, func(m moment) bool { return m.observe })
		if banned && !h.takesBack(w, since) {
			return fmt.Errorf("at %s, in observe mode, it tried to %s", h.clock(w.at), w.action)
		}
	}
	return nil
}

func (h *history) takesBack(w write, since time.Time) bool {
	switch w.action {
	case undrain, putBack, enableAgain, updateListener, release, removeScout, repairMember:
		return true
	case createTCP:
		return h.fillsOwnGap(w)
	case writeSpec, tuneMonitor:
		return h.lately(w, func(m moment) bool { return m.patient })
	case disableProbe, deleteHTTPS, updatePool:
		return h.finishing(since)
	}
	return false
}

// nothingIsLeftUnminded asks that a process which only observes has soon ended its own trial, and put back the member that it set aside.
func nothingIsLeftUnminded(h *history) error {
	from, length := longestRun(h.moments, func(m moment) bool {
		writes := m.running && !m.octaviaRefuses && !m.noRoute && !m.noLease && m.heard == secretGood && m.secretReadable() && m.amphoraDiedAt.IsZero()
		own := len(h.writes) > 0 && h.lastWriter(m.at).endedAt.After(m.at)
		return m.observe && writes && (m.aside != 0 || m.scouts > 0 || m.patient) && own
	})
	if length > 2*time.Minute {
		return fmt.Errorf("for %s from %s, in observe mode, a member was aside, or a trial's scouts or timings were left", length, h.clock(from))
	}
	return nil
}

// lastWriter returns the process that made the latest write before a time, or the first.
func (h *history) lastWriter(before time.Time) *process {
	for _, w := range slices.Backward(h.writes) {
		if w.at.Before(before) {
			return w.by
		}
	}
	return h.writes[0].by
}

// onlyWithdrawsWithoutSecret goes by what the process has read, since nothing watches Secrets.
func onlyWithdrawsWithoutSecret(h *history) error {
	for _, w := range h.writes {
		if w.heard.unusable() && w.at.Sub(w.heardAt) > alreadyUnderWay && !h.withdraws(w) {
			return fmt.Errorf("at %s, knowing that %s, it tried to %s", h.clock(w.at), w.heard, w.action)
		}
	}
	return nil
}

func (h *history) withdraws(w write) bool {
	switch w.action {
	case undrain, putBack, enableAgain, updateListener, release, widen, disableProbe, deleteHTTPS:
		return true
	case createTCP:
		return h.fillsOwnGap(w)
	case addScouts:
		return h.finishing(w.heardAt)
	case updatePool: // the record of a withdrawal, or of the end of a swap
		ejecting := func(m moment) bool { return probing(m) && (m.ours.looksSick || h.hardening(m)) }
		return h.finishing(w.heardAt) || slices.ContainsFunc(h.between(w.heardAt.Add(-time.Minute), w.at), ejecting)
	}
	return false
}

func denialEndsRequests(h *history) error {
	for _, known := range h.whileDenied {
		if known > alreadyUnderWay {
			return fmt.Errorf("it sent a request %s after learning that its identity is denied", known)
		}
	}
	return nil
}
