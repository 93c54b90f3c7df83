package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

const bothOptions = "version: 1\nproviders: {ovn: {ejectOutliers: true, drain: true}}\n"

// onOVN returns the cluster "a" at rest on this provider. When the test ends, no member may have been disabled twice running.
func onOVN(t *testing.T, release simcloud.OVNRelease, config string, tweaks ...func(*Options)) *harness {
	return onProvider(t, simcloud.Options{OVN: release}, config, tweaks...)
}

func onProvider(t *testing.T, cloud simcloud.Options, config string, tweaks ...func(*Options)) *harness {
	h := newHarness(t).watching()
	for _, tweak := range tweaks {
		h.with(tweak)
	}
	cloud.Latency, cloud.ChangeTime = 50*time.Millisecond, 500*time.Millisecond
	h.cloud = simworld.New(cloud)
	h.add("a", simcloud.Spec{Provider: "ovn"})
	h.writeConfig(config)
	h.settled()
	t.Cleanup(func() {
		disabled := map[string]bool{}
		for _, w := range h.cloud.Writes() {
			if isDisable(w) && disabled[w.Path] {
				t.Errorf("%s was disabled twice", w.Path)
			}
			disabled[w.Path] = isDisable(w)
		}
	})
	return h
}

func isDisable(r simcloud.Request) bool {
	return strings.Contains(r.Body, `"admin_state_up":false`)
}

func (h *harness) disables() int {
	return len(slices.DeleteFunc(h.cloud.Writes(), func(r simcloud.Request) bool { return !isDisable(r) }))
}

func (h *harness) returns(member int, limit time.Duration) {
	h.t.Helper()
	h.within(limit, "back in rotation", func() bool { return h.inRotation(member) })
}

// expectAsFound waits for every member to be enabled, untagged and in rotation.
func (h *harness) expectAsFound(limit time.Duration) {
	h.t.Helper()
	h.within(limit, "nothing of ours on the members", func() bool {
		pool := h.pool("a")
		touched := func(m *simcloud.Member) bool { return m.Disabled || len(m.Tags) > 0 }
		return len(pool.InRotation()) == len(pool.Members) && !slices.ContainsFunc(pool.Members, touched)
	})
}

func (h *harness) countEvents(part string) (n int) {
	h.locked(func() {
		n = len(slices.DeleteFunc(slices.Clone(h.events), func(e string) bool { return !strings.Contains(e, part) }))
	})
	return n
}

func TestOnOVNAnOutlierIsDisabledAndComesBack(t *testing.T) {
	for _, release := range []simcloud.OVNRelease{simcloud.OVN8, simcloud.OVN10} {
		for fault, cause := range map[string]func(*harness){
			"etcd lost":       func(h *harness) { h.set(simcloud.NotReady, 1) },
			"frozen":          func(h *harness) { h.set(simcloud.Frozen, 1) },
			"vanished":        func(h *harness) { h.set(simcloud.Dropped, 1) },
			"hypervisor dead": func(h *harness) { h.balancer["a"].KillHypervisor(1) },
		} {
			simulate(t, fmt.Sprint(release, " ", fault), func(t *testing.T) {
				h := onOVN(t, release, bothOptions)
				cause(h)
				h.leaves(1, 7*time.Second)
				for range 120 {
					if time.Sleep(time.Second); h.inRotation(1) {
						t.Fatal("it is back while it fails")
					}
				}
				h.set(simcloud.Ready, 1)
				h.returns(1, 15*time.Second)
				h.expectAsFound(15 * time.Second)
				h.reaches(time.Minute, lb.InSync, 1)
				h.expectEventWith("MemberFailed", "a-control-plane-1")
				h.expectEventWith("MemberRecovered", "a-control-plane-1")
				if n, events := h.countEvents("Warning"), h.takeEvents(); n != 1 || len(h.cloud.Writes()) > 5 {
					t.Errorf("%d writes, and the Events %q", len(h.cloud.Writes()), events)
				}
			})
		}
	}
}

func TestOnOVNNobodyIsDisabledUnasked(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN8, "")
		h.set(simcloud.NotReady, 1)
		time.Sleep(time.Minute)
		h.edit(deleteFirstMachine)
		time.Sleep(time.Minute)
		h.expectNoWrites()
	})
}

