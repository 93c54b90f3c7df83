//go:build e2e

package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
)

// startTrial calls start, and returns as soon as Octavia has accepted an HTTPS monitor and then its scouts.
func (w *workload) startTrial(start func()) {
	w.t.Helper()
	var created atomic.Bool
	scouted := make(chan struct{})
	announce := sync.OnceFunc(func() { close(scouted) })
	w.tap.After(func(r tap.Request) bool {
		switch {
		case r.Accepted() && r.Route == createHTTPS:
			created.Store(true)
		case r.Accepted() && r.Route == "PUT pools/ID/members" && created.Load():
			announce()
		}
		return true
	})
	start()
	select {
	case <-scouted:
	case <-time.After(patience):
		w.t.Fatalf("no trial began: %q", w.tap.Writes())
	}
}

// trialLeftovers describes whatever remains of a trial, in Octavia and in the spec.
func (w *workload) trialLeftovers() (left []string) {
	w.t.Helper()
	ctx := w.t.Context()
	if monitor := w.monitor(); monitor.String() != capoMonitor || !monitor.AdminStateUp {
		left = append(left, "the monitor "+monitor.String())
	}
	members, err := w.site.api.Members(ctx, w.site.poolID)
	must(w.t, err)
	if scouts := len(members) - len(w.servers); scouts != 0 {
		left = append(left, fmt.Sprint(scouts, " scouts"))
	}
	pool, err := w.site.api.Pool(ctx, w.site.poolID)
	must(w.t, err)
	if slices.ContainsFunc(pool.Tags, func(tag string) bool { return strings.HasPrefix(tag, "lbhealth/v1/trial") }) {
		left = append(left, "the trial's tag")
	}
	timing, err := w.Timing(ctx)
	must(w.t, err)
	if timing != (lb.Timing{}) && timing != lb.CAPODefault().Timing {
		left = append(left, "the spec's timings "+timing.String())
	}
	return left
}

func (w *workload) awaitNoTrialLeftovers() {
	w.t.Helper()
	eventually(w.t, "all of the trial to go", func() (any, bool) {
		left := w.trialLeftovers()
		return left, len(left) == 0
	})
}

// The probe is wrong for the servers, so a trial that is left in place empties the pool.
func TestATrialIsEndedBeforeLbhealthStopsWriting(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*workload, *controller){
		"observe": func(w *workload, c *controller) {
			w.annotate(kube.CAPICluster, "lbhealth/mode", "observe")
			w.awaitNoTrialLeftovers()
			c.await("lbhealth_cluster_state", label("state", lb.Observing))
		},
		"a pause": func(w *workload, c *controller) {
			w.manager.Stop() // CAPO does nothing in a pause
			must(w.t, w.Set(w.t.Context(), kube.CAPICluster, true, "spec", "paused"))
			w.awaitNoTrialLeftovers()
			c.awaitState(w, lb.Paused, lb.ClusterPaused)
		},
		"SIGTERM": func(w *workload, c *controller) {
			if result := c.Stop(); result.Code != 0 {
				w.t.Errorf("want a clean exit, got %s", result)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{})
			must(t, w.servers.Set(member.Incompatible))
			w.expectNoFailures("the trial and its end", func() {
				var c *controller
				w.startTrial(func() { c = w.run() })
				interrupt(w, c)
				must(t, w.site.api.Settle(t.Context(), w.site.id))
			})
			if left := w.trialLeftovers(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

// Under TCP, HAProxy never turns to a backup while sick servers listen. So one that is left behind could not help.
func TestAMemberIsPutBackBeforeLbhealthStopsWriting(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines, Annotations: tcpOnly}, placement{})
	c := w.runWatching()
	expectPutBack := func(what string, interrupt func()) {
		t.Helper()
		must(t, w.servers[0].Set(member.NotReady))
		w.awaitSetAside("m0")
		interrupt()
		w.awaitSetAside() // it is still sick, so nothing else would bring it back

		must(t, w.servers[0].Set(member.Ready))
		must(t, w.servers[1:].Set(member.NotReady))
		all := w.during(func() { time.Sleep(6 * time.Second) })
		served := len(all) - len(all.Failures())
		t.Logf("after %s, with the others sick: %d of %d requests were served", what, served, len(all))
		if served < len(all)/5 {
			t.Errorf("after %s, %d of %d requests were served, where CAPO alone serves a third", what, served, len(all))
		}
		must(t, w.servers.Set(member.Ready))
	}

	expectPutBack("a switch to observe", func() { w.annotate(kube.CAPICluster, "lbhealth/mode", "observe") })
	w.annotate(kube.CAPICluster, "lbhealth/mode", nil)
	c.awaitState(w, lb.Tuned, lb.InSync)
	expectPutBack("SIGTERM", func() { c.Stop() })
}
