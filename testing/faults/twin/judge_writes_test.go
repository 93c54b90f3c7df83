package twin

import (
	"fmt"
	"slices"
	"time"
)

// These invariants hold lbhealth to what docs/controller.md lets it write.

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
	case undrain, putBack:
		return true
	case createTCP, createHTTPS:
		return h.fillsOwnGap(w)
	case addScouts:
		return h.finishing(since)
	case deleteTCP:
		// A swap starts with an update of the pool, which must have come before the pause.
		last := h.lastChange(w.at, swapActions...)
		return last.action == updatePool && last.at.Before(since.Add(alreadyUnderWay))
	case disableProbe, deleteHTTPS, updatePool:
		emptied := func(m moment) bool { return probing(m) && (m.ours.looksEmpty || h.hardening(m)) }
		return h.finishing(since) || emptied(w.moment) || slices.ContainsFunc(h.between(since.Add(-time.Minute), w.at), emptied)
	}
	return false
}

// observeIsKept allows one thing: a pool whose monitor lbhealth has just disabled or deleted gets a TCP one.
func observeIsKept(h *history) error {
	for _, w := range h.writes {
		_, banned := h.bannedSince(w, func(m moment) bool { return m.observe })
		opened := h.lastChange(w.at, disableProbe, deleteHTTPS).action == disableProbe
		tidiesUp := w.action == createTCP && h.fillsOwnGap(w) || opened && slices.Contains([]action{updatePool, deleteHTTPS, undrain, putBack}, w.action)
		if banned && !tidiesUp {
			return fmt.Errorf("at %s, in observe mode, it tried to %s", h.clock(w.at), w.action)
		}
	}
	return nil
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
	case undrain, putBack, disableProbe, deleteHTTPS:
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
