package plan

import (
	"cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// These rules take back what only a running controller makes safe: a trial with its scouts and timings, and a member that is out of rotation.

const whyLeaving = "lbhealth is stopping or will only observe"

// Unfinished reports whether a trial or such a member is left, or a write whose effect has not been seen.
func Unfinished(in Input) bool {
	s := newSituation(in)
	if s.Cluster.Deleting {
		return false
	}
	unrefreshed := func(m lb.Member) bool {
		return s.awaitsRefresh(m) && s.Progress.switching[m.ID].back.refreshes == 0 && !s.stuckOut(m)
	}
	membersOut := s.pool.Count(s.mayHaveDisabled)+s.pool.Count(unrefreshed)+s.pool.Count(s.needsMinding) > 0
	return s.Progress.unobserved || membersOut || cmp.Or(gapUnfilled(s), withdrawalUnfinished(s), trialCutShort(s), withdrawalUnrecorded(s), trialLeftovers(s)) != nil
}

// gapUnfilled is monitorMissing, for a monitor that we have deleted.
func gapUnfilled(s *situation) *Decision {
	if s.Progress.deletedMonitor == "" {
		return nil
	}
	return monitorMissing(s)
}

// trialCutShort ends our own trial at once. If its probe is wrong, that would empty the pool before the next process may have started.
func trialCutShort(s *situation) *Decision {
	switch {
	case s.memory.trial == nil || s.monitor == nil || !s.Progress.Scouting():
		return nil
	case s.phase() == OnTrial && !s.scoutsHaveSpoken():
		return s.withdraw(lb.SwapInterrupted, "%s, and cannot wait for the scouts of %s", whyLeaving, s.monitor.Probe)
	}
	return trialUnfinished(s)
}

// needsMinding reports whether a member is out of rotation although it may be needed again. Under TCP,
// HAProxy does not turn to a backup while sick servers listen. One whose Machine is being deleted will not be needed.
func (s *situation) needsMinding(m lb.Member) bool {
	machine := s.pool.MachineOf(m, s.Cluster)
	return s.isAside(m) || s.outOfRotation(m) && machine.Name != "" && !machine.Deleting
}

// memberLeftOut puts back a member that is set aside, or drained although its Machine stays.
func memberLeftOut(s *situation) *Decision {
	for _, m := range s.members(s.mayPutBack) {
		return s.putBack(m, whyLeaving)
	}
	return s.undrainNext(s.needsMinding, lb.DrainUndone, whyLeaving)
}

// trialLeftovers removes what a trial that is over has left: its timings, its scouts, and the backups that it made.
func trialLeftovers(s *situation) *Decision {
	if s.SafetyOnly || s.monitor == nil || s.memory.trial != nil || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	return cmp.Or(patienceLeft(s), scoutsLeft(s), keptOutNeedlessly(s), keptOutAwaited(s))
}

// stillUnfinished waits for a write that is not due again yet.
func stillUnfinished(s *situation) *Decision {
	if !Unfinished(s.Input) {
		return nil
	}
	return wait(lb.WaitingForPutBack, pollAgain, "a member has yet to be put back")
}
