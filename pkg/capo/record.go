package capo

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	annotationPrefix    = "lbhealth/"
	retryAnnotation     = annotationPrefix + "retry"
	pausedAnnotation    = "cluster.x-k8s.io/paused"
	managedByAnnotation = "cluster.x-k8s.io/managed-by"
	moveAnnotation      = "clusterctl.cluster.x-k8s.io/delete-for-move"
	watchFilterLabel    = "cluster.x-k8s.io/watch-filter"
	clusterNameLabel    = "cluster.x-k8s.io/cluster-name"
	controlPlaneLabel   = "cluster.x-k8s.io/control-plane"
)

// A record is the little that is kept of a Kubernetes object: a few hundred
// bytes in place of tens of kilobytes. It never changes once parsed, which is
// why its DeepCopyObject may return the record itself.
type record interface {
	runtime.Object
	head() *header
}

// header holds what client-go's caches need of a record, and its link in the join.
type header struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// parent is the key of the Cluster, or for a Cluster, of its KubeadmControlPlane.
	parent string
}

func newHeader(u *unstructured.Unstructured, parentName string) header {
	h := header{ObjectMeta: metav1.ObjectMeta{Namespace: u.GetNamespace(), Name: u.GetName(), ResourceVersion: u.GetResourceVersion()}}
	if parentName != "" {
		h.parent = key(h.Namespace, parentName)
	}
	return h
}

func (h *header) head() *header { return h }
func (h *header) key() string   { return key(h.Namespace, h.Name) }

// field returns the value at a path. One of another type counts as absent:
// the API server has already held the object to its schema.
func field[T any](obj map[string]any, path ...string) (T, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	typed, ok := value.(T)
	return typed, ok
}

// get is field for values whose zero says as much as their absence.
func get[T any](obj map[string]any, path ...string) T {
	value, _ := field[T](obj, path...)
	return value
}

// objectsAt returns the objects in the list at a path.
func objectsAt(obj map[string]any, path ...string) []map[string]any {
	var objects []map[string]any
	for _, item := range get[[]any](obj, path...) {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// hasAnnotation goes by presence, as Cluster API does: "false" counts too.
func hasAnnotation(u *unstructured.Unstructured, name string) bool {
	_, ok := field[string](u.Object, "metadata", "annotations", name)
	return ok
}

func paused(u *unstructured.Unstructured) bool {
	return hasAnnotation(u, pausedAnnotation) || hasAnnotation(u, moveAnnotation)
}

func ourAnnotations(u *unstructured.Unstructured) map[string]string {
	var ours map[string]string
	for name, value := range u.GetAnnotations() {
		if strings.HasPrefix(name, annotationPrefix) {
			if ours == nil {
				ours = map[string]string{}
			}
			ours[name] = value
		}
	}
	return ours
}
