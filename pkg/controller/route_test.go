package controller

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// answering has the cluster a answer at these other hosts too. While away is set, its own gives that answer.
func (h *harness) answering(away *atomic.Pointer[lb.Answer], hosts ...string) *harness {
	for _, host := range hosts {
		h.balancer[host] = h.balancer["a"]
	}
	return h.with(func(o *Options) {
		o.Sample = func(ctx context.Context, address, path string, n int) []lb.Answer {
			if answer := away.Load(); answer != nil && address == "a:6443" {
				return slices.Repeat([]lb.Answer{*answer}, n)
			}
			return h.sample(ctx, address, path, n)
		}
	})
}

func (h *harness) endpointIs(state string) {
	h.t.Helper()
	h.within(time.Minute, "the endpoint is "+state, func() bool { return h.metric("endpoint_state", state) == 1 })
}

var silence = new(lb.NoAnswer.Answer())

func TestAnEndpointThatIsClosedToUs(t *testing.T) {
	const vip = "127.0.0.1"
	simulate(t, "is reached at the VIP, also after a restart", func(t *testing.T) {
		var away atomic.Pointer[lb.Answer]
		away.Store(silence)
		h := newHarness(t, "a").answering(&away, vip).start()
		h.reaches(2*time.Minute, lb.InSync, 1)
		h.stop()
		h.start().endpointIs("up")
	})
	simulate(t, "or where the annotation says", func(t *testing.T) {
		var away atomic.Pointer[lb.Answer]
		away.Store(silence)
		h := newHarness(t, "a").answering(&away, "inside.test").start()
		h.reaches(2*time.Minute, lb.EndpointUnreachable, 1)
		h.expectEventWith("a:6443, 127.0.0.1:6443", "lbhealth/endpoint")
		h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/endpoint": "a b"} })
		h.reaches(time.Minute, lb.InvalidConfig, 1)
		h.edit(func(c *capo.Cluster) { c.Annotations = map[string]string{"lbhealth/endpoint": "https://inside.test/"} })
		h.reaches(2*time.Minute, lb.InSync, 1)
	})
	simulate(t, "is an outage if it has answered before, whatever the VIP does", func(t *testing.T) {
		var away atomic.Pointer[lb.Answer]
		h := newHarness(t, "a").answering(&away, vip).settled()
		away.Store(silence)
		time.Sleep(20 * time.Minute)
		h.endpointIs("failing")
	})
}

func TestAProxyThatFailsIsNoOutage(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		var away atomic.Pointer[lb.Answer]
		h := newHarness(t, "a").answering(&away).settled()
		h.endpointIs("up")
		away.Store(new(lb.ProxyFailed.Answer()))
		h.endpointIs("unknown")
		away.Store(nil)
		h.endpointIs("up")
		if failed, outages := h.metric("endpoint_requests_total", "unanswered"), h.metric("recovery_seconds"); failed+outages > 0 {
			t.Errorf("%g requests count as unanswered, and %g outages", failed, outages)
		}
		h.expectNoWrites()
	})
}

func TestOneServerDoesNotSpeakForAStickyPool(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a")
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Persistent = true })
		h.balancer["a"].SetAnswer(simcloud.NotReady, 1, 2)
		h.start().reaches(2*time.Minute, lb.TrialFailed, 1)
		time.Sleep(time.Minute)
		h.endpointIs("unknown")
	})
}
