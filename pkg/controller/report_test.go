package controller

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// losingReplies has every write carried out, and answered with a 504.
func losingReplies(r simcloud.Request) (f simcloud.Fault) {
	if r.IsWrite() {
		f.Status, f.AfterEffect = http.StatusGatewayTimeout, true
	}
	return f
}

func TestReportsFollowWhatHappenedAndNotTheReplies(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.cloud.SetHook(losingReplies)
		h.start().reaches(5*time.Minute, lb.InSync, 1)
		h.expectEvents("Normal Changing: change the monitor", "Normal InSync")
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay++ })
		time.Sleep(time.Minute)
		h.expectEvents("Normal Changing", "Normal InSync")
		h.edit(deleteFirstMachine)
		time.Sleep(time.Minute)
		h.edit(func(c *capo.Cluster) { c.Machines[0].Deleting, c.Rolling = false, false })
		time.Sleep(time.Minute)
		h.failsOpenWithin(failOpenLimit, "a")
		time.Sleep(time.Minute)
		h.balancer["a"].SetAnswer(simcloud.Ready)
		h.reaches(15*time.Minute, lb.InSync, 1)

		h.expectEvents("Normal MemberDrained", "Normal MemberPutBack", "Warning FailedOpen: replace", "Normal Changing: change the monitor", "Normal InSync")
		for name, want := range map[string]float64{"drift_corrections_total": 1, "fail_opens_total": 1, "member_drains_total": 1, "monitor_replacements_total": 2} {
			if got := h.metric(name); got != want {
				t.Errorf("%s is %g, want %g", name, got, want)
			}
		}
		if drains, swaps := h.metric("member_drains_total", "succeeded"), h.metric("monitor_replacements_total", "succeeded"); drains != 1 || swaps != 2 {
			t.Errorf("%g drains and %g swaps count as successes", drains, swaps)
		}
	})
}

func TestAWriteThatIsAcceptedAndFailsIsNotCounted(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].FailChanges(true)
		h.edit(deleteFirstMachine)
		time.Sleep(10 * time.Minute)
		h.expectEvents("Warning WriteFailed")
		if n := h.metric("member_drains_total", "succeeded"); n != 0 {
			t.Errorf("counted %g drains", n)
		}
	})
}

func TestACloudInTroubleHaltsItsRollOut(t *testing.T) {
	long(t)
	swapping := func(fault simcloud.Fault) func(*harness) {
		return func(h *harness) {
			h.cloud.SetHook(func(r simcloud.Request) simcloud.Fault {
				if r.Route == "POST healthmonitors" {
					return fault
				}
				return simcloud.Fault{}
			})
		}
	}
	for name, trouble := range map[string]func(*harness){
		"trials fail, and replies are lost": func(h *harness) {
			for _, l := range h.balancer {
				l.SetAnswer(simcloud.Incompatible)
			}
			h.cloud.SetHook(losingReplies)
		},
		"changes end in ERROR":     swapping(simcloud.Fault{FailChange: true}),
		"changes stay pending":     swapping(simcloud.Fault{Stall: simcloud.Forever}),
		"monitors cannot be made":  swapping(simcloud.Fault{Status: http.StatusInternalServerError}),
		"Octavia refuses to probe": swapping(simcloud.Fault{Status: http.StatusNotImplemented}),
	} {
		simulate(t, name, func(t *testing.T) {
			h := newHarness(t, "a", "b", "c", "d", "e", "f", "g", "h").with(func(o *Options) { o.MaxTrials = 3 })
			trouble(h)
			h.start()
			time.Sleep(12 * time.Minute)
			swapped := map[string]bool{}
			for _, w := range h.cloud.Writes() {
				if w.Route == "DELETE healthmonitors/ID" {
					swapped[w.LoadBalancerID] = true
				}
			}
			if len(swapped) < 3 || len(swapped) > 5 || h.metric("cluster_state", string(lb.RolloutHalted)) != float64(8-len(swapped)) {
				t.Errorf("%d of 8 lost their monitor, and %g are halted", len(swapped), h.metric("cluster_state", string(lb.RolloutHalted)))
			}
		})
	}
	simulate(t, "pools empty after their trials", func(t *testing.T) {
		h := newHarness(t, "a", "b", "c").settled()
		h.failsOpenWithin(failOpenLimit, "a", "b", "c")
		for _, l := range h.balancer {
			l.SetAnswer(simcloud.Ready)
		}
		h.reaches(15*time.Minute, lb.RolloutHalted, 3)
		h.reaches(time.Hour, lb.InSync, 3)
	})
	simulate(t, "failing changes hold back new timings too", func(t *testing.T) {
		h := newHarness(t, "a", "b", "c", "d").settled()
		for _, name := range []string{"b", "c", "d"} {
			h.balancer[name].Edit(func(s *simcloud.State) { s.Provisioning = lb.Failed })
		}
		h.reaches(time.Minute, lb.LoadBalancerStuck, 3)
		h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/profile": "fast"} })
		h.reaches(time.Minute, lb.RolloutHalted, 1)
		h.expectNoWrites()
		h.failsOpenWithin(failOpenLimit, "a")
	})
	simulate(t, "old wrecks halt nothing", func(t *testing.T) {
		h := newHarness(t, "a", "b", "c", "d")
		for _, name := range []string{"b", "c", "d"} {
			h.balancer[name].Edit(func(s *simcloud.State) { s.Provisioning = lb.Failed })
		}
		h.start().reaches(3*time.Minute, lb.InSync, 1)
	})
}

