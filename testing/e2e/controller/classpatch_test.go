//go:build e2e

package controller_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/testing/kube"
)

// standInClassCRD is for where $LBHEALTH_CRDS does not have the real one.
const standInClassCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterclasses.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  scope: Namespaced
  names: {kind: ClusterClass, plural: clusterclasses}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

const classWithoutPatches = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: %s}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, name: infra}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: plane}
`

const classWithPatches = classWithoutPatches + `
  patches:
    - name: allowedCIDRs
      definitions:
        - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, matchResources: {infrastructureCluster: true}}
          jsonPatches: [{op: add, path: /spec/template/spec/apiServerLoadBalancer/allowedCIDRs, value: [192.0.2.0/24]}]
`

// kubectl runs the real one in the workload's namespace, as an administrator.
func (w *workload) kubectl(stdin string, args ...string) (string, error) {
	kubeconfig, err := w.m.AdminKubeconfig()
	must(w.t, err)
	cmd := exec.CommandContext(w.t.Context(), "kubectl", append(args, "--kubeconfig", kubeconfig, "-n", w.Namespace, "--cache-dir", w.t.TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *workload) mustKubectl(stdin string, args ...string) string {
	w.t.Helper()
	out, err := w.kubectl(stdin, args...)
	if err != nil {
		w.t.Fatalf("kubectl %q: %v: %s", args, err, out)
	}
	return out
}

// printedPatch returns the indented block of plan's output, as a user would copy it.
func (w *workload) printedPatch() string {
	var patch strings.Builder
	for line := range strings.Lines(w.command("plan").MustRun(w.t, 0).Stdout) {
		if strings.HasPrefix(line, "    ") {
			patch.WriteString(line)
		} else if patch.Len() > 0 {
			break
		}
	}
	return patch.String()
}

func TestThePrintedClassPatchKeepsOtherPatches(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, privateManagement(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	if _, err := w.kubectl("", "get", "crd", "clusterclasses.cluster.x-k8s.io"); err != nil {
		t.Log("LBHEALTH_CRDS has no ClusterClass, so a stand-in is used")
		w.mustKubectl(standInClassCRD, "create", "-f", "-")
	}
	w.mustKubectl("", "wait", "crd/clusterclasses.cluster.x-k8s.io", "--for=condition=Established")
	must(t, w.ApplyTiming(t.Context(), "capi-topology", foreign))
	printed := w.printedPatch()
	uncommented := strings.ReplaceAll(printed, "#- ", "- ")

	const cidrs = `["192.0.2.0/24"] `
	timings := fmt.Sprintf(`{"delay":%d,"maxRetries":%d,"maxRetriesDown":%d,"timeout":%d} `, fast.Delay, fast.MaxRetries, fast.MaxRetriesDown, fast.Timeout)
	for name, tc := range map[string]struct {
		class, patch, patchType string
		refused                 bool
		want                    string
	}{
		"appended":               {classWithPatches, printed, "json", false, cidrs + timings},
		"the-first":              {classWithoutPatches, uncommented, "json", false, timings},
		"merged-by-mistake":      {classWithPatches, printed, "merge", true, cidrs},
		"uncommented-by-mistake": {classWithPatches, uncommented, "json", true, cidrs},
		"not-uncommented":        {classWithoutPatches, printed, "json", true, ""},
	} {
		w.mustKubectl(fmt.Sprintf(tc.class, name), "create", "-f", "-")
		file := filepath.Join(t.TempDir(), "patch.yaml")
		must(t, os.WriteFile(file, []byte(tc.patch), 0o600))
		if out, err := w.kubectl("", "patch", "clusterclass", name, "--type", tc.patchType, "--patch-file", file); (err != nil) != tc.refused {
			t.Errorf("%s: kubectl patch: %v: %s", name, err, out)
		}
		got := w.mustKubectl("", "get", "clusterclass", name, "-o", `jsonpath={range .spec.patches[*]}{.definitions[0].jsonPatches[0].value}{" "}{end}`)
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: the values that the class's patches set (-want +got):\n%s", name, diff)
		}
	}
}
