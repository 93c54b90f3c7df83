package capo

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The kinds in this file only show what a cluster has for a quiet upgrade. No write depends on
// them, so without their CRDs or the right to read them, the answer is just "unknown".

// machineDeployment is a group of workers.
type machineDeployment struct {
	header
	// template is the key of its KubeadmConfigTemplate; empty for another bootstrap provider.
	template string
	// topologyName is its name in the Cluster's topology, if it has one.
	topologyName string
}

func (m *machineDeployment) DeepCopyObject() runtime.Object { return m }

func parseMachineDeployment(u *unstructured.Unstructured) *machineDeployment {
	m := &machineDeployment{
		header:       newHeader(u, get[string](u.Object, "spec", "clusterName")),
		topologyName: get[string](u.Object, "metadata", "labels", "topology.cluster.x-k8s.io/deployment-name"),
	}
	if ref := get[map[string]any](u.Object, "spec", "template", "spec", "bootstrap", "configRef"); ref["kind"] == "KubeadmConfigTemplate" {
		m.template = key(m.Namespace, get[string](ref, "name"))
	}
	return m
}

// configTemplate is a KubeadmConfigTemplate.
type configTemplate struct {
	header
	pings lb.Presence
}

func (c *configTemplate) DeepCopyObject() runtime.Object { return c }

func parseConfigTemplate(u *unstructured.Unstructured) *configTemplate {
	spec := get[map[string]any](u.Object, "spec", "template", "spec")
	t := &configTemplate{header: newHeader(u, ""), pings: lb.Missing}
	hidden := func(file map[string]any) bool {
		return strings.Contains(get[string](file, "path"), "kubelet") && (file["contentFrom"] != nil || get[string](file, "encoding") != "")
	}
	// The variables may be set by a file, a command or an Ignition snippet.
	switch text := fmt.Sprint(spec); {
	case strings.Contains(text, "HTTP2_READ_IDLE_TIMEOUT_SECONDS") && strings.Contains(text, "HTTP2_PING_TIMEOUT_SECONDS"):
		t.pings = lb.Present
	case slices.ContainsFunc(objectsAt(spec, "files"), hidden):
		t.pings = lb.Unseen
	}
	return t
}

// binding is a ClusterResourceSetBinding, which has its Cluster's name.
type binding struct {
	header
	agentApplied bool
}

func (b *binding) DeepCopyObject() runtime.Object { return b }

func parseBinding(u *unstructured.Unstructured) *binding {
	applied := func(resource map[string]any) bool { return get[bool](resource, "applied") }
	return &binding{header: newHeader(u, ""), agentApplied: slices.ContainsFunc(objectsAt(u.Object, "spec", "bindings"), func(set map[string]any) bool {
		return set["clusterResourceSetName"] == lb.AgentSetName && slices.ContainsFunc(objectsAt(set, "resources"), applied)
	})}
}

func (s stores) agentOf(c *capiCluster) lb.Finding {
	b := lookup[*binding](s[bindings], c.key())
	switch {
	case c.agentLabel == lb.AgentByHand:
		return lb.Finding{Status: lb.Unseen, Message: "the Cluster's label says that the agent is installed by hand"}
	case c.agentLabel != lb.AgentBySet && c.parent == "":
		return lb.Finding{Status: lb.Unseen, Message: "the agent is made for kubeadm; see docs/upgrades.md for other control planes"}
	case c.agentLabel != lb.AgentBySet:
		return lb.Finding{Status: lb.Missing, Message: "nothing frees the clients of a replaced API server; label the Cluster " + lb.AgentLabel + "=" + lb.AgentBySet}
	case !s[bindings].readable():
		return lb.Finding{Status: lb.Unseen, Message: "the Cluster has the agent's label, but ClusterResourceSetBindings cannot be read"}
	case b == nil || !b.agentApplied:
		return lb.Finding{Status: lb.Missing, Message: "the ClusterResourceSet " + lb.AgentSetName + " has not been applied; is this namespace among the chart's agent.namespaces?"}
	}
	return lb.Finding{Status: lb.Present}
}

// pingsOf goes by the workers alone: the kubelets of a control plane use their own node's server.
func (s stores) pingsOf(c *capiCluster) lb.Finding {
	if !s[machineDeployments].readable() || !s[configTemplates].readable() {
		return lb.Finding{Status: lb.Unseen, Message: "MachineDeployments or KubeadmConfigTemplates cannot be read"}
	}
	names := map[lb.Presence][]string{}
	for _, m := range children[*machineDeployment](s[machineDeployments], c.key()) {
		names[s.pingsIn(m)] = append(names[s.pingsIn(m)], m.Name)
	}
	switch {
	case len(names) == 0:
		return lb.Finding{Status: lb.Unseen, Message: "the cluster has no MachineDeployment"}
	case len(names[lb.Missing]) > 0:
		return lb.Finding{Status: lb.Missing, Message: "the kubelets of " + deploymentsNamed(names[lb.Missing]) + " wait 45s for an API server that has vanished"}
	case len(names[lb.Unseen]) > 0:
		return lb.Finding{Status: lb.Unseen, Message: "the kubelet's settings cannot be read for " + deploymentsNamed(names[lb.Unseen])}
	}
	return lb.Finding{Status: lb.Present}
}

func (s stores) pingsIn(m *machineDeployment) lb.Presence {
	if template := lookup[*configTemplate](s[configTemplates], m.template); template != nil {
		return template.pings
	}
	return lb.Unseen
}

func deploymentsNamed(names []string) string {
	if len(names) == 1 {
		return "MachineDeployment " + names[0]
	}
	return fmt.Sprintf("MachineDeployment %s and %d more", slices.Min(names), len(names)-1)
}
