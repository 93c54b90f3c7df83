package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// An amphora from before Octavia 9.1 never reports a scout's pass, and forgets all health at each reload, so that
// a wrong probe empties its pool in seconds. It keeps its image until a failover, whatever the API's version.
// So before the first swap, one scout is sent under the monitor that is in force, where it can do no harm.

// canary is what this process knows of that scout.
type canary struct {
	// passed is set once Octavia has shown any scout as passing.
	passed bool
	// sent is set from the request until the scout is gone, and placedAt is when it was first seen in place.
	sent     bool
	placedAt time.Time
	// refusal says why Octavia turned the request away.
	refusal string
}

func (c *canary) took(err error) {
	*c = canary{sent: true}
	if lb.TurnedAway(err) {
		c.refusal = err.Error()
	}
}

func (c *canary) saw(now time.Time, s lb.Snapshot) {
	c.passed = c.passed || slices.ContainsFunc(s.Pool.Scouts, func(m lb.Member) bool { return m.Health == lb.Draining })
	if !s.Busy() {
		c.sent = c.sent && len(s.Pool.Scouts) > 0
		mark(&c.placedAt, now, c.sent)
	}
}

// scoutsUntested sends the scout.
func scoutsUntested(s *situation) *Decision {
	if s.Progress.canary.passed {
		return nil
	}
	if !s.monitor.Working() {
		return decline(lb.NoScouts, 0, "the monitor is not in force, so nothing would show whether this amphora reports on scouts")
	}
	d := act(lb.Scouting, lb.Step{Action: lb.AddScouts, Members: s.members(s.serves)[:1]}, "add one scout, to see that the amphora reports on scouts")
	d.scouted, d.subject = true, "canary"
	return d
}

// canaryAwaited waits for its status, and gives the probe up for now if there is none to be had.
func canaryAwaited(s *situation) *Decision {
	c, why := s.Progress.canary, ""
	switch {
	case c.passed || s.Want.Settings.Type == lb.TCP:
		return nil
	case c.refusal != "":
		why = "Octavia refuses scouts: " + c.refusal
	case !c.sent || !slices.ContainsFunc(s.pool.Scouts, silent) || slices.ContainsFunc(s.pool.Scouts, inError):
		return nil // one whose server has just died says nothing, and is sent again
	case s.Snapshot.At.Sub(c.placedAt) < s.verdictTakes(s.monitor.Timing)+s.Options.Heartbeat:
		return wait(lb.WaitingForMembers, pollAgain, "waiting for the amphora to report on a scout")
	default:
		why = "the amphora does not report on scouts"
	}
	return s.remember(s.memory.reject(s.Input, s.Want.Settings.Probe, lb.NoScouts, ""), lb.NoScouts, "keep the monitor as it is, since %s", why)
}
