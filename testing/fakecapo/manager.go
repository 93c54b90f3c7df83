package fakecapo

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// retryAfter stands in for CAPO's growing back-off.
const retryAfter = time.Second

// Manager runs a Reconciler for one cluster of a management cluster, as the
// release of CAPO whose CRDs were installed when it started. It has no periodic
// resync; Reconcile stands in for that.
type Manager struct {
	reconciler *Reconciler
	cluster    *kube.Cluster
	reverts    bool
	stop       context.CancelFunc
	running    sync.WaitGroup
	// oneAtATime is held during a pass: CAPO never reconciles an object twice at once.
	oneAtATime sync.Mutex
}

// Start reconciles at once, after every write to the OpenStackCluster or the
// Cluster, and again after each failure, which it passes to failed.
func Start(ctx context.Context, r *Reconciler, c *kube.Cluster, failed func(error)) *Manager {
	ctx, stop := context.WithCancel(ctx)
	m := &Manager{reconciler: r, cluster: c, reverts: c.Generation().HasMonitor(), stop: stop}
	due := make(chan struct{}, 1)
	wake := func() {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	for _, kind := range []kube.Kind{kube.OpenStackCluster, kube.CAPICluster} {
		m.running.Go(func() { m.watch(ctx, kind, wake) })
	}
	m.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-due:
			}
			if err := m.Reconcile(ctx); err != nil && ctx.Err() == nil {
				failed(err)
				time.AfterFunc(retryAfter, wake)
			}
		}
	})
	return m
}

// watch loses nothing when it reconnects, as each watch opens with the object's present state.
func (m *Manager) watch(ctx context.Context, kind kube.Kind, wake func()) {
	for ctx.Err() == nil {
		// With no version, the server waits for its cache to catch up with etcd. On etcd 3.4.23
		// that times out, and each new watch would set off a pass that CAPO would not make.
		w, err := m.cluster.Resource(kind).Watch(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=" + m.cluster.ObjectName(kind)})
		if err == nil {
			for range w.ResultChan() {
				wake()
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryAfter):
		}
	}
}

// Stop ends the manager and waits for it.
func (m *Manager) Stop() {
	m.stop()
	m.running.Wait()
}

// Reconcile makes one pass now, unless the cluster is paused or being deleted.
func (m *Manager) Reconcile(ctx context.Context) error {
	m.oneAtATime.Lock()
	defer m.oneAtATime.Unlock()
	owner, err := m.cluster.Get(ctx, kube.CAPICluster)
	if err != nil {
		return err
	}
	infra, err := m.cluster.Get(ctx, kube.OpenStackCluster)
	if err != nil {
		return err
	}
	pausedBySpec, _, _ := unstructured.NestedBool(owner.Object, "spec", "paused")
	if _, annotated := infra.GetAnnotations()["cluster.x-k8s.io/paused"]; annotated || pausedBySpec || infra.GetDeletionTimestamp() != nil {
		return nil
	}
	var block *lb.Timing
	if m.reverts {
		timing, err := m.cluster.Timing(ctx)
		if err != nil {
			return err
		}
		block = &timing
	}
	return m.reconciler.Reconcile(ctx, block)
}
