package controller

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// failOpenLimit is the promise of docs/design/safety.md. These tests run on simulated time.
const failOpenLimit = 25 * time.Second

var errNoSecret = credentials.Unusable(errors.New(`secrets "cloud" not found`))

func TestFailOpenStandsAlone(t *testing.T) {
	retype := func(old, replacement string) func(*harness) {
		return func(h *harness) {
			h.locked(func() { h.secrets["a"] = bytes.ReplaceAll(h.secrets["a"], []byte(old), []byte(replacement)) })
			h.edit(touch)
		}
	}
	for name, breakSomething := range map[string]func(*harness){
		"nothing else is wrong":      func(*harness) {},
		"the management API is down": func(h *harness) { h.deny(capo.ErrUnavailable); h.controller.SetSafetyOnly(true) },
		"it hangs, and the token ends": func(h *harness) {
			h.locked(func() { h.secretTakes = time.Hour })
			h.cloud.ExpireTokens()
		},
		"the Secret is missing":    func(h *harness) { h.deny(errNoSecret); h.edit(touch) },
		"which nobody has noticed": func(h *harness) { h.deny(errNoSecret) },
		"and then the API goes": func(h *harness) {
			h.deny(errNoSecret)
			h.edit(touch)
			time.Sleep(time.Second)
			h.deny(capo.ErrUnavailable)
		},
		"the Secret is malformed":  retype("clouds:", "clouds: ["),
		"its password is mistyped": retype("password-of", "pasword-of"),
		"its auth_url is no URL":   retype("http://", "htp://"),
		"Keystone is down":         func(h *harness) { h.failing(simcloud.Request.IsKeystone) },
		"the project's list fails": func(h *harness) { h.failing(isList) },
		"the cluster is paused":    func(h *harness) { h.edit(func(c *capo.Cluster) { c.Paused = true }) },
		"an annotation is mistyped": func(h *harness) {
			h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/mode": "enfrce"} })
		},
		"a member has been drained":  func(h *harness) { h.edit(deleteFirstMachine) },
		"the project's list is slow": (*harness).hangLists,
	} {
		for _, watched := range []bool{true, false} {
			simulate(t, fmt.Sprintf("%s, endpoint watch %t", name, watched), func(t *testing.T) {
				h, limit := newHarness(t, "a"), failOpenLimit
				if !watched {
					// A heartbeat and a poll come first, so a drain's undo takes it over the limit.
					h.with(withoutEndpointWatch)
					if strings.Contains(name, "drained") {
						limit += 3 * time.Second
					}
				}
				breakSomething(h.settled())
				time.Sleep(3 * time.Minute)
				h.failsOpenWithin(limit, "a")
				h.within(time.Minute, "TCP", func() bool { return h.pool("a").Monitor.Working() && h.pool("a").Monitor.Type == lb.TCP })
			})
		}
	}
}

func TestStatusesAndTheEndpointCheckEachOther(t *testing.T) {
	simulate(t, "stale statuses, and an empty pool", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].LoseHeartbeats(true)
		h.failsOpenWithin(failOpenLimit, "a")
		h.reaches(time.Minute, lb.FailedOpen, 1)
		h.expectEvents("Warning FailedOpen: replace the monitor: HTTPS /readyz 5/4/2/2 -> TCP 10/5/3/5, because the load balancer closes every connection")
		h.balancer["a"].LoseHeartbeats(false)
		h.within(2*time.Minute, "the pool's recovery", func() bool { return h.metric("pool_recovery_duration_seconds") == 1 })
	})
	simulate(t, "stale statuses, and timeouts", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.stop()
		h.with(func(o *Options) {
			o.Sample = func(_ context.Context, _, _ string, n int) []lb.Answer { return make([]lb.Answer, n) }
		}).start()
		time.Sleep(time.Hour)
		h.expectNoWrites()
	})
	simulate(t, "a heartbeat that calls a serving pool empty", func(t *testing.T) {
		h := newHarness(t, "a").with(withoutEndpointWatch).settled()
		h.balancer["a"].LoseHeartbeats(true)
		h.balancer["a"].Edit(func(s *simcloud.State) {
			s.Health = lb.Down
			for _, m := range s.Pool().Members {
				m.Health = lb.Down
			}
		})
		time.Sleep(10 * time.Minute)
		h.expectNoWrites()
		h.balancer["a"].SetAnswer(simcloud.Forbidden)
		h.within(15*time.Second, "the probe's end, once the endpoint agrees", func() bool { return h.pool("a").Applied == nil })
	})
}

func TestTheLastTokenOnlyWithdraws(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.deny(errNoSecret)
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay = 6 })
		h.edit(deleteFirstMachine)
		time.Sleep(10 * time.Minute)
		h.reaches(0, lb.BadCredentials, 1)
		h.expectNoWrites()

		h.cloud.ExpireTokens()
		time.Sleep(5 * time.Minute)
		if logins := h.cloud.Counts()[simcloud.RouteToken]; logins > 0 {
			t.Errorf("logged in %d times with the password of a Secret that is gone", logins)
		}
		h.cloud.ForgetRequests()
		time.Sleep(10 * time.Minute)
		if len(h.cloud.Requests()) > 0 {
			t.Errorf("with no token left: %v", h.cloud.Counts())
		}
		h.deny(nil)
		h.within(time.Minute, "the work that waited", func() bool { return h.pool("a").Members[0].Backup && h.pool("a").Monitor.Delay == 5 })
	})
}

