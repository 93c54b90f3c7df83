// Package engine carries out plan's decisions: observe, ask for the one next
// step, take it, observe again. The command line and the controller share it.
package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/route"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Cloud is what the engine needs of Octavia.
type Cloud interface {
	LoadBalancer(ctx context.Context, p lb.Priority, id string) (lb.LoadBalancer, error)
	Observe(ctx context.Context, p lb.Priority, id string, port int) (lb.Snapshot, error)
	Refresh(ctx context.Context, p lb.Priority, s lb.Snapshot) (lb.Snapshot, bool, error)
	Members(ctx context.Context, p lb.Priority, poolID string) ([]lb.Member, error)
	OverQuota(ctx context.Context, p lb.Priority, projectID string) (bool, error)
	MemberRoom(ctx context.Context, p lb.Priority, projectID string) (*int, error)
	// Send returns the id under which Octavia logged the write. Its operator will ask for that.
	Send(ctx context.Context, p lb.Priority, pool lb.Pool, step lb.Step) (requestID string, err error)
}

// Target is one load balancer, and all that is known of it from outside Octavia.
type Target struct {
	Cloud          Cloud
	LoadBalancerID string
	// Port is 0 for 6443, or the only listener.
	Port int
	// Endpoint is the HOST or HOST:PORT to probe; empty for the load balancer's own address.
	Endpoint string
	// Preferred is another to try before it. TryVIP has the load balancer's own address tried after it.
	Preferred string
	TryVIP    bool
	// Policy gives the configuration for the load balancer's live provider. With
	// an error it may still give the model, and the mode observe.
	Policy func(provider string) (lb.Policy, error)
	// Restore asks for the original settings, whatever the policy's mode.
	Restore bool

	// The rest is nil without Kubernetes, or without a staged roll-out.

	// Cluster returns the latest that is known.
	Cluster func() lb.Cluster
	// WriteSpec applies the timings to the OpenStackCluster, or with nil releases them.
	WriteSpec func(ctx context.Context, timing *lb.Timing) error
	// Turn asks for one of the cloud's trial slots.
	Turn func() plan.Turn
	// Suspended reports whether the cloud's roll-out holds back changes of timings too.
	Suspended func() bool
	// SafetyOnly reports whether only our own changes may be taken back.
	SafetyOnly func() bool
	// Verdicts returns the member watch's latest report, which is empty if it is turned off.
	Verdicts func() *verdict.Report
	// Hang returns the latest time that every new connection hung, or nil.
	Hang func() *plan.Hang
	// Interrupt ends when something more urgent has come up. The pass then fails with
	// context.Canceled at the first point where it can be left, and the next one goes on.
	Interrupt context.Context
	// Denied ends when the credentials may no longer be used. The pass then fails with context.Canceled at once, even in a swap.
	Denied context.Context

	// leaving is set by Session.Leave.
	leaving bool
}

func (t Target) cluster() lb.Cluster {
	if t.Cluster == nil {
		return lb.Cluster{}
	}
	return t.Cluster()
}