type conflicting struct {
	*harness
	tries atomic.Int32
}

func (c *conflicting) ApplyTiming(_ context.Context, cluster capo.Cluster, _ *lb.Timing) (capo.Cluster, error) {
	c.tries.Add(1)
	return cluster, capo.ErrConflict
}

func TestAConflictOnTheSpecBacksOffAndIsReported(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		source := &conflicting{harness: h}
		h.Source, h.clusters["a"].Spec = source, &lb.Spec{Timing: lb.CAPODefault().Timing}
		h.start()
		time.Sleep(time.Hour)
		h.expectEvents("Normal Changing", "Warning WriteFailed: cannot set the OpenStackCluster's timings")
		if n := source.tries.Load(); n > 50 {
			t.Errorf("%d tries in an hour", n)
		}
	})
}

func TestProbeTCPInMidTrialIsNoFailedTrial(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.start().reaches(time.Minute, lb.Changing, 1)
		h.takeEvents()
		h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/probe": "tcp"} })
		h.reaches(time.Minute, lb.InSync, 1)
		h.expectEvents("Normal InSync: the monitor is TCP 10/5/3/5")
		if n := h.metric("monitor_replacements_total", "rolled_back"); n != 0 {
			t.Errorf("counted %g rollbacks", n)
		}
		h.edit(func(c *capo.Cluster) { c.Annotations = nil })
		h.reaches(time.Minute, lb.Changing, 1)
	})
}

func TestATenantWithManyProjectsHaltsOnlyItsOwnRollOut(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h, broken := newHarness(t, "neighbour"), []string{"a", "b", "c"}
		for _, name := range append([]string{"own"}, broken...) {
			h.add(name, simcloud.Spec{Project: "project-" + name})
			h.clusters[name].Namespace = "tenant"
		}
		h.settled()
		for _, name := range broken {
			h.balancer[name].Edit(func(s *simcloud.State) { s.Provisioning = lb.Failed })
		}
		h.reaches(time.Minute, lb.LoadBalancerStuck, 3)
		was := h.pool("neighbour").Monitor.Timing
		for _, name := range []string{"own", "neighbour"} {
			h.editCluster(name, func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/profile": "fast"} })
		}
		h.within(5*time.Minute, "the neighbour's new timings", func() bool { return h.pool("neighbour").Monitor.Timing != was })
		if h.metric("cluster_state", "own", string(lb.RolloutHalted)) != 1 || h.pool("own").Monitor.Timing != was {
			t.Error("the tenant's own cluster is not held back")
		}
	})
}
