//go:build e2e

package controller_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// A reader types what the manual says, as an administrator with a checkout and a registry.
type reader struct {
	t         *testing.T
	root, dir string
	env       []string
}

func newReader(t *testing.T, m *kube.Management) reader {
	t.Helper()
	root, err := binary.Root()
	must(t, err)
	program, err := binary.Path()
	must(t, err)
	kubeconfig, err := m.AdminKubeconfig()
	must(t, err)
	r := reader{t: t, root: root, dir: t.TempDir()}
	must(t, os.Symlink(filepath.Join(root, "deploy"), filepath.Join(r.dir, "deploy")))
	r.env = []string{"KUBECONFIG=" + kubeconfig, "KUBECACHEDIR=" + t.TempDir(), "REGISTRY=" + startRegistry(t), "ROOT=" + root, "PROGRAM=" + program}
	return r
}

// prelude keeps the checkout clean, and allows for a registry without TLS.
const prelude = `lbhealth() { "$PROGRAM" "$@"; }
make() { command make -C "$ROOT" DIST="$PWD/dist" "$@"; }
helm() { case "$*" in *oci://*) command helm "$@" --plain-http ;; *) command helm "$@" ;; esac; }
`

// types runs a script, and insists on its exit code.
func (r reader) types(code int, script string) string {
	r.t.Helper()
	return binary.Command{Path: "bash", Args: []string{"-ec", prelude + script}, Env: r.env, Dir: r.dir}.MustRun(r.t, code).Stdout
}

// blocks returns the fenced blocks of one language in a section of a page. The heading "" is the page's opening.
func (r reader) blocks(page, heading, language string) (blocks []string) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.root, page))
	must(r.t, err)
	sections := regexp.MustCompile(`\n##+ `).Split(string(text), -1)
	i := slices.IndexFunc(sections, func(section string) bool { return heading == "" || strings.HasPrefix(section, heading+"\n") })
	if i >= 0 {
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(sections[i], -1) {
			blocks = append(blocks, block[1])
		}
	}
	if len(blocks) == 0 {
		r.t.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	return blocks
}

func (r reader) follows(page, heading string) {
	r.t.Helper()
	for _, block := range r.blocks(page, heading, "sh") {
		r.types(0, block)
	}
}

