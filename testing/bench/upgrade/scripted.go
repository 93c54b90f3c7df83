package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/agent"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// The waits between Cluster API's steps. They are assumed, and every contender gets the same.
const (
	healthWait  = 15 * time.Second // from a ready API server to the old Machine's deletion timestamp
	drainWait   = 5 * time.Second  // from there to the removal of its etcd member
	removalLead = 2 * time.Second  // from CAPO's request to remove the pool's member to the VM's end
)

// bootTime is from a VM's being ACTIVE, when CAPO adds its member, to the start of kubeadm. Ours have no operating system to boot.
// Without it an API server can listen before HAProxy's first check of the new member, which no real VM is quick enough for.
const bootTime = 10 * time.Second

const namespace, scriptedName = "bench", "scripted"

// script is a stand-in for Cluster API, CAPO and Nova, on one cluster.
type script struct {
	cluster
	options
	lab *lab.Lab
	// plug returns a place for one more machine.
	plug       func(context.Context) (lab.Host, error)
	plugging   sync.Mutex
	balancer   *lab.LoadBalancer
	members    map[*kubeadm.Machine]string
	management *management
	objects    *kube.Cluster
	// booted counts the control-plane machines so far.
	booted   int
	hasAgent bool
}

func runScripted(ctx context.Context, o options, r *results) (err error) {
	scenarios, err := choose(scriptedScenarios, o.scenarios)
	if err != nil {
		return err
	}
	chosen, err := chooseContenders(o.contenders)
	if err != nil {
		return err
	}
	s := &script{options: o, members: map[*kubeadm.Machine]string{}}
	if s.management, err = startManagement(ctx, kube.CAPO014); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.management.close(), s.close()) }()
	log.Print("building the cluster")
	if err := inTurn(func() error { return s.createBalancer(ctx) }, func() error { return s.build(ctx) }); err != nil {
		return err
	}
	for _, contender := range chosen {
		if err := s.become(ctx, contender); err != nil {
			return fmt.Errorf("%s: %w", contender, err)
		}
		for _, scenario := range scenarios {
			if scenario.harmless && contender != withAgent {
				continue
			}
			log.Printf("%s: %s", contender, scenario.name)
			if err := scenario.play(ctx, s, r.recorder(contender, scenario.name)); err != nil {
				return fmt.Errorf("%s, %s: %w", contender, scenario.name, err)
			}
		}
	}
	return nil
}

func (s *script) createBalancer(ctx context.Context) error {
	l, err := lab.Open(ctx)
	if err != nil {
		return err
	}
	serve := func(string) error { return nil }
	if s.provider == "ovn" {
		routed, err := l.Enter(ctx)
		if err != nil {
			return err
		}
		s.lab, s.plug = routed.Lab, routed.Plug
	} else {
		bridged, err := l.Bridge(ctx)
		if err != nil {
			return err
		}
		s.lab, serve = bridged.Lab, bridged.Serve
		s.plug = func(ctx context.Context) (lab.Host, error) { return bridged.Plug(ctx, bridged.NextAddress()) }
	}
	if s.balancer, err = s.lab.Create(ctx, lab.Spec{Cluster: namespace + "/" + scriptedName, Provider: s.provider, Port: 6443}); err != nil {
		return err
	}
	s.endpoint = s.balancer.Address()
	s.objects, err = s.management.CreateCluster(ctx, kube.ClusterSpec{
		Namespace: namespace, Name: scriptedName, CloudsYAML: s.lab.CloudsYAML(""), CloudName: lab.Cloud, LoadBalancerID: s.balancer.ID, Host: s.balancer.VIP,
	})
	if err != nil {
		return err
	}
	reconciler := &fakecapo.Reconciler{API: s.lab.API, Name: s.balancer.Name, Ports: []int{s.balancer.Port}}
	fakecapo.Start(ctx, reconciler, s.objects, func(err error) { log.Printf("  the stand-in for CAPO will retry: %v", err) })
	return inTurn(
		func() error { return serve(s.balancer.VIP) },
		func() error { return s.objects.Set(ctx, kube.ControlPlane, planeSize, "spec", "replicas") },
	)
}

func (s *script) boot(ctx context.Context, name, etcd string) (*kubeadm.Machine, error) {
	s.plugging.Lock()
	host, err := s.plug(ctx)
	s.plugging.Unlock()
	if err != nil {
		return nil, err
	}
	image := kubeadm.Image{Kubernetes: kubeadm.Version, Etcd: etcd}
	if etcd != "" {
		image.More = []string{agentArchive}
	}
	m, err := kubeadm.Boot(ctx, name, host, image)
	if err == nil {
		s.add(m)
	}
	return m, err
}

