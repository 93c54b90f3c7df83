//go:build e2e

package deploy_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
)

func TestGitOpsManifestsStartByObserving(t *testing.T) {
	t.Parallel()
	chartVersion := matches(`(?m)^version: (.*)`, read(t, "chart/Chart.yaml"))
	for _, tc := range []struct{ file, object, values string }{
		{"gitops/flux.yaml", "HelmRelease lbhealth-system/lbhealth", "spec.values"},
		{"gitops/argocd.yaml", "Application argocd/lbhealth", "spec.source.helm.valuesObject"},
	} {
		values, _, err := unstructured.NestedMap(parse(t, read(t, tc.file))[tc.object], strings.Split(tc.values, ".")...)
		must(t, err)
		text, err := yaml.Marshal(values)
		must(t, err)
		same(t, tc.file, mustRender(t, string(text)).policy(t).Mode, lb.Observe)
		same(t, "the chart's version", matches(`(?:tag|targetRevision): (.*)`, read(t, tc.file)), chartVersion)
	}
}

// The CRDs are not ours to ship, so they come from their projects' Go modules.
var foreignCRDs = map[string]string{
	"github.com/fluxcd/helm-controller@v1.6.0":   "config/crd/bases/helm.toolkit.fluxcd.io_helmreleases.yaml",
	"github.com/fluxcd/source-controller@v1.9.6": "config/crd/bases/source.toolkit.fluxcd.io_ocirepositories.yaml",
	"github.com/argoproj/argo-cd/v3@v3.3.0":      "manifests/crds/application-crd.yaml",
}

func TestAgainstCRDsOfFluxAndArgoCD(t *testing.T) {
	if t.Parallel(); !*whole {
		t.Skip("make test-release runs this")
	}
	m, err := kube.Start(t.Context(), kube.Generation{})
	must(t, err)
	defer m.Stop()
	for module, crd := range foreignCRDs {
		var downloaded struct{ Dir string }
		must(t, json.Unmarshal([]byte(run(t, "go", "-C", t.TempDir(), "mod", "download", "-json", module)), &downloaded))
		must(t, m.Apply(t.Context(), []byte(read(t, filepath.Join(downloaded.Dir, crd)))))
	}
	must(t, m.Apply(t.Context(), []byte("apiVersion: v1\nkind: Namespace\nmetadata: {name: argocd}")))
	for _, file := range []string{"gitops/flux.yaml", "gitops/argocd.yaml"} {
		manifest := read(t, file)
		must(t, cloudapi.Poll(t.Context(), "the CRDs of "+file, func() (bool, error) {
			err := m.Apply(t.Context(), []byte(manifest))
			if apierrors.IsNotFound(err) {
				return false, nil
			}
			return true, err
		}))
		if misspelt := strings.NewReplacer("chartRef:", "chartref:", "selfHeal:", "selfheal:").Replace(manifest); m.Apply(t.Context(), []byte(misspelt)) == nil {
			t.Errorf("%s: the check lets a misspelt field pass", file)
		}
	}
}
