//go:build e2e

package controller_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
)

var healths = schema.GroupVersionResource{Group: "lbhealth.lbhealth.github.io", Version: "v1alpha1", Resource: "loadbalancerhealths"}

func (w *workload) objects() dynamic.ResourceInterface {
	return w.m.Dynamic.Resource(healths).Namespace(w.Namespace)
}

// object returns the cluster's status object, or an empty one.
func (w *workload) object() *unstructured.Unstructured {
	w.t.Helper()
	u, err := w.objects().Get(w.t.Context(), w.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &unstructured.Unstructured{}
	}
	must(w.t, err)
	return u
}

// awaitObject waits until a field of its status, written as JSON, has all the parts.
func (w *workload) awaitObject(field string, parts ...string) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("status.%s to have %q", field, parts), func() (any, bool) {
		u := w.object()
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", field)
		text, _ := json.Marshal(value)
		return u.Object["status"], !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(text), part) })
	})
}

// awaitSettled waits until the status object is Ready with every member, and has stayed the same for longer than the controller gathers changes.
func (w *workload) awaitSettled() {
	w.t.Helper()
	w.awaitObject("conditions", `"status":"True","type":"Ready"`, `"status":"True","type":"MembersReady"`)
	eventually(w.t, "the status object to settle", func() (any, bool) {
		before := w.object().GetResourceVersion()
		time.Sleep(3 * time.Second)
		return before, w.object().GetResourceVersion() == before
	})
}

// expectOutput runs a command, and returns its stdout and stderr.
func (w *workload) expectOutput(code int, part string, args ...string) string {
	w.t.Helper()
	return expectOutput(w.t, w.command(args...), code, part)
}

func expectOutput(t *testing.T, c binary.Command, code int, parts ...string) string {
	t.Helper()
	result := c.MustRun(t, code)
	for _, part := range parts {
		if !strings.Contains(result.Stdout+result.Stderr, part) {
			t.Errorf("%q does not say %q: %s", c.Args, part, result)
		}
	}
	return result.Stdout + result.Stderr
}

// as returns commands of a user who has this ClusterRole in the workload's namespace, and nothing else.
// Nothing aggregates roles here, so lbhealth-view stands for view.
func (w *workload) as(role string) func(args ...string) binary.Command {
	must(w.t, w.m.Apply(w.t.Context(), fmt.Appendf(nil, `
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: %[1]s, name: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]`, w.Namespace, role)))
	kubeconfig, err := w.m.Kubeconfig(w.t.Context(), w.Namespace, role)
	must(w.t, err)
	return func(args ...string) binary.Command {
		return binary.Command{Args: args, Env: []string{"KUBECONFIG=" + kubeconfig}}
	}
}

func TestTheCommandLineAgreesWithTheController(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
	viewer := w.as("lbhealth-view")
	w.awaitMembersOnline()
	expectOutput(t, viewer("status"), 1, "forbidden")
	if before := w.expectOutput(2, "Source: a live reading", "check"); strings.Contains(before, "Guarded") {
		t.Errorf("there is no status object yet:\n%s", before)
	}

	// This is the only lease that install.yaml lets a viewer read.
	c := w.runElected("--leader-election-id=lbhealth", shortLease, "--config", configMap(t, "defaults: {mode: observe}").path)
	w.awaitObject("state", "Observing")
	expectOutput(t, viewer("status"), 0, "Observing (ChangesNeeded)", "Source: the controller")
	expectOutput(t, viewer("status", "demo", "-o", "json"), 0, `"source": "controller"`, `"machine": "demo-m1-machine"`, `"status": 200`, `config.yaml:1"`)
	expectOutput(t, viewer("check", "--strict"), 0, "a controller holds the lease lbhealth-system/lbhealth", "60 of 60")
	expectOutput(t, viewer("__complete", "status", ""), 0, "demo\n:4")
	w.expectOutput(0, "Progressing (ChangesNeeded)", "status", "--live")
	w.expectOutput(0, "mode is observe there, and enforce here", "plan")

	w.annotate(kube.CAPICluster, "lbhealth/mode", "observe")
	w.expectOutput(0, "a controller is running", "apply")
	w.annotate(kube.CAPICluster, "lbhealth/probe", "tpc")
	w.awaitObject("conditions", `"status":"True","type":"Stalled"`)
	expectOutput(t, viewer("check"), 2, `"tpc"`)
	w.annotate(kube.CAPICluster, "lbhealth/probe", nil)
	w.awaitObject("state", "Observing")

	c.Kill()
	eventually(t, "the lease to run out", func() (any, bool) {
		result, err := w.command("check", "--strict").Run(t.Context())
		return result, err == nil && result.Code == 2
	})
	w.expectOutput(0, "no controller guards the cluster", "check")
	w.expectOutput(0, "Source: a live reading", "check", "--strict", "--ignore=Guarded")
	expectOutput(t, viewer("status"), 1, "Unknown (Unguarded)", "was last renewed at")
	w.expectUntouched()
}

