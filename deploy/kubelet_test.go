//go:build e2e

package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/remedy"
	"github.com/lbhealth/lbhealth/testing/kube"
)

const pingsFile = "kubelet-pings/kubeadmconfig.yaml"

// withPings builds the manifests as a user of the component would.
func withPings(t *testing.T, manifests string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "kubelet-pings"), os.DirFS("kubelet-pings")))
	must(t, os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte(manifests), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("{resources: [cluster.yaml], components: [kubelet-pings]}"), 0o600))
	return run(t, "kustomize", "build", dir)
}

func TestKubeletPingsJoinTheFilesThatAreThere(t *testing.T) {
	t.Parallel()
	var source struct{ Spec struct{ Files []any } }
	must(t, yaml.Unmarshal([]byte(read(t, pingsFile)), &source))
	ours, theirs := source.Spec.Files[0], map[string]any{"path": "/etc/theirs", "content": "kept"}
	same[any](t, "the file that doctor adds", remedy.PingsFile(), ours)

	const immutable = "{apiVersion: example.org/v1, kind: KubeadmControlPlaneTemplate, metadata: {name: a}, spec: {template: {spec: {}}}}"
	same(t, "a class's template", parse(t, withPings(t, immutable)), parse(t, immutable))

	for kind, path := range map[string]string{
		"KubeadmControlPlane":   "spec.kubeadmConfigSpec.files",
		"KubeadmConfigTemplate": "spec.template.spec.files",
	} {
		for name, test := range map[string]struct{ before, after []any }{
			"no files":      {nil, []any{ours}},
			"their own":     {[]any{theirs}, []any{theirs, ours}},
			"patched twice": {[]any{ours, theirs}, []any{ours, theirs}},
		} {
			object := map[string]any{"apiVersion": "example.org/v1", "kind": kind, "metadata": map[string]any{"name": "a"}}
			if test.before != nil {
				must(t, unstructured.SetNestedSlice(object, test.before, strings.Split(path, ".")...))
			}
			manifest, err := yaml.Marshal(object)
			must(t, err)
			built := parse(t, withPings(t, string(manifest)))
			files, _, _ := unstructured.NestedSlice(built[kind+" /a"], strings.Split(path, ".")...)
			same(t, kind+", "+name, files, test.after)
			same(t, "objects", len(built), 1)
		}
	}
}

// The templates hold the same KubeadmConfigSpec as a control plane. The CRDs are the real ones where $LBHEALTH_CRDS is set.
func TestClusterAPIAcceptsKubeletPings(t *testing.T) {
	t.Parallel()
	for generation, machineTemplate := range map[kube.Generation]string{
		kube.CAPO012: "{infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackMachineTemplate, name: a}}",
		kube.CAPO014: "{spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: a}}}",
	} {
		t.Run(generation.CAPIVersion(), func(t *testing.T) {
			management, err := kube.Start(t.Context(), generation)
			must(t, err)
			defer management.Stop()
			patched := withPings(t, fmt.Sprintf(`
apiVersion: controlplane.cluster.x-k8s.io/%s
kind: KubeadmControlPlane
metadata: {name: a, namespace: default}
spec: {version: v1.34.3, machineTemplate: %s}
`, generation.CAPIVersion(), machineTemplate))
			same(t, "variables", len(matches(`(HTTP2_)`, patched)), 2)
			must(t, management.Apply(t.Context(), []byte(patched)))
		})
	}
}

// The variables have no documentation but this source, which sets up every client-go transport.
func TestClientGoReadsKubeletPings(t *testing.T) {
	t.Parallel()
	module := strings.TrimSpace(run(t, "go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/apimachinery"))
	source := read(t, filepath.Join(module, "pkg/util/net/http.go"))
	same(t, "variables", matches(`Environment=(\w+)=\d+\n`, read(t, pingsFile)), matches(`os.Getenv\("(HTTP2_\w+)"\)`, source))
}
