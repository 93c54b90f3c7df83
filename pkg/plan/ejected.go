package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// A new monitor starts every member at full health, whatever the old one knew. So before a swap, each member
// that is ejected becomes a backup. It gets no connection while another is up, and HAProxy turns to it if none is.

// ejectedInRotationSoon returns the write that keeps an ejected member out during the swap that is due, if there is one.
func (s *situation) ejectedInRotationSoon() *Decision {
	i := slices.IndexFunc(s.pool.Members, func(m lb.Member) bool {
		return m.Failing() && (!m.Backup || m.KeptOut() && inError(m))
	})
	if i < 0 || s.nobodyServes() || !s.monitor.Working() || s.Snapshot.APIMinor < tagsSince {
		return nil
	}
	m := s.pool.Members[i]
	m.Backup, m.Tags = true, append(withoutOurTags(m), lb.KeptOutTag)
	d := act(lb.Scouting, lb.Step{Action: lb.UpdateMember, Member: m}, "make %s a backup, as it is ejected and the swap would let it back in", s.name(m))
	d.subject = "keep out " + m.ID
	return d
}

// keptOutNeedlessly puts a member back once the monitor has had the time to judge it.
func keptOutNeedlessly(s *situation) *Decision {
	if s.monitor != nil && s.monitor.ID == s.Progress.pass.keptOutFor {
		return nil // its swap is about to start
	}
	// After a change that ends in ERROR, the API shows the new values, and HAProxy keeps the old ones.
	releaseFailed := func(m lb.Member) bool { return inError(m) && !m.Backup && m.ID == s.Progress.released }
	for _, m := range s.pool.Members {
		if releaseFailed(m) || m.KeptOut() && (s.Leaving || s.monitorHasJudged(m)) {
			return s.release(m, "the swap is over")
		}
	}
	return nil
}

// keptOutNeeded puts one back when the others serve none of our requests. HAProxy does not turn to a backup until it has ejected them all.
func keptOutNeeded(s *situation) *Decision {
	if !s.nobodyServes() || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	for _, m := range s.members(lb.Member.KeptOut) {
		if !slices.Contains(s.Progress.pass.members, m.ID) { // one try in a pass
			return s.release(m, "no other member serves").urgently()
		}
	}
	return nil
}

// nobodyServes reports whether our requests reach the load balancer, and none is served.
func (s *situation) nobodyServes() bool {
	latest, fresh := s.freshSample()
	hasRoute := s.Progress.everAnswered || s.Verdicts != nil && s.Verdicts.Accepting
	return fresh && hasRoute && !s.nothingGetsThrough() && !slices.ContainsFunc(latest.answers, lb.Answer.Served)
}

func (s *situation) release(m lb.Member, why string) *Decision {
	m.Backup, m.Tags = false, withoutOurTags(m)
	d := act(lb.Scouting, lb.Step{Action: lb.UpdateMember, Member: m}, "leave %s to the monitor again, as %s", s.name(m), why)
	d.subject = "release " + m.ID
	return d
}

func (s *situation) keptOutNeedsSample() bool {
	return s.phase() == Steady && s.pool.Count(lb.Member.KeptOut) > 0
}

// nextLookAtKeptOut keeps the endpoint asked, whatever else is being waited for.
func (s *situation) nextLookAtKeptOut() time.Duration {
	if s.keptOutNeedsSample() {
		return endpointPoll / 2
	}
	return 0
}

// monitorHasJudged reports whether the member's status comes from this monitor. The old one's can last for a heartbeat.
func (s *situation) monitorHasJudged(m lb.Member) bool {
	if !s.monitor.Working() {
		return true
	}
	checkedFor := s.elapsed(s.Progress.checksSince) - s.Options.Heartbeat
	detection := tuning.Predict(lb.Amphora, s.monitor.Settings, s.Snapshot.ConnectTimeout).WorstDetect()
	return checkedFor >= detection || detection == tuning.Never || checkedFor >= 0 && m.Failing()
}

// keptOutAwaited waits for the monitor to judge a member that is kept out, unless the next swap is due.
func keptOutAwaited(s *situation) *Decision {
	i := slices.IndexFunc(s.pool.Members, lb.Member.KeptOut)
	if i < 0 {
		return nil
	}
	if s.tuning() {
		if next := wrongProbe(s); next != nil && next.Verdict == Act {
			return nil
		}
	}
	return wait(lb.WaitingForMembers, pollAgain, "waiting for the monitor to judge %s, which is a backup meanwhile", s.name(s.pool.Members[i]))
}
