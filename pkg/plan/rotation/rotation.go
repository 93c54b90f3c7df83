// Package rotation says which members should be out of rotation and why, and plans the next write to make it so. It is pure.
//
// A member is out for one of two causes: its Machine is departing (drain.go), or it fails while all others are well
// (outlier.go). It is taken out by one of two methods: amphora makes it a backup, and OVN disables it (disable.go and
// return.go). This file compares the members that should be out with those that are, at every observation.
package rotation

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// Planner has the rules.
type Planner struct {
	*rule.View
	Ledger *Ledger
	// SlowChanges is set if a put-back may take longer than the monitor does.
	SlowChanges bool
}

// A cause is one reason for which a member should get no new connections. It says when; the Planner does the rest.
type cause interface {
	terms() terms
	// wantsOut returns the members that should be taken out now.
	wantsOut(Planner) []lb.Member
	// explain gives the reason and the start of the message for taking a member out.
	explain(Planner, lb.Member) (lb.Reason, string)
	// whyNeeded is empty unless clients need a member that is out.
	whyNeeded(Planner, lb.Member) string
	// whyOver is empty while there is still a reason to keep a member out.
	whyOver(Planner, lb.Member) string
	// recordWrite paces the next time that the member is taken out. It is called before the entry is brought up to date.
	recordWrite(l *Ledger, e *entry, now time.Time, m lb.Member, err error)
}

// causes are in order of precedence: a drain needs no undoing, and its server loses etcd within seconds.
var causes = []cause{drain{}, outlier{}}

// terms are a cause's tag, and how its writes are told and sent.
type terms struct {
	tag     string
	takeOut lb.Intent
	// A member comes back because its time out is over, because clients need it, because
	// traffic reached it all the same, or because the provider ignored that it was taken out.
	over, needed, strayed, ignored putBackKind
	// firstRetry is the pause before a put-back is repeated. It doubles only if Octavia accepted the last try.
	firstRetry time.Duration
	fromWatch  bool
	// name returns what messages call a member that is put back.
	name func(Planner, lb.Member) string
}

type putBackKind struct {
	intent lb.Intent
	reason lb.Reason
}

// Reconcile makes the next change that is not urgent: it ends a return, ends a drain, or takes a member out.
func (p Planner) Reconcile() *rule.Decision {
	return rule.First(p.EndReturn, func() *rule.Decision { return p.putBackWhenOver(drain{}) }, p.takeOut)
}

func (p Planner) takeOut() *rule.Decision {
	for _, c := range causes {
		if d := p.takeOutFor(c); d != nil {
			return d
		}
	}
	return nil
}

// Drain takes out the member of a departing Machine.
func (p Planner) Drain() *rule.Decision { return p.takeOutFor(drain{}) }

// takeOutFor makes a member a backup, so that HAProxy turns to it when the others fail, even if we die straight after.
// OVN ignores backup and weight, so there the member is disabled.
func (p Planner) takeOutFor(c cause) *rule.Decision {
	for _, m := range c.wantsOut(p) {
		how := "a backup, used only if all others are down"
		switch {
		case !p.OnOVN():
			m.Backup = true
		case p.mayDisable(m):
			m.Disabled, how = true, "disabled"
		default:
			continue
		}
		terms := c.terms()
		reason, what := c.explain(p, m)
		d := updateMember(terms.takeOut, reason, tagged(m, terms.tag), "%s: it is now %s", what, how)
		d.SkipFullRead, d.FromWatch = true, terms.fromWatch
		return d
	}
	return nil
}

// PutBackNeeded puts back a member that clients need.
func (p Planner) PutBackNeeded() *rule.Decision {
	if p.BalancerInError() {
		return nil
	}
	for _, c := range causes {
		if d := p.putBackFirstThat(c, c.terms().needed, c.whyNeeded); d != nil {
			d.SkipFullRead = true
			return d.ToRestoreService()
		}
	}
	return nil
}

// PutBackOutliers puts back a member once there is no more reason to keep it aside.
func (p Planner) PutBackOutliers() *rule.Decision {
	if p.BalancerInError() {
		return nil
	}
	return p.putBackWhenOver(outlier{})
}

func (p Planner) putBackWhenOver(c cause) *rule.Decision {
	return p.putBackFirstThat(c, c.terms().over, c.whyOver)
}

