package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// This file keeps lbhealth off load balancers that are for something else. People can name any on the command line.

// purpose is what the endpoint has shown of itself.
type purpose int

const (
	unasked purpose = iota
	maybeAPIServer
	somethingElse
)

// askPurpose sends a few requests to a load balancer that neither CAPO's name nor our own tags vouch for.
func (s *Session) askPurpose(ctx context.Context, t Target) {
	if s.purpose == maybeAPIServer || t.Restore || s.snapshot.HasCAPOName() || !record.Read(s.snapshot.Pool.Tags).Empty() {
		s.purpose = maybeAPIServer
		return
	}
	answers := s.route.Find(t.Addresses(s.snapshot), s.snapshot.Pool, func(address string) []lb.Answer {
		return s.Sample(ctx, address, "/readyz", rule.SmallSample)
	})
	switch {
	case slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.NotKubernetes }):
		s.purpose = somethingElse
	case ctx.Err() == nil && (s.purpose == unasked || slices.ContainsFunc(answers, lb.Answer.Served)):
		s.purpose = maybeAPIServer
	}
}

// refuseOthers says why the load balancer is not ours to tune, or returns nil.
func (s *Session) refuseOthers(wanted tuning.Solution) error {
	// The OpenStack cloud controller writes "Kubernetes external service NAMESPACE/NAME from cluster CLUSTER".
	service, described := strings.CutPrefix(s.snapshot.Description, "Kubernetes external service ")
	switch protocol := s.snapshot.ListenerProtocol; {
	case described:
		return ownedByService(service, wanted)
	case strings.HasPrefix(s.snapshot.Name, "kube_service_"):
		return ownedByService(strings.TrimPrefix(s.snapshot.Name, "kube_service_"), wanted)
	case protocol == "HTTP" || protocol == "TERMINATED_HTTPS":
		return fmt.Errorf("this is no API server's load balancer: its listener on port %d speaks %s, and does not pass TLS through", s.snapshot.Port, protocol)
	case s.purpose == somethingElse:
		return errors.New("this is no API server's load balancer: something else answers at its address; if this machine reaches it at another, give that with --endpoint")
	}
	return nil
}

// ownedByService gives the timings for a TCP probe, as the cloud controller cannot ask for /readyz.
func ownedByService(service string, wanted tuning.Solution) error {
	timing := cmp.Or(wanted.Blind, wanted.Timing, lb.CAPODefault().Timing)
	return fmt.Errorf("this load balancer belongs to the Service %.200[1]s, whose cloud controller would undo any change; for the same timings, annotate that Service with "+
		"%[2]s/enable-health-monitor=true %[2]s/health-monitor-delay=%[3]d %[2]s/health-monitor-timeout=%[4]d "+
		"%[2]s/health-monitor-max-retries=%[5]d %[2]s/health-monitor-max-retries-down=%[6]d",
		service, "loadbalancer.openstack.org", timing.Delay, timing.Timeout, timing.MaxRetries, timing.MaxRetriesDown)
}
