//go:build e2e

package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

var threeMachines = []string{"m0", "m1", "m2"}

// emptyPoolUnderTraffic has every server refuse HAProxy's check, in a way that lbhealth's own
// requests cannot see coming, and waits for the fallback monitor. It logs how long clients failed.
func (w *workload) emptyPoolUnderTraffic(fallback string) {
	w.t.Helper()
	clients := traffic.Start(w.t.Context(), traffic.Options{Address: w.site.address(), Rate: 2})
	must(w.t, w.servers.Set(member.Incompatible))
	w.awaitMonitor(fallback)
	w.awaitServed()
	failures := clients.Stop().Failures()
	if len(failures) == 0 {
		w.t.Fatal("no request failed, so the pool was never empty")
	}
	w.t.Logf("requests failed for %s", failures[len(failures)-1].Start.Sub(failures[0].Start).Round(time.Second))
}

func (w *workload) awaitBackups(want ...string) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint("the backups to be ", want), func() (any, bool) {
		got := w.backups()
		return got, slices.Equal(got, want)
	})
	must(w.t, w.site.api.Settle(w.t.Context(), w.site.id))
}

// The Machines stay ready throughout, as they do until Cluster API notices.
func TestTheOnlyGoodServerIsNotDrained(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines}, placement{tuned: true})
	w.awaitMembersOnline()
	c := w.run()
	c.awaitState(w, lb.Tuned, lb.InSync)
	must(t, w.servers[1:].Set(member.NotReady))
	must(t, w.site.real.WaitForMembers(t.Context(), 2, "ERROR"))

	clients := traffic.Start(t.Context(), traffic.Options{Address: w.site.address(), Rate: 5})
	must(t, w.DeleteMachine(t.Context(), "m0"))
	w.awaitLooks(3)
	time.Sleep(20 * time.Second) // a wrong write would take this long to reach clients
	all := clients.Stop()
	t.Logf("%d of %d requests failed", len(all.Failures()), len(all))
	if backups := w.backups(); len(all.Failures()) > 0 || len(backups) > 0 {
		t.Errorf("the backups are %q, and these requests failed: %v", backups, all.Failures())
	}
	w.expectMonitor(tunedMonitor)

	must(t, w.servers[1].Set(member.Ready))
	w.awaitBackups("m0")
}

func TestADrainIsUndoneWhenTheOthersFallSickUnderTCP(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	c := w.run()
	c.awaitState(w, lb.Tuned, lb.InSync)
	must(t, w.DeleteMachine(t.Context(), "m0"))
	w.awaitBackups("m0")

	// They still pass the TCP check, so HAProxy would never turn to the backup.
	clients := traffic.Start(t.Context(), traffic.Options{Address: w.site.address(), Rate: 5})
	sick := time.Now()
	must(t, w.servers[1:].Set(member.NotReady))
	w.awaitWarning(lb.MemberPutBack)
	w.awaitBackups()
	undone := time.Now()
	time.Sleep(12 * time.Second) // longer than lbhealth takes to look again
	all := clients.Stop()
	after := all.Between(undone, time.Now())
	served := len(after) - len(after.Failures())
	if served < len(after)/5 || len(w.backups()) > 0 {
		t.Fatalf("%d of %d requests were served after the undo, where CAPO alone serves a third; the backups are %q", served, len(after), w.backups())
	}
	first := slices.IndexFunc(all, func(r traffic.Result) bool { return !r.Failed() && r.Start.After(sick.Add(time.Second)) })
	t.Logf("served again after %s; then %d of %d requests", all[first].Start.Sub(sick).Round(time.Second), served, len(after))
}

func TestFailsOpenWhileTheManagementAPIIsDown(t *testing.T) {
	t.Parallel()
	enterLab(t) // first, so that the API server does not run while the test waits for a seat
	m := privateManagement(t, kube.CAPO012)
	w := newWorkload(t, m, kube.ClusterSpec{}, placement{tuned: true})
	// These are the chart's flags, with the default lease duration.
	c := w.runElected()
	c.awaitState(w, lb.Tuned, lb.InSync)
	shard := label("shard", w.Namespace)
	c.await("lbhealth_synced", shard)

	m.Server.Stop()
	eventually(t, "the lease to be lost", func() (any, bool) {
		c.expectRunning()
		scraped, err := binary.Scrape(t.Context(), c.metrics)
		return seriesOf(scraped, "lbhealth_leader"), err == nil && scraped.Sum("lbhealth_leader", shard) == 0
	})
	w.emptyPoolUnderTraffic(capoMonitor)

	must(t, m.Server.Start(t.Context()))
	c.await("lbhealth_leader", shard)
	c.awaitState(w, lb.Fallback, lb.FailedOpen)
}

func TestFailsOpenOnTheEndpointsWordAlone(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{}, placement{tuned: true})
	c := w.run()
	c.awaitState(w, lb.Tuned, lb.InSync)
	eventually(t, "the record of passes", func() (any, bool) {
		pool, err := w.site.api.Pool(t.Context(), w.site.poolID)
		must(t, err)
		return pool.Tags, strings.Contains(strings.Join(pool.Tags, " "), "lbhealth/v1/passed")
	})

	// Octavia's statuses freeze, its lists fail, and the Secret goes.
	must(t, w.site.real.LoseHeartbeats(true))
	w.tap.Before(func(request tap.Request) bool { return request.Route != "GET loadbalancers" })
	must(t, w.m.Client.CoreV1().Secrets(w.Namespace).Delete(t.Context(), w.SecretName(), metav1.DeleteOptions{}))
	w.emptyPoolUnderTraffic("TCP " + tuned.String()) // without the Secret, the spec's timings stay as they are
	w.awaitWarning(lb.FailedOpen, "closes every connection")
	c.awaitState(w, lb.Unknown, lb.BadCredentials)
}

func TestALeaderStopsWhenItSeesAnotherHolder(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	c := w.runElected()
	c.awaitState(w, lb.Tuned, lb.InSync)

	taken := []byte(`{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	_, err := w.m.Client.CoordinationV1().Leases(leaseNamespace).Patch(t.Context(), w.Namespace, types.MergePatchType, taken, metav1.PatchOptions{})
	must(t, err)
	select {
	case <-c.Done():
	case <-time.After(patience):
		t.Fatal("lbhealth goes on beside another leader")
	}
	if result := c.Wait(); result.Code != 1 || !strings.Contains(result.Stderr, "lost the leader's lease") {
		t.Errorf("want exit 1, got %s", result)
	}
	if holder := w.awaitHolder(w.Namespace, ""); holder != "another" {
		t.Errorf("the lease is now held by %q", holder)
	}
}
