package rotation

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// OVN has no backups, so there a member is taken out by disabling it. That asks for more care:
//
//   - A disabled member cannot step in. So one at most is out, and only while a controller runs.
//   - No API tells the provider's release. Some ignore a disable, and some undo it at the pool's next change.
//   - On those, a member that is disabled twice stays out for good.

const (
	// A request that got no reply may still be carried out for this long.
	disableMayLandFor = 3 * time.Minute
	// An enable that is due is looked at again after this long at the soonest.
	soonestEnableRetry = 3 * time.Second
)

// disabling is what this process knows of a member that is or may be disabled, until its return is over.
type disabling struct {
	// followed is set during that time.
	followed bool
	// sent is set from a disable that may have happened until the member is seen returning.
	sent bool
	// membersThen holds the pool's member ids at the disable.
	membersThen []string
	// sampled is what the samples of the endpoint say, for when the watch cannot.
	sampled verdict.Reach
}

// followDisable follows a member from its disable to the end of its return.
func (l *Ledger) followDisable(e *entry, now time.Time, m lb.Member, pool lb.Pool) {
	if !m.Disabled && !m.Returning() && !e.disabled.sent {
		e.disabled, e.returning = disabling{}, returning{}
		return
	}
	if m.Disabled && e.disabled.sent {
		l.disableMayLandUntil = time.Time{}
	}
	e.disabled.followed, e.disabled.sent = true, e.disabled.sent && !m.Returning()
	e.disabled.sampled.Follow(m, pool, now)
	e.returning.recordObservation(now, m)
}

// RecordSample notes whom a sample of the endpoint has reached.
func (l *Ledger) RecordSample(sample rule.Sample, pool lb.Pool) {
	byMember, answered := pool.MembersAnswering(sample.Answers), 0
	for _, own := range byMember {
		answered += len(own)
	}
	for id, e := range l.entries {
		switch hit := len(byMember[id]) > 0; {
		case !e.disabled.followed:
		case !hit && !e.returning.since.IsZero() && byMember != nil && answered < sample.Requests:
			// It may be back and down, and have got the requests that nobody answered.
			l.edit(id, func(e *entry) { e.disabled.sampled.ForgetMisses() })
		case hit || answered >= rule.SmallSample:
			l.edit(id, func(e *entry) { e.disabled.sampled.Note(sample.At, hit) })
		}
	}
}

func (l *Ledger) recordDisableOrEnable(e *entry, now time.Time, m lb.Member, err error, pool lb.Pool) {
	switch {
	case errors.Is(err, lb.ErrRefused):
		l.cannotDisable, e.disabled.sent = true, false
	case m.Disabled && !errors.Is(err, lb.ErrDenied):
		l.disableMayLandUntil, e.disabled.sent, e.disabled.membersThen = now.Add(disableMayLandFor), true, memberIDs(pool)
	}
}

func memberIDs(pool lb.Pool) []string {
	var ids []string
	for _, m := range pool.Members {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids
}

// canDisable is false for a one-shot command, which could not put the member back, and once the provider has failed us.
func (p Planner) canDisable() bool {
	return p.Supervised && !p.Ledger.cannotDisable && p.Snapshot.HasTags()
}

// mayDisable reports whether the member may be disabled now. That is never so for one that is, or may be, already.
func (p Planner) mayDisable(m lb.Member) bool {
	if m.Health == lb.Offline {
		return false // the provider may still have it on record as disabled, whatever traffic has seemed to show
	}
	out := func(other lb.Member) bool { return other.Disabled || other.Returning() || p.mayHaveDisabled(other) }
	return p.canDisable() && p.Pool.Count(out) == 0 && !p.Now.Before(p.Ledger.disableMayLandUntil) && p.whyOthersAreUnwell(m) == ""
}

func (p Planner) mayHaveDisabled(m lb.Member) bool {
	return p.OnOVN() && (m.TakenOut() || p.Ledger.entries[m.ID].disabled.sent)
}

// reachOf says whether traffic gets to a member that is disabled or returning.
func (p Planner) reachOf(m lb.Member) verdict.Reach {
	if p.WatchTellsMembersApart() {
		return p.Verdicts.Of(m.ID).Reach
	}
	return p.Ledger.entries[m.ID].disabled.sampled
}

// EndUnsafeDisable enables a member that is not safe to keep out, or that is not out after all.
func (p Planner) EndUnsafeDisable() *rule.Decision {
	if p.BalancerInError() {
		return nil
	}
	for _, m := range p.Pool.Select(p.mayHaveDisabled) {
		if kind, why := p.whyDisableMustEnd(m); why != "" && p.mayPutBack(m) {
			d := p.putBack(m, p.disabledFor(m), kind, why)
			d.SkipFullRead, d.FromWatch = true, true
			return d.ToRestoreService()
		}
	}
	return nil
}

// disabledFor returns the cause for which we have, or may have, disabled the member.
func (p Planner) disabledFor(m lb.Member) cause {
	if c := p.causeOf(m); c != nil {
		return c
	}
	return p.Ledger.entries[m.ID].cause
}

func (p Planner) whyDisableMustEnd(m lb.Member) (putBackKind, string) {
	terms, reach := p.disabledFor(m).terms(), p.reachOf(m)
	// The provider's agent records ERROR once OVN has dropped the member, which may have been too briefly for us to see.
	wasOut := reach.Left || m.Health == lb.Down
	switch {
	case p.Leaving:
		return terms.over, WhyLeaving
	case !m.Disabled || m.InError():
		return terms.over, "it is not clear whether it is disabled"
	case reach.Strays() && !wasOut && slices.Equal(p.Ledger.entries[m.ID].disabled.membersThen, memberIDs(p.Pool)):
		return terms.ignored, "traffic still reaches it. This OVN provider ignores a disable, and lbhealth sends no more; its releases from 3.1.1 on honour one, except 4.0.0"
	case reach.Strays():
		return terms.strayed, "it has come back into rotation by itself"
	}
	return terms.needed, p.whyOthersAreUnwell(m)
}

// whyOthersAreUnwell is empty while the others can do without m. Silence counts here: it may be our own, but then nobody looks after m.
func (p Planner) whyOthersAreUnwell(m lb.Member) string {
	for _, other := range p.Pool.Members {
		if other.ID != m.ID && !other.Disabled && p.VerdictOn(other).State == verdict.Failing {
			return p.Name(other) + " fails too"
		}
	}
	others := p.othersInRotation(m)
	if len(others) == 0 {
		return "no other member that stays is in rotation"
	}
	if p.WatchTellsMembersApart() && p.Verdicts.Current(p.Now) && !slices.ContainsFunc(others, p.answers) {
		return "no other member answers"
	}
	return ""
}

// nextLookAtDisabled returns when an enable is due again, or zero.
func (p Planner) nextLookAtDisabled() time.Duration {
	for _, m := range p.Pool.Select(p.mayHaveDisabled) {
		if _, why := p.whyDisableMustEnd(m); why != "" {
			return max(p.Ledger.entries[m.ID].putBacks.Next.Sub(p.Now), soonestEnableRetry)
		}
	}
	return 0
}
