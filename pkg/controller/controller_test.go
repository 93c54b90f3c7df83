package controller

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestOneEventForEachChangeAndNoneAtRest(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").start()
		h.reaches(2*time.Minute, lb.InSync, 1)
		if diff := cmp.Diff([]string{
			"Normal Changing: change the monitor from TCP 10/5/3/5 to HTTPS /readyz 5/4/2/2, once the new probe has been proved without traffic (sent at 00:00:00 UTC)",
			"Normal InSync: the monitor is HTTPS /readyz 5/4/2/2",
		}, h.takeEvents()); diff != "" {
			t.Error(diff)
		}
		h.cloud.ForgetRequests()
		time.Sleep(90 * time.Minute)
		h.stop()
		h.start().reaches(time.Minute, lb.InSync, 1)
		if events, writes := h.takeEvents(), h.cloud.Writes(); len(events)+len(writes) > 0 {
			t.Errorf("at rest and over a restart: %v, %v", events, writes)
		}
	})
}

func TestAProjectAtRestCostsOneListAPoll(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a", "b", "c", "d").settled()
		time.Sleep(100 * time.Second)
		if diff := cmp.Diff(map[string]int{"GET loadbalancers": 10}, h.cloud.Counts()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestFailsOpenAndRequalifiesWithGrowingBackOff(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.deny(capo.ErrUnavailable) // the management cluster may well be down too
		for i, rest := range []time.Duration{10 * time.Minute, 20 * time.Minute} {
			h.balancer["a"].SetAnswer(simcloud.Forbidden)
			h.within(time.Minute, "an empty pool", func() bool { return len(h.pool("a").InRotation()) == 0 })
			h.within(30*time.Second, "members back in rotation", func() bool { return len(h.pool("a").InRotation()) == 3 })
			h.reaches(time.Minute, lb.FailedOpen, 1)
			events := h.takeEvents()
			if len(events) != 1 || !strings.HasPrefix(events[0], "Warning FailedOpen: replace the monitor: HTTPS /readyz 5/4/2/2 -> TCP 10/5/3/5") || h.metric("fail_opens_total") != float64(i+1) {
				t.Errorf("events %q, count %g", events, h.metric("fail_opens_total"))
			}
			h.balancer["a"].SetAnswer(simcloud.Ready)
			time.Sleep(rest - time.Minute)
			if monitor := h.pool("a").Monitor; monitor.Type != lb.TCP {
				t.Fatalf("%s is back before its %s of rest", monitor, rest)
			}
			h.reaches(3*time.Minute, lb.InSync, 1)
			h.takeEvents()
		}
	})
}

func TestTrialsAreStagedAndRollbacksHaltThem(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		names := []string{"a", "b", "c", "d", "e", "f", "g"}
		h := newHarness(t, names...)
		for _, l := range h.balancer {
			l.SetAnswer(simcloud.Incompatible)
		}
		h.start()
		most := 0
		for range 600 {
			time.Sleep(500 * time.Millisecond)
			most = max(most, len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !record.InTrial(lb.Pool{Tags: h.pool(name).Tags}) })))
		}
		failed, halted := h.metric("cluster_state", string(lb.TrialFailed)), h.metric("cluster_state", string(lb.RolloutHalted))
		if most != 2 || failed < 3 || failed > 4 || failed+halted != 7 {
			t.Fatalf("%d trials at once, %g rolled back, %g halted", most, failed, halted)
		}
		for _, l := range h.balancer {
			l.SetAnswer(simcloud.Ready)
		}
		h.writeConfig("version: 1")
		h.reaches(4*time.Minute, lb.InSync, int(halted))
	})
}

func TestConfigReloadKeepsTheLastGoodOne(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.writeConfig("defaults: {mode: observe}")
		h.start().reaches(time.Minute, lb.ChangesNeeded, 1)
		h.writeConfig("defaults:") // as an editor leaves it for a moment
		time.Sleep(900 * time.Millisecond)
		h.writeConfig("defaults: {mode: enfrce}")
		time.Sleep(time.Minute)
		if writes := h.cloud.Writes(); len(writes) > 0 || h.metric("config_reloads_total") != 1 {
			t.Fatalf("%g reloads, writes %v", h.metric("config_reloads_total"), writes)
		}
		h.writeConfig("defaults: {probe: tcp, detectWithin: 12s}")
		h.within(30*time.Second, "the new timings", func() bool { return h.pool("a").Monitor.Delay == 3 })
	})
}

func TestDriftIsCorrectedUntilItIsAFight(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		drift := func() { h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay = 30 }) }
		time.Sleep(time.Hour)
		for range 3 {
			drift()
			h.edit(touch)
			h.within(time.Minute, "the correction", func() bool { return h.pool("a").Applied.Delay == 5 && h.pool("a").Monitor.Delay == 5 })
			time.Sleep(time.Minute)
		}
		drift()
		h.reaches(40*time.Minute, lb.WriteFight, 1) // found by the resync alone
	})
}

