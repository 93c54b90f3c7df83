package controller

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// status is what a worker knows of its cluster. The worker publishes a new one
// after each observation and each pass. Nobody changes one that is published.
type status struct {
	// state, reason and message are the outcome of the last pass.
	state   lb.State
	reason  lb.Reason
	message string
	// advice and recommended are what the solver made of the policy in that pass.
	advice      []string
	recommended lb.Timing
	// hardened is set if the last pass that read the load balancer found that the servers refuse anonymous requests.
	hardened bool
	// blind is set if that pass could not read the load balancer, not even with the last token.
	blind bool
	// retrying is set if that pass failed, and an urgent one follows within seconds.
	retrying bool
	// midSwap is set if that pass left scouts, or their timings, to the next.
	midSwap bool
	// snapshot is the last observation; its id is empty if there is none.
	snapshot lb.Snapshot
	phase    record.Phase
	// policy is for the snapshot's provider. Where it is invalid, little of it is set.
	policy lb.Policy
	// addresses are those at which the API endpoint may answer, in order of preference.
	addresses []string
}

// path is what our own requests ask for.
func (s *status) path() string { return cmp.Or(s.policy.Path, "/readyz") }

// idle reports whether the cluster gets no request of any kind.
func (s *status) idle() bool { return s.state == lb.Disabled || s.reason == lb.ClusterDeleting }

// mayFailOpen reports whether the pool has a probe that we would withdraw if it emptied the pool.
func (s *status) mayFailOpen() bool {
	monitor := s.snapshot.Pool.Monitor
	return monitor != nil && monitor.Type != lb.TCP && !monitor.Disabled && s.policy.Mode != lb.Observe && !s.idle()
}

// healthy reports whether all is as wanted, and every member in rotation.
func (s *status) healthy() bool {
	return s.state == lb.Tuned && s.snapshot.Pool.Count(unsettled) == 0 && s.snapshot.Pool.Count(lb.Member.TakenOut) == 0
}

func unsettled(m lb.Member) bool { return !m.Disabled && m.Health != lb.Online }

// leastPriority is that of any pass while clients may depend on it. listed is
// the load balancer's latest entry in its project's list.
func (s *status) leastPriority(cluster lb.Cluster, listed lb.LoadBalancer) lb.Priority {
	pool := s.snapshot.Pool
	empty := listed.Health == lb.Down || pool.Count(lb.Member.Failing) > 0 && pool.Count(lb.Member.Healthy) == 0
	switch {
	case empty && (s.mayFailOpen() || s.snapshot.ID == ""):
		return lb.Urgent
	case s.snapshot.ID != "" && s.phase != record.Steady && s.policy.Mode != lb.Observe, s.midSwap,
		pool.Count(lb.Member.TakenOut) > 0, pool.Count(lb.Member.KeptOut) > 0, pool.Count(lb.Member.Returning) > 0,
		slices.ContainsFunc(cluster.Machines, lb.Machine.Departing):
		return lb.Routine
	}
	return lb.Backlog
}
