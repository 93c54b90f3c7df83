package monitor

import (
	"fmt"
	"maps"
	"slices"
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
	latest revisions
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
		sc.otherSettings, sc.reloaded = otherSettings(s), len(s.Pool.Scouts) > 0
		return
	case !sc.since.IsZero():
	case s.Busy() || len(s.Pool.Scouts) == 0:
		return
	default:
		sc.since, sc.latest = s.Began, revisionsOf(s)
	}
	if s.Busy() || len(s.Pool.Scouts) > sc.planned || otherSettings(s) != sc.otherSettings || sc.latest.movedIn(s) {
		sc.reloaded = true
		return
	}
	if !s.Began.Equal(sc.latest.readAt) {
		sc.latest = revisionsOf(s)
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

// otherSettings describes what adding scouts leaves alone. It gives away a change that
// follows ours so closely that the first observation takes the two for one.
func otherSettings(s lb.Snapshot) string {
	var members []string
	for _, m := range s.Pool.Members {
		members = append(members, fmt.Sprint(m.ID, m.Disabled, m.Backup, slices.Sorted(slices.Values(m.Tags))))
	}
	slices.Sort(members)
	monitorID := ""
	if s.Pool.Monitor != nil {
		monitorID = s.Pool.Monitor.ID
	}
	return fmt.Sprint(members, monitorID, s.Pool.Monitor, s.Pool.Algorithm, slices.Sorted(slices.Values(s.Pool.Tags)),
		s.ConnectTimeout, slices.Sorted(slices.Values(s.AllowedCIDRs)), s.OthersRevision)
}

// revisions give away any later change.
type revisions struct {
	readAt             time.Time
	listener, balancer string
	health             lb.Health
}

func revisionsOf(s lb.Snapshot) revisions {
	return revisions{s.Began, s.ListenerRevision, s.Revision, s.Health}
}

// movedIn allows for the load balancer's own revision, which also moves with its health.
func (r revisions) movedIn(s lb.Snapshot) bool {
	return s.ListenerRevision != r.listener || s.Revision != r.balancer && s.Health == r.health
}
