package rotation

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Some OVN providers accept an enable and leave the member out, until the listener is updated.
// So a return takes three writes: enable the member and tag it as returning, update the
// listener, and remove the tag once traffic has reached the member. Any process can finish one.
//
// Those providers skip a member that they have on record as OFFLINE. That record lasts from the
// disable until their agent has seen OVN stop probing the member, which takes long if the agent is
// busy. So only an update that is made after that can be counted on.
//
// On later providers a late event of that agent's can record OFFLINE after the enable. An update of the listener
// then drops the member for good, and a second enable mends that. So while it shows OFFLINE, an enable goes before each update.

const (
	// The listener is updated a second time, as Octavia's status may be older than the provider's record.
	refreshesWanted = 2
	// A write that has not helped is repeated after this long. That doubles only if Octavia accepted the last try.
	firstRefreshRetry = 5 * time.Second
	// returnMargin is allowed for Octavia, on top of the monitor's time to readmit.
	returnMargin = 15 * time.Second
)

// returning is what this process has done for one returning member.
type returning struct {
	// since is when it was first seen returning.
	since time.Time
	// offline is whether Octavia last showed it as OFFLINE.
	offline bool
	// enabledAgain is set from a repeated enable until the listener's update after it.
	enabledAgain bool
	// refreshes counts the listener's updates that can be counted on.
	refreshes int
	// refresh paces the listener's updates, and untag the removal of the tag.
	refresh, untag rule.Backoff
	// assumedBack is set by AssumeReturned.
	assumedBack bool
}

// recordObservation starts the writes afresh when the provider's record of the member changes.
func (r *returning) recordObservation(now time.Time, m lb.Member) {
	if offline := m.Health == lb.Offline; offline != r.offline || !m.Returning() {
		*r = returning{since: r.since, offline: offline}
	}
	lb.TrackSince(&r.since, now, m.Returning())
}

func (r *returning) recordWrite(now time.Time, intent lb.Intent, err error) {
	r.enabledAgain = intent == lb.EnableAgain
	switch intent {
	case lb.RefreshListener:
		if err != nil {
			r.refresh.Next = now.Add(firstRefreshRetry)
			return
		}
		if r.refresh.Tried(now, firstRefreshRetry); !r.offline {
			r.refreshes++
		}
	case lb.ConfirmReturn, lb.GiveUpReturn:
		r.untag.Tried(now, firstRefreshRetry)
	}
}

// AssumeReturned takes traffic to have reached a returning member.
func (l *Ledger) AssumeReturned(id string) {
	l.edit(id, func(e *entry) { e.returning.assumedBack = true })
}

// isBack reports whether traffic has reached a returning member.
func (p Planner) isBack(m lb.Member) bool { return p.reachOf(m).Back() || p.returnOf(m).assumedBack }

func (p Planner) returnOf(m lb.Member) returning { return p.Ledger.entries[m.ID].returning }

// isReturning leaves out a member that somebody has disabled since.
func isReturning(m lb.Member) bool { return m.Returning() && !m.Disabled }

// needsRefresh is false for a disabled listener, which the update would enable.
func (p Planner) needsRefresh(m lb.Member) bool {
	// If the member stays out, Octavia's status may have been too old to count on.
	wanted := p.returnOf(m).refreshes < refreshesWanted || p.stuckOut(m)
	return isReturning(m) && !p.isBack(m) && wanted && !p.Snapshot.ListenerDisabled
}

func (p Planner) needsFirstRefresh(m lb.Member) bool {
	return p.needsRefresh(m) && p.returnOf(m).refreshes == 0 && !p.stuckOut(m)
}