var anID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+\.\d+\.\d+\.\d+(:\d+)?`)

// sees runs the commands of a transcript, whose output must start as it shows, but for ids and addresses.
func (r reader) sees(transcript string) {
	r.t.Helper()
	plain := func(text string) string { return strings.Join(strings.Fields(anID.ReplaceAllString(text, "ID")), " ") }
	for _, exchange := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(exchange, "\n")
		if got := r.types(0, command); !strings.HasPrefix(plain(got), plain(strings.TrimSuffix(shown, "...\n"))) {
			r.t.Errorf("the manual shows %s as\n%s\nbut it prints\n%s", command, shown, got)
		}
	}
}

// This is the manual from the first command to the last, on a management cluster of its own.
func TestFollowingTheManual(t *testing.T) {
	t.Parallel()
	m, err := kube.Start(t.Context(), kube.CAPO014)
	must(t, err)
	t.Cleanup(m.Stop)
	r := newReader(t, m)
	w := newWorkload(t, m, kube.ClusterSpec{Namespace: "team-a", Name: "my-cluster", Machines: []string{"m0", "m1", "m2"}}, placement{})
	r.upgradesTheReleasedChart()
	w.awaitMembersOnline()

	r.sees(r.blocks("docs/install.md", "See what would change", "console")[0])
	r.follows("docs/install.md", "Build")
	r.follows("docs/gitops.md", "Install")
	// The manual's command, with the chart from the registry in place of the file.
	r.types(0, strings.Replace(r.blocks("docs/install.md", "Install", "sh")[0], "dist/lbhealth-0.2.0.tgz", `"oci://$REGISTRY/charts/lbhealth"`, 1))
	pod := w.runPod("lbhealth")
	pid := pod.podProcess()
	pod.awaitState(w, lb.Observing, lb.ChangesNeeded)
	w.expectUntouched()

	w.awaitObject("state", "Observing")
	r.follows("docs/install.md", "Enforce on a few clusters")
	pod.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor(tunedMonitor)
	w.awaitSettled()
	r.sees(r.blocks("docs/reference/commands.md", "`status`", "console")[0])
	r.follows("docs/install.md", "Enforce everywhere")
	r.follows("docs/install.md", "Upgrade")
	r.follows("docs/troubleshooting.md", "")
	r.follows("docs/gitops.md", "Choosing clusters by label")
	r.follows("docs/reference/commands.md", "Choosing clusters")
	r.follows("docs/reference/status-object.md", "Conditions")
	r.follows("docs/design/controller.md", "Going back to TCP")
	r.follows("docs/reference/alerts.md", "Set up")
	r.types(0, "helm install second deploy/chart -n other --create-namespace --set watchNamespace=other; helm uninstall second -n other")
	w.awaitObject("state", "Tuned") // the second release has left the CRD to the first

	must(t, syscall.Kill(pid, syscall.SIGTERM))
	if result := pod.Wait(); result.Code != 0 || strings.Contains(result.Stderr, "forbidden") || strings.Contains(result.Stderr, `"ERROR"`) {
		t.Errorf("want a clean exit, and no right missing; got %s", result)
	}
	r.uninstalls(w)
}

func (r reader) uninstalls(w *workload) {
	r.t.Helper()
	installed := func() bool {
		_, err := w.m.Client.AppsV1().Deployments(leaseNamespace).Get(r.t.Context(), "lbhealth", metav1.GetOptions{})
		return !apierrors.IsNotFound(err)
	}
	// As pasted into a terminal, where an error ends nothing.
	uninstall := "set +e\n" + r.blocks("docs/install.md", "Uninstall", "sh")[0]
	must(r.t, w.Set(r.t.Context(), kube.CAPICluster, true, "spec", "paused"))
	if r.types(2, uninstall); !installed() {
		r.t.Fatal("the uninstall went on past a cluster that restore had skipped")
	}
	must(r.t, w.Set(r.t.Context(), kube.CAPICluster, false, "spec", "paused"))
	if r.types(0, uninstall); installed() {
		r.t.Error("the Deployment is still there")
	}
	r.follows("docs/gitops.md", "Uninstall")
	w.expectRestored()
}

func (r reader) upgradesTheReleasedChart() {
	r.t.Helper()
	for _, helms := range [][2]string{{"helm3", "helm3"}, {"helm3", "helm"}, {"helm", "helm"}} {
		r.env = append(r.env, "OLD="+helms[0], "NEW="+helms[1])
		got := r.types(0, `
			$OLD install old "$ROOT/testing/released/chart.tgz" -n old --create-namespace --set observeOnly=true,config.defaults.probe=tcp
			$NEW upgrade old deploy/chart -n old --reuse-values
			kubectl get crd loadbalancerhealths.lbhealth.lbhealth.github.io -o name
			kubectl get configmap old-lbhealth -n old -o yaml
			$NEW upgrade old deploy/chart -n old --set podDisruptionBudget.enabled=true,networkPolicy.enabled=true
			kubectl get crd/loadbalancerhealths.lbhealth.lbhealth.github.io pdb/old-lbhealth networkpolicy/old-lbhealth -n old -o name
			$NEW uninstall old -n old --wait`)
		for _, part := range []string{"mode: observe", "probe: tcp", "lbhealth only observes", "poddisruptionbudget.policy/old-lbhealth"} {
			if !strings.Contains(got, part) {
				r.t.Errorf("from %s to %s: %q is not in\n%s", helms[0], helms[1], part, got)
			}
		}
	}
}
