// Package fleet says which clusters there are, from a management cluster or
// from a cloud alone, and turns each into a target for the engine.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Source is where clusters come from. Its methods are those of capo.Client, with the filter fixed.
type Source interface {
	List(ctx context.Context) ([]capo.Cluster, error)
	Get(ctx context.Context, c capo.Cluster) (capo.Cluster, error)
	Watch(ctx context.Context, log *slog.Logger, changed func(key string, c *capo.Cluster), synced func()) error
	Credentials(ctx context.Context, c capo.Cluster) (credentials.Credentials, error)
	ApplyTiming(ctx context.Context, c capo.Cluster, t *lb.Timing) (capo.Cluster, error)
}

// Kubernetes is the clusters of a management cluster.
type Kubernetes struct {
	*capo.Client
	Filter capo.Filter
}

// List reads the clusters once.
func (k Kubernetes) List(ctx context.Context) ([]capo.Cluster, error) {
	return k.Client.List(ctx, k.Filter)
}

// Watch reports clusters until ctx ends.
func (k Kubernetes) Watch(ctx context.Context, log *slog.Logger, changed func(string, *capo.Cluster), synced func()) error {
	return k.Client.Watch(ctx, k.Filter, log, changed, synced)
}

// Name is how a cluster is called in output and logs.
func Name(c capo.Cluster) string {
	if c.Namespace == "" {
		return lb.Printable(c.Name)
	}
	return c.Namespace + "/" + c.Name
}

// Target returns the engine's view of a cluster, whose latest state comes from current.
func Target(source Source, current func() capo.Cluster, cloud engine.Cloud, cfg *config.Config, profile string) engine.Target {
	c := current()
	return engine.Target{
		Cloud: cloud, LoadBalancerID: c.LoadBalancerID, Port: c.Port, Endpoint: c.Endpoint, OnlyEndpoint: c.OnlyEndpoint,
		Cluster: func() lb.Cluster { return current().Cluster },
		Policy: func(provider string) (lb.Policy, error) {
			c := current()
			selection := config.Selection{
				Provider: provider, Profile: profile, Namespace: c.Namespace, Name: c.Name,
				Annotations: c.Annotations, Misplaced: c.Misplaced, ShutdownDelay: c.ShutdownDelay,
			}
			policy, err := cfg.Policy(selection)
			if err != nil {
				policy = cfg.Salvage(selection)
			}
			return policy, err
		},
		WriteSpec: func(ctx context.Context, timing *lb.Timing) error {
			// The write names the revision that the reconcile began on, so it fails if an owner has come since.
			_, err := source.ApplyTiming(ctx, c, timing)
			if errors.Is(err, capo.ErrConflict) {
				return fmt.Errorf("%w: the OpenStackCluster has changed, or another manager owns the timings", lb.ErrConflict)
			}
			return err
		},
	}
}

// Addresses returns each HOST:PORT at which the cluster's API endpoint may answer, in order of preference.
func Addresses(c capo.Cluster, policy lb.Policy, s lb.Snapshot) []string {
	t := engine.Target{Port: c.Port, Endpoint: c.Endpoint, OnlyEndpoint: c.OnlyEndpoint, Cluster: func() lb.Cluster { return c.Cluster }}
	return t.AddressesUnder(policy, s)
}

// Idle returns the outcome for a cluster whose cloud is not to be asked at all.
func Idle(c capo.Cluster) (engine.Report, bool) {
	switch {
	case c.Deleting:
		return engine.Report{State: lb.Paused, Reason: lb.ClusterDeleting, Message: "the cluster is being deleted", Deleting: true}, true
	case c.LoadBalancerID == "":
		return engine.Report{State: lb.Progressing, Reason: lb.ClusterProvisioning, Message: "CAPO has not reported a load balancer yet"}, true
	}
	return engine.Report{}, false
}

// NoCredentials returns the outcome for a cluster whose credentials could not be resolved.
func NoCredentials(err error) engine.Report {
	o := engine.Failure(err)
	if !errors.Is(err, capo.ErrUnavailable) {
		o.Reason = lb.BadCredentials
	}
	return o
}
