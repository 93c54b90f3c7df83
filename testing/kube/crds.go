package kube

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"text/template"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lbhealth/lbhealth/testing/wait"
)

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

// Generation is a release of CAPO together with one of Cluster API.
type Generation struct {
	// CAPO and CAPI are minor releases, such as "0.14" and "1.14".
	CAPO, CAPI string
}

// The generations that differ in what lbhealth must do.
var (
	// CAPO012 has no monitor block, and never changes a monitor that exists.
	CAPO012 = Generation{CAPO: "0.12", CAPI: "1.10"}
	// CAPO014 has the block, and reverts timings to it.
	CAPO014 = Generation{CAPO: "0.14", CAPI: "1.14"}
	// CAPO015 stores v1beta2, which renames the paths.
	CAPO015 = Generation{CAPO: "0.15", CAPI: "1.14"}
)

func (g Generation) String() string { return "CAPO-" + g.CAPO }

// HasMonitor reports whether the OpenStackCluster has the monitor block.
func (g Generation) HasMonitor() bool { return g.CAPO != CAPO012.CAPO }

// HasIdentities reports whether OpenStackClusterIdentity exists.
func (g Generation) HasIdentities() bool { return g.CAPO != CAPO012.CAPO }

// Version is the OpenStackCluster's storage version.
func (g Generation) Version() string {
	if g.CAPO == CAPO015.CAPO {
		return "v1beta2"
	}
	return "v1beta1"
}

// CAPIVersion is the storage version of Cluster API's kinds.
func (g Generation) CAPIVersion() string {
	if g.CAPI == CAPO012.CAPI {
		return "v1beta1"
	}
	return "v1beta2"
}

// LoadBalancerPath is where the OpenStackCluster keeps its load balancer block.
func (g Generation) LoadBalancerPath() []string {
	if g.Version() == "v1beta2" {
		return []string{"spec", "apiServer", "managedLoadBalancer"}
	}
	return []string{"spec", "apiServerLoadBalancer"}
}

// Kind is one of the kinds that make up a cluster.
type Kind string

// The kinds.
const (
	OpenStackCluster Kind = "OpenStackCluster"
	CAPICluster      Kind = "Cluster"
	ControlPlane     Kind = "KubeadmControlPlane"
	Machine          Kind = "Machine"
)

// Resource returns a kind's resource in its storage version.
func (g Generation) Resource(kind Kind) schema.GroupVersionResource {
	return map[Kind]schema.GroupVersionResource{
		OpenStackCluster: {Group: infrastructureGroup, Version: g.Version(), Resource: "openstackclusters"},
		CAPICluster:      {Group: "cluster.x-k8s.io", Version: g.CAPIVersion(), Resource: "clusters"},
		ControlPlane:     {Group: "controlplane.cluster.x-k8s.io", Version: g.CAPIVersion(), Resource: "kubeadmcontrolplanes"},
		Machine:          {Group: "cluster.x-k8s.io", Version: g.CAPIVersion(), Resource: "machines"},
	}[kind]
}

//go:embed crds
var ownCRDs embed.FS

// manifests returns the project's own CRDs, or the real ones if $LBHEALTH_CRDS
// names a directory of capo-vX.Y.Z and capi-vX.Y.Z directories of YAML files.
func (g Generation) manifests() ([][]byte, error) {
	var manifests [][]byte
	for project, release := range map[string]string{"capo": g.CAPO, "capi": g.CAPI} {
		dir := os.Getenv("LBHEALTH_CRDS")
		if dir == "" {
			var manifest bytes.Buffer
			if err := template.Must(template.ParseFS(ownCRDs, "crds/"+project+".yaml.tmpl")).Execute(&manifest, g); err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest.Bytes())
			continue
		}
		pattern := filepath.Join(dir, project+"-v"+release+".*", "*.yaml")
		files, _ := filepath.Glob(pattern) // a bad pattern matches nothing
		if len(files) == 0 {
			return nil, fmt.Errorf("LBHEALTH_CRDS: no file matches %s", pattern)
		}
		for _, file := range files {
			manifest, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
	}
	return manifests, nil
}

// Install installs a generation's CRDs, or upgrades to them. No conversion
// webhook runs, so an upgrade keeps the objects only if it keeps the storage
// versions. It must not run beside other calls on m or its clusters.
func (m *Management) Install(ctx context.Context, g Generation) error {
	manifests, err := g.manifests()
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if err := m.Apply(ctx, manifest); err != nil {
			return err
		}
	}
	m.Generation = g
	resources := []schema.GroupVersionResource{g.Resource(OpenStackCluster), g.Resource(CAPICluster), g.Resource(ControlPlane), g.Resource(Machine)}
	if g.HasIdentities() {
		resources = append(resources, schema.GroupVersionResource{Group: infrastructureGroup, Version: "v1alpha1", Resource: "openstackclusteridentities"})
	}
	for _, resource := range resources {
		var last error
		err := wait.Pace{Pause: 100 * time.Millisecond, Limit: startTimeout}.Until(ctx, resource.Resource, func() (bool, error) {
			_, last = m.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
			return last == nil, nil
		})
		if err != nil {
			return fmt.Errorf("%s is not served: %w", resource, last)
		}
	}
	return nil
}