func TestADeniedIdentityIsNotOverriddenByAnOutage(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.deny(errNoSecret)
		h.edit(touch)
		time.Sleep(time.Minute)
		h.deny(errors.New("the identity does not allow this namespace"))
		time.Sleep(3 * time.Minute)
		h.deny(capo.ErrUnavailable)
		h.cloud.ForgetRequests()
		h.balancer["a"].SetAnswer(simcloud.Forbidden)
		time.Sleep(10 * time.Minute)
		if len(h.cloud.Requests()) > 0 {
			t.Errorf("requests: %v", h.cloud.Counts())
		}
	})
}

func TestARotatedSecretIsReadHoweverSlowly(t *testing.T) {
	for _, takes := range []time.Duration{600 * time.Millisecond, 25 * time.Second} {
		simulate(t, takes.String(), func(t *testing.T) {
			h := newHarness(t, "a").settled()
			h.edit(deleteFirstMachine) // so that no pass waits for the Secret
			time.Sleep(time.Minute)
			h.cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.Password = "rotated" })
			h.locked(func() {
				h.secretTakes, h.secrets["a"] = takes, h.cloud.Secret(simcloud.DefaultProject)
			})
			h.cloud.ExpireTokens()
			time.Sleep(2 * time.Minute)
			h.reaches(0, lb.InSync, 1)
			h.failsOpenWithin(failOpenLimit, "a")
		})
	}
}

func TestADenialEndsAPassThatDidNotWaitForIt(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].Hold(true) // the pass polls for the end of its drain
		h.locked(func() { h.secretTakes = 5 * time.Second })
		h.deny(errors.New("the identity does not allow this namespace"))
		h.edit(deleteFirstMachine)
		time.Sleep(5500 * time.Millisecond)
		if writes := len(h.cloud.Writes()); writes != 1 {
			t.Fatalf("the case shows nothing: %d writes", writes)
		}
		h.cloud.ForgetRequests()
		time.Sleep(time.Minute)
		if requests := h.cloud.Counts(); len(requests) > 0 {
			t.Errorf("after the denial it sent %v", requests)
		}
		h.reaches(0, lb.BadCredentials, 1)
	})
}

func TestASlowMonitorIsNotAwaitedWhileOnlyAnEjectedServerServes(t *testing.T) {
	for name, tc := range map[string]struct {
		failsFor time.Duration
		want     lb.ProbeType
	}{"the others fail": {time.Minute, lb.TCP}, "they only stall": {5 * time.Second, lb.HTTPS}} {
		simulate(t, name, func(t *testing.T) {
			h := newHarness(t, "a")
			h.balancer["a"].SetAnswer(simcloud.Unauthorized) // hardened servers get CAPO's timings
			h.settled().set(simcloud.Incompatible, 0)
			h.leaves(0, time.Minute)
			time.Sleep(time.Minute)
			h.set(simcloud.NotReady, 1, 2)
			if tc.want == lb.TCP {
				h.returns(0, 20*time.Second)
			}
			time.Sleep(tc.failsFor)
			h.set(simcloud.Unauthorized, 1, 2)
			time.Sleep(time.Minute)
			if got := h.pool("a").Monitor; got.Type != tc.want {
				t.Errorf("the monitor is %s", got)
			}
		})
	}
}

func TestRevokedNeighboursBlindNobody(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := newFleet(t, 20, 20)
		h.with(withoutEndpointWatch).settled()
		// Each neighbour has credentials of its own, none of which works any more.
		h.cloud.EditProject("p0", func(p *simcloud.Project) { p.Password = "rotated" })
		h.locked(func() {
			for _, name := range names {
				h.secrets[name] = bytes.ReplaceAll(h.secrets[name], []byte("password-of"), []byte(name))
			}
			h.secrets["c0"] = h.cloud.Secret("p0")
		})
		h.cloud.ExpireTokens()
		h.reaches(5*time.Minute, lb.BadCredentials, 19)
		h.failsOpenWithin(failOpenLimit, "c0")
	})
}

func TestWithoutTheLeaseChangesWait(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.controller.SetSafetyOnly(true)
		h.edit(deleteFirstMachine)
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay = 6 })
		time.Sleep(5*time.Minute + 10*time.Second)
		h.reaches(0, lb.Changing, 1)
		h.expectNoWrites()
		h.controller.SetSafetyOnly(false)
		h.within(2*time.Second, "the drain", func() bool { return h.pool("a").Members[0].Backup })
	})
}

