package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// OVN has no backups, so there the member reconciler takes a member out by disabling it.
// This file and return.go hold what that asks for beyond the rules of drain.go and outlier.go:
//
//   - A disabled member cannot step in. So one at most is out, and only while a controller minds it.
//   - No API tells the provider's release. Some ignore a disable, and some undo it at the pool's next change.
//   - On those, a member that is disabled twice stays out for good.

// A request that got no reply may still be carried out for this long.
const disableMayLandFor = 3 * time.Minute

// switching is what this process knows of one member that it may have disabled, or that is returning.
type switching struct {
	// sent is set from a disable that may have happened until the member is seen returning.
	sent bool
	// membersThen holds the pool's member ids at that time.
	membersThen []string
	// sampled is what the samples of the endpoint say, for when the watch cannot.
	sampled verdict.Reach
	back    returnWrites
}

// editSwitching makes a new map, as Foresee shares the old one.
func (p *Progress) editSwitching(id string, edit func(*switching)) {
	all := map[string]switching{}
	maps.Copy(all, p.switching)
	w := all[id]
	edit(&w)
	all[id], p.switching = w, all
}

// sawSwitching follows each member from its disable to the end of its return, and then forgets it.
func (p *Progress) sawSwitching(now time.Time, pool lb.Pool) {
	was := p.switching
	p.switching, p.pool = nil, pool
	for _, m := range pool.Members {
		if !m.Disabled && !m.Returning() && !was[m.ID].sent {
			continue
		}
		if m.Disabled && was[m.ID].sent {
			p.disableMayLandUntil = time.Time{}
		}
		p.editSwitching(m.ID, func(w *switching) {
			*w = was[m.ID]
			w.sent = w.sent && !m.Returning()
			w.sampled.Follow(m, pool, now)
			w.back.saw(now, m)
		})
	}
}

// sampledReach notes whom a sample of the endpoint has reached.
func (p *Progress) sampledReach(now time.Time, answers []lb.Answer) {
	byMember, answered := p.pool.MembersAnswering(answers), 0
	for _, own := range byMember {
		answered += len(own)
	}
	for id := range p.switching {
		if hit := len(byMember[id]) > 0; hit || answered >= smallSample {
			p.editSwitching(id, func(w *switching) { w.sampled.Note(now, hit) })
		}
	}
}

