package capo

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A dialect says where one version of the OpenStackCluster keeps its fields.
type dialect struct {
	loadBalancer, port, loadBalancerID []string
}

func (d dialect) monitor() []string { return slices.Concat(d.loadBalancer, []string{"monitor"}) }

var dialects = map[string]dialect{
	"v1beta1": {
		loadBalancer:   []string{"spec", "apiServerLoadBalancer"},
		port:           []string{"spec", "apiServerPort"},
		loadBalancerID: []string{"status", "apiServerLoadBalancer", "id"},
	},
	"v1beta2": {
		loadBalancer:   []string{"spec", "apiServer", "managedLoadBalancer"},
		port:           []string{"spec", "apiServer", "port"},
		loadBalancerID: []string{"status", "apiServerManagedLoadBalancer", "id"},
	},
}

const defaultAPIPort = 6443

type openStackCluster struct {
	header
	// managed is set when CAPO keeps a load balancer for the object.
	managed bool
	// own is the part of a Cluster that this object alone decides.
	own Cluster
}

func (o *openStackCluster) DeepCopyObject() runtime.Object { return o }

func parseOpenStackCluster(u *unstructured.Unstructured, hasMonitor bool) *openStackCluster {
	d := dialects[u.GroupVersionKind().Version]
	block, hasBlock := field[map[string]any](u.Object, d.loadBalancer...)
	identity := get[map[string]any](u.Object, "spec", "identityRef")
	c := Cluster{
		Object: corev1.ObjectReference{
			APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(),
			UID: u.GetUID(), ResourceVersion: u.GetResourceVersion(),
		},
		LoadBalancerID: get[string](u.Object, d.loadBalancerID...),
		Port:           cmp.Or(int(get[int64](u.Object, d.port...)), defaultAPIPort),
		Annotations:    ourAnnotations(u),
		Misplaced:      misplacedSettings(u),
		Identity: Identity{
			Namespace: u.GetNamespace(),
			Type:      cmp.Or(get[string](identity, "type"), secretIdentity),
			Name:      get[string](identity, "name"),
			CloudName: get[string](identity, "cloudName"),
			Region:    get[string](identity, "region"),
		},
	}
	endpoint := get[map[string]any](u.Object, "spec", "controlPlaneEndpoint")
	if host, port := get[string](endpoint, "host"), int(get[int64](endpoint, "port")); host != "" && port != 0 {
		c.Port, c.Endpoint = port, net.JoinHostPort(host, strconv.Itoa(port))
	}
	status := get[map[string]any](u.Object, d.loadBalancerID[:len(d.loadBalancerID)-1]...)
	if ip := get[string](status, "ip"); ip != "" {
		c.FloatingIPs = []string{ip}
	}
	c.Paused, c.Deleting = paused(u), u.GetDeletionTimestamp() != nil
	if hasMonitor {
		c.Spec, c.Custody = parseSpec(u, d)
	}
	return &openStackCluster{
		header:  newHeader(u, owningCluster(u)),
		managed: hasBlock && block["enabled"] != false && !hasAnnotation(u, managedByAnnotation),
		own:     c,
	}
}

func owningCluster(u *unstructured.Unstructured) string {
	for _, ref := range u.GetOwnerReferences() {
		if ref.Kind == "Cluster" && strings.HasPrefix(ref.APIVersion, clusterGroup+"/") {
			return ref.Name
		}
	}
	return ""
}
