package verdict

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// What Octavia says of a member need not be what the load balancer does. Some OVN providers ignore a
// disable, undo one, or ignore an enable, and some send a floating IP's traffic to ejected members.
// So a member that should be out, or should be back, is audited with new connections.

const (
	// Traffic strays once it has gone on reaching a member for this long. OVN takes up to 5 s to
	// carry out a disable, and Octavia's word that a member is out may be a heartbeat and a poll old.
	strayIfDisabled, strayOnceLeft, strayOtherwise = 8 * time.Second, 2 * time.Second, 30 * time.Second
	// Rounds follow each other for this long at most while the answer is open, and otherwise come this far apart.
	pressingFor, auditEvery = 45 * time.Second, 15 * time.Second
)

// side is what Octavia shows of a member's share of new connections.
type side int

const (
	inRotation side = iota
	disabled
	// passedOver is a backup, or ejected by the monitor.
	passedOver
	returning
)

func sideOf(m lb.Member, pool lb.Pool) side {
	switch {
	case m.Provisioning != lb.Active:
		return inRotation // the change has not been made, so there is nothing to audit
	case m.Disabled:
		return disabled
	case m.Returning():
		return returning
	case pool.WhyOut(m) != "":
		return passedOver
	}
	return inRotation
}

// Reach sums up whether new connections have got to a member since it last changed sides.
type Reach struct {
	side  side
	since time.Time
	// first and last are the ends of the latest run of hits, which missesToLeave misses in a row break.
	first, last time.Time
	misses      int
	// Left is set once it has been seen to get none.
	Left bool
}

// Follow takes what Octavia shows of the member now.
func (r *Reach) Follow(m lb.Member, pool lb.Pool, now time.Time) { r.beOn(sideOf(m, pool), now) }

func (r *Reach) beOn(s side, now time.Time) {
	if s != r.side {
		*r = Reach{side: s, since: now}
	}
}

// Note takes the result of several connections, enough to reach each member twice if it is a miss.
func (r *Reach) Note(at time.Time, hit bool) {
	switch {
	case r.side == inRotation || at.Before(r.since):
	case hit:
		lb.TrackSince(&r.first, at, true)
		r.last, r.misses = at, 0
	default:
		if r.misses++; r.misses >= missesToLeave {
			r.first, r.Left = time.Time{}, true
		}
	}
}

// ForgetMisses takes back that the member has been seen to get no connections.
func (r *Reach) ForgetMisses() { r.misses, r.Left = 0, false }

// Back reports whether traffic has reached a member that is returning.
func (r Reach) Back() bool { return r.side == returning && !r.last.IsZero() }

// Strays reports whether traffic keeps reaching a member that should get none.
func (r Reach) Strays() bool {
	if r.side == returning || r.first.IsZero() {
		return false
	}
	lasted := r.last.Sub(r.first)
	return lasted >= strayOtherwise || r.side == disabled && (lasted >= strayIfDisabled || r.Left && lasted >= strayOnceLeft)
}

// pressing reports whether the next round should follow at once.
func (r Reach) pressing(now time.Time) bool {
	open := r.side == returning || r.misses < missesToLeave && !r.Strays()
	return open && now.Sub(lb.Later(r.since, r.first)) < pressingFor
}

// NeedsAudit reports whether a round is due for that, given when the last one began.
func (j *Judge) NeedsAudit(now, lastRound time.Time) bool {
	return slices.ContainsFunc(j.members, func(m *member) bool {
		r := m.verdict.Reach
		someAnswers := j.anotherIsWell(m) || r.side == returning && m.verdict.State == Well
		return r.side != inRotation && !r.Back() && someAnswers && (r.pressing(now) || now.Sub(lastRound) >= auditEvery)
	})
}

func (j *Judge) anotherIsWell(m *member) bool {
	return slices.ContainsFunc(j.members, func(other *member) bool { return other != m && other.verdict.State == Well })
}

// followReach starts the audit afresh when the member changes sides.
func (j *Judge) followReach(m *member, now time.Time) {
	s := sideOf(m.live, j.pool)
	// The monitor has readmitted it and Octavia has yet to hear, or a backup has had to step in.
	if s == passedOver && (m.live.Failing() && m.verdict.State == Well || !j.anotherIsWell(m)) {
		s = inRotation
	}
	m.verdict.Reach.beOn(s, now)
}

// audit notes a round. A dial that got no certificate counts as reaching the one member that does not answer, if there is only one.
func (j *Judge) audit(r Round) {
	if len(r.Reached) == 0 {
		return
	}
	mute := func(m *member) bool { return !m.connected || m.verdict.Silent }
	muteInRound := func(m *member) bool { return !m.connected || m.silentIn(r) }
	for _, m := range j.members {
		// The dial may have met another server's short freeze. That must not end a return while the provider has the member on record as out.
		stillOut := m.live.Returning() && m.live.Health == lb.Offline
		hit := slices.Contains(r.Reached, m.live.ID) || r.Failed && r.At.After(j.shrankAt) && mute(m) && j.count(muteInRound) == 1 && !stillOut
		if hit || len(r.Reached) >= 2*len(j.members) {
			m.verdict.Reach.Note(r.At, hit)
		}
	}
}
