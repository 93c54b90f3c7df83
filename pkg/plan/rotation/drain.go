package rotation

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

const (
	// A drain that does not take is repeated after this long, doubling.
	firstDrainRetry = 500 * time.Millisecond
	// A member that was put back stays for this long, doubling, so that it cannot flap.
	firstStay, longestStay = 30 * time.Second, time.Hour
	// Both back-offs start afresh for a member that has needed no write for this long since it could last be drained.
	forgetDrainsAfter = time.Hour
)

// drain is the cause of a member whose Machine is departing. lb.Machine.DrainCause lists the ways in which one can be.
type drain struct{}

func (drain) terms() terms {
	return terms{
		tag: lb.DrainedTag, takeOut: lb.Drain,
		over:       putBackKind{lb.Undrain, lb.MemberPutBack},
		needed:     putBackKind{lb.UndrainInTrouble, lb.MemberPutBack},
		strayed:    putBackKind{lb.UndrainInTrouble, lb.StrayTraffic},
		ignored:    putBackKind{lb.UndrainIgnored, lb.WriteFailed},
		firstRetry: 5 * time.Second,
		name:       func(_ Planner, m lb.Member) string { return "member " + m.Name },
	}
}

func (drain) wantsOut(p Planner) []lb.Member {
	waiting := p.awaitingDrain()
	if len(waiting) == 0 || !p.stayingMemberServes() {
		return nil
	}
	return slices.DeleteFunc(waiting, func(m lb.Member) bool { return !p.Ledger.entries[m.ID].drains.Due(p.Now) || p.justMoved(m) })
}

func (drain) explain(p Planner, m lb.Member) (lb.Reason, string) {
	machine := p.Pool.MachineOf(m, p.Cluster)
	return lb.MemberDrained, rule.Say("drain member %s, as Machine %s %s", m.Name, machine.Name, machine.DrainCause().Why)
}

// HAProxy does turn to a backup, but not while sick servers pass its check.
func (drain) whyNeeded(p Planner, _ lb.Member) string {
	served := p.stayingMemberServes()
	if p.probeGuardsDrains() || p.BalancerSilent() {
		served = p.Pool.Count(p.StaysHealthy) > 0
	}
	if served {
		return ""
	}
	return "no member that stays is known to serve"
}

// A member whose Machine is gone stays out, until CAPO removes it.
func (drain) whyOver(p Planner, m lb.Member) string {
	switch machine := p.Pool.MachineOf(m, p.Cluster); {
	case !p.Want.Drain:
		return "draining is turned off"
	case machine.Name != "" && !machine.Departing():
		return "its Machine stays in service"
	case m.InError() && p.Ledger.entries[m.ID].puttingBack:
		return "Octavia failed to do so before"
	}
	return ""
}

func (drain) recordWrite(_ *Ledger, e *entry, now time.Time, m lb.Member, err error) {
	if m.Drained() && now.Sub(e.drains.Next) >= forgetDrainsAfter {
		e.drains.Tries, e.undrains = 0, 0
	}
	switch {
	case !m.Drained() && err != nil:
		e.drains.Next = now.Add(firstStay)
	case !m.Drained():
		e.drains.Next = now.Add(lb.Doubled(firstStay, e.undrains, longestStay))
		e.undrains++
	case errors.Is(err, lb.ErrRefused):
		e.drains.Next = now.Add(longestStay)
	default:
		e.drains.Tried(now, firstDrainRetry)
	}
}

// AwaitsDrain reports whether a departing Machine's member is still in rotation.
func (p Planner) AwaitsDrain() bool { return len(p.awaitingDrain()) > 0 }

// awaitingDrain returns the members of departing Machines that are still in rotation.
func (p Planner) awaitingDrain() []lb.Member {
	if !p.Tuning() || !p.Want.Drain || p.OnOVN() && !p.canDisable() {
		return nil
	}
	return p.Pool.Select(func(m lb.Member) bool { return p.drainable(m) && p.Pool.MachineOf(m, p.Cluster).Departing() })
}

// drainable leaves alone a member that somebody else has taken out of rotation.
func (p Planner) drainable(m lb.Member) bool {
	switch {
	case p.OnOVN() && m.Disabled:
		return false
	case m.Drained():
		return m.InError() // the drain was never applied
	}
	return m.SetAside() || m.KeptOut() || !m.Disabled && !m.Backup
}

