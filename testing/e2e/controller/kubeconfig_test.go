//go:build e2e

package controller_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// command is a one-shot command on the workload's namespace.
func (w *workload) command(args ...string) binary.Command {
	w.t.Helper()
	return binary.Command{Args: slices.Concat(args, []string{"-n", w.Namespace, "--kubeconfig", serviceAccountKubeconfig(w.t, w.m)})}
}

type result struct {
	Cluster      string
	LoadBalancer struct{ ID string }
	State        lb.State
	Steps        []struct{ Action lb.Action }
}

func onlyResult(t *testing.T, output binary.Result) result {
	t.Helper()
	var decoded struct{ Results []result }
	if err := json.Unmarshal([]byte(output.Stdout), &decoded); err != nil || len(decoded.Results) != 1 {
		t.Fatalf("want one result, got %s (%v)", output, err)
	}
	return decoded.Results[0]
}

func TestCommandsFromAKubeconfig(t *testing.T) {
	t.Parallel()
	m, mark := management(t, kube.CAPO015), uniqueName()
	w := newWorkload(t, m, kube.ClusterSpec{Labels: map[string]string{"mark": mark}}, placement{})
	createCluster(t, m, kube.ClusterSpec{Namespace: w.Namespace, Name: "bystander", CloudName: w.site.cloudName})
	w.awaitMembersOnline()

	everywhere := binary.Command{Args: []string{"plan", "-A", "-l", "mark=" + mark, "-o", "json"}, Env: []string{"KUBECONFIG=" + serviceAccountKubeconfig(t, m)}}
	planned := onlyResult(t, everywhere.MustRun(t, 0))
	var actions []lb.Action
	for _, step := range planned.Steps {
		actions = append(actions, step.Action)
	}
	if planned.Cluster != w.Namespace+"/demo" || planned.LoadBalancer.ID != w.site.id ||
		!slices.Contains(actions, lb.ApplySpec) || !slices.Contains(actions, lb.CreateMonitor) {
		t.Errorf("plan gave %+v", planned)
	}
	w.expectUntouched()

	if applied := onlyResult(t, w.command("apply", "demo", "-o", "json").MustRun(t, 0)); applied.State != lb.Tuned {
		t.Errorf("apply gave %+v", applied)
	}
	w.expectSpec(tuned)
	w.expectMonitor(tunedMonitor)
	if again := onlyResult(t, everywhere.MustRun(t, 0)); len(again.Steps) > 0 {
		t.Errorf("after apply, plan gave %+v", again)
	}

	w.awaitMembersOnline()
	if status := w.command("status", "demo").MustRun(t, 0).Stdout; !strings.Contains(status, "/readyz") || !strings.Contains(status, "demo") {
		t.Errorf("status does not show the cluster and its monitor:\n%s", status)
	}
	w.command("check", "demo").MustRun(t, 0)

	w.command("restore", "demo").MustRun(t, 0)
	w.expectRestored()

	missing, err := w.command("plan", "absent").Run(t.Context())
	must(t, err)
	if missing.Code == 0 || !strings.Contains(missing.Stderr, "absent") {
		t.Errorf("want an error that names the missing cluster, got %s", missing)
	}
}

// Every management cluster here has had the shipped manifest applied. No
// controller makes its pods, so this test submits one itself.
func TestManifestIsAdmitted(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), management(t, kube.CAPO014)
	deployment, err := m.Client.AppsV1().Deployments(leaseNamespace).Get(ctx, "lbhealth", metav1.GetOptions{})
	must(t, err)
	namespace, err := m.Client.CoreV1().Namespaces().Get(ctx, leaseNamespace, metav1.GetOptions{})
	must(t, err)
	if level := namespace.Labels["pod-security.kubernetes.io/enforce"]; level != "restricted" {
		t.Errorf("the namespace enforces the %q profile, want restricted", level)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "lbhealth"}, Spec: deployment.Spec.Template.Spec}
	_, err = m.Client.CoreV1().Pods(leaseNamespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, err)

	for verb, want := range map[string]bool{"get": true, "list": false, "watch": false} {
		review, err := m.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:lbhealth-system:lbhealth",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: metav1.NamespaceDefault, Resource: "secrets", Verb: verb},
			},
		}, metav1.CreateOptions{})
		must(t, err)
		if review.Status.Allowed != want {
			t.Errorf("may %s Secrets: %t, want %t", verb, review.Status.Allowed, want)
		}
	}
}
