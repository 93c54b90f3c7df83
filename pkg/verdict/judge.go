package verdict

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// wellAgain is how long a failing member has to answer 200: three or four polls.
	wellAgain = 1900 * time.Millisecond
	// A member that is Gone while the monitor still passes it is merely Unseen after this long.
	goneLasts = 2 * time.Minute
	// A member that we lost while it failed is Unseen after this long without a sign of it.
	// That is longer than it may be kept a backup, where no dial can reach it.
	failureLasts = 45 * time.Minute
	// hangLasts is how long a dial that hung counts against a member that we have lost.
	hangLasts = 8 * time.Second
	// A host that returns accepts connections at once, while our old one stays silent until TCP next retransmits.
	// For this long that is not taken for a frozen server, so that it can answer on a new connection.
	timeToAnswerAfterReturn = 8 * time.Second
	// The pool is silent once a whole tick's requests have gone unanswered.
	silentAfter = 1500 * time.Millisecond
)

// Judge follows the members of one pool. Its zero value is ready. It is not safe for concurrent use.
type Judge struct {
	pool    lb.Pool
	members []*member
	// steadySince is when our own clock last ran late. Silence before that may have been ours.
	steadySince time.Time
	// steadyAt is the latest tick that was on time.
	steadyAt time.Time
	// answeredAt is when any member last answered, and allLostAt is the report's.
	answeredAt, allLostAt time.Time
	// resumedAt is when the last silence of all members ended.
	resumedAt   time.Time
	latestRound Round
	// shrankAt is when a member last left the pool. A failed dial of an earlier round may have been sent to it.
	shrankAt time.Time
	// reported holds the last report's verdicts. At rest they do not change, and so reports share them.
	reported []Member
}

type member struct {
	live lb.Member
	answers
	traffic
	// identified is set once a certificate has named the member, and connected while we hold that connection.
	identified, connected bool
	// closed is set if the last connection ended with no silence before it.
	closed bool
	// hungAt is when a dial last hung that can only have been sent to this member.
	hungAt time.Time
	// endedAt is when a connection to it last ended.
	endedAt time.Time
	// acceptedAt is the start of the latest round in which its host accepted a connection.
	acceptedAt time.Time
	// vanishedAt is the start of the latest round in which the load balancer had to pass a connection on from it.
	vanishedAt time.Time
	// failing is set if the verdict's Rotation belongs to the present failure.
	failing bool
	// outSince is set while Octavia shows the member out of rotation.
	outSince time.Time
	verdict  Member
}

// SetPool says which members there are. It is called again whenever the pool has changed.
func (j *Judge) SetPool(pool lb.Pool) {
	members := make([]*member, len(pool.Members))
	for i, live := range pool.Members {
		m := j.find(live.ID)
		if m == nil {
			m = &member{verdict: Member{ID: live.ID}}
		}
		m.live = live
		m.countAgain() // the change may have let it back in
		members[i] = m
	}
	if j.count(func(m *member) bool { return !slices.Contains(members, m) }) > 0 {
		j.shrankAt = j.steadyAt
	}
	j.pool, j.members = pool, members
}

func (j *Judge) find(id string) *member {
	for _, m := range j.members {
		if m.live.ID == id {
			return m
		}
	}
	return nil
}

// Identified reports whether a certificate has named this member of the pool.
func (j *Judge) Identified(id string) bool { return j.find(id).identified }

// Asked notes a request to a member of the pool.
func (j *Judge) Asked(id string, now time.Time) {
	m := j.find(id)
	m.identified, m.connected, m.verdict.LostAt = true, true, time.Time{}
	lb.TrackSince(&m.asked, now, true)
}

