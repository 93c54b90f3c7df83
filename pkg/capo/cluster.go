// Package capo reads the clusters of Cluster API Provider OpenStack (CAPO) 0.10
// and later, resolves their cloud credentials, and applies monitor timings to
// their specs. It works on unstructured objects, so one binary serves every
// version of CAPO and Cluster API.
package capo

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Cluster is an OpenStackCluster joined with its Cluster, control plane and
// control-plane Machines. Its maps, slices and pointers are shared: read only.
type Cluster struct {
	// Namespace and Name are those of the owning Cluster.
	Namespace, Name string
	// Owner is that Cluster.
	Owner metav1.OwnerReference
	// Object is the OpenStackCluster, with its UID and resource version.
	Object corev1.ObjectReference
	// LoadBalancerID is empty until CAPO reports it.
	LoadBalancerID string
	// Port is the API listener's.
	Port int
	// Endpoint is host:port, or empty until CAPO reports it.
	Endpoint string
	// OnlyEndpoint is set if no other address is to be tried.
	OnlyEndpoint bool
	// Annotations are the lbhealth/ ones of both objects; the OpenStackCluster's win.
	Annotations map[string]string
	Misplaced   []lb.Misplaced
	Identity    Identity
	lb.Cluster
}

// Key is the namespace/name of the OpenStackCluster, as Watch reports it.
func (c Cluster) Key() string { return key(c.Object.Namespace, c.Object.Name) }

func key(namespace, name string) string { return namespace + "/" + name }

// stores hold the parsed objects of each kind.
type stores [kinds]store

type store struct {
	cache.Indexer
	// readable reports false for one that is empty because its CRD is missing, or its objects could not be listed.
	readable func() bool
}

// join returns the cluster with this key, or nil if it is gone or out of scope.
func (s stores) join(k string) *Cluster {
	infra := lookup[*openStackCluster](s[openStackClusters], k)
	if infra == nil || !infra.managed {
		return nil
	}
	owner := lookup[*capiCluster](s[clusters], infra.parent)
	if owner == nil {
		return nil
	}
	c := infra.own
	c.Namespace, c.Name, c.Owner = owner.Namespace, owner.Name, owner.object
	c.Retry = digest(owner.annotations[retryAnnotation] + infra.own.Annotations[retryAnnotation])
	c.Paused = c.Paused || owner.paused
	c.Deleting = c.Deleting || owner.deleting
	c.Provisioning = owner.provisioning
	c.Rolling = owner.rolling
	c.Misplaced = slices.Concat(owner.misplaced, c.Misplaced)
	if len(owner.annotations) > 0 {
		c.Annotations = maps.Clone(owner.annotations)
		maps.Copy(c.Annotations, infra.own.Annotations)
	}
	if plane := lookup[*controlPlane](s[controlPlanes], owner.parent); plane != nil {
		// The Cluster's counts are only a later copy of these.
		c.Rolling = plane.rolling
		c.Setup.AnonymousOn, c.AnonymousOff, c.ShutdownDelay = plane.anonymousOn, plane.anonymousOff, plane.shutdownDelay
	}
	c.Setup.Agent, c.Setup.Pings = s.agentOf(owner), s.pingsOf(owner)
	for _, m := range children[*machine](s[machines], infra.parent) {
		c.Machines = append(c.Machines, m.state)
		c.Rolling = c.Rolling || m.booting || m.joining && !owner.nodeless || m.state.Deleting || m.state.Updating
		c.Paused = c.Paused || m.moving
	}
	slices.SortFunc(c.Machines, func(a, b lb.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return &c
}

// digest makes a tenant's text short enough to store in a tag. No text has no digest.
func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

// affected returns the keys of the clusters that an object is joined into.
func (s stores) affected(obj any) []string {
	switch o := obj.(type) {
	case cache.DeletedFinalStateUnknown:
		return s.affected(o.Obj)
	case *openStackCluster:
		return []string{o.key()}
	case *capiCluster:
		return s.ownedBy(o.key())
	case *machine:
		return s.ownedBy(o.parent)
	case *machineDeployment:
		return s.ownedBy(o.parent)
	case *binding:
		return s.ownedBy(o.key())
	case *configTemplate:
		users, _ := s[machineDeployments].ByIndex(byTemplate, o.key()) // fails only for an unknown index
		var keys []string
		for _, user := range users {
			keys = append(keys, s.affected(user)...)
		}
		return keys
	case *controlPlane:
		var keys []string
		for _, owner := range children[*capiCluster](s[clusters], o.key()) {
			keys = append(keys, s.ownedBy(owner.key())...)
		}
		return keys
	}
	return nil
}

func (s stores) ownedBy(cluster string) []string {
	keys, _ := s[openStackClusters].IndexKeys(byParent, cluster) // fails only for an unknown index
	return keys
}

const byParent, byTemplate = "parent", "template"

func indexers() cache.Indexers {
	return cache.Indexers{byParent: func(obj any) ([]string, error) {
		if parent := obj.(record).head().parent; parent != "" {
			return []string{parent}, nil
		}
		return nil, nil
	}, byTemplate: func(obj any) ([]string, error) {
		if m, found := obj.(*machineDeployment); found && m.template != "" {
			return []string{m.template}, nil
		}
		return nil, nil
	}}
}

func newStore(readable bool) store {
	return store{cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers()), func() bool { return readable }}
}

func lookup[T record](store cache.Indexer, k string) T {
	obj, _, _ := store.GetByKey(k) // an in-memory store cannot fail
	found, _ := obj.(T)
	return found
}

func children[T record](store cache.Indexer, parent string) []T {
	objects, _ := store.ByIndex(byParent, parent) // fails only for an unknown index
	found := make([]T, len(objects))
	for i, obj := range objects {
		found[i] = obj.(T)
	}
	return found
}