func TestDrain(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*capo.Cluster)
		want bool
	}{
		"by default": {func(*capo.Cluster) {}, true},
		"paused":     {func(c *capo.Cluster) { c.Paused = true }, false},
		"deleting":   {func(c *capo.Cluster) { c.Deleting = true }, false},
		"observing":  {func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/mode": "observe"} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			inSimulatedTime(t, func(t *testing.T) {
				h := newHarness(t, "a").settled()
				deleted := time.Now()
				h.edit(func(cluster *capo.Cluster) {
					c.edit(cluster)
					cluster.Machines[1].Deleting = true
				})
				time.Sleep(time.Minute)
				writes := h.cloud.Writes()
				if !c.want {
					if len(writes) > 0 {
						t.Errorf("writes: %v", writes)
					}
					return
				}
				if requests := h.cloud.Requests(); slices.ContainsFunc(requests[:slices.IndexFunc(requests, simcloud.Request.IsWrite)], func(r simcloud.Request) bool { return r.Route == "GET loadbalancers/ID" }) {
					t.Errorf("a pass competed with the drain: %v", requests)
				}
				if len(writes) != 1 || writes[0].At.Sub(deleted) > time.Second || !h.pool("a").Members[1].Backup || h.metric("member_drains_total") != 1 || len(h.takeEvents()) != 1 {
					t.Errorf("writes %v, %g drains", writes, h.metric("member_drains_total"))
				}
			})
		})
	}
}

func TestDisabledRestoresAndThenLeavesAlone(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/mode": "disabled"} })
		h.reaches(time.Minute, lb.Restored, 1)
		time.Sleep(time.Minute)
		h.cloud.ForgetRequests()
		time.Sleep(time.Hour)
		if pool := h.pool("a"); pool.Monitor.Settings != lb.CAPODefault() || len(pool.Tags) > 0 || len(h.cloud.Requests()) > 0 {
			t.Errorf("monitor %s, tags %v, requests %v", pool.Monitor, pool.Tags, h.cloud.Counts())
		}
		h.edit(func(c *capo.Cluster) { c.Annotations = nil })
		h.reaches(2*time.Minute, lb.InSync, 1)
	})
}

func TestAWithdrawnIdentityEndsAllRequests(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.deny(errors.New("the identity does not allow this namespace"))
		h.reaches(40*time.Minute, lb.BadCredentials, 1)
		h.cloud.ForgetRequests()
		time.Sleep(10 * time.Minute)
		if events := h.takeEvents(); len(h.cloud.Requests()) > 0 || len(events) != 1 {
			t.Errorf("requests %v, events %q", h.cloud.Counts(), events)
		}
		h.deny(nil)
		h.reaches(3*time.Minute, lb.InSync, 1)
	})
}

func TestAnUnreachableCloudIsUnknownUntilItIsBack(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a", "b").settled()
		h.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Delay: simcloud.Forever} })
		h.reaches(2*time.Minute, lb.CloudUnreachable, 2)
		time.Sleep(20 * time.Minute)
		h.cloud.SetHook(nil)
		h.reaches(time.Minute, lb.InSync, 2)
	})
}

func TestRecoveryIsMeasuredAndAGoneClustersSeriesVanish(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].SetAnswer(simcloud.NotReady, 0)
		time.Sleep(90 * time.Second)
		h.balancer["a"].SetAnswer(simcloud.Ready)
		time.Sleep(2 * time.Minute)
		if n, pools := h.metric("member_recovery_duration_seconds"), h.metric("pool_recovery_duration_seconds"); n != 1 || pools != 0 {
			t.Errorf("%g member and %g pool recoveries", n, pools)
		}
		h.changed("a", nil)
		time.Sleep(time.Minute)
		if n := h.metric("cluster_state"); n != 0 || len(h.cloud.Writes()) > 0 {
			t.Errorf("%g series, writes %v", n, h.cloud.Writes())
		}
	})
}

func TestProbesDoNotFallIntoStepWithASteadyClient(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.writeConfig("defaults: {mode: observe}") // CAPO's TCP monitor never ejects the member
		h.start()
		time.Sleep(time.Minute)
		h.balancer["a"].SetAnswer(simcloud.NotReady, 0)
		for range 15 * time.Minute / (200 * time.Millisecond) {
			h.balancer["a"].Ask("/readyz")
			time.Sleep(200 * time.Millisecond)
		}
		h.balancer["a"].SetAnswer(simcloud.Ready)
		time.Sleep(2 * time.Minute)
		if n := h.metric("endpoint_recovery_duration_seconds"); n != 1 {
			t.Errorf("%g episodes for one bad member", n)
		}
	})
}