// Answered notes the answer to a request. One without a status ends the member's connection.
func (j *Judge) Answered(id string, sent, now time.Time, answer lb.Answer) {
	m := j.find(id)
	if answer.Status != 0 {
		m.take(sent, now, answer)
		if now.Sub(j.answeredAt) >= proof {
			j.resumedAt = now
		}
		j.answeredAt = now
		return
	}
	// The load balancer may close the connection to a silent server.
	m.closed = !answer.TimedOut() && !m.silentFor(now, proof)
	m.answers, m.connected, m.verdict.LostAt = answers{}, false, now
}

// Ended notes that a connection to the member has ended, whether or not the watch holds another.
func (j *Judge) Ended(id string, now time.Time) {
	j.find(id).endedAt = now
	justEnded := func(m *member) bool { return !m.endedAt.IsZero() && now.Sub(m.endedAt) <= proof }
	stillHeard := func(m *member) bool { return m.connected && !m.silentFor(now, prompt) && !justEnded(m) }
	if j.count(justEnded) > 1 && j.count(stillHeard) == 0 {
		j.allLostAt = now
	}
}

// Forget drops all that is known of a member, since its answers may have been another server's.
func (j *Judge) Forget(id string) {
	m := j.find(id)
	*m = member{live: m.live, verdict: Member{ID: id}}
}

// Ticked says whether our own clock kept time. After a late tick every proof starts again.
func (j *Judge) Ticked(now time.Time, late bool) {
	if late {
		j.steadySince = now
	} else {
		j.steadyAt = now
	}
}

// Report returns the verdicts.
func (j *Judge) Report(now time.Time) Report {
	r := Report{At: now, SteadyAt: j.steadyAt, AllLostAt: j.allLostAt}
	r.HasRoute = !j.answeredAt.IsZero() || j.latestRound.Accepted && j.latestRound.Hung
	r.Silent, r.Accepting = j.silence(now)
	// One identified member of several proves nothing: they may all show its certificate.
	if j.count(func(m *member) bool { return m.identified }) < min(2, len(j.members)) {
		return r
	}
	for _, m := range j.members {
		fails := j.fails(m, now)
		if fails {
			m.goodSince, m.refusedSince = time.Time{}, time.Time{}
		}
		m.judge(now, fails)
		m.verdict.Listens = j.listens(m, now)
		j.followTraffic(m, now, fails)
		j.followReach(m, now)
		if fails && j.othersProvedWell(m, now) == j.count(m.hasPeer) && j.count(m.hasPeer) > 0 {
			r.Outlier = m.live.ID
		}
	}
	if !slices.EqualFunc(j.reported, j.members, func(was Member, m *member) bool { return was == m.verdict }) {
		j.reported = make([]Member, len(j.members))
		for i, m := range j.members {
			j.reported[i] = m.verdict
		}
	}
	r.Members = j.reported
	return r
}

// silence reports whether no member answers, and whether the load balancer accepts connections meanwhile.
func (j *Judge) silence(now time.Time) (silent, accepting bool) {
	if j.answeredAt.IsZero() || now.Sub(j.answeredAt) <= silentAfter || j.count(func(m *member) bool { return m.identified }) == 0 {
		return false, false
	}
	round := j.latestRound
	if !round.At.After(j.answeredAt) {
		return true, false
	}
	// A server whose certificate names no member gets no request, so its handshake is all the answer that there is.
	return !round.Unnamed, round.Accepted
}

func (j *Judge) listens(m *member, now time.Time) bool {
	answering := m.connected && m.latest.Status != 0 && !m.silentFor(now, prompt)
	return answering || !m.acceptedAt.IsZero() && !m.acceptedAt.Before(lb.Later(lb.Later(m.asked, m.verdict.LostAt), j.steadySince))
}

