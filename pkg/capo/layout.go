package capo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	clusterGroup        = "cluster.x-k8s.io"
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
)

// A kind is one of the resources that a Cluster is joined from.
type kind int

const (
	openStackClusters kind = iota
	clusters
	controlPlanes
	machines
	machineDeployments
	configTemplates
	bindings
	kinds
)

// onlyInforms reports whether the kind is one of setup.go, which lbhealth can do without.
func (k kind) onlyInforms() bool { return k >= machineDeployments }

var resources = [kinds]schema.GroupResource{
	openStackClusters: {Group: infrastructureGroup, Resource: "openstackclusters"},
	clusters:          {Group: clusterGroup, Resource: "clusters"},
	controlPlanes:     {Group: "controlplane.cluster.x-k8s.io", Resource: "kubeadmcontrolplanes"},
	machines:          {Group: clusterGroup, Resource: "machines"},

	machineDeployments: {Group: clusterGroup, Resource: "machinedeployments"},
	configTemplates:    {Group: "bootstrap.cluster.x-k8s.io", Resource: "kubeadmconfigtemplates"},
	bindings:           {Group: "addons.cluster.x-k8s.io", Resource: "clusterresourcesetbindings"},
}

// A layout is what the installed CRDs say about how to read their objects.
type layout struct {
	// versions are the storage versions, empty where the CRD is missing. Any other
	// version goes through CAPO's conversion, which can return stale timings.
	versions [kinds]string
	// hasMonitor is set exactly when CAPO reverts timings to those of the spec.
	hasMonitor bool
}

func (l layout) parse(k kind, u *unstructured.Unstructured) record {
	switch k {
	case openStackClusters:
		return parseOpenStackCluster(u, l.hasMonitor)
	case clusters:
		return parseCluster(u)
	case controlPlanes:
		return parseControlPlane(u)
	case machineDeployments:
		return parseMachineDeployment(u)
	case configTemplates:
		return parseConfigTemplate(u)
	case bindings:
		return parseBinding(u)
	default:
		return parseMachine(u)
	}
}

// discover reads the CRDs, and remembers the result for Get.
func (c *Client) discover(ctx context.Context) (layout, error) {
	var l layout
	for k := range kinds {
		stored, err := c.storageVersion(ctx, resources[k].String())
		if apierrors.IsForbidden(err) {
			stored, err = c.preferredVersion(ctx, k)
		}
		switch {
		case apierrors.IsNotFound(err) && k != openStackClusters && k != clusters:
			continue
		case apierrors.IsNotFound(err):
			return layout{}, fmt.Errorf("no CRD %s: are Cluster API and CAPO installed in this Kubernetes cluster?", resources[k])
		case err != nil:
			return layout{}, fmt.Errorf("get CRD %s: %w", resources[k], classify(err))
		}
		l.versions[k] = stored.Name
		if k == openStackClusters {
			d, known := dialects[stored.Name]
			if !known {
				return layout{}, fmt.Errorf("CRD %s stores version %s; lbhealth reads v1beta1 and v1beta2 (CAPO 0.10 and later)", resources[k], stored.Name)
			}
			l.hasMonitor = stored.Schema.OpenAPIV3Schema.has(d.monitor())
		}
	}
	c.layout.Store(&l)
	return l, nil
}

type crdVersion struct {
	Name    string
	Storage bool
	Schema  struct{ OpenAPIV3Schema property }
}

type property struct{ Properties map[string]property }

func (p property) has(path []string) bool {
	for _, name := range path {
		var ok bool
		if p, ok = p.Properties[name]; !ok {
			return false
		}
	}
	return true
}

// getJSON decodes into small structs, because a CRD runs to hundreds of kilobytes and is read again and again.
func (c *Client) getJSON(ctx context.Context, into any, path ...string) error {
	result := c.core.RESTClient().Get().AbsPath(path...).SetHeader("Accept", "application/json").Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // the same error as above, without the server's message
	return json.Unmarshal(body, into)
}

func (c *Client) storageVersion(ctx context.Context, name string) (crdVersion, error) {
	var crd struct {
		Spec struct{ Versions []crdVersion }
	}
	if err := c.getJSON(ctx, &crd, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", name); err != nil {
		return crdVersion{}, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			return version, nil
		}
	}
	return crdVersion{}, fmt.Errorf("none of its %d versions is the storage version", len(crd.Spec.Versions))
}

// preferredVersion stands in for storageVersion where the user has rights only in a namespace. It asks what
// the API server tells every user. In each release of CAPO and Cluster API, the newest version is the stored one.
func (c *Client) preferredVersion(ctx context.Context, k kind) (crdVersion, error) {
	wanted := resources[k]
	var group metav1.APIGroup
	if err := c.getJSON(ctx, &group, "/apis", wanted.Group); err != nil {
		return crdVersion{}, err
	}
	// Providers share a group, so its newest version may not have the resource.
	for _, version := range group.Versions {
		var served metav1.APIResourceList
		if err := c.getJSON(ctx, &served, "/apis", version.GroupVersion); err != nil {
			return crdVersion{}, err
		}
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == wanted.Resource }) {
			continue
		}
		found := crdVersion{Name: version.Version}
		if k != openStackClusters {
			return found, nil
		}
		var openAPI struct {
			Components struct{ Schemas map[string]property }
		}
		err := c.getJSON(ctx, &openAPI, "/openapi/v3/apis", version.GroupVersion)
		found.Schema.OpenAPIV3Schema = openAPI.Components.Schemas["io.x-k8s.cluster.infrastructure."+version.Version+".OpenStackCluster"]
		return found, err
	}
	return crdVersion{}, apierrors.NewNotFound(wanted, "")
}
