//go:build e2e

package controller_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

var scoutRuns = flag.Int("scout-runs", 0, "how many trials to make under each condition of the scouts' suite, which is skipped with 0")

func threeServers(t *testing.T) *workload {
	t.Helper()
	if *scoutRuns == 0 {
		t.Skip("make test-scouts runs this")
	}
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: []string{"m0", "m1", "m2"}}, placement{})
	w.awaitMembersOnline()
	return w
}

// A hindrance is what else goes on while a wrong probe is tried.
type hindrance struct {
	// latency is added to each of lbhealth's requests to Octavia.
	latency time.Duration
	// slowChanges has each change take 12 s more to reach HAProxy.
	slowChanges bool
	// reconcile has CAPO reconcile once, at a random time after the probe's creation.
	reconcile bool
	// git has another manager set the spec's timings, so that the patient ones cannot go there.
	git bool
}

// Each load balancer takes several trials: first on CAPO's default, and then again, as after a retry delay.
func TestScoutsMakeAWrongProbeFree(t *testing.T) {
	const trialsOnEach = 3
	for name, h := range map[string]hindrance{
		"quiet":                              {},
		"CAPO reconciles":                    {reconcile: true},
		"CAPO reconciles, with Git":          {reconcile: true, git: true},
		"slow requests, and CAPO reconciles": {latency: 2 * time.Second, reconcile: true},
		"slow changes, and CAPO reconciles":  {slowChanges: true, reconcile: true},
	} {
		trials := trialsOnEach
		if h.slowChanges {
			trials = 1 // it takes four minutes
		}
		t.Run(name, func(t *testing.T) {
			for lane := range max(1, (*scoutRuns+trialsOnEach-1)/trialsOnEach) {
				t.Run(fmt.Sprint(lane), func(t *testing.T) {
					t.Parallel()
					w, dice := threeServers(t), rand.New(rand.NewPCG(uint64(lane), 0))
					must(t, w.servers.Set(member.Incompatible))
					if h.git {
						must(t, w.ApplyTiming(t.Context(), "kustomize-controller", tuned))
					}
					must(t, w.site.real.SlowChanges(h.slowChanges))
					for range trials {
						w.tryWrongProbe(h, dice)
					}
				})
			}
		})
	}
}

// CAPO could bring Git's timings back in mid-trial, and a wrong probe would then empty the pool before a slow change withdraws it.
func TestNoTrialUnderGitsFastTimingsWhileChangesAreSlow(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: threeMachines}, placement{})
	must(t, w.ApplyTiming(t.Context(), "kustomize-controller", tuned))
	eventually(t, "CAPO to apply Git's timings", func() (any, bool) {
		monitor := w.monitor()
		return monitor, monitor.String() == "TCP "+tuned.String()
	})
	must(t, w.site.api.Settle(t.Context(), w.site.id))
	w.awaitMembersOnline()

	must(t, w.site.real.SlowChanges(true))
	before := w.monitor().ID
	expectOutput(t, w.command("apply"), 0, "Fallback (TimingsOwned)", "too slow")
	if after := w.monitor(); after.ID != before {
		t.Errorf("the monitor was replaced by %s", after)
	}
	w.expectNoScouts()
}

func (w *workload) tryWrongProbe(h hindrance, dice *rand.Rand) {
	w.t.Helper()
	const heartbeat = 10 * time.Second
	phase, reconcileAfter := time.Duration(dice.Int64N(int64(heartbeat))), time.Duration(dice.Int64N(int64(heartbeat+10*h.latency)))
	var created atomic.Bool
	w.tap.Before(func(r tap.Request) bool {
		time.Sleep(h.latency)
		if h.reconcile && r.Route == createHTTPS && !created.Swap(true) {
			time.AfterFunc(reconcileAfter, func() {
				// Any write to the object wakes CAPO, which retries if Octavia is busy.
				_ = w.Set(w.t.Context(), kube.OpenStackCluster, time.Now().String(), "metadata", "annotations", "touched")
			})
		}
		return true
	})
	time.Sleep(phase)
	stream := traffic.Start(w.t.Context(), traffic.Options{Address: w.site.address()})
	defer stream.Stop()

	w.expectOutput(2, "Fallback (TrialFailed)", "apply", "--retry")
	all := stream.Stop()
	if failed := all.Failures(); len(all) == 0 || len(failed) > 0 || !created.Load() && h.reconcile {
		w.t.Errorf("%d of %d requests failed: %v", len(failed), len(all), failed)
	}
	w.t.Logf("%d of %d requests failed", len(all.Failures()), len(all))
	timing := lb.CAPODefault().Timing
	if h.git {
		timing = tuned
	}
	w.expectMonitor("TCP " + timing.String())
	if got, err := w.Timing(w.t.Context()); err != nil || cmp.Or(got, lb.CAPODefault().Timing) != timing {
		w.t.Errorf("the spec's timings are %s (%v), want %s", got, err, timing)
	}
	w.expectNoScouts()
}

func (w *workload) expectNoScouts() {
	w.t.Helper()
	if members, err := w.site.api.Members(w.t.Context(), w.site.poolID); err != nil || len(members) != len(w.servers) {
		w.t.Errorf("scouts are left among %+v (%v)", members, err)
	}
}
