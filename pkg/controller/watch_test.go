package controller

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const (
	tcpOnly  = "version: 1\ndefaults: {probe: tcp}\n"
	observes = "version: 1\ndefaults: {mode: observe}\n"
)

// watched returns the cluster "a" at rest under this config, with every member watched.
func watched(t *testing.T, config string) *harness {
	h := newHarness(t, "a").watching()
	h.writeConfig(config)
	h.start()
	time.Sleep(5 * time.Minute)
	if n := h.metric("watched_members"); n != 3 {
		t.Fatalf("%v members are watched", n)
	}
	h.cloud.ForgetRequests()
	h.takeEvents()
	return h
}

func (h *harness) set(answer simcloud.Answer, members ...int) {
	h.balancer["a"].SetAnswer(answer, members...)
}

func (h *harness) inRotation(member int) bool {
	pool := h.pool("a")
	return slices.Contains(pool.InRotation(), pool.Members[member])
}

func (h *harness) leaves(member int, limit time.Duration) time.Duration {
	h.t.Helper()
	began := time.Now()
	h.within(limit, "out of rotation", func() bool { return !h.inRotation(member) })
	return time.Since(began)
}

func (h *harness) isPutBack(member int, limit time.Duration) {
	h.t.Helper()
	h.within(limit, "put back", func() bool {
		m := h.pool("a").Members[member]
		return !m.Backup && !m.SetAside() && m.Provisioning == lb.Active
	})
}

func (h *harness) expectNear(want time.Duration, name string, labels ...string) {
	h.t.Helper()
	if got := h.metric(name, labels...); math.Abs(got-want.Seconds()) > 2 {
		h.t.Errorf("%s%q is %.1f, and the truth is %.1f", name, labels, got, want.Seconds())
	}
}

func (h *harness) expectEventWith(parts ...string) {
	h.t.Helper()
	hasAll := func(event string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) })
	}
	h.locked(func() {
		if !slices.ContainsFunc(h.events, hasAll) {
			h.t.Errorf("no Event has %q: %q", parts, h.events)
		}
	})
}

// cachedFor is for how long a real server may answer a cached 200 after a fault. The simulated one checks etcd at once.
var cachedFor = map[simcloud.Answer]time.Duration{simcloud.NotReady: time.Second}

func TestAnOutlierIsSetAsideAndComesBack(t *testing.T) {
	for probe, config := range map[string]string{"HTTPS": "", "TCP": tcpOnly} {
		// A frozen server takes HAProxy's connect timeout to tell from a vanished host.
		for fault, limit := range map[simcloud.Answer]time.Duration{simcloud.NotReady: 7 * time.Second, simcloud.Frozen: 9 * time.Second} {
			simulate(t, probe+" "+fault.String(), func(t *testing.T) {
				h := watched(t, config)
				h.set(fault, 1)
				stayed := h.leaves(1, limit)
				for range 60 - stayed/time.Second {
					time.Sleep(time.Second)
					if h.inRotation(1) {
						t.Fatal("it is back while it fails")
					}
				}
				if h.metric("member_ready", "a-control-plane-1") != 0 || h.metric("member_ready") != 2 {
					t.Error("the readiness is wrong")
				}
				h.set(simcloud.Ready, 1)
				h.within(15*time.Second, "back in rotation", func() bool { return h.inRotation(1) })
				time.Sleep(3 * time.Minute)

				h.isPutBack(1, 0)
				h.expectNear(cachedFor[fault]+stayed, "last_bad_member_in_rotation_seconds", probe)
				h.expectNear(cachedFor[fault]+stayed, "last_recovery_duration_seconds", "endpoint")
				h.expectNear(cachedFor[fault]+time.Minute, "last_recovery_duration_seconds", "member")
				if n, writes := h.metric("recoveries_total"), len(h.cloud.Writes()); n != 2 || writes != 2 || h.metric("members_set_aside_total", "succeeded") != 1 {
					t.Errorf("%v recoveries and %d writes, want two of each", n, writes)
				}
				problem := map[bool]string{true: "(etcd)", false: "(no answer)"}[fault == simcloud.NotReady]
				h.expectEventWith("Warning MemberFailed: Machine a-control-plane-1 (127.0.0.12) has failed since", problem, "it got new connections for")
				h.expectEventWith("Normal MemberRecovered: Machine a-control-plane-1", problem, "after failing for")
				h.expectEventWith("MemberSetAside", "a-control-plane-1")
				h.expectEventWith("MemberPutBack", "a-control-plane-1")
				if events := h.takeEvents(); len(events) != 4 {
					t.Errorf("got the Events %q", events)
				}
			})
		}
	}
}

