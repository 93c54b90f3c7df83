package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// The rules of this file are the member reconciler's second half. They set aside a
// member that fails while the watch proves every other well, and put it back. It
// becomes a backup, so even if we die straight after, HAProxy turns to it when the others fail.
// On OVN it is disabled: see disable.go.

const (
	// A tenant's servers decide who looks like an outlier. So the pause before the next
	// try triples with each one in the last hour, which allows about eight an hour.
	firstAsidePause, asideWindow = 2 * time.Second, time.Hour
	// Putting one back is repeated after this long. It doubles only if Octavia accepted the last try.
	firstReturnRetry = 3 * time.Second
	// A member comes back once it has been well for this long, doubling with each of its own tries in that hour.
	firstWellFor, longestWellFor = 5 * time.Second, 5 * time.Minute
	// No new connection reaches a backup, so one that we have lost comes back after this long, doubling likewise.
	firstUnseenFor, longestUnseenFor = 30 * time.Second, 30 * time.Minute
	// OVN does not probe a disabled member, so it cannot tell of a restart. The first try comes sooner there.
	firstUnseenOnOVN = 10 * time.Second
)

// aside is a try at setting a member aside.
type aside struct {
	at     time.Time
	member string
}

// asideWrites is what this process has asked for one outlier.
type asideWrites struct {
	// held is set while the latest write set it aside, and returning while the latest put it back.
	held, returning bool
	// at is the time of that write.
	at time.Time
	// repeats counts the earlier tries in the hour before it was set aside.
	repeats int
	// returns counts the tries at putting it back that Octavia accepted, and why is the reason of the latest.
	returns    int
	nextReturn time.Time
	why        string
}

// tookOutlier notes a write to an outlier.
func (p *Progress) tookOutlier(now time.Time, d Decision, err error) {
	m := d.Step.Member
	w := p.memberWrites[m.ID]
	if m.SetAside() {
		p.asides = slices.DeleteFunc(slices.Clone(p.asides), func(a aside) bool { return now.Sub(a.at) >= asideWindow })
		w.aside = asideWrites{held: true, at: now}
		for _, a := range p.asides {
			if a.member == m.ID {
				w.aside.repeats++
			}
		}
		p.asides, p.asideRefused = append(p.asides, aside{now, m.ID}), errors.Is(err, lb.ErrRefused)
	} else {
		returns := w.aside.returns
		w.aside = asideWrites{returning: true, at: now, returns: returns, nextReturn: now.Add(firstReturnRetry), why: d.because}
		if err == nil {
			w.aside.returns, w.aside.nextReturn = returns+1, now.Add(min(doubled(firstReturnRetry, returns), longestDrainRetry))
		}
	}
	p.wrote(m.ID, w)
}

// nextAside returns the time before which no member is set aside.
func (p *Progress) nextAside() time.Time {
	if len(p.asides) == 0 {
		return time.Time{}
	}
	pause := firstAsidePause
	for range len(p.asides) - 1 {
		pause = min(3*pause, asideWindow)
	}
	if p.asideRefused {
		pause = asideWindow
	}
	return p.asides[len(p.asides)-1].at.Add(pause)
}

// verdictOn returns what the watch says of a member just now.
func (s *situation) verdictOn(m lb.Member) verdict.Member {
	if !s.Verdicts.Current(s.Now) {
		return verdict.Member{ID: m.ID}
	}
	return s.Verdicts.Of(m.ID)
}

// outlierInRotation sets aside a member that fails while every other is proved well.
func outlierInRotation(s *situation) *Decision {
	// Where changes fail or are slow, so may the write that puts it back be. A widened probe is narrowed first.
	quickUndo := !s.Suspended && !s.Now.Before(s.Progress.slowUntil)
	allowed := s.tuning() && s.Want.EjectOutliers && quickUndo && !isWidened(s.monitor) && s.Snapshot.APIMinor >= tagsSince
	if !allowed || !s.Verdicts.Current(s.Now) || s.Now.Before(s.Progress.nextAside()) {
		return nil
	}
	i := slices.IndexFunc(s.pool.Members, func(m lb.Member) bool { return m.ID == s.Verdicts.Outlier })
	if i < 0 {
		return nil
	}
	m := s.pool.Members[i]
	if s.Want.Model != lb.OVN && !s.verdictOn(m).Listens {
		return nil // HAProxy passes its connections on, and the monitor ejects it
	}
	// The pool may have gained a member since the watch gave its verdicts.
	doubtful := func(other lb.Member) bool {
		return other.ID != m.ID && (s.isAside(other) || !other.Disabled && s.verdictOn(other).State != verdict.Well)
	}
	// One in ERROR shows a write that was never applied.
	inRotation := !m.Backup && !m.Disabled && !m.Failing() || m.SetAside() && m.Provisioning == lb.Failed
	if slices.ContainsFunc(s.pool.Members, doubtful) || !inRotation || len(s.othersInRotation(m)) == 0 {
		return nil
	}
	how := "a backup, used only if they are down"
	switch {
	case !s.disables():
		m.Backup = true
	case s.mayDisable(m):
		m.Disabled, how = true, "disabled"
	default:
		return nil
	}
	m.Tags = append(withoutOurTags(m), lb.SetAsideTag)
	d := act(lb.MemberSetAside, lb.Step{Action: lb.UpdateMember, Member: m},
		"set %s aside, as it fails (%s) while all others are well: it is now %s", s.name(m), s.verdictOn(m).Problem(), how)
	d.Immediate, d.watched, d.outlier = true, true, true
	return d
}