// followHosts notes whose hosts accept connections. HAProxy passes a dial on from a vanished host, but one to a frozen server never ends.
func (j *Judge) followHosts(r Round) {
	j.latestRound = r
	for _, m := range j.members {
		mute := !m.connected || !m.asked.IsZero() && !m.asked.After(r.At)
		// A dial that hangs shows that a vanished host is back, but only if it cannot have hung at another member.
		anotherMayHang := m.vanishedAt.After(m.verdict.Since) && j.count(func(other *member) bool { return other != m && other.mayHang(r) }) > 0
		accepted := slices.Contains(r.Reached, m.live.ID) || mute && r.Hung && !r.PassedOn && len(r.Reached) > 0 && !anotherMayHang
		switch {
		case accepted && r.At.Sub(m.vanishedAt) >= timeToAnswerAfterReturn:
			m.acceptedAt = r.At
		case mute && r.PassedOn:
			m.acceptedAt, m.vanishedAt = time.Time{}, r.At
		}
	}
}

func (j *Judge) count(matches func(*member) bool) int {
	n := 0
	for _, m := range j.members {
		if matches(m) {
			n++
		}
	}
	return n
}

// hasPeer reports whether other is another member that could serve.
func (m *member) hasPeer(other *member) bool { return other != m && !other.live.Disabled }

// fails reports whether there is present evidence against the member. Silence is evidence only
// while another member answers: that of all may be our own network, or a dead amphora.
func (j *Judge) fails(m *member, now time.Time) bool {
	if !m.connected {
		return !m.hungAt.IsZero() && now.Sub(m.hungAt) < hangLasts
	}
	if m.troubleSince().IsZero() {
		return false
	}
	from := lb.Later(m.troubleSince(), j.steadySince)
	if !m.badSince.IsZero() {
		return now.Sub(from) >= proof
	}
	// When a silence of all ends, the first to answer says nothing against the others.
	from = lb.Later(from, j.resumedAt)
	return slices.ContainsFunc(j.members, func(other *member) bool {
		return other != m && other.heardUntil.Sub(lb.Later(from, other.heardSince)) >= proof
	})
}

// othersProvedWell counts the peers that have been proved well since the member's trouble began.
func (j *Judge) othersProvedWell(m *member, now time.Time) int {
	from := lb.Later(m.troubleSince(), j.steadySince)
	return j.count(func(other *member) bool { return m.hasPeer(other) && other.provedWell(from, now) })
}

// judge brings the member's verdict up to date.
func (m *member) judge(now time.Time, fails bool) {
	v := &m.verdict
	was := v.State
	v.State = m.state(now, fails)
	v.Status, v.Silent = m.latest.Status, m.silentFor(now, proof) || !m.connected && !m.closed
	if m.latest.Checks != "" || v.State != Failing {
		v.Checks = m.latest.Checks
	}
	switch {
	case v.State == Well:
		v.Since, v.SeenWell = m.goodSince, true
	case v.State == Refusing:
		v.Since, v.SeenWell = m.refusedSince, true
	case v.State == Unseen:
		v.Since, v.SeenWell = time.Time{}, false
	case was.SeemsWell() || was == Unseen:
		v.Since = m.onset()
		lb.TrackSince(&v.Since, now, true)
	}
}

func (m *member) state(now time.Time, fails bool) State {
	was := m.verdict.State
	switch {
	case fails:
		return Failing
	case !m.connected:
		return m.stateWhileLost(now)
	case m.refuses() && !m.silentFor(now, proof):
		return Refusing
	case was == Failing && (m.goodSince.IsZero() || m.heardUntil.Sub(m.goodSince) < wellAgain):
		return Failing
	case m.latest.ShuttingDown:
		return Stopping
	case m.latest.Status == statusOK && !m.silentFor(now, proof):
		return Well
	}
	return Unsure
}

func (m *member) stateWhileLost(now time.Time) State {
	was, unseenFor := m.verdict.State, now.Sub(lb.Later(m.verdict.LostAt, m.hungAt))
	switch {
	case was == Failing && (unseenFor < failureLasts || m.live.Failing()):
		return Failing
	case was != Failing && was != Unseen && m.closed && (unseenFor < goneLasts || m.live.Failing()):
		return Gone
	}
	return Unseen
}
