package controller

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestAVanishedHostIsLeftToTheMonitor(t *testing.T) {
	for probe, tc := range map[string]struct {
		config         string
		eject, readmit time.Duration
	}{"HTTPS": {"", 21 * time.Second, 35 * time.Second}, "TCP": {tcpOnly, 46 * time.Second, 55 * time.Second}} {
		simulate(t, probe, func(t *testing.T) {
			h := watched(t, tc.config)
			h.set(simcloud.Dropped, 1)
			stayed := h.leaves(1, tc.eject)
			time.Sleep(5 * time.Minute)
			h.expectNear(stayed, "last_bad_member_in_rotation_seconds", probe)
			h.expectEventWith("Warning MemberFailed: Machine a-control-plane-1", "(no answer)")
			h.set(simcloud.Ready, 1)
			h.returns(1, tc.readmit)
			h.expectNoWrites()
		})
	}
}

func TestNoMemberIsPutBackIntoADeadAmphora(t *testing.T) {
	for name, hasStandby := range map[string]bool{"it was the only one": false, "its standby takes over": true} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, tcpOnly)
			h.set(simcloud.NotReady, 0)
			h.leaves(0, 7*time.Second)
			time.Sleep(time.Minute)
			h.set(simcloud.Ready, 0)
			time.Sleep(2 * time.Second) // the put-back is due in three more
			h.cloud.ForgetRequests()
			l := h.balancer["a"]
			l.KillAmphora(false)
			if time.Sleep(3 * time.Second); hasStandby {
				l.MoveVIP()
			}
			time.Sleep(time.Minute)
			if !l.FailOver() {
				t.Fatalf("its failover is blocked by %v", h.cloud.Writes())
			}
			h.isPutBack(0, 2*time.Minute)
		})
	}
}

func TestNobodyIsSetAsideWhereChangesAreSlow(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := watched(t, "")
		h.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Stall: 18 * time.Second} })
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay++ })
		time.Sleep(2 * time.Minute)
		h.cloud.ForgetRequests()
		for turn := range 9 {
			h.set(simcloud.NotReady, turn%3)
			h.holds(20*time.Second, "a server that is well in rotation", func() bool { return h.inRotation((turn+1)%3) || h.inRotation((turn+2)%3) })
			h.set(simcloud.Ready)
		}
		h.expectNoWrites()
	})
}

func TestMinutesWithoutOctaviaAreNoStuckChange(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.edit(deleteFirstMachine)
		h.within(5*time.Second, "the drain", func() bool { return len(h.cloud.Writes()) > 0 })
		h.failing(func(simcloud.Request) bool { return true })
		time.Sleep(6 * time.Minute)
		// Somebody else's change has just begun.
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Provisioning = "PENDING_UPDATE" })
		h.cloud.SetHook(nil)
		h.edit(touch)
		h.reaches(30*time.Second, lb.Changing, 1)
		if n := h.countEvents(string(lb.LoadBalancerStuck)); n > 0 {
			t.Errorf("got the Events %q", h.takeEvents())
		}
	})
}
