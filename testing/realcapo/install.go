package realcapo

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/webhook"
)

type object = map[string]any

// CAPO watches these kinds of other projects, and so needs a CRD for each, if only an empty one. None is ever created.
var watchedKinds = []struct{ group, version, kind, plural string }{
	{"openstack.k-orc.cloud", "v1alpha1", "Image", "images"},
	{"ipam.cluster.x-k8s.io", "v1beta2", "IPAddress", "ipaddresses"},
	{"ipam.cluster.x-k8s.io", "v1beta2", "IPAddressClaim", "ipaddressclaims"},
}

const emptyCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

// install applies what is under a source tree's config, with the webhooks pointed at server.
func install(ctx context.Context, m *kube.Management, p Provider, server webhook.Server) error {
	crds, _ := filepath.Glob(filepath.Join(p.Config, "crd", "bases", "*.yaml")) // a bad pattern matches nothing
	if len(crds) == 0 {
		return fmt.Errorf("no CRDs under %s: the manager must be bin/manager in its source tree", p.Config)
	}
	labels, err := contractLabels(p.Config)
	if err != nil {
		return err
	}
	for _, path := range crds {
		if err := applyEdited(ctx, m, path, func(crd object) { editCRD(crd, labels, server) }); err != nil {
			return err
		}
	}
	if err := addWatchedKinds(ctx, m); err != nil {
		return err
	}
	if err := awaitServed(ctx, m, crds); err != nil {
		return err
	}
	return applyEdited(ctx, m, filepath.Join(p.Config, "webhook", "manifests.yaml"), func(configuration object) {
		metadata := configuration["metadata"].(object)
		metadata["name"] = fmt.Sprint(p.Name, "-", metadata["name"])
		for _, hook := range configuration["webhooks"].([]any) {
			path, _, _ := unstructured.NestedString(hook.(object), "clientConfig", "service", "path")
			hook.(object)["clientConfig"] = server.ClientConfig(path)
		}
	})
}

// addWatchedKinds leaves alone those that Cluster API has brought.
func addWatchedKinds(ctx context.Context, m *kube.Management) error {
	crds := m.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, k := range watchedKinds {
		_, err := crds.Get(ctx, k.plural+"."+k.group, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			err = m.Apply(ctx, fmt.Appendf(nil, emptyCRD, k.group, k.version, k.kind, k.plural))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// contractLabels returns those that kustomize would give each CRD. They tell Cluster API which version of a provider's kinds to use.
func contractLabels(config string) (object, error) {
	text, err := os.ReadFile(filepath.Join(config, "crd", "kustomization.yaml"))
	if err != nil {
		return nil, err
	}
	var kustomization struct{ Labels []struct{ Pairs object } }
	if err := yaml.Unmarshal(text, &kustomization); err != nil || len(kustomization.Labels) == 0 {
		return nil, err
	}
	return kustomization.Labels[0].Pairs, nil
}

// awaitServed is for the manager, which exits if discovery lacks one of its kinds. Each file is named GROUP_RESOURCE.yaml.
func awaitServed(ctx context.Context, m *kube.Management, crds []string) error {
	return cloudapi.Poll(ctx, "the CRDs to be served", func() (bool, error) {
		_, lists, _ := m.Client.Discovery().ServerGroupsAndResources() // a group that fails is missing
		served := map[string]bool{}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				served[filepath.Dir(list.GroupVersion)+"_"+resource.Name+".yaml"] = true
			}
		}
		return !slices.ContainsFunc(crds, func(path string) bool { return !served[filepath.Base(path)] }), nil
	})
}

func applyEdited(ctx context.Context, m *kube.Management, path string, edit func(object)) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for document := range strings.SplitSeq("\n"+string(text), "\n---\n") {
		var content object
		if err := yaml.Unmarshal([]byte(document), &content); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if content == nil {
			continue
		}
		edit(content)
		edited, _ := json.Marshal(content) // it came as YAML
		if err := m.Apply(ctx, edited); err != nil {
			return err
		}
	}
	return nil
}

func editCRD(crd, labels object, server webhook.Server) {
	crd["metadata"].(object)["labels"] = labels
	spec := crd["spec"].(object)
	versions := spec["versions"].([]any)
	if len(versions) > 1 {
		spec["conversion"] = server.Conversion()
	}
	// The lab has no floating IPs, and v0.15.0-beta.0 requires one in the status of every load balancer.
	for _, version := range versions {
		found, _, _ := unstructured.NestedFieldNoCopy(version.(object),
			"schema", "openAPIV3Schema", "properties", "status", "properties", "apiServerManagedLoadBalancer")
		if status, has := found.(object); has {
			required, _ := status["required"].([]any)
			status["required"] = slices.DeleteFunc(required, func(name any) bool { return name == "ip" })
		}
	}
}
