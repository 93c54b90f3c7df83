package rotation

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// A new monitor starts every member at full health, whatever the old one knew. So before a swap, each member
// that is ejected becomes a backup. It gets no connection while another is up, and HAProxy turns to it if none is.

// KeepEjectedOut returns the write that keeps an ejected member out during the swap that is due, if there is one.
func (p Planner) KeepEjectedOut() *rule.Decision {
	i := slices.IndexFunc(p.Pool.Members, func(m lb.Member) bool { return m.Failing() && (!m.Backup || m.KeptOut() && m.InError()) })
	if i < 0 || p.NobodyServes() || !p.Monitor.Working() || !p.Snapshot.HasTags() {
		return nil
	}
	m := tagged(p.Pool.Members[i], lb.KeptOutTag)
	m.Backup = true
	return updateMember(lb.KeepOut, lb.Changing, m, "make %s a backup, as it is ejected and the swap would let it back in", p.Name(m))
}

// EndKeepOut puts a member back once the new monitor has had the time to judge it.
func (p Planner) EndKeepOut() *rule.Decision {
	forThisMonitor := func(w *writes.Write) bool { return w.Step.Intent == lb.KeepOut && w.Before.Monitor.ID == p.Monitor.ID }
	if p.Monitor != nil && p.History.Writes.InThisReconcile(forThisMonitor) {
		return nil // its swap is about to start
	}
	for _, m := range p.Pool.Members {
		releaseFailed := m.InError() && !m.Backup && p.Ledger.entries[m.ID].released
		if releaseFailed || m.KeptOut() && (p.Leaving || p.monitorHasJudged(m)) {
			return p.release(m, "the swap is over")
		}
	}
	return nil
}

// EndKeepOutIfNeeded puts one back when the others serve none of our requests. HAProxy does not turn to a backup until it has ejected them all.
func (p Planner) EndKeepOutIfNeeded() *rule.Decision {
	i := slices.IndexFunc(p.Pool.Members, func(m lb.Member) bool { return m.KeptOut() && !p.justMoved(m) })
	if i < 0 || !p.NobodyServes() || p.BalancerInError() {
		return nil
	}
	return p.release(p.Pool.Members[i], "no other member serves").ToRestoreService()
}

func (p Planner) release(m lb.Member, why string) *rule.Decision {
	m.Backup = false
	return updateMember(lb.EndKeepOut, lb.Changing, tagged(m), "leave %s to the monitor again, as %s", p.Name(m), why)
}

// monitorHasJudged reports whether the member's status comes from this monitor. The old one's can last for a heartbeat.
func (p Planner) monitorHasJudged(m lb.Member) bool {
	if !p.Monitor.Working() {
		return true
	}
	checkedFor := p.Since(p.History.ChecksSince) - p.Options.Heartbeat
	detection := tuning.Predict(lb.Amphora, p.Monitor.Settings, p.Snapshot.ConnectTimeout).WorstDetect()
	return checkedFor >= detection || detection == tuning.Never || checkedFor >= 0 && m.Failing()
}

// WaitForKeptOut waits for the monitor to judge a member that is kept out.
func (p Planner) WaitForKeptOut() *rule.Decision {
	i := slices.IndexFunc(p.Pool.Members, lb.Member.KeptOut)
	if i < 0 {
		return nil
	}
	return rule.Wait(rule.Statuses, lb.Changing, rule.PollAgain, "waiting for the monitor to judge %s, which is a backup meanwhile", p.Name(p.Pool.Members[i]))
}

func (p Planner) keptOutNeedsSample() bool {
	return p.Pool.Count(lb.Member.KeptOut) > 0 && p.Phase() == record.Steady
}

// nextLookAtKeptOut keeps the endpoint asked, whatever else is being waited for.
func (p Planner) nextLookAtKeptOut() time.Duration {
	if p.keptOutNeedsSample() {
		return rule.AskEndpointAgain / 2
	}
	return 0
}
