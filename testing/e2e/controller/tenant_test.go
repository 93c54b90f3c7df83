//go:build e2e

package controller_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// No Secret, identity or Namespace is watched, so a change to one shows at the next resync.
const resyncOften = "--sync-period=10s"

func TestClusterIdentityFollowsItsSelector(t *testing.T) {
	t.Parallel()
	ctx, m, name := t.Context(), management(t, kube.CAPO014), uniqueName()
	w := newWorkload(t, m, kube.ClusterSpec{ClusterIdentity: name, Annotations: fastTCP}, placement{})
	must(t, m.SetSecret(ctx, metav1.NamespaceDefault, name, w.cloudsYAML()))
	must(t, m.Apply(ctx, fmt.Appendf(nil, `
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: OpenStackClusterIdentity
metadata: {name: %s}
spec:
  secretRef: {namespace: default, name: %[1]s}
  namespaceSelector: {matchLabels: {team: a}}`, name)))
	setTeam := func(team string) {
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {"team": %q}}}`, team)
		_, err := m.Client.CoreV1().Namespaces().Patch(ctx, w.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
	c := w.run(resyncOften)

	w.awaitWarning(lb.BadCredentials, "namespaceSelector", w.Namespace)
	if requests := w.tap.Routes(""); len(requests) > 0 {
		t.Fatalf("a denied identity reached Octavia: %q", requests)
	}
	w.expectUntouched()

	setTeam("a")
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor(fastMonitor)

	// A client that is already logged in must not outlive the permission.
	setTeam("b")
	c.await("lbhealth_cluster_state", label("reason", lb.BadCredentials))
}

func TestRotatedSecret(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), management(t, kube.CAPO012)
	w := newWorkload(t, m, kube.ClusterSpec{}, placement{simulated: true, tuned: true})
	c := w.run(resyncOften)
	c.awaitState(w, lb.Tuned, lb.InSync)

	const wrong = "not-the-password"
	right := fmt.Appendf(nil, "password: %q", w.site.auth.Password)
	must(t, m.SetSecret(ctx, w.Namespace, w.SecretName(), bytes.Replace(w.cloudsYAML(), right, []byte("password: "+wrong), 1)))
	w.awaitWarning(lb.BadCredentials)

	// The next Secret leads through another tap, which shows that it is the one in use.
	w.tap = w.site.tap(t)
	must(t, m.SetSecret(ctx, w.Namespace, w.SecretName(), w.cloudsYAML()))
	w.awaitLooks(1)
	c.awaitState(w, lb.Tuned, lb.InSync)
	if said := c.Logs() + strings.Join(w.eventLines(), "\n"); strings.Contains(said, wrong) {
		t.Errorf("the password is in the log or the Events:\n%s", said)
	}
}

func TestBadAnnotationBlocksOneCluster(t *testing.T) {
	t.Parallel()
	m := management(t, kube.CAPO015)
	bad := newWorkload(t, m, kube.ClusterSpec{Name: "bad", Annotations: map[string]string{"lbhealth/probe": "htps"}}, placement{simulated: true})
	good := newWorkload(t, m, kube.ClusterSpec{Namespace: bad.Namespace, Name: "good", Annotations: fastTCP}, placement{simulated: true})
	// The OpenStackCluster's annotation wins, bad as it is.
	bad.annotate(kube.CAPICluster, "lbhealth/probe", "tcp")
	c := bad.run()

	c.awaitState(bad, lb.Blocked, lb.InvalidConfig)
	bad.awaitWarning(lb.InvalidConfig, "lbhealth/probe", "htps")
	c.awaitState(good, lb.Tuned, lb.InSync)
	good.expectMonitor(fastMonitor)
	bad.expectUntouched()

	bad.annotate(kube.OpenStackCluster, "lbhealth/probe", nil)
	c.awaitState(bad, lb.Tuned, lb.InSync)
	bad.annotate(kube.CAPICluster, "lbhealth/profile", "fast")
	bad.awaitMonitor(fastMonitor)
}

// A mountedConfig is a config file laid out as the kubelet mounts a ConfigMap.
type mountedConfig struct {
	t         *testing.T
	dir, path string
}

// builtInConfig leaves every setting as it is built in. An empty file would be refused.
const builtInConfig = "version: 1"

func configMap(t *testing.T, content string) mountedConfig {
	c := mountedConfig{t: t, dir: t.TempDir()}
	c.path = filepath.Join(c.dir, "config.yaml")
	c.update(content)
	must(t, os.Symlink("..data/config.yaml", c.path))
	return c
}

// update writes a new directory and swaps the link to it, so the file itself never changes.
func (c mountedConfig) update(content string) {
	version, err := os.MkdirTemp(c.dir, "..version")
	must(c.t, err)
	must(c.t, os.WriteFile(filepath.Join(version, "config.yaml"), []byte(content), 0o600))
	must(c.t, os.Symlink(filepath.Base(version), filepath.Join(c.dir, "..data_tmp")))
	must(c.t, os.Rename(filepath.Join(c.dir, "..data_tmp"), filepath.Join(c.dir, "..data")))
}

func TestReloadsItsConfig(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{}, placement{simulated: true})
	config := configMap(t, "defaults: {mode: observe}")
	// With the default --sync-period, only the reload can bring the next pass.
	c := w.run("--config", config.path)
	c.awaitState(w, lb.Observing, lb.ChangesNeeded)
	w.expectUntouched()

	config.update("defaults: {probe: tcp, timings: {delay: 7, timeout: 3, maxRetries: 1, maxRetriesDown: 3}}")
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor("TCP 7/3/3/1")

	config.update("defaults: {prboe: https}")
	eventually(t, "the log to name the bad key", func() (any, bool) { return nil, strings.Contains(c.Logs(), "prboe") })
	// Drift shows which config is in force: the last good one, not the defaults.
	drift := map[string]any{"healthmonitor": map[string]any{"delay": 9}}
	must(t, w.site.api.Change(t.Context(), w.site.id, "PUT", "healthmonitors/"+w.monitor().ID, drift, nil))
	w.awaitMonitor("TCP 7/3/3/1")
}
