// Package engine carries out the planner's decisions: observe, ask for the one next step, take it,
// observe again. Start with reconcile.go. The command line and the controller share it.
package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/route"
)

// Session follows one load balancer over many reconciles. It is not safe for concurrent use.
type Session struct {
	Options rule.Options
	// Sample sends n anonymous requests to the endpoint, each on a new connection.
	Sample func(ctx context.Context, address, path string, n int) []lb.Answer
	// OnObservation, if set, hears of each observation, and of what has happened since the last.
	OnObservation func(lb.Snapshot, []Change)
	// OnReply, if set, hears of the reply to each step, which does not yet say what came of it.
	OnReply func(rule.Decision, error)

	route    route.Route
	snapshot lb.Snapshot
	state    plan.State
	changes  changes
	purpose  purpose
	// outdated is set from a write until the next whole observation. A cheaper look would not show what the write has changed.
	outdated bool
	// awaitsStatuses is set if the last reconcile ended waiting for Octavia to report on members.
	awaitsStatuses bool
	// lastValid is the goal of the last valid policy, which the safety stages use while the policy is broken.
	lastValid rule.Want
	// pursued is that of the latest policy, valid or not, that allowed writes. It is nil once we only observe.
	pursued *rule.Want
	// specFailures counts the errors since the last write to the spec that succeeded.
	specFailures int
	// drainDueSince is set while a departing Machine's member is in rotation.
	drainDueSince time.Time
}

// Route returns the session's choice among the endpoint's addresses, which other goroutines may share.
func (s *Session) Route() *route.Route { return &s.route }

// StatusesChanged reads the members' statuses with one request, and reports whether a reconcile is called for.
func (s *Session) StatusesChanged(ctx context.Context, t Target) bool {
	if s.snapshot.ID != t.LoadBalancerID || s.outdated || s.drainIsUrgent() {
		return true
	}
	fresh, same, err := t.Cloud.Refresh(ctx, lb.Routine, s.snapshot)
	if err != nil || !same {
		return true
	}
	same = slices.EqualFunc(fresh.Pool.Members, s.snapshot.Pool.Members, func(a, b lb.Member) bool { return a.Health == b.Health })
	s.record(t, fresh)
	return !same
}

// DueFromWatch reports whether the member watch's verdicts call for a reconcile, and at what priority. It makes no request.
func (s *Session) DueFromWatch(t Target) (lb.Priority, bool) {
	if s.snapshot.ID != t.LoadBalancerID || s.pursued == nil {
		return lb.Backlog, false
	}
	hardeningChanged := s.state.History.Endpoint.RecordVerdicts(t.Verdicts())
	d, due := s.state.StepFromWatch(s.input(t, goal{want: *s.pursued}))
	if due && (d.RestoresService || d.SkipFullRead) {
		return lb.Urgent, true
	}
	return lb.Routine, due || hardeningChanged
}

func (s *Session) input(t Target, g goal) rule.Input {
	in := rule.Input{
		Now: time.Now(), Snapshot: s.snapshot, Cluster: t.cluster(), Want: g.want, Options: s.Options, Leaving: g.leaving,
		SafetyOnly: t.SafetyOnly != nil && t.SafetyOnly(), Suspended: t.Suspended != nil && t.Suspended(),
		Verdicts: t.verdicts(), Supervised: t.Verdicts != nil,
	}
	if t.Hang != nil {
		in.Hang = t.Hang()
	}
	return in
}

// observe reads the whole load balancer.
func (s *Session) observe(ctx context.Context, t Target, p lb.Priority) error {
	snapshot, err := t.Cloud.Observe(ctx, p, t.LoadBalancerID, t.Port)
	if err != nil {
		return err
	}
	s.outdated = false
	s.record(t, snapshot)
	s.askPurpose(ctx, t)
	if t.Verdicts != nil {
		s.state.History.Endpoint.RecordVerdicts(t.Verdicts())
	}
	return nil
}

// record takes a reading, whether whole or of the statuses alone.
func (s *Session) record(t Target, snapshot lb.Snapshot) {
	if snapshot.ID != s.snapshot.ID {
		s.state, s.changes, s.purpose = plan.State{}, changes{}, unasked
	}
	s.snapshot = snapshot
	s.trackDrain(t)
	now, cluster := time.Now(), t.cluster()
	results := s.state.RecordObservation(now, snapshot, cluster)
	found := s.changes.since(observation{now, snapshot, cluster, t.verdicts(), s.lastValid.Settings, results, s.state.Repair.PendingSince()})
	if s.OnObservation != nil {
		s.OnObservation(snapshot, found)
	}
}

// Sleep reports whether the whole time went by before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
