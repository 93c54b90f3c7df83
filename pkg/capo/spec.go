package capo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	fieldManager = "lbhealth"
	// unknownManager owns a field that is set but that managedFields does not list.
	unknownManager = "an unrecorded manager"
)

// timingFields names a Timing's numbers as the monitor block does.
func timingFields(t *lb.Timing) map[string]*int {
	return map[string]*int{"delay": &t.Delay, "timeout": &t.Timeout, "maxRetries": &t.MaxRetries, "maxRetriesDown": &t.MaxRetriesDown}
}

func parseSpec(u *unstructured.Unstructured, d dialect) *lb.Spec {
	spec := &lb.Spec{Timing: lb.CAPODefault().Timing}
	block := get[map[string]any](u.Object, d.monitor()...)
	var owners []string
	for name, number := range timingFields(&spec.Timing) {
		value, set := field[int64](block, name)
		if !set {
			continue
		}
		// CAPO takes 0 for absent.
		*number = cmp.Or(int(value), *number)
		ours, others := managersOf(u, name)
		if !ours && len(others) == 0 {
			others = []string{unknownManager}
		}
		spec.Ours = spec.Ours || ours
		owners = append(owners, others...)
	}
	slices.Sort(owners)
	spec.Owner = lb.Printable(strings.Join(slices.Compact(owners), ", "))
	return spec
}

// managersOf looks for a field of the monitor block under every version's path,
// because an entry keeps the version that its manager last wrote. The server
// cannot be relied on to see such a conflict: CAPO's conversion can hide it.
func managersOf(u *unstructured.Unstructured, name string) (ours bool, others []string) {
	for _, entry := range objectsAt(u.Object, "metadata", "managedFields") {
		for _, d := range dialects {
			owned := get[map[string]any](entry, "fieldsV1")
			for _, step := range append(d.monitor(), name) {
				owned = get[map[string]any](owned, "f:"+step)
			}
			switch manager := get[string](entry, "manager"); {
			case owned == nil:
			case manager == fieldManager && entry["operation"] == string(metav1.ManagedFieldsOperationApply):
				ours = true
			default:
				others = append(others, cmp.Or(manager, unknownManager))
			}
		}
	}
	return ours, others
}

// manifest returns the OpenStackCluster with nothing in it but the timings, if any.
func (c Cluster) manifest(t *lb.Timing) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(c.Object.GroupVersionKind())
	u.SetNamespace(c.Object.Namespace)
	u.SetName(c.Object.Name)
	if t != nil {
		path := dialects[c.Object.GroupVersionKind().Version].monitor()
		for name, number := range timingFields(t) {
			// This fails only where the path crosses something other than a map.
			_ = unstructured.SetNestedField(u.Object, int64(*number), append(path, name)...)
		}
	}
	return u
}

// SpecYAML returns the part of the OpenStackCluster that sets these timings,
// for whoever owns them to commit.
func (c Cluster) SpecYAML(t lb.Timing) string {
	text, _ := yaml.Marshal(c.manifest(&t).Object) // maps of strings and numbers always encode
	return string(text)
}

// ApplyTiming sets all four timings in the spec, or with nil gives up those that
// lbhealth holds. It never takes a field from another manager, and writes only
// to the very revision that cluster was read from, so it cannot bring back a
// deleted object or load balancer block. The error is ErrConflict in both cases.
func (c *Client) ApplyTiming(ctx context.Context, cluster Cluster, t *lb.Timing) (Cluster, error) {
	applied, err := c.applyTiming(ctx, cluster, t)
	if err != nil {
		return cluster, fmt.Errorf("apply timings to OpenStackCluster %s: %w", cluster.Key(), err)
	}
	own := parseOpenStackCluster(applied, true).own
	cluster.Object, cluster.Spec = own.Object, own.Spec
	return cluster, nil
}

func (c *Client) applyTiming(ctx context.Context, cluster Cluster, t *lb.Timing) (*unstructured.Unstructured, error) {
	switch {
	case cluster.Spec == nil:
		return nil, errNoMonitorBlock
	case t != nil && cluster.Spec.Owner != "":
		return nil, fmt.Errorf("%w: they are set by %s", ErrConflict, cluster.Spec.Owner)
	}
	u := cluster.manifest(t)
	u.SetUID(cluster.Object.UID)
	u.SetResourceVersion(cluster.Object.ResourceVersion)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	applied, err := c.dynamic.Resource(resources[openStackClusters].WithVersion(u.GroupVersionKind().Version)).
		Namespace(u.GetNamespace()).Apply(ctx, u.GetName(), u, metav1.ApplyOptions{FieldManager: fieldManager})
	switch {
	case apierrors.IsConflict(err):
		return nil, fmt.Errorf("%w: %w", ErrConflict, err)
	case err != nil:
		return nil, classify(err)
	}
	return applied, nil
}

var errNoMonitorBlock = errors.New("this version of CAPO has no monitor block")
