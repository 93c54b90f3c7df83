//go:build e2e

package controller_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// standInCRD accepts any object.
const standInCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

const workers = `
apiVersion: bootstrap.cluster.x-k8s.io/%[1]s
kind: KubeadmConfigTemplate
metadata: {name: workers}
spec: {template: {spec: {files: [{path: /etc/theirs, content: kept}]}}}
---
apiVersion: cluster.x-k8s.io/%[1]s
kind: MachineDeployment
metadata: {name: md-0, labels: {cluster.x-k8s.io/cluster-name: demo}}
spec: {clusterName: demo, template: {spec: {bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: workers}}}}}`

// appliedBinding is what Cluster API writes once it has installed the agent.
const appliedBinding = `
apiVersion: addons.cluster.x-k8s.io/%s
kind: ClusterResourceSetBinding
metadata: {name: demo}
spec: {clusterName: demo, bindings: [{clusterResourceSetName: lbhealth-agent, resources: [{kind: ConfigMap, name: lbhealth-agent, applied: true}]}]}`

func (w *workload) addWorkers() {
	version := w.Generation().CAPIVersion()
	for kind, group := range map[string]string{
		"MachineDeployment": "cluster.x-k8s.io", "KubeadmConfigTemplate": "bootstrap.cluster.x-k8s.io",
		"ClusterResourceSet": "addons.cluster.x-k8s.io", "ClusterResourceSetBinding": "addons.cluster.x-k8s.io",
	} {
		w.mustKubectl(fmt.Sprintf(standInCRD, kind, strings.ToLower(kind), group, version), "create", "-f", "-")
	}
	w.mustKubectl("", "wait", "crd", "--all", "--for=condition=Established")
	eventually(w.t, "the CRDs to be served", func() (any, bool) {
		out, err := w.kubectl(fmt.Sprintf(workers, version), "apply", "-f", "-")
		return out, err == nil
	})
}

// withoutRightsTo takes a resource out of the shipped role, as in one that somebody has written for an earlier release.
func (w *workload) withoutRightsTo(resource string) (grant func()) {
	shipped, err := os.ReadFile("../../../deploy/install.yaml")
	must(w.t, err)
	must(w.t, w.m.Apply(w.t.Context(), []byte(strings.ReplaceAll(string(shipped), "["+resource+"]", "[others]"))))
	return func() { must(w.t, w.m.Apply(w.t.Context(), shipped)) }
}

// awaitDoctor waits until the table's one row has these cells after the cluster's name.
func (w *workload) awaitDoctor(code int, cells string) {
	w.t.Helper()
	eventually(w.t, "doctor to show "+cells, func() (any, bool) {
		result, err := w.command("doctor", "--no-headers").Run(w.t.Context())
		must(w.t, err)
		return result, result.Code == code && strings.HasSuffix(strings.Join(strings.Fields(result.Stdout), " "), "/demo "+cells)
	})
}

func TestDoctorsPatchGivesAClusterWhatItLacks(t *testing.T) {
	t.Parallel()
	for _, g := range []kube.Generation{kube.CAPO012, kube.CAPO014} {
		t.Run(g.CAPIVersion(), func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, privateManagement(t, g), kube.ClusterSpec{}, placement{simulated: true, tuned: true})
			must(t, w.SetAPIServerArgs(t.Context(), map[string]string{"shutdown-delay-duration": "0s"}))
			w.awaitDoctor(2, "missing ok ok missing missing unknown")
			w.addWorkers()
			grant := w.withoutRightsTo("machinedeployments")
			c := w.runElected()
			w.awaitObject("state", "Tuned") // the controller does without them
			w.awaitDoctor(2, "ok ok ok missing missing unknown")
			grant()
			w.awaitDoctor(2, "ok ok ok missing missing missing")
			w.expectOutput(0, "HTTP2_PING_TIMEOUT_SECONDS", "plan")
			c.await("lbhealth_upgrade_need_met", label("need", "Monitor"))
			w.expectOutput(0, "MONITOR", "doctor", "--ignore=agent,pings,shutdowndelay")

			kubeconfig, err := w.m.AdminKubeconfig()
			must(t, err)
			doctor := binary.Command{Args: []string{"doctor", "demo", "-n", w.Namespace, "--kubeconfig", kubeconfig, "--patch"}}
			if result := doctor.MustRun(t, 2); !strings.Contains(result.Stderr, "--agent-image") {
				t.Errorf("with no ClusterResourceSet and no image: %s", result)
			}
			doctor.Args = append(doctor.Args, "--agent-image=mine:v1")
			script := filepath.Join(t.TempDir(), "patch.sh")
			must(t, os.WriteFile(script, []byte(doctor.MustRun(t, 0).Stdout), 0o600))
			binary.Command{Path: "sh", Args: []string{script}, Env: []string{"KUBECACHEDIR=" + t.TempDir()}}.MustRun(t, 0)
			w.awaitDoctor(2, "ok ok ok ok missing ok")
			w.mustKubectl(fmt.Sprintf(appliedBinding, g.CAPIVersion()), "create", "-f", "-")
			w.awaitDoctor(0, "ok ok ok ok ok ok")

			expectOutput(t, doctor, 0, "needs no patch")
			kept := w.mustKubectl("", "get", "kubeadmconfigtemplates,kubeadmcontrolplanes,clusterresourcesets", "-o", "yaml")
			for _, part := range []string{"/etc/theirs", "profiling", "strategy: Reconcile"} {
				if !strings.Contains(kept, part) {
					t.Errorf("%q is not in:\n%s", part, kept)
				}
			}
			if plan := w.command("plan").MustRun(t, 0).Stdout; strings.Contains(strings.ToLower(plan), "advice") {
				t.Errorf("plan advises what the cluster has:\n%s", plan)
			}
		})
	}
}
