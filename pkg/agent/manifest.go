package agent

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

//go:embed daemonset.yaml
var daemonSet string

// DaemonSet returns the manifest for a workload cluster.
func DaemonSet(image string) string {
	return strings.Replace(daemonSet, `"lbhealth:dev"`, strconv.Quote(image), 1)
}

// ResourceSet returns the two objects that have Cluster API install the agent on a namespace's labelled clusters.
// version is that of Cluster API's kinds. The chart has the same in templates/agent.yaml.
func ResourceSet(namespace, version, image string) []map[string]any {
	type object = map[string]any
	metadata := object{"name": lb.AgentSetName, "namespace": namespace}
	return []object{
		{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": object{"agent.yaml": DaemonSet(image)}},
		{"apiVersion": "addons.cluster.x-k8s.io/" + version, "kind": "ClusterResourceSet", "metadata": metadata, "spec": object{
			"strategy":        "Reconcile", // a new image then reaches the clusters that have the agent
			"clusterSelector": object{"matchLabels": object{lb.AgentLabel: lb.AgentBySet}},
			"resources":       []any{object{"kind": "ConfigMap", "name": lb.AgentSetName}},
		}},
	}
}
