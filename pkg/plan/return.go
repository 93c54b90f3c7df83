package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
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
	// A write that has not helped is repeated after this long, doubling.
	firstRefreshRetry = 5 * time.Second
	// returnMargin is allowed for Octavia, on top of the monitor's time to readmit.
	returnMargin = 15 * time.Second
)

// returnWrites is what this process has done for one returning member.
type returnWrites struct {
	// since is when it was first seen returning.
	since time.Time
	// offline is whether Octavia last showed it as OFFLINE.
	offline bool
	// enabledAgain is set from a repeated enable until the listener's update after it.
	enabledAgain bool
	// refreshes counts the listener's updates that can be counted on.
	refreshes              int
	tries                  int
	nextRefresh, nextUntag time.Time
}

// saw starts the writes afresh when the provider's record of the member changes.
func (w *returnWrites) saw(now time.Time, m lb.Member) {
	if offline := m.Health == lb.Offline; offline != w.offline || !m.Returning() {
		*w = returnWrites{since: w.since, offline: offline}
	}
	mark(&w.since, now, m.Returning())
}

// tookReturn notes a repeated enable, an update of the listener, or the removal of the tag.
func (p *Progress) tookReturn(now time.Time, d Decision, err error) {
	p.editSwitching(d.subject, func(w *switching) {
		if w.back.enabledAgain = d.Step.Member.Returning(); w.back.enabledAgain {
			return
		}
		next := now.Add(min(doubled(firstRefreshRetry, w.back.tries), longestDrainRetry))
		w.back.tries++
		if d.Step.Action != lb.UpdateListener {
			w.back.nextUntag = next
			return
		}
		if w.back.nextRefresh = next; err == nil && (!w.back.offline || p.projected) {
			w.back.refreshes++
		}
	})
}

// isBack reports whether traffic has reached a returning member.
func (s *situation) isBack(m lb.Member) bool {
	return s.reachOf(m).Back() || s.Progress.projected && s.Progress.switching[m.ID].back.refreshes > 0
}

// returning leaves out a member that somebody has disabled since.
func returning(m lb.Member) bool { return m.Returning() && !m.Disabled }

// awaitsRefresh is false for a disabled listener, which the update would enable.
func (s *situation) awaitsRefresh(m lb.Member) bool {
	return returning(m) && !s.isBack(m) && s.Progress.switching[m.ID].back.refreshes < refreshesWanted && !s.Snapshot.ListenerDisabled
}

// returnUnrefreshed makes an enable take effect.
func returnUnrefreshed(s *situation) *Decision {
	for _, m := range s.members(s.awaitsRefresh) {
		if s.Snapshot.Provisioning != lb.Failed && !s.Now.Before(s.Progress.switching[m.ID].back.nextRefresh) {
			d := act(lb.MemberReturning, lb.Step{Action: lb.UpdateListener, ListenerID: s.Snapshot.ListenerID},
				"update the listener, for OVN to put %s back in rotation", s.name(m)).urgently()
			if m.Health == lb.Offline && !s.Progress.switching[m.ID].back.enabledAgain && !s.Progress.projected {
				d = act(lb.MemberReturning, lb.Step{Action: lb.UpdateMember, Member: m}, "enable %s again, as it still shows OFFLINE", s.name(m)).urgently()
			}
			d.Immediate, d.watched, d.subject = true, true, m.ID
			return d
		}
	}
	return nil
}

// returnOver removes the tag once traffic has reached the member, or cannot be expected to.
func returnOver(s *situation) *Decision {
	for _, m := range s.members(lb.Member.Returning) {
		reason, message := lb.MemberReturned, "%s gets new connections again"
		switch {
		case m.Disabled || s.Now.Before(s.Progress.switching[m.ID].back.nextUntag):
			continue // a write would repeat the disable
		case s.isBack(m):
		case s.returnOverdue(m) && !s.stuckOut(m) && !s.awaitsRefresh(m) && s.Verdicts.Of(m.ID).State != verdict.Well:
			reason, message = lb.MemberReturning, "stop waiting for traffic to reach %s: it is down, or cannot be told from the others"
		default:
			continue
		}
		m.Tags = withoutOurTags(m)
		d := act(reason, lb.Step{Action: lb.UpdateMember, Member: m}, message, s.name(m))
		d.watched, d.subject = true, m.ID
		return d
	}
	return nil
}

// returnAwaited waits for traffic to reach a member, and says what to do if none does.
func returnAwaited(s *situation) *Decision {
	i := slices.IndexFunc(s.pool.Members, returning)
	if i < 0 {
		return nil
	}
	m, after := s.pool.Members[i], pollAgain
	if s.stuckOut(m) {
		return block(lb.MemberStuckOut, lookAgain, "%s is enabled again, but the OVN provider sends it no traffic. "+
			"Delete the member, which CAPO then makes anew: openstack loadbalancer member delete %.64s %.64s", s.name(m), s.pool.ID, m.ID)
	}
	if s.returnOverdue(m) {
		after = endpointPoll
	}
	return wait(lb.MemberReturning, after, "waiting for traffic to reach %s", s.name(m))
}

func (s *situation) returnTakes() time.Duration {
	if s.monitor == nil {
		return returnMargin
	}
	return min(tuning.Predict(lb.OVN, s.monitor.Settings, 0).Readmit, time.Hour) + returnMargin
}

func (s *situation) returnOverdue(m lb.Member) bool {
	return s.elapsed(s.Progress.switching[m.ID].back.since) >= s.returnTakes()
}

// stuckOut reports whether no traffic reaches a member that should get some. One that the monitor keeps out shows as ERROR.
func (s *situation) stuckOut(m lb.Member) bool {
	v := s.Verdicts.Of(m.ID)
	longWell := v.State == verdict.Well && s.elapsed(v.Since) >= s.returnTakes()
	return s.returnOverdue(m) && !s.isBack(m) && (m.Health == lb.Offline || s.reachOf(m).Left && (longWell || m.Healthy()))
}

func (s *situation) returnNeedsSample() bool {
	return !s.watchTellsApart() && s.pool.Count(func(m lb.Member) bool { return returning(m) && !s.isBack(m) }) > 0
}

// nextLookAtReturns returns when an update of the listener is due, or zero.
func (s *situation) nextLookAtReturns() time.Duration {
	if s.Snapshot.Provisioning == lb.Failed {
		return 0
	}
	for _, m := range s.members(s.awaitsRefresh) {
		return max(s.Progress.switching[m.ID].back.nextRefresh.Sub(s.Now), time.Second)
	}
	return 0
}
