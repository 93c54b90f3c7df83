package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
)

// arrangeWorstCase connects every worker to the victim, and has others lead. A new leader of the
// controller manager would give every node a fresh grace period, and so hide those that go NotReady.
func (c *cluster) arrangeWorstCase(ctx context.Context, victim, witness *kubeadm.Machine) error {
	return inTurn(
		func() error { return victim.HandOverEtcd(ctx, witness) },
		func() error { return moveLeader(ctx, "kube-controller-manager", victim, witness) },
		func() error { return moveLeader(ctx, "kube-scheduler", victim, witness) },
		func() error {
			return onEach(c.workers(), func(worker *kubeadm.Machine) error { return pin(ctx, worker, victim) })
		},
	)
}

// moveLeader holds the victim's program still, if that leads, until another has taken its lease.
func moveLeader(ctx context.Context, name string, victim, witness *kubeadm.Machine) error {
	client, err := direct(witness)
	if err != nil {
		return err
	}
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	ledElsewhere := func() error {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if holder := lease.Spec.HolderIdentity; holder == nil || *holder == "" || strings.HasPrefix(*holder, victim.Name+"_") {
			return errors.New("no other machine holds its lease")
		}
		return nil
	}
	if ledElsewhere() == nil {
		return nil
	}
	return inTurn(
		func() error { return victim.Signal(ctx, name, "STOP") },
		func() error {
			_, err := leases.Patch(ctx, name, types.MergePatchType, []byte(`{"spec": {"holderIdentity": ""}}`), metav1.PatchOptions{})
			return err
		},
		func() error { return await(ctx, "another "+name+" to lead", ledElsewhere) },
		func() error { return victim.Signal(ctx, name, "CONT") },
	)
}

// pin resets the worker's connection until the load balancer passes it to the server.
func pin(ctx context.Context, worker, server *kubeadm.Machine) error {
	return await(ctx, worker.Name+" to connect to "+server.Name, func() error {
		err := checkConnected(ctx, worker, server)
		if errors.Is(err, errElsewhere) {
			if _, err := worker.Run(ctx, "ss", "--kill", "dport = :6443"); err != nil {
				return err
			}
		}
		return err
	})
}

var errElsewhere = errors.New("it is connected to another server")

// checkConnected finds the two ends of a connection by their counts of bytes, as HAProxy hides the addresses.
func checkConnected(ctx context.Context, worker, server *kubeadm.Machine) error {
	before, err1 := connections(ctx, worker, "dport")
	served, err2 := connections(ctx, server, "sport")
	after, err3 := connections(ctx, worker, "dport")
	elsewhere := func(c byteCounts) bool { return !slices.Contains(served, byteCounts{c.received, c.sent}) }
	switch err := errors.Join(err1, err2, err3); {
	case err != nil:
		return err
	case len(before) == 0 || !slices.Equal(before, after):
		return fmt.Errorf("%s has no connection that is at rest", worker.Name)
	case slices.ContainsFunc(before, elsewhere):
		return fmt.Errorf("%s: %w", worker.Name, errElsewhere)
	}
	return nil
}

type byteCounts struct{ sent, received int }

var counter = regexp.MustCompile(`bytes_(sent|retrans|received):(\d+)`)

// connections returns those whose sport or dport is the API's.
func connections(ctx context.Context, m *kubeadm.Machine, side string) ([]byteCounts, error) {
	out, err := m.Run(ctx, "ss", "--tcp", "--info", "--numeric", "--oneline", "--no-header", "state", "established", side+" = :6443")
	return parseConnections(out), err
}

func parseConnections(text string) (all []byteCounts) {
	for line := range strings.Lines(text) {
		count := map[string]int{}
		for _, match := range counter.FindAllStringSubmatch(line, -1) {
			count[match[1]], _ = strconv.Atoi(match[2]) // it has only digits
		}
		all = append(all, byteCounts{sent: count["sent"] - count["retrans"], received: count["received"]})
	}
	return all
}

// countConnected returns how many workers are on the server. A kubelet that is busy at the first look gets two more.
func (c *cluster) countConnected(ctx context.Context, server *kubeadm.Machine) (n int) {
	for _, worker := range c.workers() {
		for range 3 {
			if checkConnected(ctx, worker, server) == nil {
				n++
				break
			}
		}
	}
	return n
}
