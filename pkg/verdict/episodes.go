package verdict

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

const (
	// A failure is told once it is known for how long the member got traffic, or after this long.
	tellAfter = 15 * time.Second
	// Under a new monitor a dead member shows as ONLINE for up to 45 s, so Octavia's word alone takes longer.
	believeAfter = time.Minute
	// octaviaTrails is how long after a failure's end Octavia may still begin to show it.
	octaviaTrails = 30 * time.Second
	// A member flaps if it fails this often in flapWindow. It stops once it has been well for as long.
	flapFailures, flapWindow = 3, 10 * time.Minute
)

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

// News is what has happened since the last Report.
type News struct {
	Events     []Event
	Recoveries []recovery.Recovery
	Stays      []Stay
}

// Episodes follows each member's failures from start to end. Where there is no verdict on a member,
// it goes by Octavia's status. Its zero value is ready. It is not safe for concurrent use.
type Episodes struct {
	members map[string]*story
	// poolDownSince is set while no member is well, and poolDownAt is when that was last so.
	poolDownSince, poolDownAt time.Time
}

// story is what has happened to one member.
type story struct {
	name string
	// joined is set if we saw the member added. Octavia shows a new one as ONLINE while it boots.
	joined bool
	// served is set once the member has been healthy, and onlineSince while Octavia says that it is.
	served      bool
	onlineSince time.Time
	// deleted is set once its Machine is being deleted. The member may outlast the Machine.
	deleted bool
	failure *failure
	// measuredAt is the latest moment of a failure that we measure ourselves.
	measuredAt time.Time
	// rotation is the latest that has been seen, and probe the one in force at its start.
	rotation Rotation
	probe    lb.ProbeType
	// starts holds when its latest failures began, and flaps counts them while it flaps.
	starts    []time.Time
	flaps     int
	wellSince time.Time
	// strays is set while traffic reaches it that should not.
	strays bool
}

// failure is a member's present episode.
type failure struct {
	since time.Time
	// measured is set if our own connection saw it begin.
	measured bool
	told     bool
	problem  string
	rotation Rotation
	// closedPort is set if a TCP monitor found it. Otherwise ONLINE under TCP does not end it.
	closedPort bool
	// onlineSince is set while only Octavia says that it is over.
	onlineSince time.Time
}

// Observe takes the next report, and the pool and cluster as they were last seen.
func (e *Episodes) Observe(r *Report, pool lb.Pool, cluster lb.Cluster) News {
	var news News
	firstSight := len(e.members) == 0
	if firstSight {
		e.members = map[string]*story{}
	}
	for id := range e.members {
		if !slices.ContainsFunc(pool.Members, func(m lb.Member) bool { return m.ID == id }) {
			delete(e.members, id)
		}
	}
	for _, m := range pool.Members {
		s, v := e.members[m.ID], r.Of(m.ID)
		if s == nil {
			s = &story{name: m.Name, joined: !firstSight}
			e.members[m.ID] = s
		}
		machine := pool.MachineOf(m, cluster)
		s.deleted = s.deleted || machine.Deleting
		who := subject{m, pool, cluster}
		s.followStrays(who, v, &news)
		if s.deleted || machine.Departing() || retired(m) {
			s.failure, s.flaps, s.rotation = nil, 0, v.Rotation
			continue
		}
		s.followRotation(v, pool.Monitor, &news)
		s.followFailure(r.At, who, v, &news)
		s.endFlapping(r.At, who, &news)
	}
	e.followPool(r, pool, &news)
	return news
}

// departing reports whether the member is expected to fail, as its Machine is being deleted or updated.
func departing(m lb.Member, pool lb.Pool, cluster lb.Cluster) bool {
	return retired(m) || pool.MachineOf(m, cluster).Departing()
}

// retired reports whether the member was taken out of rotation for another reason than a failure.
func retired(m lb.Member) bool { return m.Drained() || m.Disabled && !m.SetAside() }

// followStrays leaves out a member that we have disabled ourselves. The write that undoes that tells of it.
func (s *story) followStrays(who subject, v Member, news *News) {
	why, ours := who.pool.WhyOut(who.member), who.member.Disabled && who.member.TakenOut()
	if v.Reach.Strays() && !s.strays && why != "" && !ours {
		news.Events = append(news.Events, who.event(lb.StrayTraffic, "still gets new connections, although %s", why))
	}
	s.strays = v.Reach.Strays()
}

func (s *story) followRotation(v Member, monitor *lb.Monitor, news *News) {
	was, now := s.rotation, v.Rotation
	s.rotation = now
	if !now.From.Equal(was.From) {
		was, s.probe = Rotation{}, ""
		if monitor.Working() {
			s.probe = monitor.Type
		}
	}
	if was.Until.IsZero() && !now.Until.IsZero() && now.Avoidable && s.failure != nil && s.failure.measured {
		news.Stays = append(news.Stays, Stay{s.probe, now.Until.Sub(now.From)})
	}
}