func TestTheStatusObject(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), management(t, kube.CAPO015)
	w := newWorkload(t, m, kube.ClusterSpec{Annotations: fastTCP, Labels: map[string]string{"shard": "a"}, Machines: []string{"m0", "m1", "m2"}}, placement{simulated: true})
	c := w.runElected(shortLease, "--selector=shard=a")
	w.awaitObject("reason", "InSync")
	w.awaitSettled()

	owner, err := w.Get(ctx, kube.CAPICluster)
	must(t, err)
	if owners := w.object().GetOwnerReferences(); len(owners) != 1 || owners[0].UID != owner.GetUID() {
		t.Errorf("it is owned by %+v", owners)
	}
	if diff := cmp.Diff("NAME=demo API=up READY=3/3 CAUSE=<nil> STATE=Tuned REASON=InSync PROBE=TCP TIMINGS=2/2/3/2 LAST-READ=<nil>", w.kubectlGet()); diff != "" {
		t.Error(diff)
	}

	must(t, w.servers[1].Set(member.NotReady))
	w.awaitObject("members", `"problem":"etcd`, `"setAside":true`)
	w.expectOutput(0, "demo-m1-machine (127.0.0.12", "status", "--problems")
	must(t, w.servers[1].Set(member.Ready))
	w.awaitObject("recoveries", `"machine":"demo-m1-machine"`)
	w.awaitSettled()

	// Neither readings at rest nor a new process that finds it true write it.
	before := w.object()
	c.Kill()
	c = w.runElected(shortLease, "--selector=shard=a", "--sync-period=1s")
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.awaitSettled()
	if diff := cmp.Diff(before, w.object()); diff != "" {
		t.Errorf("it was written at rest:\n%s", diff)
	}

	must(t, w.objects().Delete(ctx, w.Name, metav1.DeleteOptions{}))
	w.awaitObject("state", "Tuned")
	must(t, w.Set(ctx, kube.OpenStackCluster, "b", "metadata", "labels", "shard"))
	eventually(t, "the object to go with the cluster", func() (any, bool) { return w.object(), w.object().GetName() == "" })
}

// kubectlGet asks for the table that kubectl prints, and returns its first row up to the age.
func (w *workload) kubectlGet() string {
	text, err := w.m.Client.Discovery().RESTClient().Get().AbsPath("/apis", healths.Group, healths.Version, "namespaces", w.Namespace, healths.Resource).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(w.t.Context())
	must(w.t, err)
	var table metav1.Table
	must(w.t, json.Unmarshal(text, &table))
	var cells []string
	for i, cell := range table.Rows[0].Cells[:9] {
		cells = append(cells, fmt.Sprint(strings.ToUpper(table.ColumnDefinitions[i].Name), "=", cell))
	}
	return strings.Join(cells, " ")
}

// A tenant cannot read CRDs, by which lbhealth otherwise finds the versions and the monitor block.
func TestATenantNeedsOnlyANamespace(t *testing.T) {
	forEachGeneration(t, func(t *testing.T, g kube.Generation) {
		w := newWorkload(t, management(t, g), kube.ClusterSpec{}, placement{simulated: true})
		createCluster(t, w.m, kube.ClusterSpec{Namespace: w.Namespace, Name: "new", CloudName: "none"})
		createCluster(t, w.m, kube.ClusterSpec{Namespace: w.Namespace, Name: "other", CloudName: "none"})
		tenant := w.as("cluster-admin")
		if both := expectOutput(t, tenant("status", "new", "demo"), 0, "/new ", "/demo ", "TCP"); strings.Contains(both, "other") {
			t.Errorf("a cluster that was not named:\n%s", both)
		}
		expectOutput(t, tenant("status", "demo", "absent"), 1, `no cluster "absent"`)
		if plan := expectOutput(t, tenant("plan", "demo", "--verbose"), 0); strings.Contains(plan, "set the OpenStackCluster's timings") != g.HasMonitor() {
			t.Errorf("the monitor block was taken to be there or not:\n%s", plan)
		}
		admin, err := w.m.AdminKubeconfig()
		must(t, err)
		expectOutput(t, binary.Command{Args: []string{"__complete", "status", "--kubeconfig", admin, "-n", "e2e-"}}, 0, w.Namespace+"\n")
	})
}

func TestAllWorksWithoutTheCRD(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), privateManagement(t, kube.CAPO014)
	crds := m.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	must(t, crds.Delete(ctx, healths.GroupResource().String(), metav1.DeleteOptions{}))
	w := newWorkload(t, m, kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	c := w.runElected()
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectOutput(0, "Source: a live reading", "check", "--strict")
	if logs := c.Logs(); strings.Count(logs, "loadbalancerhealths") != 1 || strings.Contains(logs, "level=ERROR") {
		t.Errorf("want one line about the CRD:\n%s", logs)
	}

	must(t, install(ctx, m))
	w.awaitObject("state", "Tuned")
}
