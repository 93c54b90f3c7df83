//go:build e2e

package controller_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// Both are silent. HAProxy passes a new connection on from a vanished host, but a frozen server accepts it.
func TestAFrozenServerIsSetAsideAndAVanishedHostIsNot(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	c := w.runWatching()

	must(t, w.servers[0].Set(member.Frozen))
	w.awaitSetAside("m0")
	w.expectNoFailures("with the frozen server set aside", func() { time.Sleep(3 * time.Second) })
	must(t, w.servers[0].Set(member.Ready))
	w.awaitSetAside()
	c.awaitWatched(len(w.servers))

	// Clients start afterwards: nothing can save a request that is under way on the host.
	lab.MustVanish(t, w.servers[1].Address)
	w.expectNoWrites("a vanished host", func() {
		awaitEjection := func() {
			w.awaitWarning(lb.MemberFailed, "demo-m1-machine")
			must(t, w.site.real.WaitForMembers(t.Context(), 1, "ERROR"))
		}
		if enterLab(t).LosesRetries() {
			awaitEjection() // HAProxy itself fails these clients, under any monitor
			return
		}
		w.expectNoFailures("a vanished host", awaitEjection)
	})
}

// Setting a member aside is safe only if it can be undone quickly.
func TestNoMemberIsSetAsideAfterASlowChange(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	w.runWatching()
	must(t, w.servers[0].Set(member.NotReady))
	w.awaitSetAside("m0")

	// Putting it back is the slow change.
	must(t, w.site.real.Hold(true))
	must(t, w.servers[0].Set(member.Ready))
	eventually(t, "the put-back to be asked for", func() (any, bool) { return w.backups(), len(w.backups()) == 0 })
	time.Sleep(20 * time.Second)
	must(t, w.site.real.Hold(false))
	w.awaitSetAside()

	w.expectNoWrites("the next sick server", func() {
		must(t, w.servers[1].Set(member.NotReady))
		w.awaitWarning(lb.MemberFailed, "demo-m1-machine")
		time.Sleep(10 * time.Second) // otherwise the write follows that Event at once
	})
}
