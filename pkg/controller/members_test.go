package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func (h *harness) drained() bool { return h.pool("a").Members[0].Backup }

func (h *harness) firstGetsTraffic() bool {
	pool := h.pool("a")
	return slices.Contains(pool.InRotation(), pool.Members[0])
}

// onEachProbe runs a test on a settled cluster under HTTPS, and on one under TCP.
func onEachProbe(t *testing.T, name string, test func(*testing.T, *harness)) {
	for _, probe := range []string{"auto", "tcp"} {
		simulate(t, name+", probe "+probe, func(t *testing.T) {
			h := newHarness(t, "a")
			h.writeConfig("defaults: {probe: " + probe + "}")
			test(t, h.settled())
		})
	}
}

func TestADrainOutlastsABlip(t *testing.T) {
	for name, fails := range map[string]func(simcloud.Request) bool{
		"all requests": func(simcloud.Request) bool { return true },
		"writes":       simcloud.Request.IsWrite,
	} {
		onEachProbe(t, name, func(t *testing.T, h *harness) {
			h.failing(fails)
			h.edit(deleteFirstMachine)
			time.Sleep(2 * time.Second)
			h.cloud.SetHook(nil)
			h.within(8*time.Second, "the drain", h.drained)
			time.Sleep(time.Minute)
			if good, bad := h.metric("member_drains_total", "succeeded"), h.metric("member_drains_total", "failed"); good != 1 || bad != 0 {
				t.Errorf("counted %g drains, and %g that failed", good, bad)
			}
		})
	}
}

func TestADrainThatKeepsFailingIsToldOnceAndRetried(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.failing(simcloud.Request.IsWrite)
		h.edit(deleteFirstMachine)
		time.Sleep(time.Hour)
		h.expectEvents("Warning WriteFailed")
		if tries := len(h.cloud.Writes()); tries > 25 || h.metric("member_drains_total", "failed") != 1 {
			t.Errorf("%d tries in an hour, counted as %g", tries, h.metric("member_drains_total", "failed"))
		}
		h.cloud.SetHook(nil)
		h.within(6*time.Minute, "the drain", h.drained)
	})
}

func TestADrainNeverStrandsClients(t *testing.T) {
	for _, fault := range []simcloud.Answer{simcloud.NotReady, simcloud.Frozen, simcloud.Refused} {
		for _, ago := range []time.Duration{0, time.Minute} {
			onEachProbe(t, "the others were "+fault.String()+" for "+ago.String(), func(t *testing.T, h *harness) {
				h.balancer["a"].SetAnswer(fault, 1, 2)
				time.Sleep(ago)
				h.edit(deleteFirstMachine)
				time.Sleep(5 * time.Minute)
				// Members that die behind one certificate can be taken for sound until the drain shows otherwise.
				if fault != simcloud.Refused {
					h.expectNoWrites()
				}
				if h.drained() {
					t.Error("the only server that serves is drained")
				}
				h.balancer["a"].SetAnswer(simcloud.Ready)
				limit := 40 * time.Second
				if h.pool("a").Monitor.Type == lb.TCP {
					limit = 70 * time.Second // CAPO's timings take 50 s to readmit a member
				}
				h.within(limit, "the drain, now that it is safe", h.drained)
			})
		}
		onEachProbe(t, "the others turn "+fault.String(), func(t *testing.T, h *harness) {
			h.edit(deleteFirstMachine)
			time.Sleep(5 * time.Minute)
			h.expectEvents("Normal MemberDrained")
			h.balancer["a"].SetAnswer(fault, 1, 2)
			h.within(30*time.Second, "traffic for the server that serves", h.firstGetsTraffic)
			time.Sleep(5 * time.Minute)
			// Until it has ejected closed ports, HAProxy closes connections as it does for an empty pool.
			if fault != simcloud.Refused || h.metric("fail_opens_total") == 0 {
				h.expectEvents("Warning MemberPutBack")
			}
			if h.drained() || !h.firstGetsTraffic() {
				t.Error("the drain is back")
			}
		})
	}
}

func TestASickMemberStaysOutWhateverItsMachineSays(t *testing.T) {
	for name, whileStopped := range map[string]bool{"it fails in our sight": false, "it fails during a restart": true} {
		simulate(t, name, func(t *testing.T) {
			h := newHarness(t, "a").settled()
			if whileStopped {
				h.stop()
			}
			h.balancer["a"].SetAnswer(simcloud.NotReady, 0)
			time.Sleep(10 * time.Minute)
			h.stop()
			h.start()
			time.Sleep(time.Hour)
			h.expectNoWrites()
		})
	}
}

// join adds a member whose Machine is ready.
func (h *harness) join(answer simcloud.Answer) {
	h.balancer["a"].AddMember(simcloud.MemberSpec{Machine: "new", Answer: answer})
	h.edit(func(c *capo.Cluster) {
		c.Machines = append(c.Machines, lb.Machine{Name: "new", InfraName: "new", Ready: true})
	})
}

func TestANewServerThatFallsSickDoesNotBlameTheProbe(t *testing.T) {
	for name, others := range map[string]simcloud.Answer{"alone": simcloud.Ready, "before all others": simcloud.NotReady} {
		simulate(t, name, func(t *testing.T) {
			h := watched(t, "")
			id := h.pool("a").Monitor.ID
			h.join(simcloud.Ready)
			h.within(25*time.Second, "the watch to find it", func() bool { return h.metric("watched_members") == 4 })
			time.Sleep(3 * time.Second)
			h.set(simcloud.NotReady, 3)
			time.Sleep(25 * time.Second)
			h.set(others, 0, 1, 2)
			time.Sleep(5 * time.Minute)
			h.set(simcloud.Ready)
			time.Sleep(time.Minute)
			if m := h.pool("a").Monitor; m.ID != id || m.Settings != tuned {
				t.Errorf("the monitor is %+v, after %q", m, h.takeEvents())
			}
		})
	}
}

func TestOnlyAMemberThatNeverPassedBlamesTheProbe(t *testing.T) {
	simulate(t, "one that refuses it", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.join(simcloud.Forbidden)
		time.Sleep(time.Minute)
		h.stop()
		h.start().reaches(3*time.Minute, lb.ReadyMemberFailing, 1)
	})
	simulate(t, "one that passes, and later falls sick", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.join(simcloud.Ready)
		time.Sleep(2 * time.Minute)
		h.stop()
		h.balancer["a"].SetAnswer(simcloud.NotReady, 3)
		time.Sleep(time.Minute)
		h.start()
		time.Sleep(time.Hour)
		h.reaches(0, lb.InSync, 1)
		h.expectEvents()
	})
}

func TestAControlPlaneOfOneGoesBackToTCP(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		for range 2 {
			h.edit(deleteFirstMachine)
			time.Sleep(20 * time.Second)
			h.balancer["a"].RemoveMember(0)
			h.edit(func(c *capo.Cluster) { c.Machines, c.Rolling = c.Machines[1:], false })
			time.Sleep(time.Minute)
		}
		h.reaches(0, lb.TooFewMembers, 1)
		if events := h.takeEvents(); !strings.HasPrefix(events[len(events)-1], "Normal TooFewMembers") {
			t.Errorf("one member is no cause for a Warning, and the Events are %q", events)
		}
		if monitor := h.pool("a").Monitor; monitor.Type != lb.TCP || h.metric("fail_opens_total") != 0 {
			t.Errorf("the monitor is %s, after %g fail-opens", monitor, h.metric("fail_opens_total"))
		}
	})
}
