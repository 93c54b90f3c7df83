package recovery

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Tracker finds member and pool recoveries in the snapshots of one load balancer.
//
// Octavia shows a new member, and every member under a new monitor, as ONLINE
// before any check has passed. So ONLINE is believed only once the monitor has
// had time to say otherwise. An outage that shows again by then was never over.
// A member's outage that a swap ends is dropped, since the member did not
// change. A pool's outage that a swap ends, as failing open does, is reported
// once the members have held: the pool was empty for that long, and is no more.
type Tracker struct {
	maxGap, heartbeat time.Duration

	// last is the time of the latest reading under a working monitor.
	last time.Time
	// monitor is the ID of the monitor at that reading.
	monitor string
	// unmonitored is set if the latest reading had no working monitor.
	unmonitored bool
	members     []member

	// served is set once the pool has had a member believed healthy.
	served bool
	// emptySince starts the open pool outage, and refilledAt is its end if
	// the members that look healthy turn out to be so.
	emptySince, refilledAt time.Time
}

type member struct {
	id, name                  string
	healthy, failing, drained bool
	// believeFrom is when the member's status starts to mean something.
	believeFrom time.Time
	// served is set once the member was believed healthy. Until then it is
	// joining, or failed at a time that we did not see.
	served       bool
	failingSince time.Time
	// ejected is set once the present monitor is known to have failed the member.
	ejected bool
}

// NewTracker returns a tracker that drops the open outages whenever two readings
// are more than maxGap apart. heartbeat is how far Octavia's statuses can trail
// the data plane.
func NewTracker(maxGap, heartbeat time.Duration) *Tracker {
	return &Tracker{maxGap: maxGap, heartbeat: heartbeat}
}

// Observe takes the next snapshot and returns the recoveries that it completes.
func (t *Tracker) Observe(s lb.Snapshot) []Recovery {
	monitor := s.Pool.Monitor
	if !monitor.Working() || monitor.Provisioning == "PENDING_CREATE" || monitor.Provisioning == "PENDING_DELETE" {
		t.unmonitored = true
		return nil
	}
	first := t.last.IsZero()
	swapped := t.unmonitored || !first && monitor.ID != t.monitor
	t.monitor, t.unmonitored = monitor.ID, false

	believeFrom := s.At.Add(slowestEjection(monitor.Timing) + t.heartbeat)
	members := make([]member, len(s.Pool.Members))
	for i, live := range s.Pool.Members {
		m := &members[i]
		known := slices.IndexFunc(t.members, func(m member) bool { return m.id == live.ID })
		if known >= 0 {
			*m = t.members[known]
		}
		if swapped || known < 0 && !first {
			m.believeFrom, m.ejected = believeFrom, false
		}
		m.id, m.name = live.ID, live.Name
		m.healthy, m.failing, m.drained = live.Healthy(), live.Failing(), live.Drained() || live.Disabled
	}
	t.members = members
	return t.advance(s.At)
}

// Unchanged says that the last snapshot still held at the given time. It can
// complete a recovery that was waiting to be believed.
func (t *Tracker) Unchanged(at time.Time) []Recovery {
	if t.unmonitored || t.last.IsZero() {
		return nil
	}
	return t.advance(at)
}

// WasEmpty says that the pool was empty at the given time, on better evidence than
// Octavia's. A fail-open can be over before a heartbeat has shown the need for it.
func (t *Tracker) WasEmpty(at time.Time) {
	t.refilledAt = time.Time{}
	if t.served && t.emptySince.IsZero() {
		t.emptySince = at
	}
}

// slowestEjection bounds the time that either provider's monitor needs to eject
// a member: each failed check takes its delay, and then at most its timeout or
// a connect timeout that the delay caps.
func slowestEjection(t lb.Timing) time.Duration {
	return time.Duration(t.MaxRetriesDown*(t.Delay+max(t.Delay, t.Timeout))) * time.Second
}

func (t *Tracker) advance(at time.Time) []Recovery {
	// A slow snapshot can arrive after a list that was read later.
	if at.Before(t.last) {
		at = t.last
	}
	if at.Sub(t.last) > t.maxGap {
		t.forgetPoolOutage()
		for i := range t.members {
			t.members[i].forgetOutage()
		}
	}
	t.last = at

	var found []Recovery
	for i := range t.members {
		if r, ok := t.members[i].advance(at); ok {
			found = append(found, r)
		}
	}
	if r, ok := t.advancePool(at); ok {
		found = append(found, r)
	}
	return found
}

func (m *member) advance(at time.Time) (r Recovery, recovered bool) {
	believed := !at.Before(m.believeFrom)
	switch {
	case m.drained:
		m.forgetOutage()
	case m.failing && m.served:
		if m.failingSince.IsZero() {
			m.failingSince = at
		}
		m.ejected = believed
	case m.healthy && believed:
		r, recovered = Recovery{Kind: OfMember, Member: m.name, Start: m.failingSince, End: at}, m.ejected
		m.served, m.failingSince, m.ejected = true, time.Time{}, false
	}
	return r, recovered
}

func (m *member) forgetOutage() { m.served, m.failingSince, m.ejected = false, time.Time{}, false }

func (t *Tracker) advancePool(at time.Time) (r Recovery, recovered bool) {
	var healthy, believed, failing, staying bool
	for _, m := range t.members {
		healthy = healthy || m.healthy
		believed = believed || m.healthy && !at.Before(m.believeFrom)
		failing = failing || m.failing && !m.drained
		staying = staying || !m.drained
	}
	switch {
	case healthy:
		if t.refilledAt.IsZero() {
			t.refilledAt = at
		}
		if believed {
			r, recovered = Recovery{Kind: OfPool, Start: t.emptySince, End: t.refilledAt}, !t.emptySince.IsZero()
			t.served, t.emptySince, t.refilledAt = true, time.Time{}, time.Time{}
		}
	case !staying:
		t.forgetPoolOutage()
	case failing:
		t.WasEmpty(at)
	}
	return r, recovered
}

func (t *Tracker) forgetPoolOutage() {
	t.served, t.emptySince, t.refilledAt = false, time.Time{}, time.Time{}
}
