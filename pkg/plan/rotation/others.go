package rotation

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// This file has what members that are out of rotation mean for other steps, and for the process.

// PutBackFirst returns a put-back that has to go ahead of a step which takes the monitor's
// checks away. Without them sick servers look healthy, and would get all the traffic.
func (p Planner) PutBackFirst(d *rule.Decision) *rule.Decision {
	if !d.Step.RemovesChecks() {
		return nil
	}
	// Where the watch hears from the others, it puts an outlier back when they fail, and service comes first.
	othersAnswer := p.Pool.Count(func(m lb.Member) bool {
		state := p.VerdictOn(m).State
		return !m.Backup && state.SeemsWell()
	}) > 0
	for _, c := range []cause{outlier{}, drain{}} {
		if c == (outlier{}) && (othersAnswer || !d.RestoresService) {
			continue
		}
		if first := p.putBackFirstThat(c, c.terms().over, because("the monitor is about to go")); first != nil {
			first.RestoresService, first.MustFinish, first.SkipFullRead = d.RestoresService, d.MustFinish, d.SkipFullRead
			return first
		}
	}
	return nil
}

// aheadOfPutBack lists the steps that repair the load balancer or end a trial. They may go while a member is aside.
var aheadOfPutBack = []lb.Intent{
	lb.UnstickPool, lb.UnstickMonitor, lb.RepairPool, lb.RepairMonitor,
	lb.SendScouts, lb.PassTrial, lb.RecordFinalTimings, lb.EndTrialTimingsInSpec, lb.EndTrialTimings, lb.DismissScout,
}

// WaitWhileAside returns the wait that takes the place of an optional write while a member is aside.
// Octavia makes one change at a time, so the write would hold up the put-back that clients may need at any moment.
func (p Planner) WaitWhileAside(d *rule.Decision) *rule.Decision {
	if p.Want.Restore || p.Monitor == nil || slices.Contains(aheadOfPutBack, d.Step.Intent) {
		return nil
	}
	toMember := d.Step.Action == lb.UpdateMember || d.Step.Intent == lb.RefreshListener
	for _, m := range p.Pool.Select(p.isAside) {
		// A drain is worth a short delay, unless the put-back is due already.
		drainWaits := d.Step.Member.Drained() && (p.Ledger.entries[m.ID].puttingBack || p.SlowChanges)
		if p.setAsideByThisProcess(m) && d.Step.Member.ID != m.ID && (!toMember || drainWaits) {
			return rule.Wait(rule.Others, lb.Changing, rule.LookAgain, "%s is set aside, and no other change is made until it is back", p.Name(m))
		}
	}
	return nil
}

// WhyLeaving is the cause of what a process takes back before it stops.
const WhyLeaving = "lbhealth is stopping or will only observe"

// needsController reports whether a member is out of rotation although it may be needed again.
// Under TCP, HAProxy does not turn to a backup while sick servers listen.
func (p Planner) needsController(m lb.Member) bool {
	machine := p.Pool.MachineOf(m, p.Cluster)
	return p.isAside(m) || p.isDrained(m) && machine.Name != "" && !machine.DrainCause().ForGood
}

// PutBackBeforeLeaving puts back the members that are safe to keep out only while a controller runs.
func (p Planner) PutBackBeforeLeaving() *rule.Decision {
	why := func(p Planner, m lb.Member) string {
		if p.needsController(m) {
			return WhyLeaving
		}
		return ""
	}
	for _, c := range []cause{outlier{}, drain{}} {
		if d := p.putBackFirstThat(c, c.terms().over, why); d != nil {
			return d
		}
	}
	return nil
}

// UnsafeToExit reports whether a member has yet to be put back before the process may stop.
func (p Planner) UnsafeToExit() bool {
	return p.Pool.Count(func(m lb.Member) bool { return p.mayHaveDisabled(m) || p.needsFirstRefresh(m) || p.needsController(m) }) > 0 ||
		slices.ContainsFunc(p.otherPortSteps(), func(d *rule.Decision) bool { return d.Step.Intent == lb.UndrainOtherPort })
}

// PutBackAll puts back every member for a restore, whatever it or its Machine is doing.
// It keeps no back-off. So it uses a drain's terms, under which a fight stops it.
func (p Planner) PutBackAll() *rule.Decision {
	for _, m := range p.Pool.Select(p.isOut) {
		return p.putBack(m, drain{}, putBackKind{p.causeOf(m).terms().over.intent, lb.MemberPutBack}, "")
	}
	return nil
}

// AnyChanged reports whether we have a member out of rotation, or on its way back.
func AnyChanged(pool lb.Pool) bool {
	return pool.Count(func(m lb.Member) bool { return m.TakenOut() || m.KeptOut() || isReturning(m) }) > 0
}

// FollowsWatch reports whether a member's next write depends on the watch, even while all servers are well.
func FollowsWatch(pool lb.Pool) bool {
	return pool.Count(func(m lb.Member) bool { return m.SetAside() || m.Drained() && m.Disabled || m.Returning() }) > 0
}

// NeedsSample reports whether the next decision depends on what the endpoint answers.
func (p Planner) NeedsSample() bool {
	return p.drainsNeedSample() || p.returnNeedsSample() || p.keptOutNeedsSample()
}

// NextLook returns when a write falls due or the endpoint should be asked, or zero. The watch announces all else.
func (p Planner) NextLook() time.Duration {
	next := rule.Soonest(p.nextLookAtDrains(), p.nextLookAtDisabled(), p.nextLookAtReturns(), p.nextLookAtKeptOut(), p.nextLookAtOtherPorts())
	for _, m := range p.Pool.Select(p.isOut) {
		if e := p.Ledger.entries[m.ID]; e.puttingBack {
			next = rule.Soonest(next, max(e.putBacks.Next.Sub(p.Now), e.cause.terms().firstRetry))
		}
	}
	return next
}
