package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const clusterNamespace = "failover"

// balancer is a contender's load balancer.
type balancer struct {
	contender
	*lab.LoadBalancer
	// index is the contender's place in the run.
	index       int
	clusterName string
	// members has the id of each machine's member, past or present.
	members map[*machine]string
	// cluster and capo are set once the controller has been given the load balancer.
	cluster *kube.Cluster
	capo    *fakecapo.Manager
	// usual is the monitor that it has while nothing is wrong.
	usual lb.Settings
}

// each does the same to every load balancer at the same time.
func (b *bench) each(f func(*balancer) error) error {
	return atOnce(b.balancers, func(l *balancer) error {
		if err := f(l); err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		return nil
	})
}

func (b *bench) eachCluster(f func(*kube.Cluster) error) error {
	return b.each(func(l *balancer) error {
		if l.cluster == nil {
			return nil
		}
		return f(l.cluster)
	})
}

// renewBalancers gives each contender a load balancer that the controller has never seen.
func (b *bench) renewBalancers(ctx context.Context) error {
	if err := b.deleteBalancers(); err != nil {
		return err
	}
	log.Printf("creating %d load balancers", len(b.contenders))
	for i, c := range b.contenders {
		b.balancers = append(b.balancers, &balancer{contender: c, index: i, clusterName: strings.ToLower(rand.Text()[:8]), members: map[*machine]string{}})
	}
	return b.each(func(l *balancer) (err error) {
		spec := lab.Spec{Cluster: clusterNamespace + "/" + l.clusterName, Provider: string(b.provider), Monitor: l.monitor}
		for _, m := range b.plane.machines {
			spec.Members, spec.Machines = append(spec.Members, b.network.memberAddress(m, l.index)), append(spec.Machines, m.name)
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

// handOverAll goes in order, so that the candidates cannot keep the default waiting for a trial.
func (b *bench) handOverAll(ctx context.Context) error {
	err := b.each(func(l *balancer) error {
		if !l.managed && !l.observed {
			return nil
		}
		if l.name != ours {
			if err := wait.Sleep(ctx, 3*time.Second); err != nil {
				return err
			}
		}
		return b.handOver(ctx, l)
	})
	if err != nil {
		return err
	}
	return b.noteUsualMonitors(ctx)
}

// handOver shows a load balancer to the controller, and waits until that has come to rest.
func (b *bench) handOver(ctx context.Context, l *balancer) (err error) {
	spec := kube.ClusterSpec{
		Namespace: clusterNamespace, Name: l.clusterName, CloudsYAML: b.tap.Through(b.lab.CloudsYAML("")), CloudName: lab.Cloud,
		LoadBalancerID: l.ID, Host: l.VIP, Port: l.Port, APIServerArgs: map[string]string{"shutdown-delay-duration": shutdownDelay},
		Annotations: l.annotations,
	}
	for _, m := range b.plane.machines {
		spec.Machines = append(spec.Machines, m.name)
	}
	if l.cluster, err = b.management.CreateCluster(ctx, spec); err != nil {
		return err
	}
	reconciler := &fakecapo.Reconciler{API: b.lab.API, Name: l.Name, Ports: []int{l.Port}}
	l.capo = fakecapo.Start(ctx, reconciler, l.cluster, func(err error) { log.Printf("  %s: the stand-in for CAPO will retry: %v", l.name, err) })
	return b.controller.awaitRest(ctx, l.clusterName)
}

func (b *bench) noteUsualMonitors(ctx context.Context) error {
	return b.each(func(l *balancer) (err error) {
		l.usual, err = l.settings(ctx)
		return err
	})
}

// monitorsAreUsual counts a monitor that cannot be read as changed.
func (b *bench) monitorsAreUsual(ctx context.Context) bool {
	return !slices.ContainsFunc(b.balancers, func(l *balancer) bool {
		if !l.managed {
			return false
		}
		settings, err := l.settings(ctx)
		return err != nil || settings != l.usual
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
