package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
)

const rediscoverEvery = time.Minute

// Cloud is load balancers reached with the operator's own credentials, and no Kubernetes.
type Cloud struct {
	Clouds *octavia.Clouds
	// Name is the clouds.yaml entry; empty for OS_CLOUD or the OS_* variables.
	Name string
	// LoadBalancer is an id or a name; empty for all that have CAPO's name, or that Patterns and Tags choose.
	LoadBalancer string
	// Patterns, as in path.Match, and Tags choose load balancers in place of CAPO's name. Any one that fits is enough.
	Patterns, Tags []string
	Port           int
	// Endpoint is the one address to probe; empty for each load balancer's own.
	Endpoint string
	// Skipped, if set, hears after each listing of the load balancers that were left out for lack of CAPO's name.
	Skipped func(names []string)
	// NeutronFailed, if set, hears why the floating IPs could not be found out.
	NeutronFailed func(error)

	// client keeps the token alive from the listing to the reconciles.
	client *octavia.Client
	// floatingIPs are the last that Neutron has told of, by the load balancer's id.
	floatingIPs map[string][]string
}

// findFloatingIPs keeps the earlier ones if it fails.
func (s *Cloud) findFloatingIPs(ctx context.Context, balancers []lb.LoadBalancer) map[string][]string {
	if s.Endpoint != "" {
		return nil
	}
	if byID, err := s.client.FloatingIPs(ctx, balancers); err == nil {
		s.floatingIPs = byID
	} else if s.NeutronFailed != nil && ctx.Err() == nil {
		s.NeutronFailed(err)
	}
	return s.floatingIPs
}

// List finds the load balancers, sorted by name.
func (s *Cloud) List(ctx context.Context) ([]capo.Cluster, error) {
	creds, err := s.Credentials(ctx, capo.Cluster{})
	if err != nil {
		return nil, err
	}
	if s.client, err = s.Clouds.Client(creds); err != nil {
		return nil, err
	}
	found, err := s.find(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", creds.Source, err)
	}
	slices.SortFunc(found, func(a, b lb.LoadBalancer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	floating := s.findFloatingIPs(ctx, found)
	clusters, named := make([]capo.Cluster, len(found)), map[string]int{}
	for i, l := range found {
		// The name becomes a metric label, so it must be unique and may not be the id.
		name := cmp.Or(l.Name, "unnamed")
		if named[name]++; named[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, named[name])
		}
		clusters[i] = capo.Cluster{Name: name, LoadBalancerID: l.ID, Port: s.Port, Endpoint: s.Endpoint, OnlyEndpoint: s.Endpoint != ""}
		clusters[i].FloatingIPs = floating[l.ID]
	}
	return clusters, nil
}

func (s *Cloud) find(ctx context.Context) ([]lb.LoadBalancer, error) {
	if s.LoadBalancer != "" {
		one, err := s.client.Find(ctx, s.LoadBalancer)
		return []lb.LoadBalancer{one}, err
	}
	all, err := s.client.LoadBalancers(ctx, lb.Routine, "")
	if err != nil {
		return nil, err
	}
	if len(s.Patterns)+len(s.Tags) == 0 {
		return s.namedByCAPO(all), nil
	}
	var tagged map[string]bool
	if len(s.Tags) > 0 {
		tagged, err = s.client.Tagged(ctx, s.Tags)
	}
	return slices.DeleteFunc(all, func(l lb.LoadBalancer) bool { return !tagged[l.ID] && !s.matches(l.Name) }), err
}

func (s *Cloud) matches(name string) bool {
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
		return matched
	})
}

func (s *Cloud) namedByCAPO(all []lb.LoadBalancer) (chosen []lb.LoadBalancer) {
	var others []string
	for _, l := range all {
		if l.HasCAPOName() {
			chosen = append(chosen, l)
		} else {
			others = append(others, cmp.Or(l.Name, l.ID))
		}
	}
	if len(others) > 0 && s.Skipped != nil {
		slices.Sort(others)
		s.Skipped(others)
	}
	return chosen
}

// firstList waits for a cloud that does not answer, but not for a mistake in the flags or the credentials.
func (s *Cloud) firstList(ctx context.Context, log *slog.Logger) ([]capo.Cluster, error) {
	for {
		clusters, err := s.List(ctx)
		mistake := s.client == nil || errors.Is(err, lb.ErrDenied) || errors.Is(err, lb.ErrNotFound) || errors.Is(err, lb.ErrRefused)
		if err == nil || mistake {
			return clusters, err
		}
		log.Warn("cannot list the load balancers yet", "error", err)
		if !engine.Sleep(ctx, 10*time.Second) {
			return nil, nil
		}
	}
}

// Watch lists the load balancers again every minute.
func (s *Cloud) Watch(ctx context.Context, log *slog.Logger, changed func(string, *capo.Cluster), synced func()) error {
	clusters, err := s.firstList(ctx, log)
	if err != nil {
		return err
	}
	known := map[string]string{} // each load balancer's id and floating IPs, by name
	for first := true; ; first = false {
		listed := map[string]string{}
		for _, c := range clusters {
			if listed[c.Name] = fmt.Sprint(c.LoadBalancerID, c.FloatingIPs); known[c.Name] != listed[c.Name] {
				changed(c.Name, &c)
			}
		}
		for name := range known {
			if listed[name] == "" {
				changed(name, nil)
			}
		}
		if known = listed; first {
			synced()
		}
		if !engine.Sleep(ctx, rediscoverEvery) {
			return nil
		}
		if latest, err := s.List(ctx); err == nil {
			clusters = latest
		} else if ctx.Err() == nil {
			log.Warn("cannot look for new load balancers", "error", err)
		}
	}
}

// Get returns the cluster as it is: there is nothing to read again.
func (*Cloud) Get(_ context.Context, c capo.Cluster) (capo.Cluster, error) { return c, nil }

// Credentials reads the files each time, so that a rotated password takes effect.
func (s *Cloud) Credentials(context.Context, capo.Cluster) (credentials.Credentials, error) {
	return credentials.FromEnvironment(s.Name)
}

// ApplyTiming is never asked for, as these clusters have no spec.
func (*Cloud) ApplyTiming(_ context.Context, c capo.Cluster, _ *lb.Timing) (capo.Cluster, error) {
	return c, errors.ErrUnsupported
}
