package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// The contenders, in the order in which one cluster becomes each.
const capoAlone, withoutAgent, withAgent = "capo", "lbhealth", "agent"

var contenders = []string{capoAlone, withoutAgent, withAgent}

const replace, etcdLost = "replace", "etcd-lost"

// scenario is played on a rig, and records an outcome for each of its trials.
type scenario[Rig any] struct {
	name string
	// harmless is set if the agent must do nothing. No other contender plays it.
	harmless bool
	play     func(context.Context, Rig, func(outcome)) error
}

// The kubelet waits 10 s before a container's second restart. So each restart is of machines that have had none.
var scriptedScenarios = []scenario[*script]{
	{"restart-one", true, harmless(func(ctx context.Context, planes []*kubeadm.Machine) error { return crashEtcd(ctx, planes[:1]) })},
	{etcdLost, false, loseEtcd},
	{replace, false, replaceAll},
	{"stall-one", true, harmless(func(ctx context.Context, planes []*kubeadm.Machine) error {
		return stallEtcd(ctx, planes[:1], 8*time.Second)
	})},
	{"stall-all", true, harmless(func(ctx context.Context, planes []*kubeadm.Machine) error {
		return stallEtcd(ctx, planes, 8*time.Second)
	})},
	{"no-quorum", true, harmless(func(ctx context.Context, planes []*kubeadm.Machine) error {
		return stallEtcd(ctx, planes[:2], 45*time.Second)
	})},
	{"restart-all", true, harmless(crashEtcd)},
	{"cold-start", true, harmless(coldStart)},
	{"lone", true, lone},
}

func namesOf[Rig any](scenarios []scenario[Rig]) (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

// choose keeps the scenarios in a comma-separated list, or all if that is empty.
func choose[Rig any](all []scenario[Rig], list string) ([]scenario[Rig], error) {
	names, err := among(namesOf(all), list)
	if err != nil {
		return nil, fmt.Errorf("-scenario: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(all), func(s scenario[Rig]) bool { return !slices.Contains(names, s.name) }), nil
}

func chooseContenders(list string) ([]string, error) {
	names, err := among(contenders, list)
	if err != nil {
		return nil, fmt.Errorf("-contender: %w", err)
	}
	return names, nil
}

// among returns the names in the list, in the order of all.
func among(all []string, list string) ([]string, error) {
	if list == "" {
		return all, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("%q is none of %s", name, strings.Join(all, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Contains(names, name) }), nil
}

// trial measures one fault of the oldest machine, with every worker connected to it.
func (s *script) trial(ctx context.Context, record func(outcome), fault func(victim, witness *kubeadm.Machine, o *outcome) error) error {
	planes := s.planes()
	victim, witness := planes[0], planes[len(planes)-1]
	if err := inTurn(func() error { return s.settle(ctx) }, func() error { return s.arrangeWorstCase(ctx, victim, witness) }); err != nil {
		return err
	}
	o, err := s.observe(ctx, victim, witness, func(o *outcome) error { return fault(victim, witness, o) })
	if err == nil {
		record(o)
	}
	return err
}

func replaceAll(ctx context.Context, s *script, record func(outcome)) error {
	for i, outlives := range []time.Duration{5 * time.Second, 15 * time.Second, 25 * time.Second} {
		err := s.trial(ctx, record, func(old, witness *kubeadm.Machine, o *outcome) error {
			return inTurn(
				func() error { return s.objects.SetReplicas(ctx, planeSize+1, i+1) },
				func() error { return s.join(ctx) },
				func() error { return wait.Sleep(ctx, healthWait) },
				func() error {
					o.Pinned = s.countConnected(ctx, old)
					return s.depart(ctx, old, witness, outlives, o)
				},
				func() error { return s.objects.SetReplicas(ctx, planeSize, i+1) },
			)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func loseEtcd(ctx context.Context, s *script, record func(outcome)) error {
	return s.trial(ctx, record, func(victim, _ *kubeadm.Machine, o *outcome) error {
		o.Pinned = s.countConnected(ctx, victim)
		return stallEtcd(ctx, []*kubeadm.Machine{victim}, time.Minute)
	})
}

// harmless plays a fault, and goes on measuring until every server is ready again.
func harmless(fault func(ctx context.Context, planes []*kubeadm.Machine) error) func(context.Context, *script, func(outcome)) error {
	return func(ctx context.Context, s *script, record func(outcome)) error {
		planes := s.planes()
		if err := inTurn(func() error { return s.awaitWell(ctx) }, func() error { return s.awaitAgents(ctx) }); err != nil {
			return err
		}
		// Only the resets are judged. The watch gives the victim's agent a connection that it could reset.
		o, err := s.observe(ctx, planes[0], planes[len(planes)-1], func(*outcome) error {
			return inTurn(
				func() error { return fault(ctx, planes) },
				func() error { return wait.Sleep(ctx, 5*time.Second) }, // /readyz hides a fault for a while
				func() error { return s.awaitWell(ctx) },
				func() error { return s.awaitAgents(ctx) },
			)
		})
		if err == nil {
			o.Harmless = true
			record(o)
		}
		return err
	}
}

func signalEtcd(ctx context.Context, planes []*kubeadm.Machine, signal string) error {
	return onEach(planes, func(m *kubeadm.Machine) error { return m.Signal(ctx, "etcd", signal) })
}

func crashEtcd(ctx context.Context, planes []*kubeadm.Machine) error {
	return signalEtcd(ctx, planes, "KILL")
}

func stallEtcd(ctx context.Context, planes []*kubeadm.Machine, lasts time.Duration) error {
	return inTurn(
		func() error { return signalEtcd(ctx, planes, "STOP") },
		func() error { return wait.Sleep(ctx, lasts) },
		func() error { return signalEtcd(ctx, planes, "CONT") },
	)
}

func coldStart(ctx context.Context, planes []*kubeadm.Machine) error {
	return inTurn(
		func() error { return onEach(planes, (*kubeadm.Machine).PowerOff) },
		func() error { return wait.Sleep(ctx, 5*time.Second) },
		func() error { return onEach(planes, func(m *kubeadm.Machine) error { return m.PowerOn(ctx) }) },
	)
}

// lone scales the control plane down to one, whose etcd then stalls for 30 s and crashes.
func lone(ctx context.Context, s *script, record func(outcome)) error {
	planes := s.planes()
	last := planes[len(planes)-1]
	if err := s.objects.Set(ctx, kube.ControlPlane, 1, "spec", "replicas"); err != nil {
		return err
	}
	for _, old := range planes[:len(planes)-1] {
		if err := s.depart(ctx, old, last, 5*time.Second, new(outcome)); err != nil {
			return err
		}
	}
	if err := s.objects.SetReplicas(ctx, 1, 1); err != nil {
		return err
	}
	return harmless(func(ctx context.Context, planes []*kubeadm.Machine) error {
		return inTurn(func() error { return stallEtcd(ctx, planes, 30*time.Second) }, func() error { return crashEtcd(ctx, planes) })
	})(ctx, s, record)
}
