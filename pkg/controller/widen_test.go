package controller

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestASharedFaultNeverEmptiesThePool(t *testing.T) {
	for name, apart := range map[string]time.Duration{"at once": 0, "two seconds apart": 2 * time.Second, "far apart": 25 * time.Second} {
		for phase := time.Duration(0); phase < 5*time.Second; phase += 1300 * time.Millisecond {
			simulate(t, fmt.Sprint(name, ", ", phase), func(t *testing.T) {
				h := watched(t, "")
				id, served := h.pool("a").Monitor.ID, func() bool { return len(h.pool("a").InRotation()) > 0 }
				time.Sleep(phase)
				for i := range 3 {
					h.set(simcloud.NotReady, i)
					h.holds(apart, "a member in rotation", served)
				}
				h.holds(time.Minute, "a member in rotation", served)
				h.reaches(0, lb.ProbeWidened, 1)
				h.expectEventWith("Warning ProbeWidened")

				h.set(simcloud.Ready)
				h.reaches(30*time.Second, lb.InSync, 1)
				if m := h.pool("a").Monitor; m.ID != id || m.Settings != tuned || len(m.Tags) > 0 || h.metric("monitor_replacements_total") != 1 {
					t.Errorf("the monitor is %+v", m)
				}
			})
		}
	}
}

func TestAWidenedProbeKeepsDeadMembersOut(t *testing.T) {
	for _, dead := range []simcloud.Answer{simcloud.Dropped, simcloud.Frozen} {
		simulate(t, dead.String(), func(t *testing.T) {
			h := watched(t, "")
			h.set(dead, 0)
			time.Sleep(time.Minute)
			h.set(simcloud.NotReady, 1, 2)
			h.holds(2*time.Minute, "the two that answer, and no other", func() bool { return len(h.pool("a").InRotation()) > 0 && !h.inRotation(0) })
		})
	}
}

func TestANewProcessNarrowsAWidenedProbe(t *testing.T) {
	for name, tweak := range map[string]func(*Options){"with the watch": func(*Options) {}, "without it": withoutEndpointWatch} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, "")
			h.set(simcloud.NotReady)
			h.reaches(10*time.Second, lb.ProbeWidened, 1)
			h.stop()
			h.cloud.ForgetRequests()
			h.with(tweak).start()
			time.Sleep(5 * time.Minute)
			h.expectNoWrites()
			h.set(simcloud.Ready)
			h.reaches(30*time.Second, lb.InSync, 1)
		})
	}
}

func TestAProxyThatClosesOurConnectionsIsNoEmptyPool(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		var away atomic.Pointer[lb.Answer]
		h := newHarness(t, "a").answering(&away).settled()
		away.Store(&lb.Answer{Failure: lb.ConnectionClosed, Peer: "192.0.2.80"})
		time.Sleep(10 * time.Minute)
		h.expectNoWrites()
	})
}
