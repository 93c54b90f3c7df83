package recovery

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Octavia shows a new member, and every member under a new monitor, as ONLINE before any check has passed.
// So ONLINE is believed only once the monitor has had time to say otherwise. An outage that shows again by
// then was never over. A member's outage that a swap ends is not timed, since the member did not change.
// A pool's outage that a swap ends, as failing open does, is timed once the members have held.

// ObserveStatuses takes the next snapshot.
func (t *Tracker) ObserveStatuses(s lb.Snapshot, cluster lb.Cluster) News {
	return t.collect(func() {
		t.follow(s.Pool, cluster)
		monitor := s.Pool.Monitor
		if !monitor.Working() || monitor.Provisioning == "PENDING_CREATE" || monitor.Provisioning == "PENDING_DELETE" {
			t.unmonitored = true
			return
		}
		first := t.readAt.IsZero()
		swapped := t.unmonitored || !first && monitor.ID != t.monitor
		t.monitor, t.underTCP, t.unmonitored = monitor.ID, monitor.Type == lb.TCP, false
		for _, live := range s.Pool.Members {
			m := t.members[live.ID]
			switch {
			case swapped || !first && m.believeFrom.IsZero():
				m.believeFrom = s.At.Add(slowestEjection(monitor.Timing) + t.heartbeat)
			case first:
				m.believeFrom = s.At
			}
			if swapped && m.failure != nil {
				m.failure.ejected = false
			}
			// Some OVN providers show a member that has just been enabled as ERROR.
			m.online, m.ejected, m.out = live.Healthy(), live.Failing() && !live.Returning(), live.Drained() || live.Disabled
		}
		t.statusesHeldAt(s.At)
	})
}

// StatusesUnchanged says that the last snapshot still held at the given time. It can complete a recovery that was waiting to be believed.
func (t *Tracker) StatusesUnchanged(at time.Time) News {
	return t.collect(func() {
		if !t.unmonitored && !t.readAt.IsZero() {
			t.statusesHeldAt(at)
		}
	})
}

// WasEmpty says that the pool was empty at the given time, on better evidence than
// Octavia's. A fail-open can be over before a heartbeat has shown the need for it.
func (t *Tracker) WasEmpty(at time.Time) { t.collect(func() { t.pool.wasEmpty(at) }) }

func (p *poolOutage) wasEmpty(at time.Time) {
	p.refilledAt = time.Time{}
	if p.served && p.since.IsZero() && at.Sub(p.watchedAt) > octaviaTrails {
		p.since = at
	}
}

// slowestEjection bounds the time that either provider's monitor needs to eject
// a member: each failed check takes its delay, and then at most its timeout or
// a connect timeout that the delay caps.
func slowestEjection(t lb.Timing) time.Duration {
	return time.Duration(t.MaxRetriesDown*(t.Delay+max(t.Delay, t.Timeout))) * time.Second
}

func (t *Tracker) statusesHeldAt(at time.Time) {
	at = lb.Later(at, t.readAt) // a slow snapshot can arrive after a list that was read later
	gap := at.Sub(t.readAt) > t.maxGap
	t.readAt = at
	for _, m := range slices.SortedFunc(maps.Values(t.members), func(a, b *member) int { return cmp.Compare(a.name, b.name) }) {
		if gap {
			m.served = m.served && m.state == verdict.Well
		}
		if f := m.failure; gap && f != nil {
			f.timed = f.watched
		}
		t.followStatus(m, at)
	}
	if gap {
		t.pool.forget()
	}
	t.followPoolStatus(at)
}

func (t *Tracker) followStatus(m *member, at time.Time) {
	f, believed := m.failure, !at.Before(m.believeFrom)
	watchKnowsWhy := m.state == verdict.Failing || m.state == verdict.Gone || m.state == verdict.Stopping
	switch {
	case m.excused:
	case m.state == verdict.Well, m.state == verdict.Refusing, f == nil && watchKnowsWhy && m.ejected, f != nil && f.watched:
		// The server's own answers count, and not these.
	case m.ejected && m.served && at.Sub(m.watchedAt) > octaviaTrails:
		if f == nil || !f.timed && !watchKnowsWhy {
			m.failure = &failure{since: at, told: f != nil && f.told, problem: verdict.Member{}.Problem()}
		}
		m.failure.timed, m.failure.ejected, m.failure.closedPort = true, believed, t.underTCP && m.state != verdict.Failing
	case m.online && believed && m.state != verdict.Failing:
		m.served = true
		if f == nil {
			return
		}
		f.timed = f.timed && f.ejected
		if f.closedPort || !t.underTCP {
			t.end(m, at)
		}
	}
}

func (t *Tracker) followPoolStatus(at time.Time) {
	var online, believed, ejected, staying bool
	for _, m := range t.members {
		online = online || m.online
		believed = believed || m.online && !at.Before(m.believeFrom)
		ejected = ejected || m.ejected && !m.out
		staying = staying || !m.out
	}
	switch {
	case t.pool.watched:
	case online:
		lb.TrackSince(&t.pool.refilledAt, at, true)
		if believed {
			t.endPoolOutage(t.pool.refilledAt)
		}
	case !staying:
		t.pool.forget()
	case ejected:
		t.pool.wasEmpty(at)
	}
}

// forget drops an outage that only Octavia's statuses have shown.
func (p *poolOutage) forget() {
	if !p.watched {
		*p = poolOutage{watchedAt: p.watchedAt}
	}
}