func TestPauseAndObserveDoNotWrite(t *testing.T) {
	annotate := func(annotations map[string]string) func(*capo.Cluster) {
		return func(c *capo.Cluster) { c.Annotations = annotations }
	}
	paused := func(c *capo.Cluster) { c.Paused = true }
	deleteMonitor := func(l *simcloud.LoadBalancer) { l.Edit(func(s *simcloud.State) { s.Pool().Monitor = nil }) }
	forbid := func(l *simcloud.LoadBalancer) { l.SetAnswer(simcloud.Forbidden) }
	for name, tc := range map[string]struct {
		config string
		edits  []func(*capo.Cluster)
		fault  func(*simcloud.LoadBalancer)
	}{
		"paused, and no monitor":           {"", []func(*capo.Cluster){paused}, deleteMonitor},
		"paused, disabled, and no monitor": {"", []func(*capo.Cluster){paused, annotate(map[string]string{"lbhealth/mode": "disabled"})}, deleteMonitor},
		"paused, a typo, and no monitor":   {"", []func(*capo.Cluster){paused, annotate(map[string]string{"lbhealth/probe": "tpc"})}, deleteMonitor},
		"observe, and an unknown profile":  {"", []func(*capo.Cluster){annotate(map[string]string{"lbhealth/mode": "observe", "lbhealth/profile": "gone"})}, forbid},
		"observe by default, and a typo":   {"defaults: {mode: observe}", []func(*capo.Cluster){annotate(map[string]string{"lbhealth/prob": "tcp"})}, forbid},
		"that, and no monitor":             {"defaults: {mode: observe}", []func(*capo.Cluster){annotate(map[string]string{"lbhealth/mode": "obsrve"})}, deleteMonitor},
	} {
		simulate(t, name, func(t *testing.T) {
			h := newHarness(t, "a").settled()
			h.writeConfig(tc.config)
			for _, edit := range tc.edits {
				h.edit(edit)
			}
			time.Sleep(time.Minute)
			tc.fault(h.balancer["a"].LoadBalancer)
			h.edit(deleteFirstMachine)
			time.Sleep(time.Hour)
			h.expectNoWrites()
		})
	}
}

func TestObserveEndsAPassThatIsUnderWay(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Stall: 10 * time.Second} })
		h.start().within(time.Minute, "the first write", func() bool { return len(h.cloud.Writes()) > 0 })
		h.writeConfig("defaults: {mode: observe}")
		h.cloud.ForgetRequests()
		time.Sleep(10 * time.Minute)
		if writes := h.cloud.Writes(); len(writes) != 1 || writes[0].Route != "DELETE pools/ID/members/ID" {
			t.Errorf("it may only remove its scout, and wrote %v", writes)
		}
	})
}

func TestAPanicCostsOneClusterOneTurn(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, panicked := newHarness(t, "a", "b"), false
		h.with(withoutEndpointWatch).with(func(o *Options) {
			o.Sample = func(ctx context.Context, address, path string, n int) []lb.Answer {
				if address == "a:6443" && !panicked {
					panicked = true
					panic("a bug")
				}
				return h.sample(ctx, address, path, n)
			}
		})
		h.start().reaches(2*time.Minute, lb.InSync, 2)
		if n := h.metric("panics_total"); n != 1 {
			t.Errorf("counted %g panics", n)
		}
	})
}

func TestADegradedClusterIsDeletedWhileItsListIsInFlight(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a", "b").settled()
		h.balancer["a"].SetAnswer(simcloud.Refused, 0)
		time.Sleep(2 * time.Minute)
		listing := make(chan struct{}, 100)
		h.failing(func(r simcloud.Request) bool {
			if isList(r) {
				listing <- struct{}{}
			}
			return false
		})
		<-listing
		h.edit(func(c *capo.Cluster) { c.Deleting = true })
		time.Sleep(time.Minute)
		h.reaches(0, lb.ClusterDeleting, 1)
		if n := h.metric("panics_total"); n != 0 {
			t.Errorf("%g panics", n)
		}
	})
}

func TestAStalledChangeIsFollowedByHoursOfRest(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Stall: 3 * time.Minute, FailChange: true} })
		h.start()
		time.Sleep(4 * time.Hour)
		events := strings.Join(h.takeEvents(), "\n")
		if writes := h.cloud.Writes(); len(writes) != 1 || !strings.Contains(events, "failover "+h.balancer["a"].ID) || !strings.Contains(events, "request id req-") {
			t.Errorf("%d writes, and the Events:\n%s", len(writes), events)
		}
		h.cloud.SetHook(nil)
		h.reaches(15*time.Minute, lb.InSync, 1)
	})
}

func TestATokenThatHasReadNothingIsKeptWhenTheSecretGoes(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.stop()
		h.failing(func(r simcloud.Request) bool { return strings.Contains(r.Route, "loadbalancers") })
		h.start()
		time.Sleep(time.Minute)
		h.deny(errNoSecret)
		h.edit(touch)
		time.Sleep(5 * time.Minute)
		h.cloud.SetHook(nil)
		h.balancer["a"].SetAnswer(simcloud.Forbidden)
		h.within(10*time.Minute, "the probe's end", func() bool { return h.pool("a").Applied == nil || h.pool("a").Applied.Type == lb.TCP })
	})
}
