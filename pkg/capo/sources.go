package capo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/remedy"
)

// Objects reads, whole, the objects that a patch for the cluster has to fit.
func (c *Client) Objects(ctx context.Context, cluster Cluster) (o remedy.Objects, err error) {
	l, err := c.discover(ctx)
	if err != nil {
		return o, err
	}
	version := l.versions[clusters]
	if o.Cluster, err = c.getObject(ctx, resources[clusters].WithVersion(version), cluster.Namespace, cluster.Name); err != nil {
		return o, err
	}
	if topology := get[map[string]any](o.Cluster, "spec", "topology"); topology != nil {
		name := cmp.Or(get[string](topology, "classRef", "name"), get[string](topology, "class"))
		namespace := cmp.Or(get[string](topology, "classRef", "namespace"), get[string](topology, "classNamespace"), cluster.Namespace)
		if o.Class, err = c.getObject(ctx, schema.GroupVersionResource{Group: clusterGroup, Version: version, Resource: "clusterclasses"}, namespace, name); err != nil {
			return o, err
		}
	}
	if ref := get[map[string]any](o.Cluster, "spec", "controlPlaneRef"); ref["kind"] == "KubeadmControlPlane" {
		// A class's patch has the shape of its template's version, which need not be the stored one.
		version := cmp.Or(templateVersion(get[map[string]any](o.Class, "spec", "controlPlane")), l.versions[controlPlanes])
		if o.ControlPlane, err = c.getObject(ctx, resources[controlPlanes].WithVersion(version), cluster.Namespace, get[string](ref, "name")); err != nil {
			return o, err
		}
	}
	if o.Workers, err = c.workersWithoutPings(ctx, l, cluster, o); err != nil {
		return o, err
	}
	sets := schema.GroupVersionResource{Group: resources[bindings].Group, Version: version, Resource: "clusterresourcesets"}
	switch _, err := c.getObject(ctx, sets, cluster.Namespace, lb.AgentSetName); {
	case apierrors.IsNotFound(err):
		o.NoAgentSet = true
	case err != nil && !apierrors.IsForbidden(err):
		return o, err
	}
	return o, nil
}

func (c *Client) getObject(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (map[string]any, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	u, err := c.dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get %s %s: %w", resource.GroupResource(), key(namespace, name), classify(err))
	}
	return u.Object, nil
}

// templateVersion returns that of the template which a part of a class refers to, in v1beta1 or v1beta2.
func templateVersion(part map[string]any) string {
	_, version, _ := strings.Cut(cmp.Or(get[string](part, "templateRef", "apiVersion"), get[string](part, "ref", "apiVersion")), "/")
	return version
}

func (c *Client) workersWithoutPings(ctx context.Context, l layout, cluster Cluster, o remedy.Objects) (all []remedy.Workers, err error) {
	q, err := Filter{Namespace: cluster.Namespace, Name: cluster.Name}.query()
	if err != nil {
		return nil, err
	}
	s, err := c.load(ctx, l, q)
	if err != nil {
		return nil, err
	}
	deployments := children[*machineDeployment](s[machineDeployments], key(cluster.Namespace, cluster.Name))
	slices.SortFunc(deployments, func(a, b *machineDeployment) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range deployments {
		if s.pingsIn(m) != lb.Missing {
			continue
		}
		var workers remedy.Workers
		workers.Class = get[string](entryWith(o.Cluster, "name", m.topologyName, "spec", "topology", "workers", "machineDeployments"), "class")
		class := entryWith(o.Class, "class", workers.Class, "spec", "workers", "machineDeployments")
		version := cmp.Or(
			templateVersion(get[map[string]any](class, "bootstrap")), templateVersion(get[map[string]any](class, "template", "bootstrap")), l.versions[configTemplates])
		_, name, _ := strings.Cut(m.template, "/")
		if workers.Template, err = c.getObject(ctx, resources[configTemplates].WithVersion(version), cluster.Namespace, name); err != nil {
			return nil, err
		}
		all = append(all, workers)
	}
	return all, nil
}

// entryWith returns the entry of the list at a path whose field has this value, or nil.
func entryWith(obj map[string]any, field, value string, path ...string) map[string]any {
	for _, entry := range objectsAt(obj, path...) {
		if entry[field] == value {
			return entry
		}
	}
	return nil
}
