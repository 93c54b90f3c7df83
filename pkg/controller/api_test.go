package controller

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/watch"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func (h *harness) apiIs(limit time.Duration, labels ...string) {
	h.t.Helper()
	h.within(limit, "the API to be "+strings.Join(labels, ", "), func() bool { return h.metric("api_state", labels...) == 1 })
}

func (h *harness) expectAPIEvents(want ...string) {
	h.t.Helper()
	h.locked(func() {
		if !slices.EqualFunc(h.apiEvents, want, strings.HasPrefix) {
			h.t.Errorf("got the Events %q, want %q", h.apiEvents, want)
		}
	})
}

func everyRequest(simcloud.Request) bool { return true }

func TestTheAPIIsFollowedWithoutOctavia(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").watching().settled()
		h.apiIs(time.Second, "up")
		h.failing(everyRequest)
		h.reaches(time.Minute, lb.CloudUnreachable, 1)
		h.expectEventWith("Warning CloudUnreachable", "Octavia, which alone stops no traffic")
		h.apiIs(time.Second, "up")

		h.set(simcloud.NotReady, 0, 1, 2)
		h.apiIs(10*time.Second, "down", "etcd")
		h.holds(time.Minute, "the API to stay down", func() bool { return h.metric("api_state", "down") == 1 })
		h.set(simcloud.Ready, 0, 1, 2)
		h.apiIs(time.Minute, "up")
		h.cloud.SetHook(nil)
		h.reaches(time.Minute, lb.InSync, 1)
		h.expectEventWith("Normal CloudRecovered", "can be read from Octavia again")
		h.locked(func() {
			h.apiEvents = slices.DeleteFunc(h.apiEvents, func(e string) bool { return strings.Contains(e, "degraded") }) // a request may fail before the verdicts
		})
		h.expectAPIEvents("Warning APIFailing: the API is down", "Normal APIRecovered")
	})
}

func TestAChangeThatEndsWhileOctaviaIsAwayGetsItsEvent(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		const scouts = 1 + 3 // one that tests the amphora, and one for each member
		var removed atomic.Int32
		h := newHarness(t, "a")
		h.failing(func(r simcloud.Request) bool {
			away := removed.Load() == scouts
			if !away && r.Route == "DELETE pools/ID/members/ID" {
				removed.Add(1)
			}
			return away
		})
		h.start().reaches(5*time.Minute, lb.CloudUnreachable, 1)
		h.cloud.SetHook(nil)
		h.reaches(5*time.Minute, lb.InSync, 1)
		time.Sleep(time.Second)
		h.expectEvents("Normal Changing", "Warning CloudUnreachable", "Normal CloudRecovered", "Normal InSync")
	})
}

func TestAProcessThatStartsWithoutOctaviaStillAsksTheEndpoint(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.failing(everyRequest)
		h.set(simcloud.NotReady, 0, 1, 2)
		h.start().apiIs(time.Minute, "down")
	})
}

func TestServersThatTheLoadBalancerCannotReachDoNotFailReadyz(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").watching().settled()
		time.Sleep(5 * time.Minute)
		h.set(simcloud.Incompatible, 0)
		h.apiIs(time.Minute, "degraded", "unreachable from the load balancer")
		h.expectAPIEvents()
		h.set(simcloud.Incompatible, 1, 2)
		h.reaches(time.Minute, lb.FailedOpen, 1)
		h.expectEventWith("Warning FailedOpen", "the servers answer lbhealth's own requests")
	})
}

func TestAnAPIThatFlapsGetsFewEvents(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").watching().settled()
		for range 10 {
			h.set(simcloud.NotReady, 0, 1, 2)
			time.Sleep(15 * time.Second)
			h.set(simcloud.Ready, 0, 1, 2)
			time.Sleep(45 * time.Second)
		}
		h.locked(func() {
			if n := len(h.apiEvents); n < 2 || n > 10 || !strings.HasPrefix(h.apiEvents[n-1], "Normal APIRecovered") {
				t.Errorf("got the Events %q", h.apiEvents)
			}
		})
	})
}

func TestRequestsAtRestGiveWayToTheWatchesButGoOn(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		requestsIn := func(d, ticksWait time.Duration) float64 {
			before := h.metric("endpoint_requests_total")
			for range d / watch.Grid {
				h.controller.Lag().Ticked(ticksWait)
				time.Sleep(watch.Grid)
			}
			return h.metric("endpoint_requests_total") - before
		}
		if n := requestsIn(5*time.Minute, 0); n < 30 {
			t.Errorf("%g requests in five minutes, want one each 10 s", n)
		}
		if n := requestsIn(5*time.Minute, 100*time.Millisecond); n < 22 || n > 26 {
			t.Errorf("%g requests in five minutes while the watches were behind, want one each 12 or 13 s", n)
		}
	})
}

func TestTimeoutsWhileWeAreShortOfCPUAreNoOutage(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		var silent, late atomic.Bool
		h := newHarness(t, "a")
		h.with(func(o *Options) {
			o.Sample = func(ctx context.Context, address, path string, n int) []lb.Answer {
				if late.Load() {
					(&memberWatch{controller: h.controller}).Late()
				}
				if silent.Load() {
					return slices.Repeat([]lb.Answer{lb.NoAnswer.Answer()}, n)
				}
				return h.sample(ctx, address, path, n)
			}
		}).settled().apiIs(time.Minute, "up")
		late.Store(true)
		silent.Store(true)
		h.holds(5*time.Minute, "the API to stay up", func() bool { return h.metric("api_state", "up") == 1 })
		if lost := h.metric("endpoint_failed_seconds_total"); lost > 0 {
			t.Errorf("%v s count as lost", lost)
		}
		// That rests on Octavia's statuses. Of the endpoint we know nothing.
		if h.metric("endpoint_state", "unknown") != 1 {
			t.Error("the endpoint's state is not unknown")
		}

		// A server's answer is no silence of ours.
		silent.Store(false)
		h.set(simcloud.NotReady, 0, 1, 2)
		h.apiIs(time.Minute, "down")
		h.set(simcloud.Ready, 0, 1, 2)
		h.apiIs(5*time.Minute, "up")

		late.Store(false)
		silent.Store(true)
		h.apiIs(time.Minute, "down")
	})
}
