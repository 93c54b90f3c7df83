//go:build e2e

package controller_test

import (
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// reasons counts the namespace's status objects by their reason.
func (w *workload) reasons() map[lb.Reason]int {
	w.t.Helper()
	list, err := w.objects().List(w.t.Context(), metav1.ListOptions{})
	must(w.t, err)
	counts := map[lb.Reason]int{}
	for _, u := range list.Items {
		reason, _, _ := unstructured.NestedString(u.Object, "status", "reason")
		counts[lb.Reason(reason)]++
	}
	return counts
}

// takeLease gives the lease to a holder that does nothing.
func (w *workload) takeLease() {
	w.t.Helper()
	taken := fmt.Appendf(nil, `{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600, "renewTime": %q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := w.m.Client.CoordinationV1().Leases(leaseNamespace).Patch(w.t.Context(), w.Namespace, types.MergePatchType, taken, metav1.PatchOptions{})
	must(w.t, err)
}

func TestAStoppedControllerSaysThatNobodyKnows(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	c := w.runElected()
	w.awaitObject("reason", "InSync")
	w.awaitSettled()

	c.Stop()
	if got := w.kubectlGet(); !regexp.MustCompile(`API=unknown READY=<nil> .* STATE=Unknown REASON=Unguarded PROBE=[A-Z].* LAST-READ=\d`).MatchString(got) {
		t.Fatalf("kubectl shows %s", got)
	}
	w.awaitObject("conditions", `"status":"Unknown","type":"Ready"`, `"status":"Unknown","type":"MembersReady"`)

	// The next leader puts it right, whether it starts later or was standing by.
	c = w.runElected()
	w.awaitSettled()
	w.runElected()
	c.Stop()
	w.awaitSettled()
	w.expectOutput(0, "Source: the controller", "check", "--strict")
}

func TestTheCommandLineReadsLiveUntilTheNextLeaderHas(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	c := w.runElected()
	w.awaitSettled()
	c.Stop()
	w.takeLease()
	expectOutput(t, w.command("check"), 0, "Source: a live reading", "no other has read the load balancer since")
}

func TestADeposedLeaderLeavesTheObjectsAlone(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	c := w.runElected("--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=1s")
	w.awaitSettled()
	w.takeLease()
	c.Wait()
	if got := w.reasons(); got[lb.InSync] != 1 {
		t.Errorf("the objects' reasons are %v", got)
	}
}

func TestTheLastStatusFollowsTheLastWriteToOctavia(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
	c := w.run()
	eventually(t, "a trial", func() (any, bool) { return w.tap.Writes(), len(w.tap.Routes(createHTTPS)) > 0 && len(w.reasons()) > 0 })
	before := len(w.tap.Writes())
	go c.Stop()
	// The controller's cache has stopped by now, so this edit makes it read the object again.
	eventually(t, "the trial to be withdrawn", func() (any, bool) { return w.tap.Writes(), len(w.tap.Writes()) >= before+2 })
	_, err := w.objects().Patch(t.Context(), w.object().GetName(), types.MergePatchType, []byte(`{"metadata": {"labels": {"edited": "yes"}}}`), metav1.PatchOptions{})
	must(t, err)
	w.awaitObject("reason", "Unguarded")
	marked := len(w.tap.Writes())
	c.Wait()
	if writes := w.tap.Writes(); marked == before || len(writes) != marked {
		t.Errorf("SIGTERM came after write %d, and the object was marked after write %d, of %q", before, marked, writes)
	}
}

var stoppedFleet = flag.Int("stopped-fleet", 60, "how many clusters TestAStoppedControllerMarksAWholeFleet has")

func TestAStoppedControllerMarksAWholeFleet(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	for i := range *stoppedFleet - 1 {
		createCluster(t, w.m, kube.ClusterSpec{Namespace: w.Namespace, Name: fmt.Sprint("new-", i), CloudName: "none"})
	}
	c := w.runElected()
	eventually(t, "an object for each cluster", func() (any, bool) {
		got := w.reasons()
		return got, got[lb.InSync]+got[lb.ClusterProvisioning] == *stoppedFleet
	})
	began := time.Now()
	c.Stop()
	t.Logf("stopping took %s", time.Since(began))
	if got := w.reasons(); got[lb.Unguarded] != *stoppedFleet {
		t.Errorf("the objects' reasons are %v", got)
	}
}