// putBackFirstThat puts back the first member that is out for this cause, and for which why is not empty.
func (p Planner) putBackFirstThat(c cause, kind putBackKind, why func(Planner, lb.Member) string) *rule.Decision {
	for _, m := range p.Pool.Members {
		if p.causeOf(m) != c || !p.mayPutBack(m) {
			continue
		}
		if why := why(p, m); why != "" {
			return p.putBack(m, c, kind, why)
		}
	}
	return nil
}

func because(why string) func(Planner, lb.Member) string {
	return func(Planner, lb.Member) string { return why }
}

// putBack returns the write that ends a member's time out of rotation. On OVN it is only the first of its return.
func (p Planner) putBack(m lb.Member, c cause, kind putBackKind, why string) *rule.Decision {
	m.Backup, m.Disabled = false, false
	d := updateMember(kind.intent, kind.reason, tagged(m), "put %s back in rotation", c.terms().name(p, m))
	if p.OnOVN() {
		d = updateMember(kind.intent, kind.reason, tagged(m, lb.ReturningTag), "enable %s", p.Name(m)).ToBeFinished()
	}
	if why != "" {
		d.Message += rule.Say(", as %s", why)
	}
	d.Why, d.FromWatch = why, c.terms().fromWatch
	return d
}

// causeOf returns why we have the member out of rotation, or nil if we have not.
func (p Planner) causeOf(m lb.Member) cause {
	for _, c := range causes {
		if slices.Contains(m.Tags, c.terms().tag) {
			return c
		}
	}
	// A put-back that ended in ERROR has removed the tag, and left the member out.
	if e := p.Ledger.entries[m.ID]; m.InError() && e.puttingBack {
		return e.cause
	}
	return nil
}

func (p Planner) isOut(m lb.Member) bool     { return p.causeOf(m) != nil }
func (p Planner) isDrained(m lb.Member) bool { return p.causeOf(m) == drain{} }
func (p Planner) isAside(m lb.Member) bool   { return p.causeOf(m) == outlier{} }

// mayPutBack gives each member one try in a reconcile, so that a put-back that fails cannot hold up a withdrawal.
func (p Planner) mayPutBack(m lb.Member) bool {
	e := p.Ledger.entries[m.ID]
	return e.putBacks.Due(p.Now) && (!e.puttingBack || !p.justMoved(m))
}

// justMoved reports whether this reconcile has tried to take the member out, or to put it back.
func (p Planner) justMoved(m lb.Member) bool {
	return p.History.Writes.InThisReconcile(func(w *writes.Write) bool { return moves(w) && w.Step.Subject == m.ID })
}

func moves(w *writes.Write) bool {
	return causeBehind(w.Step.Intent) != nil || w.Step.Intent == lb.EndKeepOut
}

// causeBehind returns the cause whose write has this intent, or nil.
func causeBehind(intent lb.Intent) cause {
	for _, c := range causes {
		t := c.terms()
		if slices.Contains([]lb.Intent{t.takeOut, t.over.intent, t.needed.intent, t.strayed.intent, t.ignored.intent}, intent) {
			return c
		}
	}
	return nil
}

func updateMember(intent lb.Intent, reason lb.Reason, m lb.Member, format string, args ...any) *rule.Decision {
	return rule.Act(intent, reason, lb.Step{Subject: m.ID, Member: m}, format, args...)
}

// tagged returns the member with these tags in place of any that we gave it before.
func tagged(m lb.Member, tags ...string) lb.Member {
	ours := []string{lb.DrainedTag, lb.SetAsideTag, lb.KeptOutTag, lb.ReturningTag}
	m.Tags = append(slices.DeleteFunc(slices.Clone(m.Tags), func(tag string) bool { return slices.Contains(ours, tag) }), tags...)
	return m
}

// othersInRotation returns the staying members that get the traffic while m is out.
func (p Planner) othersInRotation(m lb.Member) []lb.Member {
	return p.Pool.Select(func(other lb.Member) bool {
		return other.ID != m.ID && !other.Backup && !other.Disabled && !other.Failing() && !p.Departing(other)
	})
}

// answers reports whether the watch hears from the member.
func (p Planner) answers(m lb.Member) bool {
	v := p.VerdictOn(m)
	return v.Connected() && !v.Silent
}