func (s *script) bootPlane(ctx context.Context) (*kubeadm.Machine, error) {
	s.booted++
	m, err := s.boot(ctx, fmt.Sprint("control-plane-", s.booted), s.etcd)
	if err != nil {
		return nil, err
	}
	return m, s.objects.AddMachine(ctx, m.Name, false)
}

func (s *script) addMember(ctx context.Context, m *kubeadm.Machine) (err error) {
	s.members[m], err = s.balancer.AddMember(ctx, m.Name, m.Server())
	return err
}

func (s *script) build(ctx context.Context) error {
	first, err := s.bootPlane(ctx)
	if err != nil {
		return err
	}
	initialized := make(chan error, 1)
	go func() { initialized <- first.Init(ctx, s.endpoint) }()
	// CAPO's monitor would keep a member that came before its server out for 50 s.
	listening := func() error {
		conn, err := net.DialTimeout("tcp", first.Server(), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	if err := errors.Join(await(ctx, "the first server", listening), s.addMember(ctx, first), <-initialized); err != nil {
		return err
	}
	for range planeSize - 1 {
		if err := s.join(ctx); err != nil {
			return err
		}
	}
	for i := range workerCount {
		if _, err := s.boot(ctx, fmt.Sprint("worker-", i+1), ""); err != nil {
			return err
		}
	}
	return inTurn(
		func() error {
			return onEach(s.workers(), func(m *kubeadm.Machine) error { return m.Join(ctx, s.endpoint, first) })
		},
		func() error { return s.objects.SetMachineHealthy(ctx, first.Name, true) },
		func() error { return s.objects.SetReplicas(ctx, planeSize, planeSize) },
		func() error { return s.admitClients(ctx) },
	)
}

// join adds the member before kubeadm runs, as CAPO does.
func (s *script) join(ctx context.Context) error {
	m, err := s.bootPlane(ctx)
	if err != nil {
		return err
	}
	return inTurn(
		func() error { return s.addMember(ctx, m) },
		func() error { return wait.Sleep(ctx, bootTime) },
		func() error { return m.Join(ctx, s.endpoint, s.planes()[0]) },
		func() error { return awaitServer(ctx, m) },
		func() error { return s.objects.SetMachineHealthy(ctx, m.Name, true) },
	)
}

// depart waits for no drain: like Cluster API, it goes on whatever lbhealth does. The VM ends this long after its etcd member.
func (s *script) depart(ctx context.Context, old, witness *kubeadm.Machine, outlives time.Duration, o *outcome) error {
	var end time.Time
	return inTurn(
		func() error { return s.objects.DeleteMachine(ctx, old.Name) },
		func() error { return wait.Sleep(ctx, drainWait) },
		func() error { return old.LeaveEtcd(ctx, witness) },
		func() error {
			end = time.Now().Add(outlives)
			return wait.Sleep(ctx, outlives-removalLead)
		},
		func() error { return s.balancer.RemoveMember(ctx, s.members[old]) },
		func() error { return wait.Sleep(ctx, time.Until(end)) },
		func() error { return o.noteRemoval(old, witness, time.Now()) },
		func() error { return s.destroy(old) },
		func() error {
			_, err := kubectl(ctx, witness, "", "delete", "node", old.Name)
			return err
		},
		func() error { return s.objects.ReleaseMachine(ctx, old.Name) },
	)
}

// become adds what the contender has to what the one before it had.
func (s *script) become(ctx context.Context, contender string) error {
	if contender != capoAlone && s.management.controller == nil {
		config := map[string]string{"ovn": "defaults: {ejectOutliers: true, drain: true}"}[s.provider]
		if err := inTurn(func() error { return s.settle(ctx) }, func() error { return s.management.startController(ctx, config) }); err != nil {
			return err
		}
	}
	if s.hasAgent = contender == withAgent; !s.hasAgent {
		return nil
	}
	_, err := kubectl(ctx, s.planes()[0], agent.DaemonSet(agentImage), "apply", "--filename=-")
	return err
}

// settle waits until nothing is left of the last fault.
func (s *script) settle(ctx context.Context) error {
	servers := len(s.planes())
	err := inTurn(func() error { return s.awaitWell(ctx) }, func() error { return s.balancer.WaitForMembers(ctx, servers, "ONLINE") })
	if err == nil && s.management.controller != nil {
		err = s.management.awaitTuned(ctx, scriptedName, servers)
	}
	if err == nil && s.hasAgent {
		err = s.awaitAgents(ctx)
	}
	return err
}