func TestObserveMeasuresAndNeverWrites(t *testing.T) {
	for _, fault := range []simcloud.Answer{simcloud.NotReady, simcloud.Frozen} {
		simulate(t, fault.String(), func(t *testing.T) {
			h := watched(t, observes)
			h.set(fault, 0)
			time.Sleep(57 * time.Second)
			h.expectEventWith("MemberFailed", "it still gets new connections")
			h.set(simcloud.Ready, 0)
			time.Sleep(2 * time.Minute)
			h.expectNear(cachedFor[fault]+57*time.Second, "last_bad_member_in_rotation_seconds", "TCP")
			h.expectNear(cachedFor[fault]+57*time.Second, "last_recovery_duration_seconds", "endpoint")
			h.expectNear(cachedFor[fault]+57*time.Second, "last_recovery_duration_seconds", "member")
			h.expectNoWrites()
		})
	}
}

func TestTheMonitorsOwnEjectionIsMeasured(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "version: 1\ndefaults: {ejectOutliers: false}\n")
		h.set(simcloud.Frozen, 2)
		stayed := h.leaves(2, 25*time.Second)
		time.Sleep(time.Minute)
		h.expectNear(stayed, "last_bad_member_in_rotation_seconds", "HTTPS")
		h.expectNoWrites()
	})
}

func TestNobodyIsSetAsideUnlessAllOthersAreWell(t *testing.T) {
	for name, others := range map[string]func(*harness){
		"all fail":             func(h *harness) { h.set(simcloud.NotReady, 1, 2) },
		"another fails":        func(h *harness) { h.set(simcloud.NotReady, 1) },
		"another is silent":    func(h *harness) { h.set(simcloud.Frozen, 1) },
		"another has stopped":  func(h *harness) { h.set(simcloud.Refused, 1) },
		"another shuts down":   func(h *harness) { h.set(simcloud.ShuttingDown, 1) },
		"the others refuse us": func(h *harness) { h.set(simcloud.Unauthorized, 1, 2) },
		"the others' answers are cached": func(h *harness) {
			time.Sleep(2500 * time.Millisecond)
			h.set(simcloud.NotReady, 1, 2)
		},
		"the cluster is paused": func(h *harness) { h.edit(func(c *capo.Cluster) { c.Paused = true }) },
		"the lease is lost":     func(h *harness) { h.controller.SetSafetyOnly(true) },
	} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, tcpOnly)
			h.set(simcloud.NotReady, 0)
			others(h)
			time.Sleep(2 * time.Minute)
			h.expectNoWrites()
			if n := len(h.cloud.Requests()); n > 60 {
				t.Errorf("%d requests to the cloud", n)
			}
		})
	}
}

func TestWhatPutsAnOutlierBack(t *testing.T) {
	reconfigure := func(config string) func(*harness) { return func(h *harness) { h.writeConfig(config) } }
	for name, tc := range map[string]struct {
		then  func(*harness)
		limit time.Duration
	}{
		"another fails":   {func(h *harness) { h.set(simcloud.NotReady, 1) }, 7 * time.Second},
		"another freezes": {func(h *harness) { h.set(simcloud.Frozen, 1) }, 9 * time.Second},
		"another fails, in a pause and without the lease": {func(h *harness) {
			h.edit(func(c *capo.Cluster) { c.Paused = true })
			h.controller.SetSafetyOnly(true)
			h.set(simcloud.NotReady, 1)
		}, 7 * time.Second},
		"we lose sight of it": {func(h *harness) {
			h.set(simcloud.Refused, 0)
			h.set(simcloud.Ready, 0)
		}, 35 * time.Second},
		"SIGTERM":      {func(h *harness) { h.stop() }, 0},
		"mode observe": {reconfigure(observes), 10 * time.Second},
		"a death, and then a restart": {func(h *harness) {
			h.kill()
			h.start()
		}, 4 * time.Second},
		"with the watch off": {func(h *harness) {
			h.kill()
			h.with(withoutEndpointWatch).start()
		}, 4 * time.Second},
		"mode disabled":     {reconfigure("version: 1\ndefaults: {mode: disabled}\n"), 30 * time.Second},
		"ejectOutliers off": {reconfigure("version: 1\ndefaults: {probe: tcp, ejectOutliers: false}\n"), 30 * time.Second},
	} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, tcpOnly)
			h.set(simcloud.NotReady, 0)
			h.leaves(0, 7*time.Second)
			time.Sleep(10 * time.Minute)
			if h.inRotation(0) || len(h.cloud.Writes()) != 1 || len(h.cloud.Requests()) > 100 {
				t.Fatalf("it did not stay aside quietly: %d writes and %d requests", len(h.cloud.Writes()), len(h.cloud.Requests()))
			}
			tc.then(h)
			h.isPutBack(0, tc.limit)
		})
	}
}

