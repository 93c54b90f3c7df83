package recovery

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

const (
	// octaviaTrails is how long after a failure's end Octavia may still begin to show it.
	octaviaTrails = 30 * time.Second
	// A member flaps if it fails this often in flapWindow. It stops once it has been well for as long.
	flapFailures, flapWindow = 3, 10 * time.Minute
)

// Tracker follows each outage of a member, and of the whole pool, from its start to its end. It goes by the
// servers' own answers where the watch has them (watched.go), and else by Octavia's statuses (statuses.go).
// It is safe for concurrent use.
type Tracker struct {
	maxGap, heartbeat time.Duration

	mu      sync.Mutex
	members map[string]*member
	pool    poolOutage
	// readAt, monitor and underTCP are from the latest reading of the statuses under a working monitor.
	readAt   time.Time
	monitor  string
	underTCP bool
	// unmonitored is set if the latest reading had no working monitor.
	unmonitored bool
	// news is what the call at hand has found so far.
	news News
}

// NewTracker returns a tracker that does not time an outage by statuses which were read more than
// maxGap apart. heartbeat is how far Octavia's statuses can trail the data plane.
func NewTracker(maxGap, heartbeat time.Duration) *Tracker {
	return &Tracker{maxGap: maxGap, heartbeat: heartbeat, members: map[string]*member{}}
}

// News is what has happened since the last call.
type News struct {
	// Events come only from ObserveVerdicts.
	Events     []Event
	Recoveries []Recovery
	Stays      []Stay
}

// Event is something to tell people of a member.
type Event struct {
	Reason  lb.Reason
	Machine string
	// Message is safe to print.
	Message string
}

// Stay is for how long a failing member got new connections that another could have served.
type Stay struct {
	// Probe is the one that was in force when it failed; empty if there was none.
	Probe lb.ProbeType
	Took  time.Duration
}

// member is what has happened to one.
type member struct {
	name string
	// deleted is set once its Machine is being deleted. The member may outlast the Machine.
	deleted bool
	// excused is set while it is expected to fail.
	excused bool
	// unseenUntil is the last time at which it was excused and we held no connection to it.
	// It may have been repaired unseen, so no failure is counted from before this time.
	unseenUntil time.Time
	// served is set once it has been well. Until then it is joining, or failed at a time that we did not see.
	served bool

	// failure is the present one, or nil. ended is the last, until its end has been told.
	failure, ended *failure
	wellSince      time.Time
	// watchedAt is the latest moment of a failure whose start the watch saw.
	watchedAt time.Time

	// These are from Octavia. believeFrom is when its status starts to mean something.
	online, ejected, out bool
	believeFrom          time.Time

	// These are from the watch. probe is the one that was in force when rotation began.
	state    verdict.State
	rotation verdict.Rotation
	probe    lb.ProbeType
	// strays is set while traffic reaches it that should not.
	strays bool

	// starts holds when its latest failures began, and flaps counts them while it flaps.
	starts []time.Time
	flaps  int
}

// failure is one outage of a member.
type failure struct {
	since time.Time
	// watched is set if our own connection saw it begin. timed is set if that or Octavia's statuses did, so that its length counts.
	watched, timed bool
	told           bool
	problem        string
	rotation       verdict.Rotation
	// ejected is set once the present monitor is known to have failed the member.
	ejected bool
	// closedPort is set if a TCP monitor found it. Otherwise ONLINE under TCP does not end it.
	closedPort bool
	// onlineSince is set while only Octavia says that it is over.
	onlineSince time.Time
}

// poolOutage is a time for which no member is well.
type poolOutage struct {
	// served is set once the pool has had a member believed healthy.
	served bool
	since  time.Time
	// refilledAt is its end, if the members that Octavia shows as healthy turn out to be so.
	refilledAt time.Time
	// watched is set while the watch follows it, and watchedAt is when it last did.
	watched   bool
	watchedAt time.Time
}

// collect runs one call's work, and returns what it has found.
func (t *Tracker) collect(work func()) News {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.news = News{}
	work()
	return t.news
}

// follow adds the pool's new members, forgets those that have left, and notes which are expected to fail.
func (t *Tracker) follow(pool lb.Pool, cluster lb.Cluster) {
	maps.DeleteFunc(t.members, func(id string, _ *member) bool {
		return !slices.ContainsFunc(pool.Members, func(m lb.Member) bool { return m.ID == id })
	})
	for _, live := range pool.Members {
		m := t.members[live.ID]
		if m == nil {
			m = &member{name: live.Name}
			t.members[live.ID] = m
		}
		m.deleted = m.deleted || pool.MachineOf(live, cluster).Deleting
		if m.excused = m.deleted || pool.ExpectedToFail(live, cluster); m.excused {
			m.served, m.failure, m.ended, m.flaps = false, nil, nil, 0
		}
	}
}

// end ends a member's failure, if it has one.
func (t *Tracker) end(m *member, at time.Time) {
	f := m.failure
	if f == nil {
		return
	}
	if f.timed {
		t.news.Recoveries = append(t.news.Recoveries, Recovery{Kind: OfMember, Member: m.name, Start: f.since, End: lb.Later(at, f.since)})
	}
	m.failure, m.ended, m.wellSince = nil, f, at
}

func (t *Tracker) endPoolOutage(at time.Time) {
	if since := t.pool.since; !since.IsZero() {
		t.news.Recoveries = append(t.news.Recoveries, Recovery{Kind: OfPool, Start: since, End: at})
	}
	t.pool = poolOutage{served: true, watchedAt: t.pool.watchedAt}
}
