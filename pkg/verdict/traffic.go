package verdict

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A held connection outlives its member's ejection, and Octavia tells of that a
// heartbeat late. So whether a failing member still gets traffic is found as a
// client would find it: with new connections, a round of them each second.

const (
	// countFrom is how long a member is in trouble before the rounds begin.
	countFrom = 1900 * time.Millisecond
	// missesToLeave rounds, of two dials for each member, miss one of three by chance once in 1,500 times.
	missesToLeave = 3
)

// Round is the result of several dials that were started together.
type Round struct {
	At time.Time
	// Reached holds the id of the member behind each dial that got a certificate.
	Reached []string
	// Failed is set if a dial got none in time, and Hung if one was sent to a frozen or vanished server.
	Failed, Hung bool
	// PassedOn is set if a dial that hung then ended on another member.
	PassedOn bool
	// Accepted is set if the load balancer accepted a dial, and Unnamed if one got a certificate that names no member.
	Accepted, Unnamed bool
}

// traffic is what the rounds have shown of a member in trouble.
type traffic struct {
	// counting is set while rounds are needed.
	counting bool
	// reachedAt is the latest round that reached the member, and missedAt the first after it that did not.
	reachedAt, missedAt time.Time
	misses              int
}

// NeedsRound reports whether a member in trouble may still be getting traffic.
func (j *Judge) NeedsRound() bool {
	return slices.ContainsFunc(j.members, func(m *member) bool { return m.counting })
}

// Dialled notes a round. Rounds come in the order in which they began.
func (j *Judge) Dialled(r Round) {
	j.audit(r)
	j.followHosts(r)
	lost := j.count(func(m *member) bool { return !m.connected && !m.live.Disabled })
	anotherWasSilent := !r.At.After(j.shrankAt) || slices.ContainsFunc(j.members, func(m *member) bool {
		return m.connected && !m.live.Backup && !m.live.Disabled && m.silentIn(r)
	})
	for _, m := range j.members {
		takenOut := m.live.Backup || m.live.Disabled
		if len(r.Reached) == 0 {
			// That says nothing of any one member, but what hangs is not the doing of one that is out.
			if m.counting && takenOut {
				m.count(r.At, false)
			}
			continue
		}
		// A round that hangs takes seconds to end, so the member may have broken its silence meanwhile.
		hangs := r.Hung && ((!m.asked.IsZero() || !m.connected) && m.verdict.Silent || m.heardSince.After(r.At))
		if hangs && !m.connected && lost == 1 && !anotherWasSilent && m.verdict.State == Failing && !takenOut {
			m.hungAt = r.At.Add(proof)
		}
		if m.counting {
			m.count(r.At, hangs || slices.Contains(r.Reached, m.live.ID))
		}
	}
}

// silentIn reports whether the member may have been silent during the round. It may have begun too lately for a verdict, or have ended since.
func (m *member) silentIn(r Round) bool {
	overdue := r.Hung && !m.asked.IsZero() && m.asked.Before(r.At.Add(proof-prompt))
	return m.verdict.Silent || overdue || m.heardSince.After(r.At) || m.lateAt.After(r.At)
}

// mayHang reports whether a dial of the round may have been sent to the member, and have hung there.
func (m *member) mayHang(r Round) bool {
	return !m.live.Backup && !m.live.Disabled && !m.live.Failing() && (!m.connected || m.silentIn(r))
}

func (m *member) count(at time.Time, reached bool) {
	rotation := &m.verdict.Rotation
	if reached {
		m.traffic = traffic{counting: true, reachedAt: at}
		if m.verdict.State == Failing && m.goodSince.IsZero() && !rotation.Until.IsZero() {
			*rotation = Rotation{From: at} // it is back in, and still fails
		}
		return
	}
	lb.TrackSince(&m.missedAt, at, true)
	m.misses++
}

// countAgain restarts the rounds for a failing member that had left the rotation.
func (m *member) countAgain() {
	if m.verdict.State == Failing && !m.verdict.Rotation.Until.IsZero() {
		m.traffic = traffic{counting: true}
	}
}

// followTraffic starts and ends the member's rounds and its Rotation, once it has its verdict.
func (j *Judge) followTraffic(m *member, now time.Time, fails bool) {
	rotation, trouble := &m.verdict.Rotation, m.troubleSince()
	lb.TrackSince(&m.outSince, now, j.pool.WhyOut(m.live) != "")
	if m.verdict.State != Failing {
		if !rotation.From.IsZero() {
			lb.TrackSince(&rotation.Until, lb.Later(m.verdict.Since, rotation.From), true)
		}
		suspect := !trouble.IsZero() && now.Sub(trouble) >= countFrom
		peerAnswers := func(other *member) bool {
			return other != m && other.heardUntil.After(trouble) && other.badSince.IsZero()
		}
		if !suspect {
			m.traffic = traffic{}
		}
		m.counting, m.failing = suspect && slices.ContainsFunc(j.members, peerAnswers), false
		return
	}
	if !m.failing {
		m.failing, m.counting, *rotation = true, true, Rotation{From: m.onset()}
		if m.failedOutOfRotation() {
			rotation.Until = rotation.From // a round that reaches it after all starts a new one
		}
	}
	lasting := rotation.Until.IsZero()
	if lasting && fails && j.othersProvedWell(m, now) > 0 {
		rotation.Avoidable = true
	}
	if m.misses >= missesToLeave {
		if lasting {
			last := lb.Later(m.reachedAt, rotation.From)
			rotation.Until = last.Add(m.missedAt.Sub(last) / 2)
		}
		m.traffic = traffic{}
	}
}

// failedOutOfRotation reports whether the member was already out of rotation when its trouble began,
// and no round has reached it since. If we did not see the trouble begin, it is enough that it is out now.
func (m *member) failedOutOfRotation() bool {
	if m.outSince.IsZero() || !m.reachedAt.IsZero() {
		return false
	}
	return !m.verdict.SeenWell || !m.outSince.After(m.onset())
}
