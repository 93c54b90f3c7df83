//go:build e2e

package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

const setAsideTag = "lbhealth/v1/set-aside"

// runWatching starts a controller, and waits until the cluster is tuned and every server is watched.
func (w *workload) runWatching(flags ...string) *controller {
	w.t.Helper()
	c := w.run(flags...)
	c.awaitState(w, lb.Tuned, lb.InSync)
	c.awaitWatched(len(w.servers))
	return c
}

func (c *controller) awaitWatched(servers int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(servers, " servers to be watched"), func() (any, bool) {
		scraped, err := binary.Scrape(c.t.Context(), c.metrics)
		must(c.t, err)
		watched := int(scraped.Sum("lbhealth_watched_members"))
		return watched, watched == servers
	})
}

// awaitSetAside waits for exactly these machines' members to be backups, and checks that they alone have the tag.
func (w *workload) awaitSetAside(machines ...string) {
	w.t.Helper()
	w.awaitBackups(machines...)
	members, err := w.site.api.Members(w.t.Context(), w.site.poolID)
	must(w.t, err)
	for _, m := range members {
		tagged := slices.ContainsFunc(m.Tags, func(tag string) bool { return strings.HasPrefix(tag, setAsideTag) })
		if tagged != m.Backup {
			w.t.Errorf("member %s has backup: %t, and the tags %q", m.Name, m.Backup, m.Tags)
		}
	}
}

// expectAllServed makes enough requests to reach each server in rotation several times.
func (w *workload) expectAllServed(when string) {
	w.t.Helper()
	for range 4 * len(w.servers) {
		if result := traffic.Once(w.t.Context(), traffic.Options{Address: w.site.address()}); result.Failed() {
			w.t.Errorf("%s: %s", when, result)
		}
	}
}

// Under TCP the monitor never ejects a server that has lost etcd, so only the watch can help.
func TestAnOutlierIsSetAsideUnderTCP(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	c := w.runWatching()
	victim, machine := w.servers[1], "demo-m1-machine"

	must(t, victim.Set(member.NotReady))
	w.awaitSetAside("m1")
	w.expectAllServed("with the outlier set aside")
	w.awaitWarning(lb.MemberFailed, machine, "etcd")
	w.awaitEvent(lb.MemberSetAside, machine)
	c.await("lbhealth_members_set_aside_total", `result="succeeded"`)
	c.await("lbhealth_last_bad_member_in_rotation_seconds", `probe="TCP"`)

	must(t, victim.Set(member.Ready))
	w.awaitSetAside()
	w.awaitEvent(lb.MemberRecovered, machine)
	w.awaitEvent(lb.MemberPutBack, machine)
	before := victim.Served()
	w.expectAllServed("after the repair")
	if victim.Served() == before {
		t.Error("the mended server gets no requests")
	}
	w.expectMonitor(capoMonitor)
}

func TestSettingAsideIsUndoneAfterAKill(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	setAsideAndKill := func(c *controller, victim int, fault member.Mode) {
		t.Helper()
		must(t, w.servers[victim].Set(fault))
		w.awaitSetAside(threeMachines[victim])
		c.Kill()
		must(t, w.servers[victim].Set(member.Ready))
	}

	// No new connection can reach a backup, so the new process has only the tag to go by.
	setAsideAndKill(w.runWatching(), 0, member.Frozen)
	restarted := w.runWatching()
	w.awaitSetAside()

	setAsideAndKill(restarted, 2, member.NotReady)
	w.command("restore", "demo").MustRun(t, 0)
	w.awaitSetAside()
	w.expectRestored()
}

// The servers are changed by hand, so no Kubernetes object gives it away.
func TestOneServerAfterAnotherForbiddingTheProbeCostsNoRequest(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{Machines: threeMachines}, placement{tuned: true})
	w.awaitMembersOnline()
	c := w.runWatching()
	earlier := len(w.warnings())

	clients := traffic.Start(t.Context(), traffic.Options{Address: w.site.address(), Rate: 5})
	must(t, w.servers[0].Set(member.Forbidden))
	time.Sleep(10 * time.Second) // the monitor ejects it meanwhile
	must(t, w.servers[1].Set(member.Forbidden))
	// The last server waits for lbhealth, so that a busy lab cannot fail the test.
	w.awaitMonitor(capoMonitor)
	must(t, w.servers[2].Set(member.Forbidden))
	c.awaitState(w, lb.Fallback, lb.AnonymousDenied)
	w.awaitMembersOnline()
	w.expectAllServed("with every server forbidding the probe")
	if all := clients.Stop(); len(all.Failures()) > 0 {
		t.Errorf("of %d requests, these failed: %v", len(all), all.Failures())
	}

	w.awaitEvent(lb.AnonymousDenied, "403")
	if warnings := w.warnings()[earlier:]; len(warnings) == 0 || !strings.Contains(warnings[0].Message, "403") {
		t.Errorf("the first Warning does not name the 403:\n%s", strings.Join(w.eventLines(), "\n"))
	}
}

// warnings are in the order in which they were made, since an Event's name ends with that time.
func (w *workload) warnings() []corev1.Event {
	w.t.Helper()
	return slices.DeleteFunc(w.events(), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
}