// Addresses returns each HOST:PORT at which the API endpoint may answer, in order of preference.
func (t Target) Addresses(s lb.Snapshot) (addresses []string) {
	known := []string{t.Preferred, t.Endpoint}
	if t.TryVIP || t.Endpoint == "" {
		known = append(known, s.VIP)
	}
	for _, endpoint := range known {
		if address := route.WithPort(endpoint, s.Port); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Session follows one load balancer over many passes. It is not safe for concurrent use.
type Session struct {
	Options plan.Options
	// Sample sends n anonymous requests to the endpoint, each on a new connection.
	Sample func(ctx context.Context, address, path string, n int) []lb.Answer
	// Observed, Stepped and GapClosed, if set, hear of each observation, of each
	// step with its error, and of how long the pool went without a monitor.
	Observed  func(lb.Snapshot)
	Stepped   func(plan.Decision, error)
	GapClosed func(time.Duration)

	route    route.Route
	progress plan.Progress
	snapshot lb.Snapshot
	// waitingFor is the reason of the last pass, if that was a wait.
	waitingFor lb.Reason
	// want is the last valid one, which the safety rules use while the policy is broken.
	want plan.Want
	// pursued is that of the latest policy, valid or not, that allowed writes. It is nil once we only observe.
	pursued *plan.Want
	// specFailures counts the errors since the last write to the spec that succeeded.
	specFailures int
	// gapSince is when we last disabled or deleted a monitor that has no successor yet.
	gapSince   time.Time
	gapMonitor string
}

// Route returns the session's choice among the endpoint's addresses, which other goroutines may share.
func (s *Session) Route() *route.Route { return &s.route }

func (s *Session) address(t Target) string { return s.route.Pick(t.Addresses(s.snapshot)) }

// Changed takes one cheap look, and reports whether a pass is called for.
func (s *Session) Changed(ctx context.Context, t Target) bool {
	if s.snapshot.ID != t.LoadBalancerID {
		return true
	}
	fresh, same, err := t.Cloud.Refresh(ctx, lb.Routine, s.snapshot)
	if err != nil || !same {
		return true
	}
	same = slices.EqualFunc(fresh.Pool.Members, s.snapshot.Pool.Members, func(a, b lb.Member) bool { return a.Health == b.Health })
	s.saw(t, fresh)
	return !same
}

// Prompted reports whether the member watch's verdicts call for a pass, and at what priority. It makes no request.
func (s *Session) Prompted(t Target) (lb.Priority, bool) {
	if s.snapshot.ID != t.LoadBalancerID || s.pursued == nil {
		return lb.Backlog, false
	}
	hardeningChanged := s.progress.Watched(t.Verdicts())
	d, due := plan.Prompted(s.input(t, goal{want: *s.pursued}))
	if due && (d.Urgent || d.Immediate) {
		return lb.Urgent, true
	}
	return lb.Routine, due || hardeningChanged
}

func (s *Session) input(t Target, g goal) plan.Input {
	var verdicts *verdict.Report
	if t.Verdicts != nil {
		verdicts = t.Verdicts()
	}
	var hang *plan.Hang
	if t.Hang != nil {
		hang = t.Hang()
	}
	return plan.Input{
		Now: time.Now(), Snapshot: s.snapshot, Cluster: t.cluster(), Want: g.want, Options: s.Options, Progress: s.progress,
		SafetyOnly: t.SafetyOnly != nil && t.SafetyOnly(), Suspended: t.Suspended != nil && t.Suspended(), Verdicts: verdicts,
		Leaving: g.leaving, Hang: hang,
	}
}

func (s *Session) observe(ctx context.Context, t Target, p lb.Priority) error {
	snapshot, err := t.Cloud.Observe(ctx, p, t.LoadBalancerID, t.Port)
	if err != nil {
		return err
	}
	s.saw(t, snapshot)
	if t.Verdicts != nil {
		s.progress.Watched(t.Verdicts())
	}
	return nil
}

func (s *Session) saw(t Target, snapshot lb.Snapshot) {
	if snapshot.ID != s.snapshot.ID {
		s.progress, s.gapSince = plan.Progress{}, time.Time{}
	}
	s.snapshot = snapshot
	s.progress.Saw(time.Now(), snapshot, t.cluster())
	m := snapshot.Pool.Monitor
	if !s.gapSince.IsZero() && m.Working() && !snapshot.Busy() {
		if s.GapClosed != nil && m.ID != s.gapMonitor {
			s.GapClosed(time.Since(s.gapSince))
		}
		s.gapSince = time.Time{}
	}
	if s.Observed != nil {
		s.Observed(snapshot)
	}
}

// connectionsPerMember makes the chance of missing one of three members, under
// random balancing, about 1 in 5,000.
const connectionsPerMember = 8

// Probe sends enough anonymous requests through the load balancer to reach every member, at the first address that answers.
func (s *Session) Probe(ctx context.Context, t Target, snapshot lb.Snapshot, path string) []lb.Answer {
	return s.route.Find(t.Addresses(snapshot), snapshot.Pool, func(address string) []lb.Answer {
		return s.Sample(ctx, address, path, connectionsPerMember*min(max(len(snapshot.Pool.Members), 1), 15))
	})
}

func (s *Session) preflight(ctx context.Context, t Target, snapshot lb.Snapshot, d plan.Decision) (plan.Preflight, error) {
	over, err := t.Cloud.OverQuota(ctx, lb.Routine, snapshot.ProjectID)
	result := plan.Preflight{OverQuota: over}
	path := d.Step.Monitor.Path
	if err == nil && path != "" {
		result.MemberRoom, err = t.Cloud.MemberRoom(ctx, lb.Routine, snapshot.ProjectID)
	}
	if err == nil && path != "" {
		result.Answers, result.Addresses = s.Probe(ctx, t, snapshot, path), t.Addresses(snapshot)
		err = ctx.Err()
	}
	return result, err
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