// outlierKeptOut puts a member back once there is no more reason to keep it aside.
func outlierKeptOut(s *situation) *Decision {
	if d := outlierNeeded(s); d != nil || s.Snapshot.Provisioning == lb.Failed {
		return d
	}
	for _, m := range s.members(s.mayPutBack) {
		if why := s.whyAsideIsNeedless(m); why != "" {
			d := s.putBack(m, why)
			// It must not hold up the rules after it, by waiting for Octavia or for a failover.
			if d = s.unlessHeldBack(d); d.Verdict == Act {
				return d
			}
		}
	}
	return nil
}

// outlierNeeded puts a member back that clients need.
func outlierNeeded(s *situation) *Decision {
	for _, m := range s.members(s.mayPutBack) {
		if why := s.whyAsideIsUnsafe(m); why != "" && s.Snapshot.Provisioning != lb.Failed {
			d := s.putBack(m, why).urgently()
			d.Immediate = true
			return d
		}
	}
	return nil
}

func (s *situation) putBack(m lb.Member, why string) *Decision {
	d := s.undrain(m, lb.MemberPutBack)
	if !s.disables() {
		d.Message = say("put %s back in rotation", s.name(m))
	}
	d.Message += ", as " + say("%s", why)
	d.watched, d.outlier, d.because = true, true, why
	return d
}

// isAside reports whether the member is set aside. After a change that ends in
// ERROR, the API shows the new values, and HAProxy keeps the old ones.
func (s *situation) isAside(m lb.Member) bool {
	return m.SetAside() || m.Provisioning == lb.Failed && !m.Drained() && s.Progress.memberWrites[m.ID].aside.returning
}

func (s *situation) mayPutBack(m lb.Member) bool {
	w := s.Progress.memberWrites[m.ID].aside
	triedInThisPass := w.returning && slices.Contains(s.Progress.pass.members, m.ID)
	return s.isAside(m) && !s.Now.Before(w.nextReturn) && !triedInThisPass
}

// othersInRotation returns the staying members that get the traffic while m is aside.
func (s *situation) othersInRotation(m lb.Member) []lb.Member {
	return s.members(func(other lb.Member) bool {
		return other.ID != m.ID && !other.Backup && !other.Disabled && !other.Failing() && !s.departing(other)
	})
}

// whyAsideIsUnsafe is empty while the others still serve. HAProxy turns to
// a backup only when they all fail its check, which under TCP sick ones pass.
func (s *situation) whyAsideIsUnsafe(m lb.Member) string {
	for _, other := range s.pool.Members {
		v := s.verdictOn(other)
		if other.ID != m.ID && !other.Backup && !other.Disabled && v.State == verdict.Failing && !s.vanished(v) {
			return s.name(other) + " fails too"
		}
	}
	if s.onlyHope(m) {
		return "no other member answers"
	}
	// An empty pool is for poolEmptied, where service comes first.
	if len(s.othersInRotation(m)) == 0 && !emptied(s.pool) {
		return "no other member that stays is in rotation"
	}
	return ""
}

// onlyHope reports whether no other member answers, while m may. Their silence is no evidence against them, but nor
// do they prove well. If m is silent too and the load balancer accepts no connection, the fault is likely the amphora's.
func (s *situation) onlyHope(m lb.Member) bool {
	if !s.Verdicts.Current(s.Now) || s.nothingGetsThrough() || emptied(s.pool) {
		return false
	}
	own, w := s.verdictOn(m), s.Progress.memberWrites[m.ID].aside
	mayAnswer := (w.held || w.returning) && (!own.Connected() || !own.Silent)
	return (mayAnswer || s.Verdicts.Accepting) && !slices.ContainsFunc(s.othersInRotation(m), s.answers)
}

func (s *situation) answers(m lb.Member) bool {
	v := s.verdictOn(m)
	return v.Connected() && !v.Silent
}

