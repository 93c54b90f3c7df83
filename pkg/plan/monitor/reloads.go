package monitor

import (
	"maps"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Every change of a load balancer reloads HAProxy, which gives each server that is up full health.
// A scout that has not been checked yet then looks as if it had passed. So a pass counts
// only when a later observation shows that nothing has changed since the scouts were sent.

// scouts is what this process knows of the scouts of the trial that it recorded.
type scouts struct {
	// planned is how many the trial is to have, and timing the monitor's meanwhile.
	planned int
	timing  lb.Timing
	sent    bool
	// refusal says why Octavia turned them away.
	refusal string
	// otherSettings is from the last observation before they were sent.
	otherSettings string
	// since is the start of the first observation that had them in place, and latest is of the last whole one.
	since  time.Time
	latest lb.Revisions
	// reloaded is set once somebody else has changed the load balancer.
	reloaded bool
	// passedAt holds when each scout was first seen to pass, by the id of its member. Those up to unchangedUntil count. The map is never changed.
	passedAt       map[string]time.Time
	unchangedUntil time.Time
}

func (sc scouts) passed(memberID string) bool {
	at, found := sc.passedAt[memberID]
	return found && !at.After(sc.unchangedUntil)
}

func (sc *scouts) recordObservation(s lb.Snapshot) {
	switch {
	case sc.planned == 0 || sc.reloaded:
		return
	case !sc.sent:
		sc.otherSettings, sc.reloaded = s.SettingsBesideScouts(), len(s.Pool.Scouts) > 0
		return
	case !sc.since.IsZero():
	case s.Busy() || len(s.Pool.Scouts) == 0:
		return
	default:
		sc.since, sc.latest = s.Began, s.Revisions()
	}
	if s.Busy() || len(s.Pool.Scouts) > sc.planned || s.SettingsBesideScouts() != sc.otherSettings || sc.latest.MovedIn(s) {
		sc.reloaded = true
		return
	}
	if !s.Began.Equal(sc.latest.ReadAt) {
		sc.latest = s.Revisions()
	}
	passedAt := map[string]time.Time{}
	for _, scout := range s.Pool.Scouts {
		if scoutPasses(scout) {
			passedAt[scout.Scouted()] = s.At
		}
	}
	maps.Copy(passedAt, sc.passedAt)
	sc.passedAt, sc.unchangedUntil = passedAt, s.Began
}