func TestSilenceOfAllCausesNoWrite(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, tcpOnly)
		h.set(simcloud.Frozen)
		time.Sleep(15 * time.Minute)
		h.set(simcloud.Ready)
		time.Sleep(10 * time.Minute)
		h.expectNoWrites()
		h.expectEvents()
		if n := h.metric("watched_members"); n != 3 {
			t.Errorf("%v members are watched again", n)
		}
	})
}

func TestAServerThatStaysFrozenUnderTCPIsTriedEverMoreRarely(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, tcpOnly)
		h.set(simcloud.Frozen, 0)
		in := 0
		for range 3600 {
			time.Sleep(time.Second)
			if h.inRotation(0) {
				in++
			}
		}
		if writes := len(h.cloud.Writes()); in > 120 || writes > 16 {
			t.Errorf("in rotation for %d s of an hour, with %d writes", in, writes)
		}
		h.set(simcloud.Ready, 0)
		h.isPutBack(0, 31*time.Minute)
		time.Sleep(time.Minute)
		h.expectEventWith("MemberRecovered")
	})
}

func TestFlappingIsBounded(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, tcpOnly)
		h.dials.Store(0)
		for i := range 180 {
			h.set(simcloud.NotReady, i%2)
			time.Sleep(6 * time.Second)
			h.set(simcloud.Ready)
			time.Sleep(14 * time.Second)
		}
		if writes, dials := len(h.cloud.Writes()), h.dials.Load(); writes > 18 || dials > 4400 {
			t.Errorf("%d writes and %d dials in an hour", writes, dials)
		}
		time.Sleep(11 * time.Minute)
		h.expectEventWith("MemberFailed", "a-control-plane-0", "3 times")
		h.expectEventWith("MemberRecovered", "a-control-plane-0", "after failing 90 times")
		if events := h.takeEvents(); len(events) > 30 {
			t.Errorf("%d Events: %q", len(events), events)
		}
		h.isPutBack(0, 0)
		h.isPutBack(1, 0)
	})
}

func TestAnOutlierSurvivesTroubleWithTheCloud(t *testing.T) {
	isMemberWrite := func(r simcloud.Request) bool { return strings.HasPrefix(r.Route, "PUT") }
	for name, fault := range map[string]simcloud.Fault{"503": {Status: 503}, "a lost reply": {Drop: true, AfterEffect: true}} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, tcpOnly)
			spoil := func(d time.Duration) {
				until := time.Now().Add(d)
				h.cloud.SetHook(func(r simcloud.Request) (f simcloud.Fault) {
					if isMemberWrite(r) && time.Now().Before(until) {
						return fault
					}
					return f
				})
			}
			spoil(6 * time.Second)
			h.set(simcloud.NotReady, 0)
			h.leaves(0, 20*time.Second)
			time.Sleep(time.Minute)
			spoil(time.Minute)
			h.set(simcloud.Ready, 0)
			h.isPutBack(0, 3*time.Minute)
			time.Sleep(time.Minute)
			if n := h.metric("members_set_aside_total", "succeeded"); n != 1 {
				t.Errorf("counted %v", n)
			}
			h.expectEventWith("MemberPutBack")
		})
	}
}

