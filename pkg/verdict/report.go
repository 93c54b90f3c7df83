// Package verdict says how each API server of a pool is doing, from its answers
// on a held connection. It is pure: package watch sends the requests.
//
// A Judge turns answers into a Report, on which the planner acts. docs/design/members.md has the rules.
package verdict

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// State is what the answers say of one member.
type State int

// The states.
const (
	// Unseen: we hold no connection to it.
	Unseen State = iota
	// Unsure: its answers say nothing yet, as while it starts, or while all members are silent.
	Unsure
	// Well: it answers 200.
	Well
	// Failing: it answers 5xx, or is silent while another member answers.
	Failing
	// Stopping: it is in its shutdown delay, and still serves.
	Stopping
	// Gone: it closed our connection without having failed, and no new one has reached it.
	Gone
	// Refusing: it refuses anonymous requests, which hides its health.
	Refusing
)

// SeemsWell reports whether the member is Well, or is Refusing and so shows no sign of trouble.
func (s State) SeemsWell() bool { return s == Well || s == Refusing }

// Member is the verdict on one member.
type Member struct {
	ID    string
	State State
	// Since is when it became Well or Refusing. In the other states it is when it stopped being so.
	Since time.Time
	// SeenWell is set if it has been Well or Refusing, so that we saw any trouble begin.
	SeenWell bool
	// Status and Checks are those of its latest answer. Silent is set if the next one is overdue.
	Status int
	Checks string
	Silent bool
	// Listens is set if its host has accepted a connection since its trouble began. HAProxy passes over a host that does not.
	Listens bool
	// LostAt is when its connection ended. It is zero while we hold one.
	LostAt time.Time
	// Rotation is the latest time for which it got new connections while Failing.
	Rotation Rotation
	// Reach says whether it gets new connections, while it should be out of rotation or is returning.
	Reach Reach
}

// Connected reports whether we hold a connection to the member.
func (m Member) Connected() bool { return m.State != Unseen && m.LostAt.IsZero() }

// Rotation is a time for which a failing member got new connections.
type Rotation struct {
	// Until is zero while that lasts.
	From, Until time.Time
	// Avoidable is set if another member was proved well meanwhile.
	Avoidable bool
}

// Empty reports whether there was no such time, as for a member that was out of rotation before it failed.
func (r Rotation) Empty() bool { return r.Until.Equal(r.From) }

// Within returns how much of that time lies between two others.
func (r Rotation) Within(from, until time.Time) time.Duration {
	if r.Empty() {
		return 0
	}
	if !r.Until.IsZero() && r.Until.Before(until) {
		until = r.Until
	}
	return max(0, until.Sub(lb.Later(from, r.From)))
}

// LeftRotationBy reports whether the member still fails, and got no more connections after that time.
func (m Member) LeftRotationBy(at time.Time) bool {
	return m.State == Failing && !m.Rotation.Until.IsZero() && !m.Rotation.Until.After(at)
}

// Report is the verdict on a pool. Nobody changes one that has been returned.
type Report struct {
	At time.Time
	// SteadyAt is the last time at which our own ticks ran on time.
	SteadyAt time.Time
	// Path is what the members were asked for.
	Path string
	// Members is empty unless the certificates tell the members apart.
	Members []Member
	// Outlier is the id of the member that fails while every other is proved well, if one does.
	Outlier string
	// HasRoute is set once any member has answered, and while the load balancer accepts dials that then hang.
	HasRoute bool
	// Silent is set while no member answers, although one has before. The fault may then be the load balancer's.
	Silent bool
	// Accepting is set if the load balancer has accepted a connection during that silence.
	Accepting bool
	// AllLostAt is the last time at which every held connection ended together, as they do when an amphora is lost.
	AllLostAt time.Time
}

// lasts is until the next tick is late.
const lasts = 1500 * time.Millisecond

// Current reports whether the report may be acted on. A nil one may not, nor one after a late tick.
func (r *Report) Current(now time.Time) bool { return r != nil && now.Sub(r.SteadyAt) <= lasts }

// Of returns the verdict on a member, which is Unseen if there is none.
func (r *Report) Of(id string) Member {
	if r != nil {
		if i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
			return r.Members[i]
		}
	}
	return Member{ID: id}
}

// SaysTheSameAs reports whether two reports differ only in their times.
func (r *Report) SaysTheSameAs(other *Report) bool {
	return slices.EqualFunc(r.Members, other.Members, func(a, b Member) bool {
		return a.ID == b.ID && a.State == b.State && a.Status == b.Status && a.Checks == b.Checks && a.Silent == b.Silent && a.Reach.Strays() == b.Reach.Strays()
	})
}

// AllWell reports whether every member is seen, and well. The report may be nil.
func (r *Report) AllWell() bool {
	return r != nil && len(r.Members) > 0 && !slices.ContainsFunc(r.Members, func(m Member) bool { return m.State != Well })
}

// StaysWell reports whether every member is well, and exactly as it was in the earlier report.
func (r *Report) StaysWell(earlier *Report) bool {
	return r.AllWell() && slices.Equal(r.Members, earlier.Members)
}

// Watched returns how many members we hold a connection to.
func (r *Report) Watched() int {
	n := 0
	for _, m := range r.Members {
		if m.Connected() {
			n++
		}
	}
	return n
}

// Strays returns how many members get traffic although they should be out of rotation.
func (r *Report) Strays() int {
	n := 0
	for _, m := range r.Members {
		if m.Reach.Strays() {
			n++
		}
	}
	return n
}

// Any reports whether a member is in one of these states.
func (r *Report) Any(states ...State) bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return slices.Contains(states, m.State) })
}

// Harm returns the latest time for which clients were sent to a failing member.
// until is zero while they still are, and both are zero if they never were.
func (r *Report) Harm() (from, until time.Time) {
	var lasting, ended Rotation
	for _, m := range r.Members {
		switch own := m.Rotation; {
		case own.Empty():
		case own.Until.IsZero() && (lasting.From.IsZero() || own.From.Before(lasting.From)):
			lasting = own
		case own.Until.After(ended.Until):
			ended = own
		}
	}
	if !lasting.From.IsZero() {
		return lasting.From, time.Time{}
	}
	return ended.From, ended.Until
}
