package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// HAProxy fails a new member at its first bad check, and the others only after several in a row.
// So a new probe starts with timings that eject nobody for most of a minute (patience.go), and then
// each serving member gets a scout. Their statuses are the amphora's own verdict, at no cost to clients.

const (
	// scoutsSince is the N of the API version, 2.N, that came with the first amphora on which scouts work.
	scoutsSince = 25
	// mostScouts is more than a control plane has servers, and few enough to remove in one pass.
	mostScouts = 9
	// A verdict is confirmed by the next observation, which need not wait.
	confirmAfter = 100 * time.Millisecond
)

// noRoomForScouts declines a trial unless every member that serves can have a scout.
func noRoomForScouts(s *situation) *Decision {
	needed, room := s.pool.Count(s.serves), s.Progress.pass.preflight.MemberRoom
	switch {
	case needed > mostScouts:
		return decline(lb.NoScouts, 0, "a new probe is proved with a scout for each member, and that is done for up to %d members, not %d", mostScouts, needed)
	case room != nil && *room < needed:
		return decline(lb.NoScouts, 0, "a new probe is proved with a scout for each member, but the project's quota has room for %d more members and not %d; raise the quota",
			max(*room, 0), needed)
	}
	return nil
}

// scoutsObject withdraws a probe that more scouts have failed than the trial allows.
// Whichever process sent them, that verdict stands: no reload turns a failure into a pass.
func (s *situation) scoutsObject(t *trial) *Decision {
	failed := lb.Pool{Members: s.pool.Scouts}.Count(lb.Member.Failing)
	if failed <= t.spare && (failed == 0 || failed < len(s.pool.Scouts)) {
		return nil
	}
	return s.withdraw(lb.TrialFailed, "%d of %d scouts fail %s", failed, len(s.pool.Scouts), t.probe)
}

// scoutsAwaited sends the scouts and waits for them. It returns nil once they have proved the probe.
func (s *situation) scoutsAwaited(t *trial) *Decision {
	sc := s.Progress.scouting
	switch {
	case sc.planned == 0:
		return scoutingAbandoned(s)
	case s.scoutsHaveSpoken():
		return nil
	case sc.refusal != "":
		return s.withdraw(lb.SwapInterrupted, "Octavia refuses the scouts for %s: %s", t.probe, sc.refusal)
	case sc.disturbed || s.monitor.Timing != sc.timing:
		return s.withdraw(lb.SwapInterrupted, "the load balancer was changed before the scouts had proved %s", t.probe)
	case !sc.sent:
		return s.addScouts(t)
	case len(s.pool.Scouts) == 0 || slices.ContainsFunc(s.pool.Scouts, inError):
		// A second try could land beside the first, and reload HAProxy unseen.
		return s.withdraw(lb.SwapInterrupted, "Octavia did not put the scouts for %s in place", t.probe)
	}
	after := s.scoutPoll()
	if !slices.ContainsFunc(s.pool.Scouts, silent) {
		after = confirmAfter
	} else if s.scoutsOverdue() {
		return s.withdraw(lb.TrialFailed, "the scouts gave no verdict on %s in time; is the cloud very slow, or its heartbeat longer than --heartbeat?", t.probe)
	}
	return wait(lb.OnTrial, after, "waiting for the verdict of %d scouts on %s", len(s.pool.Scouts), t.probe)
}

// scoutsOverdue reports whether the pool might not outlast any more waiting, or on a slow cloud one more observation and a write.
func (s *situation) scoutsOverdue() bool {
	sc := s.Progress.scouting
	waited, observing := s.Snapshot.At.Sub(sc.since), s.Snapshot.At.Sub(s.Snapshot.Began)
	return waited+max(withdrawalTakes, 2*observing) > poolLasts(sc.timing)
}

func silent(scout lb.Member) bool { return !scout.Failing() && scout.Health != lb.Draining }

func inError(m lb.Member) bool { return m.Provisioning == lb.Failed }

// scoutPoll is shorter where CAPO would undo the patient timings, after which a wrong probe empties the pool in seconds.
func (s *situation) scoutPoll() time.Duration {
	if spec := s.Cluster.Spec; spec == nil || spec.Timing != s.Progress.scouting.timing {
		return pollAgain / 2
	}
	return pollAgain
}

func (s *situation) addScouts(t *trial) *Decision {
	members := s.members(t.served)
	if len(members) == 0 {
		return s.withdraw(lb.SwapInterrupted, "the members that served have left the pool")
	}
	step := lb.Step{Action: lb.AddScouts, Members: members}
	return act(lb.Scouting, step, "add a scout for each of %d members, to prove %s without traffic", len(members), t.probe).committing()
}

// scoutsHaveSpoken reports whether every scout has a verdict that can be trusted.
func (s *situation) scoutsHaveSpoken() bool {
	undecided := func(m lb.Member) bool { return !m.Failing() && !s.Progress.scouting.passed(m.Scouted()) }
	return len(s.pool.Scouts) > 0 && !slices.ContainsFunc(s.pool.Scouts, undecided)
}

// scoutingAbandoned withdraws a probe whose scouts nobody waits for. They are never
// used twice: only the process that sent them knows whether HAProxy has been reloaded since.
func scoutingAbandoned(s *situation) *Decision {
	switch {
	case s.phase() != OnTrial || len(s.memory.unknown) > 0:
		return nil
	case s.SafetyOnly:
		return wait(lb.SafetyOnly, pollAgain, "another process may be waiting for the scouts of %s", s.monitor.Probe)
	}
	return s.withdraw(lb.SwapInterrupted, "nobody is waiting for the scouts of %s", s.monitor.Probe)
}

// awaitingScouts reports whether this process has put a probe in place, and its scouts have yet to speak.
func (s *situation) awaitingScouts() bool {
	return s.phase() == OnTrial && s.Progress.Scouting() && !s.scoutsHaveSpoken()
}

// scoutsLeft removes the scouts of a trial that is over, each by its id: an update of all members would race with CAPO.
func scoutsLeft(s *situation) *Decision {
	if len(s.pool.Scouts) == 0 {
		return nil
	}
	// When the scouts' creation fails, Octavia puts every member in ERROR, although they serve on.
	if failed := s.members(inError); len(failed) > 0 && slices.ContainsFunc(s.pool.Scouts, inError) {
		d := act(lb.Scouting, lb.Step{Action: lb.UpdateMember, Member: failed[0]}, "update member %s, which a failed change left in ERROR", failed[0].Name)
		d.subject = failed[0].ID
		return d
	}
	scout := s.pool.Scouts[0]
	d := act(lb.Scouting, lb.Step{Action: lb.RemoveScout, Member: scout}, "remove the scout for %s", cmp.Or(scout.Address, scout.Name))
	d.subject = scout.ID
	return d
}

// scoutsLeftAfterTimings is scoutsLeft, unless patient timings are about to be put right, which matters more to clients.
func scoutsLeftAfterTimings(s *situation) *Decision {
	d := scoutsLeft(s)
	if d == nil || !s.isPatient(s.monitor.Timing) {
		return d
	}
	if timing := wrongTiming(s); timing != nil && s.unlessFighting(timing).Verdict != Blocked {
		return timing
	}
	return d
}