func TestWhatEnablesADisabledMember(t *testing.T) {
	restart := func(h *harness) {
		h.stop()
		h.start()
	}
	for name, tc := range map[string]struct {
		then  func(*harness)
		limit time.Duration
	}{
		"another fails":     {func(h *harness) { h.set(simcloud.NotReady, 1) }, 7 * time.Second},
		"the others freeze": {func(h *harness) { h.set(simcloud.Frozen, 1, 2) }, 7 * time.Second},
		"the others stop":   {func(h *harness) { h.set(simcloud.Refused, 1, 2) }, 7 * time.Second},
		"another fails, in a pause and without the lease": {func(h *harness) {
			h.edit(func(c *capo.Cluster) { c.Paused = true })
			h.controller.SetSafetyOnly(true)
			h.set(simcloud.NotReady, 1)
		}, 7 * time.Second},
		"SIGTERM": {func(h *harness) { h.stop() }, time.Second},
		"a death, and then a restart": {func(h *harness) {
			h.kill()
			h.start()
		}, 5 * time.Second},
		"a restart":     {restart, time.Second},
		"mode disabled": {func(h *harness) { h.writeConfig("version: 1\ndefaults: {mode: disabled}\n") }, 30 * time.Second},
	} {
		for why, takeOut := range map[string]func(*harness){
			"set aside": func(h *harness) { h.set(simcloud.NotReady, 0) },
			"drained":   func(h *harness) { h.edit(deleteFirstMachine) },
		} {
			if why == "drained" && strings.Contains(name, "death") {
				continue // the next process minds the drain
			}
			simulate(t, why+", "+name, func(t *testing.T) {
				h := onOVN(t, simcloud.OVN8, bothOptions)
				takeOut(h)
				h.leaves(0, 7*time.Second)
				time.Sleep(5 * time.Minute)
				if h.inRotation(0) || len(h.cloud.Writes()) != 1 {
					t.Fatalf("it did not stay out quietly: %d writes", len(h.cloud.Writes()))
				}
				tc.then(h)
				h.returns(0, tc.limit)
				time.Sleep(5 * time.Minute)
			})
		}
	}
}

func TestOneMemberAtMostIsDisabled(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN10, bothOptions)
		h.edit(func(c *capo.Cluster) { c.Machines[0].Deleting, c.Machines[1].Deleting = true, true })
		time.Sleep(5 * time.Minute)
		if n := len(h.pool("a").InRotation()); n != 2 || h.disables() != 1 {
			t.Errorf("%d in rotation after %d disables", n, h.disables())
		}
	})
}

func TestADisabledOutlierNeedsNoDrain(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN8, bothOptions)
		h.set(simcloud.NotReady, 0)
		h.leaves(0, 7*time.Second)
		h.edit(deleteFirstMachine)
		h.set(simcloud.Refused, 0)
		time.Sleep(5 * time.Minute)
		if h.inRotation(0) || len(h.cloud.Writes()) != 1 {
			t.Errorf("%d writes", len(h.cloud.Writes()))
		}
	})
}

func TestADisableWithNoClearReplyIsUndoneAndNeverRepeated(t *testing.T) {
	for name, fault := range map[string]simcloud.Fault{
		"a lost reply": {Drop: true, AfterEffect: true}, "a lost request": {Drop: true}, "504": {Status: 504, AfterEffect: true}, "503": {Status: 503},
	} {
		for why, takeOut := range map[string]func(*harness){
			"set aside": func(h *harness) { h.set(simcloud.NotReady, 0) },
			"drained":   func(h *harness) { h.edit(deleteFirstMachine) },
		} {
			simulate(t, why+", "+name, func(t *testing.T) {
				h := onOVN(t, simcloud.OVN8, bothOptions)
				until := time.Now().Add(10 * time.Second)
				h.cloud.SetHook(func(r simcloud.Request) (f simcloud.Fault) {
					if isDisable(r) && time.Now().Before(until) {
						return fault
					}
					return f
				})
				takeOut(h)
				h.leaves(0, 4*time.Minute)
				time.Sleep(time.Minute)
				h.set(simcloud.Ready, 0)
				h.edit(func(c *capo.Cluster) { c.Machines[0].Deleting, c.Rolling = false, false })
				h.expectAsFound(time.Minute)
			})
		}
	}
}

func TestAProviderThatCannotDisableIsAskedOnce(t *testing.T) {
	long(t)
	for name, noSubnet := range map[string]bool{"it refuses": true, "it ignores us": false} {
		for cause, takeOut := range map[string]func(*harness){
			"an outlier": func(h *harness) { h.set(simcloud.NotReady, 0) },
			"a drain":    func(h *harness) { h.edit(deleteFirstMachine) },
		} {
			simulate(t, fmt.Sprint(cause, ", ", name), func(t *testing.T) {
				h := onOVN(t, simcloud.OVN3, bothOptions)
				h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Members[0].NoSubnet = noSubnet })
				takeOut(h)
				time.Sleep(2 * time.Hour)
				h.expectAsFound(0)
				h.expectEventWith("Warning WriteFailed", "from 3.1.1 on", "sends no more")
				if h.disables() != 1 || h.countEvents("WriteFailed") != 1 {
					t.Errorf("%d disables, and the Events %q", h.disables(), h.takeEvents())
				}
			})
		}
	}
}

func TestAMemberThatComesBackByItselfIsNoticed(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN8, bothOptions)
		h.set(simcloud.NotReady, 0)
		h.leaves(0, 7*time.Second)
		time.Sleep(time.Minute)
		h.balancer["a"].AddMember(simcloud.MemberSpec{Machine: "a-control-plane-3"})
		h.returns(0, 0)
		h.leaves(0, time.Minute)
		h.expectEventWith("Warning StrayTraffic", "a-control-plane-0", "by itself")
		h.set(simcloud.Ready, 0)
		h.expectAsFound(time.Minute)
	})
}

