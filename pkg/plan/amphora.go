package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Octavia takes 60 s to notice a dead amphora, and accepts writes meanwhile. Such a write stays pending for up to half
// an hour, and no failover can start until it ends. A standby counts too, although tenants cannot see it.
// So whenever an amphora may just have died, only the writes that clients need go out.

// failoverStartsWithin is how long after an amphora's death Octavia has locked the load balancer for its failover.
const failoverStartsWithin = 90 * time.Second

// amphoraMayBeDead returns the wait that takes the place of an optional write, or nil.
func amphoraMayBeDead(s *situation) *Decision {
	const risk = "so an amphora may be dead; a write to it would block its failover"
	r := s.Verdicts
	if r == nil || s.Want.Model == lb.OVN {
		return nil
	}
	if !r.AllLostAt.IsZero() && s.elapsed(r.AllLostAt) < failoverStartsWithin {
		return wait(lb.WaitingForAmphora, failoverStartsWithin-s.elapsed(r.AllLostAt), "every connection to the API servers ended at %s, %s", stamp(r.AllLostAt), risk)
	}
	if r.Silent {
		return wait(lb.WaitingForAmphora, endpointPoll, "no API server answers through the load balancer, %s", risk)
	}
	justVanished := func(m lb.Member) bool {
		v := r.Of(m.ID)
		return s.vanished(v) && s.elapsed(v.Since) < failoverStartsWithin
	}
	if i := slices.IndexFunc(s.pool.Members, justVanished); i >= 0 {
		return wait(lb.WaitingForAmphora, endpointPoll, "the host of %s has vanished, perhaps with its rack, %s", s.name(s.pool.Members[i]), risk)
	}
	return nil
}

// vanished reports whether a member is silent, and its host accepts no connection. HAProxy tries another member then, and OVN does not.
func (s *situation) vanished(v verdict.Member) bool {
	// A server without etcd is silent for seconds before each error, and no dial reaches it once it is out of rotation.
	return s.Want.Model != lb.OVN && v.State == verdict.Failing && v.Silent && !v.Listens && v.Status < statusServerError
}

// nothingGetsThrough reports whether the load balancer itself is silent, which says nothing of any member.
func (s *situation) nothingGetsThrough() bool {
	return s.Want.Model != lb.OVN && s.Verdicts != nil && s.Verdicts.Silent && !s.Verdicts.Accepting
}
