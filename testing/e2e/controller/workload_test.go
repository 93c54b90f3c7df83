//go:build e2e

package controller_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
)

// Monitors, as cloudapi writes them.
const (
	capoMonitor     = "TCP 10/5/3/5"
	fastMonitor     = "TCP 2/2/3/2"
	tunedMonitor    = "HTTPS /readyz 5/4/2/2"
	hardenedMonitor = "HTTPS /readyz 10/5/3/5"
	// tunedOtherPort has the API port's timings, which CAPO gives to every port.
	tunedOtherPort = "TCP 5/4/2/2"

	defaultCodes = "200,401"
)

// tcpOnly spares a test the trial, where that is not its subject.
var tcpOnly = map[string]string{"lbhealth/probe": "tcp"}

// fastTCP does so too, and leaves lbhealth timings to write. By default TCP keeps CAPO's.
var fastTCP = map[string]string{"lbhealth/probe": "tcp", "lbhealth/profile": "fast"}

// A workload is one cluster: its objects, its load balancer, the
// stand-ins for its API servers, and the stand-in for CAPO that looks after it.
type workload struct {
	*kube.Cluster
	t       *testing.T
	m       *kube.Management
	site    site
	servers member.Group
	tap     *tap.Tap
	capo    *fakecapo.Reconciler
	manager *fakecapo.Manager
	nudges  int
}

// newWorkload fills in what the specs leave out: a namespace of its own, and two machines, m0 and m1.
func newWorkload(t *testing.T, m *kube.Management, objects kube.ClusterSpec, p placement) *workload {
	t.Helper()
	objects.Namespace, objects.Name = cmp.Or(objects.Namespace, uniqueName()), cmp.Or(objects.Name, "demo")
	if objects.Machines == nil {
		objects.Machines = []string{"m0", "m1"}
	}
	w := &workload{t: t, m: m, servers: member.MustStartGroup(t, len(objects.Machines))}
	for i, server := range w.servers {
		must(t, server.Identify(objects.Machines[i]))
	}
	w.site = p.create(t, objects.Namespace+"/"+objects.Name, objects.Machines, w.servers)
	w.tap = w.site.tap(t)

	objects.CloudsYAML, objects.CloudName = w.cloudsYAML(), w.site.cloudName
	objects.LoadBalancerID, objects.Host, objects.Port = w.site.id, w.site.vip, w.site.ports[0]
	objects.APIServerArgs = map[string]string{"shutdown-delay-duration": "15s"}
	w.Cluster = createCluster(t, m, objects)

	w.capo = &fakecapo.Reconciler{API: w.site.api, Name: w.site.name, Ports: w.site.ports}
	w.startCAPO()
	return w
}

// createHTTPS is the request that ends the gap of a swap.
const createHTTPS = "POST healthmonitors HTTPS"

// cloudsYAML leads to the cloud through the tap.
func (w *workload) cloudsYAML() []byte { return w.tap.Through(w.site.cloudsYAML) }

func (w *workload) startCAPO() {
	w.manager = fakecapo.Start(w.t.Context(), w.capo, w.Cluster, func(err error) { w.t.Log("the CAPO stand-in will retry:", err) })
	w.t.Cleanup(w.manager.Stop)
}

// annotate sets an annotation, or with nil removes it.
func (w *workload) annotate(kind kube.Kind, name string, value any) {
	w.t.Helper()
	must(w.t, w.Set(w.t.Context(), kind, value, "metadata", "annotations", name))
}

func (w *workload) monitor() *cloudapi.Monitor {
	w.t.Helper()
	monitor, err := w.site.api.Monitor(w.t.Context(), w.site.poolID)
	must(w.t, err)
	return monitor
}

// expectMonitor also holds the monitor to the name by which CAPO finds it.
func (w *workload) expectMonitor(want string) {
	w.t.Helper()
	name := fmt.Sprintf("%s-%d", w.site.name, w.site.ports[0])
	if got := w.monitor(); got.String() != want || got.Name != name {
		w.t.Fatalf("the monitor is %s, want %s named %s", got, want, name)
	}
}

// expectSameMonitor fails if the monitor has been replaced, or expects other codes than these.
func (w *workload) expectSameMonitor(id, codes string) {
	w.t.Helper()
	if got := w.monitor(); got == nil || got.ID != id || got.ExpectedCodes != codes || !got.AdminStateUp {
		w.t.Fatalf("the monitor is %#v, want %s, enabled and expecting %s", got, id, codes)
	}
}

