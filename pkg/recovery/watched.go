package recovery

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

const (
	// A failure is told once it is known for how long the member got traffic, or after this long.
	tellAfter = 15 * time.Second
	// A dead member can show as ONLINE for up to 45 s. So that ends a failure which the watch has seen only after this long.
	believeAfter = time.Minute
)

// ObserveVerdicts takes the watch's next report, and the pool and cluster as they were last seen.
func (t *Tracker) ObserveVerdicts(r *verdict.Report, pool lb.Pool, cluster lb.Cluster) News {
	return t.collect(func() {
		t.follow(pool, cluster)
		for _, live := range pool.Members {
			m, v, who := t.members[live.ID], r.Of(live.ID), subject{live, pool, cluster}
			m.state = v.State
			t.followStrays(m, who, v)
			if m.excused {
				m.rotation = v.Rotation
				if !v.Connected() {
					m.unseenUntil = r.At
				}
				continue
			}
			t.followRotation(m, v, pool.Monitor)
			t.followVerdict(m, r.At, who, v)
			t.tell(m, r.At, who, v)
		}
		t.followPoolVerdicts(r, pool)
	})
}

func (t *Tracker) event(e Event) { t.news.Events = append(t.news.Events, e) }

// followStrays leaves out a member that we have disabled ourselves. The write that undoes that tells of it.
func (t *Tracker) followStrays(m *member, who subject, v verdict.Member) {
	why, ours := who.pool.WhyOut(who.member), who.member.Disabled && who.member.TakenOut()
	if v.Reach.Strays() && !m.strays && why != "" && !ours {
		t.event(who.event(lb.StrayTraffic, "still gets new connections, although %s", why))
	}
	m.strays = v.Reach.Strays()
}

func (t *Tracker) followRotation(m *member, v verdict.Member, monitor *lb.Monitor) {
	was, now := m.rotation, v.Rotation
	m.rotation = now
	if !now.From.Equal(was.From) {
		was, m.probe = verdict.Rotation{}, ""
		if monitor.Working() {
			m.probe = monitor.Type
		}
	}
	if was.Until.IsZero() && !now.Until.IsZero() && now.Avoidable && m.failure != nil && m.failure.watched {
		t.news.Stays = append(t.news.Stays, Stay{m.probe, now.Until.Sub(now.From)})
	}
}

func (t *Tracker) followVerdict(m *member, now time.Time, who subject, v verdict.Member) {
	monitor := who.pool.Monitor
	switch {
	case v.State.SeemsWell():
		if f := m.failure; f != nil && f.watched {
			f.rotation = v.Rotation
		}
		m.served = true
		if f := m.failure; f != nil && v.Since.Before(f.since) {
			v.Since = now // only Octavia saw it fail, while our connection was silent
		}
		t.end(m, v.Since)
	case v.State == verdict.Failing, who.member.Failing() && monitor.Working() && (v.State == verdict.Gone || v.State == verdict.Stopping):
		if m.failure == nil {
			watched := v.SeenWell && !v.Since.Before(m.unseenUntil)
			m.failure = &failure{since: lb.Later(v.Since, m.unseenUntil), watched: watched, timed: watched}
		}
		m.failure.rotation = v.Rotation
		// A server that has lost etcd is silent for 4 s before it says so.
		if m.failure.problem == "" || m.failure.problem == lb.NoAnswer.String() && v.Checks != "" {
			m.failure.problem = v.Problem()
		}
	}
	f := m.failure
	if f == nil || !f.watched {
		return
	}
	m.watchedAt = now
	passesProbe := who.member.Healthy() && monitor.Working() && monitor.Type != lb.TCP
	lb.TrackSince(&f.onlineSince, now, passesProbe && (v.State == verdict.Unseen || v.State == verdict.Gone))
	if !f.onlineSince.IsZero() && now.Sub(f.onlineSince) >= believeAfter {
		t.end(m, f.onlineSince)
	}
}

// tell gives the Events that are due for a member. While it flaps there are none.
func (t *Tracker) tell(m *member, now time.Time, who subject, v verdict.Member) {
	if f := m.ended; f != nil {
		if f.watched {
			t.tellFailure(m, f, who)
		}
		if f.told && m.flaps == 0 {
			t.event(who.recovered(*f, m.wellSince))
		}
		m.ended = nil
	}
	switch f := m.failure; {
	case f == nil && m.flaps > 0 && now.Sub(m.wellSince) >= flapWindow:
		t.event(who.steady(m.flaps, m.wellSince))
		m.flaps, m.starts = 0, nil
	case f != nil && (v.State != verdict.Failing || !v.Rotation.Until.IsZero() && f.watched || now.Sub(f.since) >= tellAfter):
		t.tellFailure(m, f, who)
	}
}

func (t *Tracker) tellFailure(m *member, f *failure, who subject) {
	if f.told {
		return
	}
	f.told = true
	m.starts = append(slices.DeleteFunc(m.starts, func(start time.Time) bool { return f.since.Sub(start) > flapWindow }), f.since)
	switch {
	case m.flaps > 0:
		m.flaps++
	case len(m.starts) >= flapFailures:
		m.flaps = len(m.starts)
		t.event(who.flapping(*f, m.flaps, m.starts[0]))
	default:
		t.event(who.failed(*f))
	}
}

// followPoolVerdicts times an outage of every member, if the watch saw one of them begin.
func (t *Tracker) followPoolVerdicts(r *verdict.Report, pool lb.Pool) {
	var lastToFail, firstToRecover time.Time
	down, watched := true, false
	for _, live := range pool.Members {
		m, v := t.members[live.ID], r.Of(live.ID)
		switch {
		case m.failure != nil:
			lastToFail, watched = lb.Later(lastToFail, m.failure.since), watched || m.failure.watched
		case v.State == verdict.Failing || live.Disabled || v.State != verdict.Well && live.Failing():
		default:
			down = false
			if m.wellSince.After(t.pool.since) && (firstToRecover.IsZero() || m.wellSince.Before(firstToRecover)) {
				firstToRecover = m.wellSince
			}
		}
	}
	switch {
	case down && watched && !t.pool.watched:
		t.pool = poolOutage{since: lastToFail, watched: true, watchedAt: r.At}
	case down && t.pool.watched:
		t.pool.watchedAt = r.At
	case t.pool.watched:
		lb.TrackSince(&firstToRecover, r.At, true)
		t.endPoolOutage(firstToRecover)
	}
}
