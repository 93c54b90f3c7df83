package repair

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Octavia takes 60 s to notice a dead amphora, and accepts writes meanwhile. Such a write stays pending for up to half
// an hour, and no failover can start until it ends. A standby counts too, although tenants cannot see it.
// So whenever an amphora may just have died, only the writes that clients need go out.

// failoverStartsWithin is how long after an amphora's death Octavia has locked the load balancer for its failover.
const failoverStartsWithin = 90 * time.Second

// WaitIfAmphoraMayBeDead returns the wait that takes the place of an optional write.
func (p Planner) WaitIfAmphoraMayBeDead() *rule.Decision {
	wait := func(after time.Duration, sign string) *rule.Decision {
		return rule.Wait(rule.Others, lb.Changing, after, "%s, so an amphora may be dead; a write to it would block its failover", sign)
	}
	r := p.Verdicts
	switch {
	case r == nil || p.OnOVN():
		return nil
	case !r.AllLostAt.IsZero() && p.Since(r.AllLostAt) < failoverStartsWithin:
		return wait(failoverStartsWithin-p.Since(r.AllLostAt), "every connection to the API servers ended at "+lb.Timestamp(r.AllLostAt))
	case r.Silent:
		return wait(rule.AskEndpointAgain, "no API server answers through the load balancer")
	}
	justVanished := func(m lb.Member) bool {
		v := r.Of(m.ID)
		return p.Vanished(v) && p.Since(v.Since) < failoverStartsWithin
	}
	if i := slices.IndexFunc(p.Pool.Members, justVanished); i >= 0 {
		return wait(rule.AskEndpointAgain, "the host of "+p.Name(p.Pool.Members[i])+" has vanished, perhaps with its rack")
	}
	return nil
}
