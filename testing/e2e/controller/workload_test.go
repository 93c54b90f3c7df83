//go:build e2e

package controller_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// Monitors, as cloudapi writes them.
const (
	capoMonitor  = "TCP 10/5/3/5"
	tunedTCP     = "TCP 5/4/2/2"
	tunedMonitor = "HTTPS /readyz 5/4/2/2"
)

var (
	// alreadyTuned spares a test the conversion, where that is not its subject.
	alreadyTuned = cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "delay": 5, "timeout": 4, "max_retries": 2, "max_retries_down": 2}
	// tcpOnly spares it the trial.
	tcpOnly = map[string]string{"lbhealth/probe": "tcp"}

	openLab = sync.OnceValues(func() (*lab.Lab, error) { return lab.Open(context.Background()) })
)

// A workload is one cluster: its objects, its load balancer in the lab, the
// stand-ins for its API servers, and the stand-in for CAPO that looks after it.
type workload struct {
	*kube.Cluster
	t        *testing.T
	m        *kube.Management
	lab      *lab.Lab
	balancer *lab.LoadBalancer
	servers  member.Group
	tap      *tap
	capo     *fakecapo.Reconciler
	manager  *fakecapo.Manager
}

// newWorkload fills in what the specs leave out: a namespace of its own, and two machines, m0 and m1.
func newWorkload(t *testing.T, m *kube.Management, objects kube.ClusterSpec, balancer lab.Spec) *workload {
	t.Helper()
	l, err := openLab()
	must(t, err)
	objects.Namespace, objects.Name = cmp.Or(objects.Namespace, uniqueName()), cmp.Or(objects.Name, "demo")
	objects.Machines = []string{"m0", "m1"}
	w := &workload{t: t, m: m, lab: l, servers: member.MustStartGroup(t, len(objects.Machines)), tap: newTap(t, l)}

	balancer.Cluster, balancer.Machines, balancer.Members = objects.Namespace+"/"+objects.Name, objects.Machines, w.servers.Addresses()
	w.balancer = l.MustCreate(t, balancer)

	objects.CloudsYAML, objects.CloudName = w.tap.cloudsYAML, lab.Cloud
	objects.LoadBalancerID, objects.Host, objects.Port = w.balancer.ID, w.balancer.VIP, w.balancer.Port
	objects.APIServerArgs = map[string]string{"shutdown-delay-duration": "15s"}
	w.Cluster = createCluster(t, m, objects)

	w.capo = &fakecapo.Reconciler{API: l.API, Name: w.balancer.Name, Ports: append([]int{w.balancer.Port}, balancer.AdditionalPorts...)}
	w.startCAPO()
	return w
}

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
	monitor, err := w.balancer.Monitor(w.t.Context())
	must(w.t, err)
	return monitor
}

// expectMonitor also holds the monitor to the name by which CAPO finds it.
func (w *workload) expectMonitor(want string) {
	w.t.Helper()
	name := fmt.Sprintf("%s-%d", w.balancer.Name, w.balancer.Port)
	if got := w.monitor(); got.String() != want || got.Name != name {
		w.t.Fatalf("the monitor is %s, want %s named %s", got, want, name)
	}
}

func (w *workload) awaitMonitor(want string) {
	w.t.Helper()
	eventually(w.t, want, func() (any, bool) {
		got := w.monitor()
		return got, got.String() == want && got.Provisioning == "ACTIVE"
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
	if writes := w.tap.writes(); len(writes) > 0 {
		w.t.Fatalf("lbhealth wrote to Octavia: %q", writes)
	}
	w.expectSpec(lb.Timing{})
}

// expectRestored fails unless all is as CAPO made it.
func (w *workload) expectRestored() {
	w.t.Helper()
	w.expectMonitor(capoMonitor)
	w.expectSpec(lb.Timing{})
	pool, err := w.lab.API.Pool(w.t.Context(), w.balancer.PoolID)
	must(w.t, err)
	if slices.ContainsFunc(pool.Tags, func(tag string) bool { return strings.HasPrefix(tag, "lbhealth") }) {
		w.t.Errorf("the pool still has the tags %q", pool.Tags)
	}
}

// backups returns the machines whose members are backups.
func (w *workload) backups() (machines []string) {
	w.t.Helper()
	members, err := w.lab.API.Members(w.t.Context(), w.balancer.PoolID)
	must(w.t, err)
	for _, m := range members {
		if m.Backup {
			machines = append(machines, m.Name[strings.LastIndex(m.Name, "-")+1:])
		}
	}
	return machines
}

// awaitLooks waits until lbhealth has read the pool's members n more times, so
// that a test can tell "did nothing" from "has not looked yet".
func (w *workload) awaitLooks(n int) {
	w.t.Helper()
	looks := func() int { return len(w.tap.matching("GET pools/" + w.balancer.PoolID + "/members")) }
	want := looks() + n
	eventually(w.t, "lbhealth to look again", func() (any, bool) { return looks(), looks() >= want })
}

func (w *workload) events() []corev1.Event {
	w.t.Helper()
	list, err := w.m.Client.CoreV1().Events(w.Namespace).List(w.t.Context(), metav1.ListOptions{
		FieldSelector: "involvedObject.kind=OpenStackCluster,involvedObject.name=" + w.ObjectName(kube.OpenStackCluster),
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