// ContinueReturn makes an enable take effect.
func (p Planner) ContinueReturn() *rule.Decision {
	for _, m := range p.Pool.Select(p.needsRefresh) {
		r := p.returnOf(m)
		if p.BalancerInError() || !r.refresh.Due(p.Now) {
			continue
		}
		d := rule.Act(lb.RefreshListener, lb.Changing, lb.Step{Subject: m.ID, ListenerID: p.Snapshot.ListenerID},
			"update the listener, for OVN to put %s back in rotation", p.Name(m))
		if (m.Health == lb.Offline || p.stuckOut(m)) && !r.enabledAgain {
			d = updateMember(lb.EnableAgain, lb.Changing, m, "enable %s again, as it is still out", p.Name(m))
		}
		d.SkipFullRead, d.FromWatch = true, true
		return d.ToRestoreService()
	}
	return nil
}

// EndReturn removes the tag once traffic has reached the member, or cannot be expected to.
// A member that somebody has disabled since keeps it, as the write would repeat the disable.
func (p Planner) EndReturn() *rule.Decision {
	for _, m := range p.Pool.Select(isReturning) {
		var d *rule.Decision
		switch {
		case !p.returnOf(m).untag.Due(p.Now):
			continue
		case p.isBack(m):
			d = updateMember(lb.ConfirmReturn, lb.MemberPutBack, tagged(m), "%s gets new connections again", p.Name(m))
		case p.returnOverdue(m) && !p.stuckOut(m) && !p.needsRefresh(m) && p.Verdicts.Of(m.ID).State != verdict.Well:
			d = updateMember(lb.GiveUpReturn, lb.Changing, tagged(m), "stop waiting for traffic to reach %s: it is down, or cannot be told from the others", p.Name(m))
		default:
			continue
		}
		d.FromWatch = true
		return d
	}
	return nil
}

// WaitForReturn waits for traffic to reach a member, and says what to do if none does.
func (p Planner) WaitForReturn() *rule.Decision {
	i := slices.IndexFunc(p.Pool.Members, isReturning)
	if i < 0 {
		return nil
	}
	m, after := p.Pool.Members[i], rule.PollAgain
	if p.stuckOut(m) {
		return rule.Block(lb.MemberStuckOut, rule.LookAgain, "%s is enabled again, but the OVN provider sends it no traffic. "+
			"Delete the member, which CAPO then makes anew: openstack loadbalancer member delete %.64s %.64s", p.Name(m), p.Pool.ID, m.ID)
	}
	if p.returnOverdue(m) {
		after = rule.AskEndpointAgain
	}
	return rule.Wait(rule.Others, lb.Changing, after, "waiting for traffic to reach %s", p.Name(m))
}

func (p Planner) returnTakes() time.Duration {
	if p.Monitor == nil {
		return returnMargin
	}
	return min(tuning.Predict(lb.OVN, p.Monitor.Settings, 0).Readmit, time.Hour) + returnMargin
}

func (p Planner) returnOverdue(m lb.Member) bool {
	return p.Since(p.returnOf(m).since) >= p.returnTakes()
}

// stuckOut reports whether no traffic reaches a member that should get some. One that the monitor keeps out shows as ERROR.
func (p Planner) stuckOut(m lb.Member) bool {
	v := p.Verdicts.Of(m.ID)
	longWell := v.State == verdict.Well && p.Since(v.Since) >= p.returnTakes()
	return p.returnOverdue(m) && !p.isBack(m) && (m.Health == lb.Offline || p.reachOf(m).Left && (longWell || m.Healthy()))
}

func (p Planner) returnNeedsSample() bool {
	return !p.WatchTellsMembersApart() && p.Pool.Count(func(m lb.Member) bool { return isReturning(m) && !p.isBack(m) }) > 0
}

// nextLookAtReturns returns when an update of the listener is due, or zero.
func (p Planner) nextLookAtReturns() time.Duration {
	if i := slices.IndexFunc(p.Pool.Members, p.needsRefresh); i >= 0 && !p.BalancerInError() {
		return max(p.returnOf(p.Pool.Members[i]).refresh.Next.Sub(p.Now), time.Second)
	}
	return 0
}
