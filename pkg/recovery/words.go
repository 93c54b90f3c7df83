package recovery

import (
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// subject is the member that an Event is about.
type subject struct {
	member  lb.Member
	pool    lb.Pool
	cluster lb.Cluster
}

func (s subject) event(reason lb.Reason, format string, args ...any) Event {
	return Event{reason, s.pool.MachineName(s.member, s.cluster), verdict.Name(s.member, s.pool, s.cluster) + " " + fmt.Sprintf(format, args...)}
}

func (s subject) failed(f failure) Event {
	return s.event(lb.MemberFailed, "has failed since %s (%s)%s", f.start(), f.problem, f.traffic())
}

func (s subject) recovered(f failure, at time.Time) Event {
	return s.event(lb.MemberRecovered, "recovered at %s, after failing for %s (%s)%s", lb.Clock(at), length(f.since, at), f.problem, f.traffic())
}

func (s subject) flapping(f failure, failures int, first time.Time) Event {
	return s.event(lb.MemberFailed, "has failed %d times since %s, the last time at %s (%s); the next Event comes once it has been well for %.0f minutes",
		failures, lb.Clock(first), lb.Clock(f.since), f.problem, flapWindow.Minutes())
}

func (s subject) steady(failures int, since time.Time) Event {
	return s.event(lb.MemberRecovered, "has been well since %s, after failing %d times", lb.Clock(since), failures)
}

func (f failure) start() string {
	if f.watched {
		return lb.Clock(f.since)
	}
	return lb.Clock(f.since) + " or before"
}

// traffic says for how long the member got new connections during this failure, if that is known.
func (f failure) traffic() string {
	r := f.rotation
	switch {
	// An empty rotation proves nothing: Octavia can still show a member as out after it has been readmitted.
	case r.From.Before(f.since), r.Empty():
		return ""
	case r.Until.IsZero():
		return "; it still gets new connections"
	}
	return "; it got new connections for " + length(r.From, r.Until) + " of that time"
}

func length(from, until time.Time) string { return until.Sub(from).Round(time.Second).String() }
