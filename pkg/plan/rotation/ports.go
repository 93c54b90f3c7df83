package rotation

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// CAPO puts each control-plane Machine behind its additional ports too, such as RKE2's 9345. Those members follow the
// API port's, which has all the guards. A backup is safe there with no controller: HAProxy turns to it when the others' ports close.
//
// On OVN they are left alone. Some providers answer the disabling of a second member by putting the first back in rotation.

// FollowOnOtherPorts drains a member whose Machine is drained on the API port, and puts it back when that one is.
func (p Planner) FollowOnOtherPorts() *rule.Decision {
	for _, d := range p.otherPortSteps() {
		// A restore must not end before this is done. It keeps no back-off, and so a fight stops it.
		if d.SkipFullRead = !p.Want.Restore; p.Want.Restore || p.Ledger.otherPorts[paced(d.Step)].Due(p.Now) {
			return d
		}
	}
	return nil
}

func (p Planner) otherPortSteps() (steps []*rule.Decision) {
	for _, pool := range p.Snapshot.OtherPools {
		for _, m := range pool.Members {
			if d := p.follow(pool, m); d != nil {
				d.Step.OtherPoolID = pool.ID
				steps = append(steps, d)
			}
		}
	}
	return steps
}

func (p Planner) follow(pool lb.Pool, m lb.Member) *rule.Decision {
	// CAPO removes a Machine's members port by port, so the API port's can be gone first.
	leader, found := p.Pool.MemberOf(lb.Machine{InfraName: pool.NodeName(m)})
	othersServe := pool.Count(func(other lb.Member) bool { return other.ID != m.ID && other.Healthy() && !other.Backup }) > 0
	switch {
	case m.Drained() && (p.Want.Restore || found && !leader.Drained()):
		m.Backup = false
		return updateMember(lb.UndrainOtherPort, lb.MemberPutBack, tagged(m), "put member %s back in rotation, as on the API port", m.Name)
	case !p.Tuning() || p.Leaving || p.OnOVN() || !leader.Drained() || leader.InError() || !othersServe || !p.drainable(m):
		return nil
	}
	if !p.Pool.MachineOf(leader, p.Cluster).Departing() {
		return nil
	}
	m.Backup = true
	return updateMember(lb.DrainOtherPort, lb.MemberDrained, tagged(m, lb.DrainedTag), "drain member %s, as on the API port", m.Name)
}

// paced gives the drain and the put-back of one member a back-off each.
func paced(step lb.Step) string {
	if step.Member.Drained() {
		return "drain " + step.Subject
	}
	return step.Subject
}

func (l *Ledger) recordOtherPort(now time.Time, step lb.Step) {
	if l.otherPorts == nil {
		l.otherPorts = map[string]rule.Backoff{}
	}
	b := l.otherPorts[paced(step)]
	b.Tried(now, rule.PollAgain)
	l.otherPorts[paced(step)] = b
}

func (p Planner) nextLookAtOtherPorts() (next time.Duration) {
	for _, d := range p.otherPortSteps() {
		next = rule.Soonest(next, p.Ledger.otherPorts[paced(d.Step)].Next.Sub(p.Now))
	}
	return next
}