// probeGuardsDrains reports whether the endpoint need not be asked about a drain: the probe
// ejects sick members, and the backup then steps in. A new drain is checked all the same.
func (p Planner) probeGuardsDrains() bool {
	return p.ejectsUnready() && !p.History.Writes.InThisReconcile(moves)
}

// ejectsUnready reports whether the monitor takes a server out that listens but cannot serve.
func (p Planner) ejectsUnready() bool {
	return p.Probing() && p.Monitor.Working() && p.SeesReadiness(p.Monitor.Probe)
}

// stayingMemberServes reports whether a member that is not departing is known to serve clients.
func (p Planner) stayingMemberServes() bool {
	if p.Pool.Count(p.StaysHealthy) == 0 {
		return false
	}
	ready := p.Pool.Count(func(m lb.Member) bool { return p.StaysHealthy(m) && p.Pool.MachineOf(m, p.Cluster).Ready }) > 0
	// A sticky pool may be keeping all our requests on a member that is departing.
	oneServer := p.Pool.Sticky() && p.departingInRotation() > 0
	if latest, fresh := p.FreshSample(); fresh && p.History.Endpoint.EverAnswered && !oneServer {
		return p.provesStayingMember(latest, ready)
	}
	// The endpoint tells us nothing. After a withdrawal, members are known to
	// have failed, and a Machine that is ready may only be slow to say so.
	r := p.Record.Rejection
	justWithdrawn := r != nil && r.Failures > 0 && p.Now.Before(r.Until)
	return p.ejectsUnready() || ready && !justWithdrawn
}

// provesStayingMember reports whether the good answers cannot all have come from departing members.
func (p Planner) provesStayingMember(latest rule.Sample, machineReady bool) bool {
	good := slices.DeleteFunc(slices.Clone(latest.Answers), func(a lb.Answer) bool {
		// A server that refuses anonymous requests does so whatever its health.
		refusedButSound := a.Served() && !a.ShuttingDown && (machineReady || p.ejectsUnready())
		return a.Status != lb.StatusOK && !refusedButSound
	})
	departing := p.departingInRotation()
	if departing == 0 {
		return len(good) > 0
	}
	// Where the servers look alike, all that can be asked is that nobody fails.
	return lb.CountServers(good) > departing || !p.History.Endpoint.OwnCertificates && len(good) == latest.Requests
}

func (p Planner) departingInRotation() int {
	return p.Pool.Count(func(m lb.Member) bool {
		drainInForce := m.Drained() && !m.InError()
		return p.Departing(m) && !drainInForce && !m.Failing()
	})
}

// drainsNeedSample reports whether starting a drain, or keeping one, depends on the endpoint.
func (p Planner) drainsNeedSample() bool {
	keeping := p.Pool.Count(p.isDrained) > 0 && !p.probeGuardsDrains()
	return p.Pool.Count(p.StaysHealthy) > 0 && (keeping || len(p.awaitingDrain()) > 0)
}

// NeedsLargeSample reports whether a small sample is too little for a decision on a drain.
// Among other clients' connections, a few of ours can all reach one member.
func (p Planner) NeedsLargeSample() bool {
	endpoint := p.History.Endpoint
	if !p.drainsNeedSample() || !endpoint.EverAnswered {
		return false
	}
	if p.stayingMemberServes() {
		return endpoint.EverFailed && len(p.awaitingDrain()) > 0
	}
	return p.Pool.Count(p.isDrained) > 0 || endpoint.Latest.AllServed()
}

// nextLookAtDrains returns when a drain is due again or the endpoint should be asked, or zero.
func (p Planner) nextLookAtDrains() (next time.Duration) {
	for _, m := range p.awaitingDrain() {
		due := p.Ledger.entries[m.ID].drains.Next.Sub(p.Now)
		if due <= 0 && !p.justMoved(m) {
			due = rule.AskEndpointAgain // it waits for a staying member
		}
		next = rule.Soonest(next, max(due, firstDrainRetry))
	}
	staysOut := func(m lb.Member) bool { return p.isDrained(m) && !p.Ledger.entries[m.ID].puttingBack }
	if p.Pool.Count(staysOut) > 0 && !p.ejectsUnready() {
		next = rule.Soonest(next, rule.AskEndpointAgain)
	}
	return next
}