// whyAsideIsNeedless is empty while the member should stay aside.
func (s *situation) whyAsideIsNeedless(m lb.Member) string {
	w := s.Progress.memberWrites[m.ID].aside
	switch {
	case w.returning:
		return w.why
	case !s.Want.EjectOutliers && !s.Want.GuardOnly:
		return "ejectOutliers is off"
	case s.Verdicts == nil:
		return "" // this is a one-shot command, and the controller may be watching it
	case !w.held:
		return "the process that set it aside has ended"
	case m.Disabled && s.Want.Drain && s.departing(m):
		return "" // this stands for its drain, whose write would be a second disable
	}
	v := s.Verdicts.Of(m.ID)
	unseenSince := later(w.at, v.LostAt)
	switch {
	case v.State == verdict.Well || v.State == verdict.Refusing:
		if s.Verdicts.Current(s.Now) && s.elapsed(v.Since) >= max(min(doubled(firstWellFor, w.repeats), longestWellFor), s.readmissionTakes(m)) {
			return "it is well again"
		}
	case m.Failing() && (v.Silent || !v.Connected()):
		// Its connection may not outlive the fault, and the monitor sees a repair without one.
		return "the monitor has ejected it, and will readmit it"
	case !v.Connected() && s.elapsed(unseenSince) >= s.unseenFor(w.repeats):
		return "it cannot be watched while it is out of rotation"
	}
	if s.elapsed(later(w.at, s.Verdicts.SteadyAt)) >= firstUnseenFor {
		return "lbhealth is too busy to watch it"
	}
	return ""
}

func (s *situation) unseenFor(repeats int) time.Duration {
	if s.disables() && repeats == 0 {
		return firstUnseenOnOVN
	}
	return min(doubled(firstUnseenFor, repeats), longestUnseenFor)
}

// readmissionTakes is zero unless the monitor has ejected the member.
// A write before it has readmitted it would reload HAProxy, which then counts from the start.
func (s *situation) readmissionTakes(m lb.Member) time.Duration {
	if !m.Failing() || !s.pool.Monitor.Working() {
		return 0
	}
	return seconds(s.pool.Monitor.MaxRetries * s.pool.Monitor.Delay)
}

// putBackFirst puts an outlier back before a withdrawal, after which nothing would eject the
// others. Where the watch sees them answer, it does so when they fail, and service comes first.
func (s *situation) putBackFirst(d *Decision) *Decision {
	if !d.Urgent || d.Step.Action != lb.DeleteMonitor && !d.Opens() {
		return d
	}
	answering := s.pool.Count(func(m lb.Member) bool {
		state := s.verdictOn(m).State
		return !m.Backup && (state == verdict.Well || state == verdict.Refusing)
	})
	for _, m := range s.members(s.mayPutBack) {
		if answering == 0 {
			undo := s.putBack(m, "the monitor is about to go").urgently()
			undo.Immediate = d.Immediate
			return undo
		}
	}
	return d
}

// putBackMayBeNeeded returns the wait that takes the place of an optional write while a member is aside, or nil.
// Octavia makes one change at a time, so the write would hold up the put-back that clients may need at any moment.
func (s *situation) putBackMayBeNeeded(d *Decision) *Decision {
	repairs := slices.Contains([]lb.Reason{lb.PoolInError, lb.MonitorInError, lb.LeftPending, lb.MonitorMissing}, d.Reason)
	endsTrial := d.Reason == lb.TrialPassed || d.Reason == lb.Scouting && !d.scouted
	toMember := d.Step.Action == lb.UpdateMember || d.Step.Action == lb.UpdateListener
	for _, m := range s.members(s.isAside) {
		w := s.Progress.memberWrites[m.ID].aside
		// A drain is worth a short delay, unless the put-back is due already.
		drainWaits := d.Step.Member.Drained() && (w.returning || s.Now.Before(s.Progress.slowUntil))
		mayGo := repairs || endsTrial || toMember && !drainWaits
		if (w.held || w.returning) && !mayGo && !s.Want.Restore && d.Step.Member.ID != m.ID {
			return wait(lb.WaitingForPutBack, lookAgain, "%s is set aside, and no other change is made until it is back", s.name(m))
		}
	}
	return nil
}

// nextLookAtOutliers returns when putting a member back is due again, or zero. The watch announces all else.
func (s *situation) nextLookAtOutliers() time.Duration {
	for _, m := range s.members(s.isAside) {
		if w := s.Progress.memberWrites[m.ID].aside; w.returning {
			return max(w.nextReturn.Sub(s.Now), firstReturnRetry)
		}
	}
	return 0
}

func (s *situation) name(m lb.Member) string { return verdict.Name(m, s.pool, s.Cluster) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