func TestAnOutlierWhoseMachineIsDeletedIsDrained(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.set(simcloud.NotReady, 0)
		h.leaves(0, 7*time.Second)
		h.edit(deleteFirstMachine)
		time.Sleep(time.Minute)
		if m := h.pool("a").Members[0]; !m.Backup || !m.Drained() || m.SetAside() {
			t.Errorf("the member is %+v", m.Member)
		}
	})
}

func TestASharedCertificateKeepsTodaysBehaviour(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t).watching()
		h.add("a", simcloud.Spec{SharedCertificate: true, Monitor: &tuned})
		h.start()
		time.Sleep(5 * time.Minute)
		h.expectEvents("Normal EndpointUnreachable: 3 members are in rotation, and the servers that can be told apart through the load balancer number 1")
		h.cloud.ForgetRequests()
		h.set(simcloud.NotReady, 0)
		time.Sleep(time.Minute)
		h.set(simcloud.Ready, 0)
		time.Sleep(time.Hour)
		h.expectNoWrites()
		h.expectEvents("Warning MemberFailed: Machine a-control-plane-0", "Normal MemberRecovered")
		if n, dials := h.metric("recoveries_total", "member"), h.dials.Load(); n != 1 || dials > 200 || h.metric("watched_members") != 0 {
			t.Errorf("%v recoveries, and %d dials", n, dials)
		}
	})
}

func TestHardeningCostsNoRequest(t *testing.T) {
	for name, restartTakes := range map[string]time.Duration{"restarts that the monitor misses": 2 * time.Second, "restarts that it ejects": 20 * time.Second} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, "")
			passes := func(d time.Duration) {
				for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
					if answer := h.balancer["a"].Ask("/version"); !answer.Served() {
						t.Fatalf("a request failed: %+v", answer)
					}
				}
			}
			for i := range 3 {
				h.set(simcloud.Refused, i)
				passes(restartTakes)
				h.set(simcloud.Unauthorized, i)
				passes(40*time.Second - restartTakes)
			}
			passes(time.Minute)
			if monitor, writes := h.pool("a").Monitor.String(), len(h.cloud.Writes()); monitor != "HTTPS /readyz 10/5/3/5" || writes != 1 {
				t.Errorf("the monitor is %s, after %d writes", monitor, writes)
			}
			if h.metric("cluster_state", "Tuned", "InSync") != 1 || h.metric("recoveries_total", "pool") != 0 {
				t.Error("the state is wrong, or the pool counts as having been empty")
			}
		})
	}
}

func TestAStartingServersRefusalIsNotHardening(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.set(simcloud.Refused, 0)
		time.Sleep(time.Second)
		h.set(simcloud.Forbidden, 0)
		time.Sleep(15 * time.Second)
		h.set(simcloud.Ready, 0)
		time.Sleep(2 * time.Minute)
		h.expectNoWrites()
	})
}

func TestEtcdLostEverywhereIsOnePoolOutage(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.set(simcloud.NotReady)
		time.Sleep(90 * time.Second)
		h.set(simcloud.Ready)
		time.Sleep(3 * time.Minute)
		h.expectNear(90*time.Second, "last_recovery_duration_seconds", "pool")
		h.expectNear(90*time.Second, "last_recovery_duration_seconds", "endpoint")
		if h.metric("recoveries_total", "pool") != 1 || h.metric("fail_opens_total") != 0 || h.metric("bad_member_in_rotation_seconds") != 0 {
			t.Error("the counts are wrong")
		}
	})
}

func TestTheWatchIsQuietAtRest(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.dials.Store(0)
		before := h.metric("member_requests_total")
		time.Sleep(time.Hour)
		h.expectNoWrites()
		h.expectEvents()
		if requests := h.metric("member_requests_total") - before; math.Abs(requests-3*3600) > 3 || h.dials.Load() != 0 {
			t.Errorf("%v requests and %d dials in an hour", requests, h.dials.Load())
		}
	})
}

func TestAServerThatRefusesTheProbeEndsItInTime(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.set(simcloud.Forbidden)
		h.holds(time.Minute, "a member in rotation", func() bool { return len(h.pool("a").InRotation()) > 0 })
		h.reaches(0, lb.AnonymousDenied, 1)
	})
}
