//go:build e2e

package controller_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// startRegistry runs Debian's docker-registry on loopback, and returns its HOST:PORT.
func startRegistry(t *testing.T) string {
	t.Helper()
	address, err := kube.FreeAddress("127.0.0.1")
	must(t, err)
	dir := t.TempDir()
	config := writeFile(t, dir, "config.yaml", fmt.Sprintf("{version: '0.1', http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}}", address, dir))
	binary.Command{Path: "docker-registry", Args: []string{"serve", config}}.MustStart(t)
	eventually(t, "the registry", func() (any, bool) {
		response, err := http.Get("http://" + address + "/v2/")
		return err, err == nil && response.Body.Close() == nil
	})
	return address
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// runPod stands in for the kubelet and the container runtime. It pulls the installed Deployment's image, and runs
// it with bubblewrap as the pod's spec says. The pod shares our network, so its two ports move to loopback.
func (w *workload) runPod(deployment string) *controller {
	w.t.Helper()
	installed, err := w.m.Client.AppsV1().Deployments(leaseNamespace).Get(w.t.Context(), deployment, metav1.GetOptions{})
	must(w.t, err)
	pod := installed.Spec.Template.Spec
	container := pod.Containers[0]
	if security := container.SecurityContext; !*security.ReadOnlyRootFilesystem || *security.AllowPrivilegeEscalation || security.Capabilities.Drop[0] != "ALL" {
		w.t.Fatalf("the pod would be less confined than this test runs it: %+v", security)
	}
	root, entrypoint := pullImage(w.t, container.Image)
	w.mountVolumes(root, pod)
	variables := w.mountServiceAccount(root, pod.ServiceAccountName)

	c := w.newController()
	user, group := fmt.Sprint(*pod.SecurityContext.RunAsUser), fmt.Sprint(*pod.SecurityContext.RunAsGroup)
	c.Process = binary.Command{Path: "setpriv", Args: slices.Concat(
		[]string{"--reuid", user, "--regid", group, "--clear-groups", "--no-new-privs", "--bounding-set", "-all"},
		[]string{"bwrap", "--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--cap-drop", "ALL", "--die-with-parent", "--clearenv"}, variables,
		entrypoint, container.Args, []string{"--metrics-bind-address", c.metrics, "--health-probe-bind-address", c.probes},
	)}.MustStart(w.t)
	c.awaitProbe(container.ReadinessProbe.HTTPGet.Path)
	return c
}

// pullImage returns the image's root, with the mount points that a runtime adds, and its entry point.
func pullImage(t *testing.T, image string) (root string, entrypoint []string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "lbhealth-pod-") // the pod's user may not enter the test's own
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	layout := dir + "/layout:it"
	binary.Command{Path: "skopeo", Args: []string{"--insecure-policy", "copy", "--src-tls-verify=false", "docker://" + image, "oci:" + layout}}.MustRun(t, 0)
	binary.Command{Path: "umoci", Args: []string{"unpack", "--image", layout, dir + "/bundle"}}.MustRun(t, 0)
	root = dir + "/bundle/rootfs"
	for _, path := range []string{dir, dir + "/bundle", root, root + "/proc", root + "/dev"} {
		must(t, os.MkdirAll(path, 0o755))
		must(t, os.Chmod(path, 0o755))
	}
	out, err := exec.CommandContext(t.Context(), "skopeo", "inspect", "--config", "oci:"+layout).Output()
	must(t, err)
	var inspected struct{ Config struct{ Entrypoint []string } }
	must(t, json.Unmarshal(out, &inspected))
	return root, inspected.Config.Entrypoint
}

func (w *workload) mountVolumes(root string, pod corev1.PodSpec) {
	w.t.Helper()
	for _, mount := range pod.Containers[0].VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		configMap, err := w.m.Client.CoreV1().ConfigMaps(leaseNamespace).Get(w.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		must(w.t, err)
		for name, content := range configMap.Data {
			writeFile(w.t, root+mount.MountPath, name, content)
		}
	}
}

// mountServiceAccount gives the pod its in-cluster credentials, and returns bubblewrap's flags for their variables.
func (w *workload) mountServiceAccount(root, name string) []string {
	w.t.Helper()
	kubeconfig, err := w.m.Kubeconfig(w.t.Context(), leaseNamespace, name)
	must(w.t, err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(w.t, err)
	for name, content := range map[string]string{"token": config.BearerToken, "ca.crt": string(config.CAData), "namespace": leaseNamespace} {
		writeFile(w.t, root+"/var/run/secrets/kubernetes.io/serviceaccount", name, content)
	}
	host, port, err := net.SplitHostPort(w.m.Server.Address)
	must(w.t, err)
	writeFile(w.t, root, "etc/hosts", host+" "+config.ServerName+"\n")
	return []string{"--setenv", "KUBERNETES_SERVICE_HOST", config.ServerName, "--setenv", "KUBERNETES_SERVICE_PORT", port}
}

// podProcess returns the id of the one process that bubblewrap has started, and checks how it is confined.
func (c *controller) podProcess() (pid int) {
	c.t.Helper()
	read := func(format string, args ...any) string {
		text, err := os.ReadFile(fmt.Sprintf(format, args...))
		must(c.t, err)
		return string(text)
	}
	_, err := fmt.Sscan(read("/proc/%d/task/%[1]d/children", c.PID()), &pid)
	must(c.t, err)
	status := read("/proc/%d/status", pid)
	for _, line := range []string{"Name:\tlbhealth", "Uid:\t65532", "Gid:\t65532", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"} {
		if !strings.Contains(status, line) {
			c.t.Errorf("the pod's process lacks %q:\n%s", line, status)
		}
	}
	if rootMount, _, _ := strings.Cut(read("/proc/%d/mountinfo", pid), "\n"); !strings.Contains(rootMount, " / ro,") {
		c.t.Errorf("the pod's root can be written: %s", rootMount)
	}
	return pid
}