func (s *story) followFailure(now time.Time, who subject, v Member, news *News) {
	ejected := who.member.Failing() && who.pool.Monitor.Working()
	online := who.member.Healthy() && who.pool.Monitor.Working()
	switch {
	case v.State == Well || v.State == Refusing:
		s.served = true
		s.end(v.Since, who, v, news)
		return
	case v.State == Failing, ejected && (v.State == Gone || v.State == Stopping):
		if s.failure == nil {
			s.failure = &failure{since: v.Since, measured: v.SeenWell}
		}
		s.failure.rotation = v.Rotation
		// A server that has lost etcd is silent for 4 s before it says so.
		if s.failure.problem == "" || s.failure.problem == lb.NoAnswer.String() && v.Checks != "" {
			s.failure.problem = v.Problem()
		}
	case ejected && s.served && v.State == Unseen && now.Sub(s.measuredAt) > octaviaTrails:
		if s.failure == nil {
			s.failure = &failure{since: now, problem: v.Problem(), closedPort: who.pool.Monitor.Type == lb.TCP}
		}
	}
	mark(&s.onlineSince, now, online)
	s.served = s.served || online && (!s.joined || now.Sub(s.onlineSince) >= believeAfter)
	f := s.failure
	if f == nil {
		return
	}
	if f.measured {
		s.measuredAt = now
	}
	vouched := online && (f.closedPort || who.pool.Monitor.Type != lb.TCP)
	mark(&f.onlineSince, now, vouched && (v.State == Unseen || v.State == Gone))
	switch {
	case !f.onlineSince.IsZero() && now.Sub(f.onlineSince) >= believeAfter:
		s.end(f.onlineSince, who, v, news)
	case v.State != Failing || !v.Rotation.Until.IsZero() && f.measured || now.Sub(f.since) >= tellAfter:
		s.tellFailure(who, news)
	}
}

// tellFailure tells of the present failure once, and not at all while the member flaps.
func (s *story) tellFailure(who subject, news *News) {
	f := s.failure
	if f.told {
		return
	}
	f.told = true
	s.starts = append(slices.DeleteFunc(s.starts, func(t time.Time) bool { return f.since.Sub(t) > flapWindow }), f.since)
	switch {
	case s.flaps > 0:
		s.flaps++
	case len(s.starts) >= flapFailures:
		s.flaps = len(s.starts)
		news.Events = append(news.Events, who.flapping(*f, s.flaps, s.starts[0]))
	default:
		news.Events = append(news.Events, who.failed(*f))
	}
}

func (s *story) end(at time.Time, who subject, v Member, news *News) {
	f := s.failure
	if f == nil {
		return
	}
	if f.measured {
		news.Recoveries = append(news.Recoveries, recovery.Recovery{Kind: recovery.OfMember, Member: s.name, Start: f.since, End: at})
		f.rotation = v.Rotation
		s.tellFailure(who, news)
	}
	if f.told && s.flaps == 0 {
		news.Events = append(news.Events, who.recovered(*f, at))
	}
	s.failure, s.wellSince = nil, at
}

func (s *story) endFlapping(now time.Time, who subject, news *News) {
	if s.flaps > 0 && s.failure == nil && now.Sub(s.wellSince) >= flapWindow {
		news.Events = append(news.Events, who.steady(s.flaps, s.wellSince))
		s.flaps, s.starts = 0, nil
	}
}

// followPool measures the time for which every member is in a failure.
func (e *Episodes) followPool(r *Report, pool lb.Pool, news *News) {
	var lastToFail, firstToRecover time.Time
	down, measured := true, false
	for _, m := range pool.Members {
		s, v := e.members[m.ID], r.Of(m.ID)
		switch {
		case s.failure != nil:
			lastToFail, measured = later(lastToFail, s.failure.since), measured || s.failure.measured
		case v.State == Failing || m.Disabled || v.State != Well && m.Failing():
		default:
			down = false
			if s.wellSince.After(e.poolDownSince) && (firstToRecover.IsZero() || s.wellSince.Before(firstToRecover)) {
				firstToRecover = s.wellSince
			}
		}
	}
	if down && measured {
		mark(&e.poolDownSince, lastToFail, true)
		e.poolDownAt = r.At
	}
	if !down && !e.poolDownSince.IsZero() {
		mark(&firstToRecover, r.At, true)
		news.Recoveries = append(news.Recoveries, recovery.Recovery{Kind: recovery.OfPool, Start: e.poolDownSince, End: firstToRecover})
		e.poolDownSince = time.Time{}
	}
}

// Covers reports whether a recovery that Octavia's statuses show is one that has been measured here.
func (e *Episodes) Covers(r recovery.Recovery) bool {
	began := r.Start.Add(-octaviaTrails)
	if r.Kind == recovery.OfPool {
		return e.poolDownAt.After(began)
	}
	for _, s := range e.members {
		if r.Kind == recovery.OfMember && s.name == r.Member {
			return s.measuredAt.After(began)
		}
	}
	return false
}
