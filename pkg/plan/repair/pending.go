package repair

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Octavia pushes every change to the amphora. If it cannot reach the agent there,
// the load balancer stays pending for 10 to 30 minutes and the changed part ends in
// ERROR. Only a failover helps, and none can start while a change is pending.

const (
	stuckAfter = 5 * time.Minute
	// stallDelay leaves the cloud's operator time for a failover.
	stallDelay = 4 * time.Hour
)

// WaitWhileBusy waits for a change that is under way, during which Octavia refuses every write.
func (p Planner) WaitWhileBusy() *rule.Decision {
	if !p.Snapshot.Busy() {
		return nil
	}
	return p.waitForOctavia(p.State.change.since)
}

// WaitForOtherParts waits while a member or a listener is pending.
func (p Planner) WaitForOtherParts() *rule.Decision {
	if !otherPartPending(p.Snapshot, p.Want.Model) {
		return nil
	}
	return p.waitForOctavia(p.State.partPendingSince)
}

func (p Planner) waitForOctavia(since time.Time) *rule.Decision {
	if p.Since(since) < stuckAfter {
		return rule.Wait(rule.Others, lb.Changing, rule.PollAgain, "Octavia is carrying out a change")
	}
	return rule.Block(lb.LoadBalancerStuck, rule.LookAgain, "the load balancer has been pending since %s or before; only the cloud's operator can release it. %s",
		lb.Timestamp(since), p.factsForOperator())
}

// BlockInError reports a load balancer that is in ERROR.
func (p Planner) BlockInError() *rule.Decision {
	if !p.BalancerInError() {
		return nil
	}
	return rule.Block(lb.LoadBalancerStuck, rule.LookAgain,
		"the load balancer is in ERROR, where Octavia takes no change; the cloud's operator has to fail it over. %s", p.factsForOperator())
}

// BlockAfterStall leaves the load balancer alone after a stall, since each write would block a failover again.
func (p Planner) BlockAfterStall() *rule.Decision {
	st := p.State.stall
	if st == nil || p.OnOVN() || p.Since(st.ended) >= stallDelay {
		return nil
	}
	return rule.Block(lb.LoadBalancerStuck, stallDelay-p.Since(st.ended),
		"a change stayed pending from %s to %s and then failed, so Octavia cannot reach the amphora; it needs a failover, for the cloud's operator to run: "+
			"openstack loadbalancer failover %s. lbhealth starts no change before %s, since each would block that. %s",
		lb.Timestamp(st.change.since), lb.Timestamp(st.ended), p.Snapshot.ID, lb.Timestamp(st.ended.Add(stallDelay)), p.factsForOperator())
}

// HoldAfterStall is BlockAfterStall for a step that is due. A write that restores
// service gets one try after a stall. If the write that stalled was such a one too, it gets none.
func (p Planner) HoldAfterStall(d *rule.Decision) *rule.Decision {
	if st := p.State.stall; st != nil && d.RestoresService && !st.change.restoresService {
		return nil
	}
	return p.BlockAfterStall()
}

// factsForOperator has all that the cloud's operator will ask for.
func (p Planner) factsForOperator() string {
	l := p.Snapshot
	facts := []string{fmt.Sprintf("load balancer %.64s (%.100s) is %.20s, in project %.64s, region %.40s, provider %.40s",
		l.ID, l.Name, l.Provisioning, l.ProjectID, cmp.Or(l.Region, "default"), l.Provider)}
	const mostParts = 4
	for i, part := range partsOf(l) {
		if (i == 0 || part.status != lb.Active) && len(facts) <= mostParts {
			facts = append(facts, fmt.Sprintf("%.80s is %.20s", part.name, part.status))
		}
	}
	if last := p.History.Writes.Last; !last.At.IsZero() {
		facts = append(facts, fmt.Sprintf("lbhealth's last write was %s at %s, request id %s", last.Action, lb.Timestamp(last.At), cmp.Or(last.RequestID, "unknown")))
	}
	return "For the operator: " + strings.Join(facts, "; ")
}
