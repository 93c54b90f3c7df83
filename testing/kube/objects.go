package kube

import (
	"cmp"
	"maps"
	"slices"
)

// object is the content of a Kubernetes object. Those built here are valid
// under the project's CRDs and under the real ones.
type object = map[string]any

// nest returns value wrapped in one object for each step of path, as a merge patch needs it.
func nest(value any, path ...string) map[string]any {
	for _, step := range slices.Backward(path[1:]) {
		value = object{step: value}
	}
	return object{path[0]: value}
}

func (g Generation) legacyCAPI() bool { return g.CAPIVersion() == "v1beta1" }

// reference takes the form that Cluster API's version has.
func (g Generation) reference(group, version, kind, name string) object {
	if g.legacyCAPI() {
		return object{"apiVersion": group + "/" + version, "kind": kind, "name": name}
	}
	return object{"apiGroup": group, "kind": kind, "name": name}
}

func condition(name string, holds bool) object {
	status := map[bool]string{true: "True", false: "False"}[holds]
	return object{"type": name, "status": status, "reason": "SetByTest", "message": "set by a test", "lastTransitionTime": "2026-01-01T00:00:00Z"}
}

func (c *Cluster) capiCluster() (spec, status object) {
	g := c.m.Generation
	spec = object{
		"infrastructureRef": g.reference(infrastructureGroup, g.Version(), string(OpenStackCluster), c.ObjectName(OpenStackCluster)),
		"controlPlaneRef":   g.reference(g.Resource(ControlPlane).Group, g.CAPIVersion(), string(ControlPlane), c.ObjectName(ControlPlane)),
		"paused":            c.Paused,
	}
	if g.legacyCAPI() {
		return spec, object{"infrastructureReady": true, "controlPlaneReady": true}
	}
	return spec, object{"initialization": object{"infrastructureProvisioned": true, "controlPlaneInitialized": true}}
}

func (c *Cluster) openStackCluster() (spec, status object) {
	g := c.m.Generation
	spec = nest(object{"enabled": true}, g.LoadBalancerPath()[1:]...)
	identity := object{"name": c.SecretName(), "cloudName": c.CloudName}
	if c.ClusterIdentity != "" {
		identity["type"], identity["name"] = "ClusterIdentity", c.ClusterIdentity
	}
	spec["identityRef"] = identity
	if c.Host != "" {
		spec["controlPlaneEndpoint"] = object{"host": c.Host, "port": cmp.Or(c.Port, 6443)}
	}
	if c.LoadBalancerID == "" {
		return spec, nil
	}
	vip := cmp.Or(c.Host, "127.0.0.1")
	balancer := object{
		"id": c.LoadBalancerID, "name": "k8s-clusterapi-cluster-" + c.Namespace + "-" + c.Name + "-kubeapi", "ip": vip, "internalIP": vip,
	}
	if g.Version() == "v1beta2" {
		return spec, object{"apiServerManagedLoadBalancer": balancer}
	}
	return spec, object{"apiServerLoadBalancer": balancer, "ready": true}
}

func (c *Cluster) controlPlane() (spec, status object) {
	g := c.m.Generation
	replicas := len(c.Machines)
	template := object{"infrastructureRef": g.reference(infrastructureGroup, g.Version(), "OpenStackMachineTemplate", c.Name)}
	if !g.legacyCAPI() {
		template = object{"spec": template}
	}
	spec = object{"replicas": replicas, "version": "v1.34.3", "machineTemplate": template, "kubeadmConfigSpec": g.kubeadmConfig(c.APIServerArgs)}
	return spec, g.replicaCounts(replicas, replicas)
}

func (g Generation) replicaCounts(replicas, upToDate int) object {
	if g.legacyCAPI() {
		return object{"replicas": replicas, "updatedReplicas": upToDate}
	}
	return object{"replicas": replicas, "upToDateReplicas": upToDate}
}

func (g Generation) kubeadmConfig(args map[string]string) object {
	// v1beta2 refuses an empty list, so there is always one flag.
	all := map[string]string{"profiling": "false"}
	maps.Copy(all, args)
	if g.legacyCAPI() {
		return nest(all, "clusterConfiguration", "apiServer", "extraArgs")
	}
	var list []object
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, object{"name": name, "value": all[name]})
	}
	return nest(list, "clusterConfiguration", "apiServer", "extraArgs")
}

func (c *Cluster) machineSpec(infraName string) object {
	g := c.m.Generation
	return object{
		"clusterName":       c.Name,
		"bootstrap":         object{"dataSecretName": c.Name + "-bootstrap"},
		"infrastructureRef": g.reference(infrastructureGroup, g.Version(), "OpenStackMachine", infraName),
	}
}

// machineStatus is that of a machine that has joined. In v1beta1 a sick API
// server leaves Ready true.
func (g Generation) machineStatus(infraName string, healthy bool) object {
	return object{
		"phase":   "Running",
		"nodeRef": object{"name": infraName},
		"conditions": []object{
			condition("Ready", healthy || g.legacyCAPI()), condition("APIServerPodHealthy", healthy), condition("EtcdMemberHealthy", true),
		},
	}
}
