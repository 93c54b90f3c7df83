package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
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
	// Endpoint is the HOST or HOST:PORT that clients use, if that is known. OnlyEndpoint has none of the load balancer's own addresses tried after it.
	Endpoint     string
	OnlyEndpoint bool
	// Policy gives the configuration for the load balancer's live provider. With
	// an error it may still give the model, the endpoint, and the mode observe.
	Policy func(provider string) (lb.Policy, error)
	// Restore asks for the original settings, whatever the policy's mode.
	Restore bool

	// The rest is nil without Kubernetes, or without a staged roll-out.

	// Cluster returns the latest that is known.
	Cluster func() lb.Cluster
	// WriteSpec applies the timings to the OpenStackCluster, or with nil releases them.
	WriteSpec func(ctx context.Context, timing *lb.Timing) error
	// AskForSlot asks for one of the cloud's trial slots.
	AskForSlot func() rule.Slot
	// Suspended reports whether the cloud's roll-out holds back changes of timings too.
	Suspended func() bool
	// SafetyOnly reports whether only our own changes may be taken back.
	SafetyOnly func() bool
	// Verdicts returns the member watch's latest report, which is empty if it is turned off.
	Verdicts func() *verdict.Report
	// HasRoute reports whether the endpoint has answered the steady requests that are sent between reconciles.
	HasRoute func() bool
	// Hang returns the latest time that every new connection hung, or nil.
	Hang func() *rule.Hang
	// Interrupt ends when something more urgent has come up. The reconcile then fails with
	// context.Canceled at the first point where it can be left, and the next one goes on.
	Interrupt context.Context
	// Denied ends when the credentials may no longer be used. The reconcile then fails with context.Canceled at once, even in a swap.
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
func (t Target) Addresses(s lb.Snapshot) []string {
	policy, _ := t.Policy(s.Provider) // an invalid one still has its endpoint
	return t.AddressesUnder(policy, s)
}

// AddressesUnder is Addresses for a policy that is already known.
func (t Target) AddressesUnder(policy lb.Policy, s lb.Snapshot) (addresses []string) {
	known := []string{policy.Endpoint, t.Endpoint}
	if !t.OnlyEndpoint {
		known = append(known, s.Addresses(t.cluster())...)
	}
	for _, endpoint := range known {
		if address := route.WithPort(endpoint, cmp.Or(s.Port, t.Port)); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (t Target) verdicts() *verdict.Report {
	if t.Verdicts == nil {
		return nil
	}
	return t.Verdicts()
}
