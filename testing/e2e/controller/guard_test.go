//go:build e2e

package controller_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// awaitServed waits for a client's request to get through the load balancer.
func (w *workload) awaitServed() {
	w.t.Helper()
	eventually(w.t, "a request to be served", func() (any, bool) {
		result := traffic.Once(w.t.Context(), traffic.Options{Address: w.site.address()})
		return result, !result.Failed()
	})
}

func TestFailsOpenAndRequalifies(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{})
	// The resync makes up for a preflight that comes before the servers are mended.
	c := w.run("--requalify-after=30s", "--sync-period=1m")
	c.awaitState(w, lb.Tuned, lb.InSync)

	w.emptyPoolUnderTraffic(capoMonitor)
	must(t, w.servers.Set(member.Ready))
	w.awaitWarning(lb.FailedOpen)
	c.await("lbhealth_fail_opens_total")

	w.awaitMonitor(tunedMonitor)
	c.awaitState(w, lb.Tuned, lb.InSync)
	if swaps := len(w.tap.Routes(createHTTPS)); swaps != 2 {
		t.Errorf("HTTPS was put in place %d times, want 2", swaps)
	}
}

func TestHardeningByMachine(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{}, placement{tuned: true})

	// The new machine is ready, but has never passed: it forbids anonymous requests. Then the old one is told to go.
	must(t, w.servers[1].Set(member.Forbidden))
	must(t, w.site.real.WaitForMembers(t.Context(), 1, "ERROR"))
	hardened := time.Now()
	c := w.run()
	c.await("lbhealth_pool_members", `status="failing"`)
	w.expectMonitor(tunedMonitor)
	must(t, w.DeleteMachine(t.Context(), "m0"))

	w.awaitWarning(lb.ReadyMemberFailing)
	if took := time.Since(hardened); took > 2*time.Minute {
		t.Errorf("the rollback came after %s, as it would with a good member that stays", took)
	}
	w.awaitMonitor(capoMonitor)
	must(t, w.servers[0].Set(member.Stopped))
	w.awaitServed()
}

func TestHardeningBySpec(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{}, placement{tuned: true})
	config := configMap(t, builtInConfig)
	c := w.run("--config", config.path)
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor(tunedMonitor)
	id := w.monitor().ID

	must(t, w.SetReplicas(t.Context(), 3, 1))
	must(t, w.SetAPIServerArgs(t.Context(), map[string]string{"anonymous-auth": "false"}))
	w.awaitMonitor(hardenedMonitor)
	w.expectSameMonitor(id, defaultCodes)

	// A probe that leaves out 401 would empty the pool.
	config.update(`defaults: {expectedCodes: "200"}`)
	c.awaitState(w, lb.Fallback, lb.AnonymousDenied)
	w.expectMonitor(capoMonitor)
	w.awaitEvent(lb.AnonymousDenied, "anonymous-auth=false")
}

func TestDrainsADepartingMember(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{Machines: threeMachines}, placement{})
	must(t, w.SetReplicas(ctx, 3, 1))
	c := w.run()
	c.awaitState(w, lb.Progressing, lb.ControlPlaneRolling)
	w.expectMonitor(capoMonitor)

	must(t, w.DeleteMachine(ctx, "m0"))
	w.awaitEvent(lb.MemberDrained, "demo-m0-machine")
	c.await("lbhealth_member_drains_total")
	must(t, w.site.api.Settle(ctx, w.site.id))
	if got := w.backups(); !slices.Equal(got, []string{"m0"}) {
		t.Fatalf("the backups are %q, want m0", got)
	}
	before := w.servers[0].Served()
	for range 10 {
		if result := traffic.Once(ctx, traffic.Options{Address: w.site.address()}); result.Failed() {
			t.Errorf("after the drain: %s", result)
		}
	}
	if served := w.servers[0].Served() - before; served > 0 {
		t.Errorf("the drained member got %d of 10 new connections", served)
	}

	// A cluster's deletion takes its Machines with it, and is no reason to touch Octavia.
	writes := len(w.tap.Writes())
	must(t, w.Set(ctx, kube.CAPICluster, []string{"cluster.x-k8s.io/cluster"}, "metadata", "finalizers"))
	must(t, w.Resource(kube.CAPICluster).Delete(ctx, w.Name, metav1.DeleteOptions{}))
	c.awaitState(w, lb.Paused, lb.ClusterDeleting)
	must(t, w.DeleteMachine(ctx, "m1"))
	time.Sleep(5 * time.Second) // lbhealth no longer even looks, so there is nothing to wait for
	if late := w.tap.Writes()[writes:]; len(late) > 0 {
		t.Errorf("lbhealth wrote during the cluster's deletion: %q", late)
	}
}

func TestPause(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: threeMachines, Paused: true}, placement{})
	c := w.run()
	c.awaitState(w, lb.Paused, lb.ClusterPaused)
	w.annotate(kube.OpenStackCluster, "cluster.x-k8s.io/paused", "")
	must(t, w.DeleteMachine(ctx, "m0"))
	w.awaitLooks(2)
	w.expectUntouched()

	must(t, w.Set(ctx, kube.CAPICluster, false, "spec", "paused"))
	w.awaitLooks(2)
	w.expectUntouched()

	w.annotate(kube.OpenStackCluster, "cluster.x-k8s.io/paused", nil)
	w.awaitMonitor(capoMonitor)
	w.awaitBackups("m0") // the drain that the pause held back
}