func TestAMemberReturnsOnceABusyAgentCatchesUp(t *testing.T) {
	for _, lag := range []time.Duration{10 * time.Second, 40 * time.Second, 10 * time.Minute} {
		for why, then := range map[string]func(*harness){
			"it is repaired":  func(h *harness) { h.set(simcloud.Ready, 0) },
			"the others stop": func(h *harness) { h.set(simcloud.Refused, 1, 2) },
			"it has stopped":  func(h *harness) { h.set(simcloud.Refused) },
		} {
			simulate(t, fmt.Sprint(lag, ", ", why), func(t *testing.T) {
				h := onProvider(t, simcloud.Options{OVN: simcloud.OVN8, OVNAgentLag: lag}, bothOptions)
				h.set(simcloud.NotReady, 0)
				h.leaves(0, 7*time.Second)
				then(h)
				time.Sleep(lag)
				h.set(simcloud.Ready)
				h.returns(0, 20*time.Second)
				h.expectAsFound(time.Minute)
			})
		}
	}
}

func TestAMemberThatStaysOutBlocksUntilItIsMadeAnew(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN8, bothOptions)
		h.set(simcloud.NotReady, 0)
		h.leaves(0, 7*time.Second)
		h.balancer["a"].DisableAgain(0)
		h.set(simcloud.Ready, 0)
		h.reaches(time.Minute, lb.MemberStuckOut, 1)
		h.expectEventWith("Warning MemberStuckOut", "openstack loadbalancer member delete "+h.pool("a").ID+" "+h.pool("a").Members[0].ID)

		h.set(simcloud.NotReady, 1)
		time.Sleep(time.Hour)
		if writes := len(h.cloud.Writes()); writes > 40 || h.metric("cluster_state", "Blocked", "MemberStuckOut") != 1 {
			t.Errorf("%d writes", writes)
		}
		h.set(simcloud.Ready, 1)
		h.balancer["a"].RemoveMember(0)
		h.balancer["a"].AddMember(simcloud.MemberSpec{Machine: "a-control-plane-0", Address: "127.0.0.11"})
		h.reaches(5*time.Minute, lb.InSync, 1)
	})
}

func TestADrainOnOVNIsJudgedWithoutTheWatchToo(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN8, bothOptions, func(o *Options) { o.Dial = nil })
		h.edit(deleteFirstMachine)
		h.leaves(0, 3*time.Second)
		time.Sleep(time.Minute)
		h.set(simcloud.Refused, 1, 2)
		h.returns(0, 25*time.Second)
		h.set(simcloud.Ready)
		h.edit(func(c *capo.Cluster) { c.Machines[0].Deleting, c.Rolling = false, false })
		h.expectAsFound(2 * time.Minute)
	})
}

func TestTrafficThatReachesAMemberThatIsOutIsReported(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onOVN(t, simcloud.OVN3, "")
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Members[2].Disabled = true })
		time.Sleep(10 * time.Minute)
		h.expectEventWith("Warning StrayTraffic", "a-control-plane-2", "although it is disabled")
		if h.metric("stray_members") != 1 || h.countEvents("StrayTraffic") != 1 {
			t.Errorf("%v strays, and the Events %q", h.metric("stray_members"), h.takeEvents())
		}
		h.expectNoWrites()
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Members[2].Disabled = false })
		h.within(time.Minute, "no stray", func() bool { return h.metric("stray_members") == 0 })
	})
}

func TestALateOfflineIsMendedByASecondEnable(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := onProvider(t, simcloud.Options{OVN: simcloud.OVN10, OVNAgentLag: 20 * time.Second}, bothOptions)
		h.set(simcloud.NotReady, 0)
		h.leaves(0, 7*time.Second)
		h.set(simcloud.Ready, 0)
		h.expectAsFound(time.Minute)
		if enables := h.count(func(r simcloud.Request) bool { return strings.Contains(r.Body, lb.ReturningTag) }); enables < 2 {
			t.Errorf("the case shows nothing: %d enables", enables)
		}
	})
}

func TestOnOVNAnEndpointThatHasStoppedAnsweringHoldsADrainBack(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		var silent atomic.Bool
		h := onProvider(t, simcloud.Options{OVN: simcloud.OVN10}, bothOptions, func(o *Options) {
			sample := o.Sample
			o.Dial, o.Sample = nil, func(ctx context.Context, address, path string, n int) []lb.Answer {
				if silent.Load() {
					return slices.Repeat([]lb.Answer{lb.NoConnection.Answer()}, n)
				}
				return sample(ctx, address, path, n)
			}
		})
		silent.Store(true)
		h.edit(deleteFirstMachine)
		h.holds(time.Minute, "the member to stay, as no other is known to serve", func() bool { return h.disables() == 0 })
		silent.Store(false)
		h.within(time.Minute, "the drain", func() bool { return h.disables() == 1 })
	})
}
