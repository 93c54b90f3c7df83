//go:build e2e

package controller_test

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/tap"
)

// activity is every trace that a write by either side would leave.
type activity struct {
	Ours            []string
	CAPOs           int
	ResourceVersion string
	Events          []string
}

func (w *workload) activity() activity {
	w.t.Helper()
	infra, err := w.Get(w.t.Context(), kube.OpenStackCluster)
	must(w.t, err)
	return activity{w.tap.Writes(), w.capo.Writes(), infra.GetResourceVersion(), w.eventLines()}
}

// expectRest has CAPO reconcile ten times, and lbhealth look at the result.
func (w *workload) expectRest() {
	w.t.Helper()
	w.awaitLooks(1) // Events are sent in the background
	before := w.activity()
	for range 10 {
		must(w.t, w.manager.Reconcile(w.t.Context()))
	}
	w.awaitLooks(2)
	if diff := cmp.Diff(before, w.activity()); diff != "" {
		w.t.Errorf("something was written at rest (-before +after):\n%s", diff)
	}
}

func TestConvergesRestsAndOptsOut(t *testing.T) {
	forEachGeneration(t, func(t *testing.T, g kube.Generation) {
		var p placement
		if g == kube.CAPO014 { // one generation is enough: a port doubles the set-up
			port, err := lab.FreePort()
			must(t, err)
			p.additionalPorts = []int{port}
		}
		w := newWorkload(t, management(t, g), kube.ClusterSpec{}, p)
		c := w.run()
		c.awaitProbe("/readyz")

		c.awaitState(w, lb.Tuned, lb.InSync)
		w.expectMonitor(tunedMonitor)
		config, err := w.site.real.HAProxyConfig()
		must(t, err)
		if !strings.Contains(config, "httpchk GET /readyz") {
			t.Errorf("HAProxy does not check /readyz:\n%s", config)
		}
		wantUpdates := 1
		if g.HasMonitor() {
			w.expectSpec(tuned)
			wantUpdates = 0
		}
		if updates := w.tap.Routes("PUT healthmonitors"); len(updates) != wantUpdates {
			t.Errorf("lbhealth updated monitors by %q, want %d updates", updates, wantUpdates)
		}
		for _, port := range p.additionalPorts {
			extra, err := w.site.api.Monitor(t.Context(), w.site.real.PoolIDs[port])
			must(t, err)
			if extra.String() != tunedOtherPort {
				t.Errorf("the additional port's monitor is %s, want %s", extra, tunedOtherPort)
			}
		}
		w.awaitEvent(lb.Changing, "to HTTPS /readyz", "proved without traffic")

		w.expectRest()

		w.annotate(kube.CAPICluster, "lbhealth/mode", "disabled")
		c.awaitState(w, lb.Disabled, lb.Restored)
		w.expectRestored()
		infra, err := w.Get(t.Context(), kube.OpenStackCluster)
		must(t, err)
		if len(infra.GetFinalizers())+len(infra.GetAnnotations()) > 0 {
			t.Errorf("the OpenStackCluster has the finalizers %q and the annotations %q", infra.GetFinalizers(), infra.GetAnnotations())
		}
		if result := c.Stop(); result.Code != 0 || strings.Contains(result.Stderr, "forbidden") {
			t.Errorf("want a clean exit, and no right missing from the ServiceAccount; got %s", result)
		}
	})
}

func TestForeignTimingsStand(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{}, placement{})
	must(t, w.ApplyTiming(t.Context(), "kustomize-controller", foreign))
	c := w.run()

	c.awaitState(w, lb.Tuned, lb.TimingsOwned)
	w.awaitEvent(lb.TimingsOwned, "kustomize-controller", tuned.String())
	w.expectSpec(foreign)
	w.expectMonitor("HTTPS /readyz " + foreign.String())
	w.expectRest()

	plan := w.command("plan").MustRun(t, 0).Stdout
	for _, want := range []string{"kustomize-controller", "managedLoadBalancer:", "delay: 5", "timeout: 4", "maxRetries: 2", "maxRetriesDown: 2"} {
		if !strings.Contains(plan, want) {
			t.Errorf("plan does not say %q:\n%s", want, plan)
		}
	}
}

// loseGap has CAPO reconcile in the gap of the first n swaps.
func (w *workload) loseGap(n int64) {
	var gaps atomic.Int64
	w.tap.Before(func(request tap.Request) bool {
		if request.Route == createHTTPS && gaps.Add(1) <= n {
			if err := w.manager.Reconcile(w.t.Context()); err != nil {
				w.t.Errorf("CAPO could not fill the gap: %v", err)
			}
		}
		return true
	})
}

