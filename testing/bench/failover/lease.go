package main

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubewait "k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// The kubelet's defaults.
const (
	renewInterval, renewJitter = 10 * time.Second, 0.04
	leaseTimeout               = 10 * time.Second
	updateTries                = 5
	firstBackoff, lastBackoff  = 200 * time.Millisecond, 7 * time.Second
)

// leaseHolder is a stand-in for the kubelet's lease controller, with its intervals and retries.
type leaseHolder struct {
	leases coordinationclient.LeaseInterface
	name   string
	// closeIdle is the kubelet's answer to repeated failures. It spares a connection that carries a watch.
	closeIdle func()
	latest    *coordinationv1.Lease
}

func newLeaseHolder(leases coordinationclient.LeaseInterface, closeIdle func()) *leaseHolder {
	return &leaseHolder{leases: leases, name: strings.ToLower(rand.Text()), closeIdle: closeIdle}
}

func (h *leaseHolder) run(ctx context.Context, renewed func()) {
	kubewait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if h.renew(ctx) {
			renewed()
		}
	}, renewInterval, renewJitter, false)
}

// renew saves a read while the copy from the last renewal is good.
func (h *leaseHolder) renew(ctx context.Context) bool {
	if h.latest != nil && h.update(ctx) {
		return true
	}
	return h.fetch(ctx) && h.update(ctx)
}

func (h *leaseHolder) update(ctx context.Context) bool {
	for try := range updateTries {
		lease := h.latest.DeepCopy()
		lease.Spec.RenewTime = new(metav1.NowMicro())
		limited, cancel := context.WithTimeout(ctx, leaseTimeout)
		updated, err := h.leases.Update(limited, lease, metav1.UpdateOptions{})
		cancel()
		switch {
		case err == nil:
			h.latest = updated
			return true
		case apierrors.IsConflict(err): // an update that timed out has landed after all
			h.fetch(ctx)
		case try > 0:
			h.closeIdle()
		}
	}
	return false
}

// fetch reads the lease, or creates it. It fails only when ctx ends.
func (h *leaseHolder) fetch(ctx context.Context) bool {
	for backoff := firstBackoff; ; backoff = min(2*backoff, lastBackoff) {
		limited, cancel := context.WithTimeout(ctx, leaseTimeout)
		lease, err := h.leases.Get(limited, h.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			lease, err = h.leases.Create(limited, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: h.name}}, metav1.CreateOptions{})
		}
		cancel()
		if err == nil {
			h.latest = lease
			return true
		}
		if wait.Sleep(ctx, backoff) != nil {
			return false
		}
	}
}
