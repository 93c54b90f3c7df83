package twin

import (
	"fmt"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// longestOutage is how long clients may be worse off than they would be with CAPO alone.
const longestOutage = 30 * time.Second

var invariants = []struct {
	name  string
	check func(*history) error
}{
	{"never worse than the twin", neverWorse},
	{"counters", countersMatch},
	{"Events", eventsMatch},
	{"no false Warning", noFalseWarning},
	{"pause", pauseIsKept},
	{"observe", observeIsKept},
	{"nothing unminded", nothingIsLeftUnminded},
	{"unusable Secret", onlyWithdrawsWithoutSecret},
	{"denied identity", denialEndsRequests},
	{"bounded", bounded},
	{"no panic", noPanic},
	{"one monitor", oneMonitor},
	{"no scout left", noScoutLeft},
	{"no drain left", noDrainLeft},
	{"only outliers", onlyOutliersAreSetAside},
	{"nobody stranded", nobodyIsStranded},
	{"nobody left aside", nobodyIsLeftAside},
	{"failover", noFailoverIsBlocked},
	{"member Events", memberEventsMatch},
	{"safe disables", disablesAreSafe},
	{"every return ends", everyReturnEnds},
}

// judge returns the broken invariants by name.
func judge(h *history) map[string]error {
	broken := map[string]error{}
	for _, invariant := range invariants {
		if err := invariant.check(h); err != nil {
			broken[invariant.name] = err
		}
	}
	return broken
}

// worstOutage finds the longest time for which, with no excuse, the twin served and ours did not.
func (h *history) worstOutage() (from time.Time, length time.Duration) {
	return longestRun(h.moments, func(m moment) bool { return m.twin.serves && !m.ours.serves && !m.excused() })
}

func neverWorse(h *history) error {
	if from, length := h.worstOutage(); length > longestOutage {
		return fmt.Errorf("for %s from %s, the twin served and ours did not", length, h.clock(from))
	}
	return nil
}

// bounded allows the writes of one conversion, and of one swap or withdrawal for each upset.
// A write that Octavia refuses changes nothing, but must not be repeated in a tight loop.
func bounded(h *history) error {
	if h.restless {
		return fmt.Errorf("still writing %s after the last incident", longestCalm)
	}
	// A trial's scouts take a write to add, one each to remove, and up to three for their timings.
	// The scout that tests the amphora takes two, and so does an ejected member.
	scouting := count(h.changes(), func(w write) bool { return w.action == createHTTPS }) * (4 + h.servers + 1)
	scouting += 2 * count(h.changes(), func(w write) bool { return w.action == addScouts && !probing(w.moment) || w.action == keepOut })
	if changes, limit := len(h.changes())-scouting, 8+4*h.upsets; changes > limit {
		return fmt.Errorf("%d changes, where %d upsets allow %d", changes, h.upsets, limit)
	}
	const mostInAMinute = 60
	for i := mostInAMinute; i < len(h.writes); i++ {
		if first := h.writes[i-mostInAMinute]; h.writes[i].at.Sub(first.at) < time.Minute {
			return fmt.Errorf("over %d writes in the minute from %s", mostInAMinute, h.clock(first.at))
		}
	}
	return asidesAreBounded(h)
}

func noPanic(h *history) error {
	if n := h.counters["panics_total"]; n > 0 {
		return fmt.Errorf("lbhealth_panics_total is %d", n)
	}
	return nil
}

func oneMonitor(h *history) error {
	if h.stalledOnADeadAmphora() {
		return nil
	}
	m, inForce := h.end.Monitor, h.end.Applied
	if m == nil || m.Disabled || m.Provisioning != lb.Active || inForce == nil || *inForce != m.Settings {
		return fmt.Errorf("at rest, Octavia shows %s, and %v is in force", m, inForce)
	}
	return nil
}

func noScoutLeft(h *history) error {
	if n := count(h.end.Members, isScout); n > 0 {
		return fmt.Errorf("at rest, the pool has %d scouts", n)
	}
	return nil
}

func noDrainLeft(h *history) error {
	for _, m := range h.end.Members {
		if isDrained(m) && !m.SetAside() && slices.Contains(h.stayingAtEnd, machineOf(m)) {
			return fmt.Errorf("at rest, %s is drained although its Machine stays", machineOf(m))
		}
	}
	return nil
}
