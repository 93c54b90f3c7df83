package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// The contenders of every run.
const (
	capo      = "CAPO"
	openShift = "OpenShift"
	ours      = "lbhealth"
)

const clusterNamespace = "failover"

// contender is one way to monitor the members.
type contender struct {
	name string
	// monitor overrides CAPO's default at creation.
	monitor cloudapi.Object
	managed bool
	// profile is defined by timing, or else built in.
	profile string
	timing  *lb.Timing
}

func parseContenders(candidates string) ([]contender, error) {
	all := []contender{
		{name: capo},
		{name: openShift, monitor: cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "delay": 10, "timeout": 10, "max_retries_down": 2, "max_retries": 2}},
		{name: ours, managed: true},
	}
	for name := range strings.FieldsFuncSeq(candidates, func(r rune) bool { return r == ',' }) {
		if slices.ContainsFunc(all, func(c contender) bool { return c.name == name }) {
			return nil, fmt.Errorf("-candidates: %s is already in the run", name)
		}
		c := contender{name: name, managed: true, profile: strings.ReplaceAll(name, "/", "-")}
		if !slices.Contains(config.Default().Profiles(), name) {
			t := &lb.Timing{}
			if _, err := fmt.Sscanf(name, "%d/%d/%d/%d", &t.Delay, &t.Timeout, &t.MaxRetriesDown, &t.MaxRetries); err != nil || t.String() != name {
				return nil, fmt.Errorf("-candidates: %q is neither a built-in profile nor delay/timeout/down/up", name)
			}
			c.timing = t
		}
		all = append(all, c)
	}
	_, err := config.Parse("-candidates", configFor(all))
	return all, err
}

func configFor(contenders []contender) []byte {
	text := []byte("profiles:\n")
	for _, c := range contenders {
		if t := c.timing; t != nil {
			text = fmt.Appendf(text, "  %s: {timings: {delay: %d, timeout: %d, maxRetriesDown: %d, maxRetries: %d}}\n",
				c.profile, t.Delay, t.Timeout, t.MaxRetriesDown, t.MaxRetries)
		}
	}
	return text
}

// balancer is a contender's load balancer in one round.
type balancer struct {
	contender
	*lab.LoadBalancer
	clusterName string
	// members has the id of each machine's member, past or present.
	members map[*machine]string
	// cluster and capo are set once the controller has been given the load balancer.
	cluster *kube.Cluster
	capo    *fakecapo.Manager
}

// each does the same to every load balancer at the same time.
func (b *bench) each(f func(*balancer) error) error {
	errs := make([]error, len(b.balancers))
	var running sync.WaitGroup
	for i, l := range b.balancers {
		running.Go(func() {
			if err := f(l); err != nil {
				errs[i] = fmt.Errorf("%s: %w", l.name, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func (b *bench) eachCluster(f func(*kube.Cluster) error) error {
	return b.each(func(l *balancer) error {
		if l.cluster == nil {
			return nil
		}
		return f(l.cluster)
	})
}

func (b *bench) createBalancers(ctx context.Context, contenders []contender) error {
	log.Printf("creating %d load balancers", len(contenders))
	for _, c := range contenders {
		b.balancers = append(b.balancers, &balancer{contender: c, clusterName: strings.ToLower(rand.Text()[:8]), members: map[*machine]string{}})
	}
	return b.each(func(l *balancer) (err error) {
		spec := lab.Spec{Cluster: clusterNamespace + "/" + l.clusterName, Monitor: l.monitor}
		for _, m := range b.plane.machines {
			spec.Members, spec.Machines = append(spec.Members, m.Address), append(spec.Machines, m.name)
		}
		if l.LoadBalancer, err = b.lab.Create(ctx, spec); err != nil {
			return err
		}
		for i, m := range b.plane.machines {
			l.members[m] = l.MemberIDs[i]
		}
		return l.WaitForMembers(ctx, len(spec.Members), "ONLINE")
	})
}

// deleteBalancers takes no context, as it must also run after an interrupt.
func (b *bench) deleteBalancers() error {
	ctx := context.Background()
	defer func() { b.balancers = nil }()
	return b.each(func(l *balancer) (err error) {
		if l.cluster != nil {
			l.capo.Stop()
			err = l.cluster.Resource(kube.OpenStackCluster).Delete(ctx, l.cluster.ObjectName(kube.OpenStackCluster), metav1.DeleteOptions{})
		}
		if l.LoadBalancer != nil {
			err = errors.Join(err, l.Delete(ctx))
		}
		return err
	})
}

// handOver shows a load balancer to the controller, and waits until that has come to rest.
func (b *bench) handOver(ctx context.Context, l *balancer) (err error) {
	spec := kube.ClusterSpec{
		Namespace: clusterNamespace, Name: l.clusterName, CloudsYAML: b.tap.cloudsYAML, CloudName: lab.Cloud,
		LoadBalancerID: l.ID, Host: l.VIP, Port: l.Port, APIServerArgs: map[string]string{"shutdown-delay-duration": shutdownDelay},
	}
	if l.profile != "" {
		spec.Annotations = map[string]string{"lbhealth/profile": l.profile}
	}
	for _, m := range b.plane.machines {
		spec.Machines = append(spec.Machines, m.name)
	}
	if l.cluster, err = b.management.CreateCluster(ctx, spec); err != nil {
		return err
	}
	reconciler := &fakecapo.Reconciler{API: b.lab.API, Name: l.Name, Ports: []int{l.Port}}
	l.capo = fakecapo.Start(ctx, reconciler, l.cluster, func(err error) { log.Printf("  %s: the stand-in for CAPO will retry: %v", l.name, err) })
	return await(ctx, "the controller to finish", time.Second, func() bool {
		metrics, _ := binary.Scrape(ctx, b.metricsAddress) // a failed scrape has no series
		has := func(label string, value any) bool {
			return metrics.Sum("lbhealth_cluster_state", fmt.Sprintf("cluster=%q", l.clusterName), fmt.Sprintf("%s=%q", label, value)) > 0
		}
		return has("state", lb.Tuned) || has("reason", lb.TrialFailed) || has("reason", lb.FailedOpen)
	})
}

// settings reads the monitor from Octavia. It is zero in the gap of a swap.
func (l *balancer) settings(ctx context.Context) (lb.Settings, error) {
	m, err := l.Monitor(ctx)
	if err != nil || m == nil {
		return lb.Settings{}, err
	}
	s := lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: lb.Timing{Delay: m.Delay, Timeout: m.Timeout, MaxRetries: m.MaxRetries, MaxRetriesDown: m.MaxRetriesDown}}
	if m.Type == string(lb.HTTPS) {
		s.Probe = lb.Probe{Type: lb.HTTPS, Path: m.Path, ExpectedCodes: m.ExpectedCodes}
	}
	return s, nil
}

// isBackup reports whether HAProxy's configuration has the machine's member as a backup.
func (l *balancer) isBackup(m *machine) bool {
	text, _ := l.HAProxyConfig() // the caller asks again
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); slices.Contains(words, l.members[m]) {
			return slices.Contains(words, "backup")
		}
	}
	return false
}
