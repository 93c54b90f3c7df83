package rotation

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

const (
	// A tenant's servers decide who looks like an outlier. So the pause before the next
	// try triples with each one in the last hour, which allows about eight an hour.
	firstAsidePause, asideWindow = 2 * time.Second, time.Hour
	// A member comes back once it has been well for this long, doubling with each of its own tries in that hour.
	firstWellFor, longestWellFor = 5 * time.Second, 5 * time.Minute
	// No new connection reaches a backup, so one that we have lost comes back after this long, doubling likewise.
	firstUnseenFor, longestUnseenFor = 30 * time.Second, 30 * time.Minute
	// OVN does not probe a disabled member, so it cannot tell of a restart. The first try comes sooner there.
	firstUnseenOnOVN = 10 * time.Second
)

// outlier is the cause of a member that fails while the watch proves every other well. It is set aside.
type outlier struct{}

// aside is one try at that.
type aside struct {
	at     time.Time
	member string
}

func (outlier) terms() terms {
	return terms{
		tag: lb.SetAsideTag, takeOut: lb.SetAside,
		over:       putBackKind{lb.PutBack, lb.MemberPutBack},
		needed:     putBackKind{lb.PutBack, lb.MemberPutBack},
		strayed:    putBackKind{lb.PutBackInTrouble, lb.StrayTraffic},
		ignored:    putBackKind{lb.PutBackIgnored, lb.WriteFailed},
		firstRetry: 3 * time.Second, fromWatch: true,
		name: func(p Planner, m lb.Member) string { return p.Name(m) },
	}
}

func (outlier) wantsOut(p Planner) []lb.Member {
	// Where changes fail or are slow, so may the write that puts it back be. A widened probe is narrowed first.
	quickUndo := !p.Suspended && !p.SlowChanges
	allowed := p.Tuning() && p.Want.EjectOutliers && quickUndo && !record.IsWidened(p.Monitor) && p.Snapshot.HasTags()
	if !allowed || !p.Verdicts.Current(p.Now) || p.Now.Before(p.Ledger.nextAside()) {
		return nil
	}
	return p.Pool.Select(func(m lb.Member) bool { return m.ID == p.Verdicts.Outlier && p.worthSettingAside(m) })
}

func (p Planner) worthSettingAside(m lb.Member) bool {
	if !p.OnOVN() && !p.VerdictOn(m).Listens {
		return false // HAProxy passes its connections on, and the monitor ejects it
	}
	// The pool may have gained a member since the watch gave its verdicts.
	doubtful := func(other lb.Member) bool {
		return other.ID != m.ID && (p.isAside(other) || !other.Disabled && p.VerdictOn(other).State != verdict.Well)
	}
	// A member that Octavia shows as failing counts as out, even if traffic reaches it. If we disabled it, OVN provider 8.0.0 would never put it back.
	inRotation := !m.Backup && !m.Disabled && !m.Failing() || m.SetAside() && m.InError()
	return inRotation && p.Pool.Count(doubtful) == 0 && len(p.othersInRotation(m)) > 0
}

func (outlier) explain(p Planner, m lb.Member) (lb.Reason, string) {
	return lb.MemberSetAside, rule.Say("set %s aside, as it fails (%s) while all others are well", p.Name(m), p.VerdictOn(m).Problem())
}

// HAProxy turns to a backup only when the others all fail its check, which under TCP sick ones pass.
func (outlier) whyNeeded(p Planner, m lb.Member) string {
	for _, other := range p.Pool.Members {
		v := p.VerdictOn(other)
		if other.ID != m.ID && !other.Backup && !other.Disabled && v.State == verdict.Failing && !p.Vanished(v) {
			return p.Name(other) + " fails too"
		}
	}
	switch {
	case p.Pool.Emptied():
		return "" // failing open comes first
	case p.onlyItMayAnswer(m):
		return "no other member answers"
	case len(p.othersInRotation(m)) == 0:
		return "no other member that stays is in rotation"
	}
	return ""
}

// onlyItMayAnswer reports whether no other member answers, while m may. Their silence is no evidence against them, but nor
// do they prove well. If m is silent too and the load balancer accepts no connection, the fault is likely the amphora's.
func (p Planner) onlyItMayAnswer(m lb.Member) bool {
	if !p.Verdicts.Current(p.Now) || p.BalancerSilent() {
		return false
	}
	own := p.VerdictOn(m)
	mayAnswer := p.setAsideByThisProcess(m) && (!own.Connected() || !own.Silent)
	return (mayAnswer || p.Verdicts.Accepting) && !slices.ContainsFunc(p.othersInRotation(m), p.answers)
}

func (p Planner) setAsideByThisProcess(m lb.Member) bool {
	return p.Ledger.entries[m.ID].cause == outlier{}
}

func (outlier) whyOver(p Planner, m lb.Member) string {
	e := p.Ledger.entries[m.ID]
	switch {
	case p.setAsideByThisProcess(m) && e.puttingBack:
		return cmp.Or(e.why, "an earlier try failed") // a restore gives no reason
	case !p.Want.EjectOutliers && !p.Want.GuardOnly:
		return "ejectOutliers is off"
	case p.Verdicts == nil:
		return "" // this is a one-shot command, and the controller may be watching it
	case !p.setAsideByThisProcess(m):
		return "the process that set it aside has ended"
	case m.Disabled && p.Want.Drain && p.Departing(m):
		return "" // this stands for its drain, whose write would be a second disable
	}
	switch v := p.Verdicts.Of(m.ID); {
	case v.State.SeemsWell():
		// A write before the monitor has readmitted it would reload HAProxy, which then counts from the start.
		wellFor := max(lb.Doubled(firstWellFor, e.asides, longestWellFor), p.ReadmissionTakes(m))
		if p.Verdicts.Current(p.Now) && p.Since(v.Since) >= wellFor {
			return "it is well again"
		}
	case m.Failing() && (v.Silent || !v.Connected()):
		// Its connection may not outlive the fault, and the monitor sees a repair without one.
		return "the monitor has ejected it, and will readmit it"
	case !v.Connected() && p.Since(lb.Later(e.at, v.LostAt)) >= p.unseenFor(e.asides):
		return "it cannot be watched while it is out of rotation"
	}
	if p.Since(lb.Later(e.at, p.Verdicts.SteadyAt)) >= firstUnseenFor {
		return "lbhealth is too busy to watch it"
	}
	return ""
}

func (p Planner) unseenFor(earlierTries int) time.Duration {
	if p.OnOVN() && earlierTries == 0 {
		return firstUnseenOnOVN
	}
	return lb.Doubled(firstUnseenFor, earlierTries, longestUnseenFor)
}

func (outlier) recordWrite(l *Ledger, e *entry, now time.Time, m lb.Member, err error) {
	if !m.SetAside() {
		return
	}
	l.asides, e.asides = slices.DeleteFunc(l.asides, func(a aside) bool { return now.Sub(a.at) >= asideWindow }), 0
	for _, a := range l.asides {
		if a.member == m.ID {
			e.asides++
		}
	}
	l.asides, l.asideRefused = append(l.asides, aside{now, m.ID}), errors.Is(err, lb.ErrRefused)
}

// nextAside returns the time before which no member is set aside.
func (l *Ledger) nextAside() time.Time {
	if len(l.asides) == 0 {
		return time.Time{}
	}
	pause := firstAsidePause
	for range len(l.asides) - 1 {
		pause = min(3*pause, asideWindow)
	}
	if l.asideRefused {
		pause = asideWindow
	}
	return l.asides[len(l.asides)-1].at.Add(pause)
}
