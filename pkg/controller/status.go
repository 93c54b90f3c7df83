package controller

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// status is what a worker knows of its cluster. The worker publishes a new one
// after each observation and each reconcile. Nobody changes one that is published.
type status struct {
	// Report is that of the last reconcile, with the last observation and the policy for its provider.
	engine.Report
	// attention is the planner's word on that observation.
	attention plan.Attention
	// addresses are those at which the API endpoint may answer, in order of preference.
	addresses []string
	// cannotRead is set if the last reconcile could not read the load balancer, not even with the last token.
	cannotRead bool
	// retrying is set if it failed, and an urgent one follows within seconds.
	retrying bool
}

// path is what our own requests ask for.
func (s *status) path() string { return cmp.Or(s.Policy.Path, "/readyz") }

// mode is what lbhealth does for the cluster: it only observes a provider without a model, whatever the config says.
func (s *status) mode() lb.Mode {
	if s.Policy.Mode == lb.Observe || s.State == lb.Observing {
		return lb.Observe
	}
	return lb.Enforce
}

func (s *status) mayFailOpen() bool { return s.attention.MayFailOpen && !s.Idle() }

// atRest reports whether all is as wanted, and every member in rotation.
func (s *status) atRest() bool {
	return s.State == lb.Tuned && s.attention.AllOnline && !s.attention.Unfinished
}

// leastPriority is that of any reconcile while clients may depend on it. listed is
// the load balancer's latest entry in its project's list.
func (s *status) leastPriority(cluster lb.Cluster, listed lb.LoadBalancer) lb.Priority {
	switch empty := listed.Health == lb.Down || s.attention.PoolEmpty; {
	case empty && (s.mayFailOpen() || s.Snapshot.ID == ""):
		return lb.Urgent
	case s.attention.Unfinished, s.MidSwap && s.State == lb.Progressing, slices.ContainsFunc(cluster.Machines, lb.Machine.Departing):
		return lb.Routine
	}
	return lb.Backlog
}
