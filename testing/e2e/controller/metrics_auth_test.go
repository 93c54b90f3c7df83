//go:build e2e

package controller_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

func tokenOf(t *testing.T, m *kube.Management, serviceAccount string) string {
	t.Helper()
	path, err := m.Kubeconfig(t.Context(), leaseNamespace, serviceAccount)
	must(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	return config.BearerToken
}

// installMonitoring applies what the chart adds for a ServiceMonitor, and returns the scheme and the token that this tells
// Prometheus to use. No controller-manager runs to fill the Secret, so the token is issued to the ServiceAccount that it names.
func installMonitoring(t *testing.T, m *kube.Management) (scheme, token string) {
	t.Helper()
	rendered := binary.Command{Path: "helm", Args: []string{
		"template", "lbhealth", "../../../deploy/chart", "-n", leaseNamespace, "--show-only", "templates/monitoring.yaml", "--set", "serviceMonitor.enabled=true",
	}}.MustRun(t, 0).Stdout
	var secretName string
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var object map[string]any
		must(t, yaml.Unmarshal([]byte(document), &object))
		if object["kind"] != "ServiceMonitor" {
			must(t, m.Apply(t.Context(), []byte(document)))
			continue
		}
		endpoints, _, _ := unstructured.NestedSlice(object, "spec", "endpoints")
		scheme, _, _ = unstructured.NestedString(endpoints[0].(map[string]any), "scheme")
		secretName, _, _ = unstructured.NestedString(endpoints[0].(map[string]any), "authorization", "credentials", "name")
	}
	secret, err := m.Client.CoreV1().Secrets(leaseNamespace).Get(t.Context(), secretName, metav1.GetOptions{})
	must(t, err)
	return scheme, tokenOf(t, m, secret.Annotations["kubernetes.io/service-account.name"])
}

// getWithToken returns the status and the body, or 0 and the error.
func getWithToken(t *testing.T, url, token string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a refusal of plain HTTP can end in a reset
	return response.StatusCode, string(body)
}

func TestMetricsNeedAToken(t *testing.T) {
	t.Parallel()
	m := privateManagement(t, kube.CAPO014)
	w := newWorkload(t, m, kube.ClusterSpec{}, placement{simulated: true, tuned: true})
	scheme, scraper := installMonitoring(t, m)

	// The installed Deployment's own arguments, with its ports moved to loopback.
	deployment, err := m.Client.AppsV1().Deployments(leaseNamespace).Get(t.Context(), "lbhealth", metav1.GetOptions{})
	must(t, err)
	container, c := deployment.Spec.Template.Spec.Containers[0], w.newController()
	moved := strings.NewReplacer(fmt.Sprint("=:", container.Ports[0].ContainerPort), "="+c.metrics, fmt.Sprint("=:", container.Ports[1].ContainerPort), "="+c.probes)
	c.Process = binary.Command{Args: slices.Concat(
		strings.Fields(moved.Replace(strings.Join(container.Args, " "))), []string{"--config", configMap(t, builtInConfig).path, "--kubeconfig", serviceAccountKubeconfig(t, m)},
	)}.MustStart(t)
	c.awaitProbe(container.LivenessProbe.HTTPGet.Path)
	c.awaitProbe(container.ReadinessProbe.HTTPGet.Path)

	url := scheme + "://" + c.metrics + "/metrics"
	eventually(t, "the ServiceMonitor's scrape to name the cluster", func() (any, bool) {
		status, body := getWithToken(t, url, scraper)
		return status, status == http.StatusOK && strings.Contains(body, label("cluster", w.Name))
	})
	stranger := tokenOf(t, m, "lbhealth")
	for name, tc := range map[string]struct {
		url, token string
		want       int
	}{
		"no token":                  {url, "", http.StatusUnauthorized},
		"a made-up token":           {url, "made-up", http.StatusUnauthorized},
		"a token without the right": {url, stranger, http.StatusForbidden},
		"plain HTTP":                {"http://" + c.metrics + "/metrics", scraper, http.StatusBadRequest},
		"the probes' port":          {"http://" + c.probes + "/metrics", scraper, http.StatusNotFound},
	} {
		if status, body := getWithToken(t, tc.url, tc.token); status != tc.want || strings.Contains(body, w.Name) {
			t.Errorf("%s: got %d, want %d: %.200s", name, status, tc.want, body)
		}
	}
	if logs := c.Logs(); strings.Contains(logs, scraper) || strings.Contains(logs, stranger) || strings.Contains(logs, "metrics-bind-address") {
		t.Errorf("the log shows a token, or a plain listener:\n%s", logs)
	}
	c.Stop()

	// This one is given --metrics-bind-address too, which keeps its meaning.
	w.run("--diagnostics-address", c.metrics).awaitState(w, lb.Tuned, lb.InSync)
}
