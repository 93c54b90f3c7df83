package monitor

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// An amphora from before Octavia 9.1 never reports a scout's pass, and forgets all health at each reload, so that
// a wrong probe empties its pool in seconds. It keeps its image until a failover, whatever the API's version.
// So before the first swap, one scout is sent under the monitor that is in force, where it can do no harm.

// testScout is what this process knows of that scout.
type testScout struct {
	// sent is set from the request until the scout is gone, and placedAt is when it was first seen in place.
	sent      bool
	placedAt  time.Time
	refusal   string // why Octavia turned the request away
	dismissed int    // how many have been removed; a request that fails must not count, or its retry would be a new step with no back-off
}

func (s *State) followTestScout(now time.Time, snapshot lb.Snapshot) {
	s.ScoutsWork = s.ScoutsWork || slices.ContainsFunc(snapshot.Pool.Scouts, scoutPasses)
	if t := &s.testScout; !snapshot.Busy() {
		t.sent = t.sent && len(snapshot.Pool.Scouts) > 0
		lb.TrackSince(&t.placedAt, now, t.sent)
	}
}

func (p Planner) sendTestScout() *rule.Decision {
	// The scout's changes also show whether Octavia is still too slow for a trial.
	wasTooSlow := p.capoCanHurryTrial() && !p.Repair.State.SlowUntil().IsZero()
	if p.State.ScoutsWork && !wasTooSlow {
		return nil
	}
	if !p.Monitor.Working() {
		return rule.Decline(lb.NoScouts, 0, "the monitor is not in force, so nothing would show whether this amphora reports on scouts")
	}
	serving := p.Pool.Select(p.serves)
	m := serving[p.State.testScout.dismissed%len(serving)] // each in turn: one that has just died still shows as ONLINE
	return rule.Act(lb.SendTestScout, lb.Changing, lb.Step{Subject: m.ID, Members: []lb.Member{m}}, "add one scout, to see that the amphora reports on scouts")
}

// waitForTestScout waits for its status, and gives the probe up for now if there is none to be had.
func (p Planner) waitForTestScout() *rule.Decision {
	t, why := p.State.testScout, "the amphora does not report on scouts"
	switch {
	case p.State.ScoutsWork || p.Want.Settings.Type == lb.TCP:
		return nil
	case t.refusal != "":
		why = "Octavia refuses scouts: " + t.refusal
	case !t.sent || !slices.ContainsFunc(p.Pool.Scouts, scoutSilent) || slices.ContainsFunc(p.Pool.Scouts, lb.Member.InError):
		return nil // one whose server has just died says nothing, and is sent again
	case p.Snapshot.At.Sub(t.placedAt) < p.firstResultTakes(p.Monitor.Timing)+p.Options.Heartbeat:
		return rule.Wait(rule.Statuses, lb.Changing, rule.PollAgain, "waiting for the amphora to report on a scout")
	}
	return p.Store(p.reject(p.Record, p.Want.Settings.Probe, record.NoScouts, ""), lb.RecordNoScouts, lb.NoScouts, "keep the monitor as it is, since %s", why)
}