// tookSwitch notes a disable, or the enable that undoes one.
func (p *Progress) tookSwitch(now time.Time, d Decision, err error) {
	m, refused := d.Step.Member, errors.Is(err, lb.ErrRefused)
	p.cannotDisable = p.cannotDisable || refused || d.Reason == lb.DrainFailed || d.Reason == lb.SetAsideFailed
	switch {
	case refused:
		p.editSwitching(m.ID, func(w *switching) { w.sent = false })
	case m.Disabled && !errors.Is(err, lb.ErrDenied):
		p.disableMayLandUntil = now.Add(disableMayLandFor)
		p.editSwitching(m.ID, func(w *switching) { w.sent, w.membersThen = true, memberIDs(p.pool) })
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

// disables reports whether members are taken out by disabling them.
func (s *situation) disables() bool { return s.Want.Model == lb.OVN }

// everDisables is false for a one-shot command, which could not put the member back, and once the provider has failed us.
func (s *situation) everDisables() bool {
	return (s.Verdicts != nil || s.Progress.projected) && !s.Progress.cannotDisable && s.Snapshot.APIMinor >= tagsSince
}

// mayDisable reports whether the member may be disabled now. That is never so for one that is, or may be, already.
func (s *situation) mayDisable(m lb.Member) bool {
	out := func(other lb.Member) bool { return other.Disabled || other.Returning() || s.mayHaveDisabled(other) }
	return s.everDisables() && s.pool.Count(out) == 0 && !s.Now.Before(s.Progress.disableMayLandUntil) && s.whyOthersAreUnwell(m) == ""
}

func (s *situation) mayHaveDisabled(m lb.Member) bool {
	return s.disables() && (m.TakenOut() || s.Progress.switching[m.ID].sent)
}

// reachOf says whether traffic gets to a member that is disabled or returning.
func (s *situation) reachOf(m lb.Member) verdict.Reach {
	if s.watchTellsApart() {
		return s.Verdicts.Of(m.ID).Reach
	}
	return s.Progress.switching[m.ID].sampled
}

func (s *situation) watchTellsApart() bool { return s.Verdicts != nil && len(s.Verdicts.Members) > 0 }

// disableMustEnd enables a member that is not safe to keep out, or that is not out after all.
func disableMustEnd(s *situation) *Decision {
	if s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	for _, m := range s.members(s.mayHaveDisabled) {
		reason, why := s.whyDisableMustEnd(m)
		if why == "" || s.Now.Before(s.nextEnable(m)) || s.triedToEnable(m) {
			continue
		}
		d := s.undrain(m, reason).urgently()
		d.Message += ", as " + say("%s", why)
		d.Immediate, d.watched, d.outlier, d.because = true, true, s.wasOutlier(m), why
		return d
	}
	return nil
}

func (s *situation) wasOutlier(m lb.Member) bool {
	w := s.Progress.memberWrites[m.ID].aside
	return m.SetAside() || !m.Drained() && (w.held || w.returning)
}

func (s *situation) nextEnable(m lb.Member) time.Time {
	w := s.Progress.memberWrites[m.ID]
	return later(w.nextUndo, w.aside.nextReturn)
}

func (s *situation) triedToEnable(m lb.Member) bool {
	w := s.Progress.memberWrites[m.ID]
	return (w.undoing || w.aside.returning) && slices.Contains(s.Progress.pass.members, m.ID)
}

func (s *situation) whyDisableMustEnd(m lb.Member) (reason lb.Reason, why string) {
	undone, unsafe, failed := lb.DrainUndone, lb.LastMemberDrained, lb.DrainFailed
	if s.wasOutlier(m) {
		undone, unsafe, failed = lb.MemberPutBack, lb.MemberPutBack, lb.SetAsideFailed
	}
	reach, own := s.reachOf(m), s.Progress.switching[m.ID]
	switch {
	case s.Leaving:
		return undone, whyLeaving
	case !m.Disabled || m.Provisioning == lb.Failed:
		return undone, "it is not clear whether it is disabled"
	case reach.Strays() && !reach.Left && slices.Equal(own.membersThen, memberIDs(s.pool)):
		return failed, "traffic still reaches it. This OVN provider ignores a disable, and lbhealth sends no more; its releases from 3.1.1 on honour one, except 4.0.0"
	case reach.Strays():
		return lb.StrayTraffic, "it has come back into rotation by itself"
	}
	return unsafe, s.whyOthersAreUnwell(m)
}

// whyOthersAreUnwell is empty while the others can do without m. Silence counts here: it may be our own, but then nobody minds m.
func (s *situation) whyOthersAreUnwell(m lb.Member) string {
	for _, other := range s.pool.Members {
		if other.ID != m.ID && !other.Disabled && s.verdictOn(other).State == verdict.Failing {
			return s.name(other) + " fails too"
		}
	}
	others := s.othersInRotation(m)
	if len(others) == 0 {
		return "no other member that stays is in rotation"
	}
	if s.watchTellsApart() && s.Verdicts.Current(s.Now) && !slices.ContainsFunc(others, s.answers) {
		return "no other member answers"
	}
	return ""
}

// nextLookAtDisabled returns when an enable is due again, or zero.
func (s *situation) nextLookAtDisabled() time.Duration {
	for _, m := range s.members(s.mayHaveDisabled) {
		if _, why := s.whyDisableMustEnd(m); why != "" {
			return max(s.nextEnable(m).Sub(s.Now), firstReturnRetry)
		}
	}
	return 0
}
