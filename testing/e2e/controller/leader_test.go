//go:build e2e

package controller_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/tap"
)

const leaseNamespace = "lbhealth-system"

// shortLease is for a test that waits for a lease to run out.
const shortLease = "--leader-elect-lease-duration=12s"

// runElected names the lease after the workload's namespace, so that no test waits for another's.
func (w *workload) runElected(flags ...string) *controller {
	w.t.Helper()
	return w.run(append([]string{"--leader-elect", "--leader-election-id", w.Namespace, "--leader-election-namespace", leaseNamespace}, flags...)...)
}

// awaitHolder waits until someone other than previous holds the lease.
func (w *workload) awaitHolder(lease, previous string) (holder string) {
	w.t.Helper()
	eventually(w.t, "a new holder of the lease "+lease, func() (any, bool) {
		got, err := w.m.Client.CoordinationV1().Leases(leaseNamespace).Get(w.t.Context(), lease, metav1.GetOptions{})
		if err != nil || got.Spec.HolderIdentity == nil {
			return err, false
		}
		holder = *got.Spec.HolderIdentity
		return holder, holder != "" && holder != previous
	})
	return holder
}

func TestLeaderDiesInTheGap(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Paused: true}, placement{})
	lease := w.Namespace
	leader := w.runElected()
	first := w.awaitHolder(lease, "")
	standby := w.runElected()
	standby.awaitProbe("/readyz")

	var killed atomic.Bool
	w.tap.Before(func(request tap.Request) bool {
		if request.Route != createHTTPS || killed.Swap(true) {
			return true
		}
		if gap, err := w.site.api.Monitor(t.Context(), w.site.poolID); gap != nil || err != nil {
			t.Errorf("want no monitor as the leader dies; got %s, %v", gap, err)
		}
		if tracked := standby.clusters(); tracked > 0 {
			t.Error("the standby was at work beside the leader")
		}
		leader.Kill()
		return false
	})
	must(t, w.Set(t.Context(), kube.CAPICluster, false, "spec", "paused"))

	w.awaitHolder(lease, first)
	standby.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor(tunedMonitor)
	// The successor has run no preflight, so it must close the gap with TCP before it tries again.
	want := strings.Join([]string{createHTTPS, "POST healthmonitors", createHTTPS}, ", ")
	if got := strings.Join(w.tap.Routes("POST"), ", "); got != want {
		t.Errorf("the monitors were created by %s; want %s", got, want)
	}
}

func TestTerminationFinishesTheSwap(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{}, placement{simulated: true})
	deleting := make(chan struct{}, 1)
	w.tap.Before(func(request tap.Request) bool {
		if strings.HasPrefix(request.Route, "DELETE") && len(deleting) == 0 {
			deleting <- struct{}{}
		}
		return true
	})
	c := w.runElected()
	select {
	case <-deleting:
	case <-time.After(patience):
		t.Fatal("the swap never began")
	}

	if result := c.Stop(); result.Code != 0 {
		t.Errorf("want a clean exit, got %s", result)
	}
	lease, err := w.m.Client.CoordinationV1().Leases(leaseNamespace).Get(t.Context(), w.Namespace, metav1.GetOptions{})
	must(t, err)
	if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
		t.Errorf("the lease was not handed on: %s holds it", *holder)
	}
	if w.monitor() == nil {
		t.Error("lbhealth left the pool with no monitor")
	}
}

func TestShardsEachHaveALease(t *testing.T) {
	t.Parallel()
	m, ns := management(t, kube.CAPO012), uniqueName()
	workloads, controllers := map[string]*workload{}, map[string]*controller{}
	for _, shard := range []string{"a", "b"} {
		workloads[shard] = newWorkload(t, m, kube.ClusterSpec{Namespace: ns, Name: shard, Annotations: fastTCP}, placement{simulated: true})
		must(t, workloads[shard].Set(t.Context(), kube.CAPICluster, shard, "metadata", "labels", "lbhealth/shard"))
	}
	for shard, w := range workloads {
		controllers[shard] = w.runElected("--leader-election-id", ns+"-"+shard, "--cluster-selector", "lbhealth/shard="+shard)
	}
	for shard, w := range workloads {
		w.awaitHolder(ns+"-"+shard, "")
		controllers[shard].awaitState(w, lb.Tuned, lb.InSync)
		w.expectMonitor(fastMonitor)
		if n := controllers[shard].clusters(); n != 1 {
			t.Errorf("shard %s tracks %g clusters, want 1", shard, n)
		}
	}

	moved := workloads["b"]
	writes := len(moved.tap.Writes())
	must(t, moved.Set(t.Context(), kube.CAPICluster, "a", "metadata", "labels", "lbhealth/shard"))
	controllers["a"].awaitState(moved, lb.Tuned, lb.InSync)
	eventually(t, "shard b to let go", func() (any, bool) {
		n := controllers["b"].clusters()
		return n, n == 0
	})
	if late := moved.tap.Writes()[writes:]; len(late) > 0 {
		t.Errorf("the move between shards caused the writes %q", late)
	}
}
