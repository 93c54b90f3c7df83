//go:build e2e

package deploy_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/agent"
)

func TestTheChartOffersTheAgentAsDoctorDoes(t *testing.T) {
	t.Parallel()
	all := mustRender(t, "{agent: {namespaces: [a, b]}, image: {repository: mine, tag: v2}}")
	for _, namespace := range []string{"a", "b"} {
		printed := agent.ResourceSet(namespace, "v1beta2", "mine:v2")
		same(t, "the ConfigMap", all["ConfigMap "+namespace+"/lbhealth-agent"]["data"], printed[0]["data"])
		set := all["ClusterResourceSet "+namespace+"/lbhealth-agent"]
		same(t, "the set", []any{set["apiVersion"], set["spec"]}, []any{printed[1]["apiVersion"], printed[1]["spec"]})
	}
	old := parse(t, run(t, "helm", "template", "chart", "--api-versions=addons.cluster.x-k8s.io/v1beta1", "--set=agent.namespaces={a},agent.image=theirs:v1"))
	same[any](t, "before Cluster API 1.11", old["ClusterResourceSet a/lbhealth-agent"]["apiVersion"], "addons.cluster.x-k8s.io/v1beta1")
	same(t, "the nodes' own image", get[corev1.ConfigMap](t, old, "ConfigMap a/lbhealth-agent").Data["agent.yaml"], agent.DaemonSet("theirs:v1"))
}

func TestTheAgentHasNoMoreThanItNeeds(t *testing.T) {
	t.Parallel()
	pod := get[appsv1.DaemonSet](t, parse(t, read(t, "agent.yaml")), "DaemonSet kube-system/lbhealth-agent").Spec.Template.Spec
	container := pod.Containers[0]
	same(t, "capabilities", container.SecurityContext.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN"}})
	same(t, "a token, the host's processes, privileged mode", []bool{*pod.AutomountServiceAccountToken, pod.HostPID, container.SecurityContext.Privileged != nil}, make([]bool, 3))
	for _, mount := range container.VolumeMounts {
		same(t, mount.Name+" is read only", mount.ReadOnly, true)
	}
}