func TestCAPOWinsTheGap(t *testing.T) {
	t.Parallel()
	t.Run("once", func(t *testing.T) {
		t.Parallel()
		w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{}, placement{})
		w.loseGap(1)
		c := w.run()
		w.awaitEvent(lb.SwapInterrupted)
		c.awaitState(w, lb.Tuned, lb.InSync)
		w.expectMonitor(tunedMonitor)
		if tries := len(w.tap.Routes(createHTTPS)); tries != 2 || w.capo.Writes() != 1 {
			t.Errorf("lbhealth tried %d times and CAPO wrote %d times, want 2 and 1", tries, w.capo.Writes())
		}
	})
	t.Run("always", func(t *testing.T) {
		t.Parallel()
		w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
		w.loseGap(100)
		w.run().awaitState(w, lb.Fallback, lb.SwapInterrupted)
		w.awaitLooks(2)
		w.expectMonitor(capoMonitor)
		if tries := len(w.tap.Routes(createHTTPS)); tries != 3 {
			t.Errorf("lbhealth tried %d times, want 3", tries)
		}
	})
}

func TestStopsWhenItsWritesAreUndone(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	w.manager.Stop() // its writes to Octavia would only slow the rounds
	c := w.runElected()

	wipes := 0
	eventually(t, "lbhealth to give up", func() (any, bool) {
		timing, err := w.Timing(t.Context())
		must(t, err)
		if timing == fast {
			// As a GitOps tool does when it replaces the object.
			must(t, w.Set(t.Context(), kube.OpenStackCluster, nil, append(w.Generation().LoadBalancerPath(), "monitor")...))
			wipes++
		}
		return wipes, c.clusters(label("reason", lb.WriteFight)) > 0
	})
	w.awaitWarning(lb.WriteFight)
	w.awaitObject("reason", "WriteFight")
	w.expectOutput(0, "Blocked (WriteFight)", "status")
	w.awaitLooks(1)
	w.expectSpec(lb.Timing{})
	if wipes != 3 {
		t.Errorf("lbhealth gave up after %d tries, want 3", wipes)
	}
}

func TestNoticesACAPOUpgrade(t *testing.T) {
	t.Parallel()
	m := privateManagement(t, kube.CAPO012)
	w := newWorkload(t, m, kube.ClusterSpec{}, placement{simulated: true, tuned: true})
	c := w.run()
	c.awaitState(w, lb.Tuned, lb.InSync)
	monitor := w.monitor()

	w.manager.Stop()
	must(t, m.Install(t.Context(), kube.Generation{CAPO: kube.CAPO014.CAPO, CAPI: kube.CAPO012.CAPI}))
	w.startCAPO()

	eventually(t, "the timings in the spec", func() (any, bool) {
		timing, err := w.Timing(t.Context())
		must(t, err)
		return timing, timing == tuned
	})
	must(t, w.manager.Reconcile(t.Context()))
	w.awaitMonitor(tunedMonitor)
	w.awaitLooks(1)
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectRest()
	if w.monitor().ID != monitor.ID {
		t.Error("the upgrade cost the pool its monitor")
	}
}

// This lab's OVN provider writes Unset for each timing that an update leaves
// out, and CAPO leaves out those that it does not change.
func TestOVNGetsAllFourTimings(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{provider: "ovn"})
	// maxRetriesDown is right from the start, so CAPO's update is a partial one.
	config := configMap(t, "defaults: {timings: {delay: 3, timeout: 2, maxRetries: 2, maxRetriesDown: 3}}")
	c := w.run("--config", config.path)

	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectRest()
	w.expectMonitor("TCP 3/2/3/2")
	got, err := w.site.real.OVNCheck(t.Context())
	must(t, err)
	want := map[string]string{"interval": "3", "timeout": "2", "failure_count": "3", "success_count": "2"}
	if !maps.Equal(got, want) || w.capo.Writes() == 0 {
		t.Errorf("after %d writes by CAPO, OVN has %v, want %v", w.capo.Writes(), got, want)
	}

	w.annotate(kube.OpenStackCluster, "lbhealth/mode", "disabled")
	c.awaitState(w, lb.Disabled, lb.Restored)
	w.expectRestored()
	got, err = w.site.real.OVNCheck(t.Context())
	must(t, err)
	if slices.Contains(slices.Collect(maps.Values(got)), "Unset") || got["interval"] != "10" {
		t.Errorf("after the restore, OVN has %v", got)
	}
}