func (w *workload) awaitMonitor(want string) {
	w.t.Helper()
	eventually(w.t, want, func() (any, bool) {
		got := w.monitor()
		return got, got.String() == want && got.Provisioning == "ACTIVE"
	})
}

func (w *workload) awaitMembersOnline() {
	w.t.Helper()
	eventually(w.t, "every member to be ONLINE", func() (any, bool) {
		members, err := w.site.api.Members(w.t.Context(), w.site.poolID)
		must(w.t, err)
		return members, !slices.ContainsFunc(members, func(m cloudapi.Member) bool { return m.Operating != "ONLINE" })
	})
}

func (w *workload) expectSpec(want lb.Timing) {
	w.t.Helper()
	got, err := w.Timing(w.t.Context())
	must(w.t, err)
	if got != want {
		w.t.Fatalf("the spec's timings are %s, want %s", got, want)
	}
}

// expectUntouched fails if lbhealth has written to Octavia or to the spec.
func (w *workload) expectUntouched() {
	w.t.Helper()
	if writes := w.tap.Writes(); len(writes) > 0 {
		w.t.Fatalf("lbhealth wrote to Octavia: %q", writes)
	}
	w.expectSpec(lb.Timing{})
}

// expectRestored fails unless all is as CAPO made it.
func (w *workload) expectRestored() {
	w.t.Helper()
	w.expectMonitor(capoMonitor)
	w.expectSpec(lb.Timing{})
	pool, err := w.site.api.Pool(w.t.Context(), w.site.poolID)
	must(w.t, err)
	if slices.ContainsFunc(pool.Tags, func(tag string) bool { return strings.HasPrefix(tag, "lbhealth") }) {
		w.t.Errorf("the pool still has the tags %q", pool.Tags)
	}
}

// backups returns the machines whose members are backups.
func (w *workload) backups() (machines []string) {
	w.t.Helper()
	members, err := w.site.api.Members(w.t.Context(), w.site.poolID)
	must(w.t, err)
	for _, m := range members {
		if m.Backup {
			machines = append(machines, m.Name[strings.LastIndex(m.Name, "-")+1:])
		}
	}
	return machines
}

// awaitLooks has lbhealth read the pool n more times, so that a test can tell
// "did nothing" from "has not looked yet". Each time it lengthens the shutdown
// delay, which calls for a pass but for no other monitor, and does not wake CAPO.
func (w *workload) awaitLooks(n int) {
	w.t.Helper()
	looks := func() int { return len(w.tap.Routes("GET pools/ID/members")) }
	for range n {
		before := looks()
		w.nudges++
		must(w.t, w.SetAPIServerArgs(w.t.Context(), map[string]string{"shutdown-delay-duration": fmt.Sprintf("15s%dms", w.nudges)}))
		eventually(w.t, "lbhealth to look again", func() (any, bool) { return looks(), looks() > before })
	}
}

func (w *workload) events() []corev1.Event {
	w.t.Helper()
	list, err := w.m.Client.CoreV1().Events(w.Namespace).List(w.t.Context(), metav1.ListOptions{
		FieldSelector: "involvedObject.kind=Cluster,involvedObject.name=" + w.Name,
	})
	must(w.t, err)
	return list.Items
}

// eventLines includes each Event's count, so that a repeat shows as a difference.
func (w *workload) eventLines() (lines []string) {
	w.t.Helper()
	for _, e := range w.events() {
		lines = append(lines, fmt.Sprintf("%dx %s %s: %s", e.Count, e.Type, e.Reason, e.Message))
	}
	return lines
}

// awaitEvent returns the first Event with this reason whose message has all the parts.
func (w *workload) awaitEvent(reason lb.Reason, parts ...string) (found corev1.Event) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("an Event %s that says %q", reason, parts), func() (any, bool) {
		for _, e := range w.events() {
			if e.Reason == string(reason) && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e.Message, part) }) {
				found = e
				return nil, true
			}
		}
		return strings.Join(w.eventLines(), "\n"), false
	})
	return found
}

func (w *workload) awaitWarning(reason lb.Reason, parts ...string) {
	w.t.Helper()
	if e := w.awaitEvent(reason, parts...); e.Type != corev1.EventTypeWarning {
		w.t.Errorf("the Event %s is %s, want a Warning", reason, e.Type)
	}
}
