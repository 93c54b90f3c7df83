package monitor

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// HAProxy fails a new member at its first bad check, and the others only after several in a row.
// So a new probe starts with slow timings (trialtimings.go), and then each serving member gets a
// scout. Their statuses are the amphora's own result for the probe, at no cost to clients.

const (
	// scoutsSince is the N of the API version, 2.N, that came with the first amphora on which scouts work.
	scoutsSince = 25
	// mostScouts is more than a control plane has servers, and few enough to remove in one reconcile.
	mostScouts = 9
	// A pass is confirmed by the next observation, which need not wait.
	confirmAfter = 100 * time.Millisecond
)

// DRAINING is Octavia's word for a member of weight 0 at full health.
func scoutPasses(scout lb.Member) bool { return scout.Health == lb.Draining }
func scoutSilent(scout lb.Member) bool { return !scout.Failing() && !scoutPasses(scout) }

// ownsTrial reports whether this process has recorded the trial that is under way.
func (p Planner) ownsTrial() bool { return p.State.scouts.planned > 0 }

// noRoomForScouts declines a trial unless every member that serves can have a scout.
func (p Planner) noRoomForScouts() *rule.Decision {
	needed, room := p.Pool.Count(p.serves), p.State.reconcile.preflight.MemberRoom
	switch {
	case needed > mostScouts:
		return rule.Decline(lb.NoScouts, 0, "a new probe is proved with a scout for each member, and that is done for up to %d members, not %d", mostScouts, needed)
	case room != nil && *room < needed:
		return rule.Decline(lb.NoScouts, 0, "a new probe is proved with a scout for each member, but the project's quota has room for %d more members and not %d; raise the quota",
			max(*room, 0), needed)
	}
	return nil
}

// withdrawIfScoutsFail withdraws a probe that more scouts have failed than the trial allows.
// Whichever process sent them, that result stands: no reload turns a failure into a pass.
func (p Planner) withdrawIfScoutsFail() *rule.Decision {
	t, failed := p.Record.Trial, lb.Pool{Members: p.Pool.Scouts}.Count(lb.Member.Failing)
	if failed <= t.Spare && (failed == 0 || failed < len(p.Pool.Scouts)) {
		return nil
	}
	return p.withdraw(record.TrialFailed, "%d of %d scouts fail %s", failed, len(p.Pool.Scouts), t.Probe)
}

// waitForScouts sends the scouts and waits for them. It returns nil once they have proved the probe.
func (p Planner) waitForScouts() *rule.Decision {
	sc, probe := p.State.scouts, p.Record.Trial.Probe
	switch {
	case !p.ownsTrial():
		return p.AbandonTrial()
	case p.scoutsHaveReported():
		return nil
	case sc.refusal != "":
		return p.withdraw(record.Interrupted, "Octavia refuses the scouts for %s: %s", probe, sc.refusal)
	case sc.reloaded || p.Monitor.Timing != sc.timing:
		return p.withdraw(record.Interrupted, "the load balancer was changed before the scouts had proved %s", probe)
	case !sc.sent:
		return p.sendScouts()
	case len(p.Pool.Scouts) == 0 || slices.ContainsFunc(p.Pool.Scouts, lb.Member.InError):
		// A second try could land beside the first, and reload HAProxy unseen.
		return p.withdraw(record.Interrupted, "Octavia did not put the scouts for %s in place", probe)
	}
	after := rule.PollAgain
	switch spec := p.Cluster.Spec; {
	case !slices.ContainsFunc(p.Pool.Scouts, scoutSilent):
		after = confirmAfter
	case p.scoutsOverdue():
		return p.withdraw(record.TrialFailed, "the scouts gave no verdict on %s in time; is the cloud very slow, or its heartbeat longer than --heartbeat?", probe)
	case spec == nil || spec.Timing != sc.timing:
		after /= 2 // CAPO would undo the slow timings, after which a wrong probe empties the pool in seconds
	}
	return rule.Wait(rule.Scouts, lb.Changing, after, "waiting for the verdict of %d scouts on %s", len(p.Pool.Scouts), probe)
}

// scoutsOverdue reports whether the pool might not outlast any more waiting, or on a slow cloud one more observation and a write.
func (p Planner) scoutsOverdue() bool {
	waited, observing := p.Snapshot.At.Sub(p.State.scouts.since), p.Snapshot.At.Sub(p.Snapshot.Began)
	return waited+max(withdrawalTakes, 2*observing) > poolLasts(p.State.scouts.timing)
}

func (p Planner) sendScouts() *rule.Decision {
	t := p.Record.Trial
	members := p.Pool.Select(t.Serving.Has)
	if len(members) == 0 {
		return p.withdraw(record.Interrupted, "the members that served have left the pool")
	}
	return rule.Act(lb.SendScouts, lb.Changing, lb.Step{Members: members}, "add a scout for each of %d members, to prove %s without traffic", len(members), t.Probe).ToBeFinished()
}

// scoutsHaveReported reports whether every scout has a result that can be trusted.
func (p Planner) scoutsHaveReported() bool {
	undecided := func(m lb.Member) bool { return !m.Failing() && !p.State.scouts.passed(m.Scouted()) }
	return len(p.Pool.Scouts) > 0 && !slices.ContainsFunc(p.Pool.Scouts, undecided)
}

// AbandonTrial withdraws a probe whose scouts nobody waits for. They are never
// used twice: only the process that sent them knows whether HAProxy has been reloaded since.
func (p Planner) AbandonTrial() *rule.Decision {
	switch {
	case p.Phase() != record.OnTrial || len(p.Record.Unknown) > 0:
		return nil
	case p.SafetyOnly:
		return rule.Wait(rule.Others, lb.Changing, rule.PollAgain, "another process may be waiting for the scouts of %s", p.Monitor.Probe)
	}
	return p.withdraw(record.Interrupted, "nobody is waiting for the scouts of %s", p.Monitor.Probe)
}
