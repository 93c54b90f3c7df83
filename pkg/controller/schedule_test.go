package controller

// Each test here needs one of the scheduling mechanisms, and fails if that one is switched off.

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// slowed has the cloud take two requests a second, so that a line forms easily, and leaves the lists alone to notice faults.
func (h *harness) slowed() *harness {
	return h.with(withoutEndpointWatch).with(func(o *Options) {
		o.RequestsPerSecond, o.Clouds = 2, octavia.NewClouds(octavia.Options{RequestsPerSecond: 2, Transport: h.cloud})
	})
}

func slowCloud(t *testing.T, n int) (*harness, []string) {
	h, names := newFleet(t, n, n)
	return h.slowed().settled(), names
}

// fillBacklog gives every cluster work that can wait: 2.5 s of it each, on a slow cloud.
func (h *harness) fillBacklog(names []string) {
	for _, name := range names {
		h.editCluster(name, touch)
	}
	synctest.Wait()
}

// fillRoutine has each cluster's worker wait in line in the middle of a pass.
func (h *harness) fillRoutine(names []string) {
	for _, name := range names {
		h.controller.workers[name].inbox.askForReconcile(lb.Routine)
	}
}

// beginOthersChange locks a load balancer, as Octavia does while it carries out somebody's change.
func (h *harness) beginOthersChange(name string) (end func()) {
	h.balancer[name].Edit(func(s *simcloud.State) { s.Provisioning = "PENDING_UPDATE" })
	return func() { h.balancer[name].Edit(func(s *simcloud.State) { s.Provisioning = lb.Active }) }
}

func (h *harness) count(matches func(simcloud.Request) bool) int {
	return len(slices.DeleteFunc(h.cloud.Requests(), func(r simcloud.Request) bool { return !matches(r) }))
}

func TestUrgentWorkGoesAheadOfEveryLine(t *testing.T) {
	for line, fill := range map[string]func(*harness, []string){"backlog": (*harness).fillBacklog, "routine": (*harness).fillRoutine} {
		simulate(t, "an empty pool, "+line, func(t *testing.T) {
			h, names := slowCloud(t, 40)
			fill(h, names)
			h.failsOpenWithin(failOpenLimit, "c39")
		})
		simulate(t, "a drain, "+line, func(t *testing.T) {
			h, names := slowCloud(t, 40)
			fill(h, names)
			time.Sleep(time.Second)
			h.editCluster("c39", deleteFirstMachine)
			h.within(2*time.Second, "the drain", func() bool { return h.pool("c39").Members[0].Backup })
		})
		for change, seen := range map[string]bool{"an unseen change": false, "a change that we wait for": true} {
			simulate(t, "a drain during "+change+", "+line, func(t *testing.T) {
				h, names := slowCloud(t, 40)
				end := h.beginOthersChange("c39")
				if seen {
					h.fillRoutine(names[39:])
					h.reaches(time.Minute, lb.Changing, 1)
				}
				fill(h, names[:39])
				time.Sleep(time.Second)
				h.editCluster("c39", deleteFirstMachine)
				time.Sleep(2 * time.Second)
				end()
				h.within(9*time.Second, "the drain", func() bool { return h.pool("c39").Members[0].Backup }) // one turn of the routine line takes 20 s
			})
		}
	}
}

func TestWorkThatClientsMayNeedSkipsTheBacklog(t *testing.T) {
	simulate(t, "a failed member reaches the metrics", func(t *testing.T) {
		h, names := slowCloud(t, 40)
		h.fillBacklog(names)
		h.balancer["c39"].SetAnswer(simcloud.Refused, 0)
		h.within(35*time.Second, "the member", func() bool { return h.metric("pool_members", "failing") == 1 })
	})
	simulate(t, "so does one that has just joined", func(t *testing.T) {
		h, names := slowCloud(t, 40)
		h.fillBacklog(names)
		h.balancer["c39"].AddMember(simcloud.MemberSpec{Machine: "new", Answer: simcloud.Refused})
		h.within(35*time.Second, "the member", func() bool { return h.metric("pool_members", "failing") == 1 })
	})
	simulate(t, "a drain is undone", func(t *testing.T) {
		h, names := slowCloud(t, 40)
		h.editCluster("c39", deleteFirstMachine)
		time.Sleep(time.Minute)
		h.fillBacklog(names[:39])
		h.editCluster("c39", func(c *capo.Cluster) { c.Machines[0].Deleting = false })
		h.within(15*time.Second, "the undo", func() bool { return !h.pool("c39").Members[0].Backup })
	})
	simulate(t, "a pool that emptied before the start", func(t *testing.T) {
		h, names := slowCloud(t, 40)
		h.stop()
		for _, name := range names[35:] {
			h.balancer[name].SetAnswer(simcloud.Forbidden)
		}
		time.Sleep(time.Minute)
		h.start().failsOpenWithin(45*time.Second, names[35:]...)
	})
}

func TestManyPoolsEmptyAtOnce(t *testing.T) {
	// make bench-fleet has 200 pools at 20 requests a second. This is a tenth of each.
	inSimulatedTime(t, func(t *testing.T) {
		h, names := slowCloud(t, 20)
		h.failsOpenWithin(45*time.Second, names...)
		h.reaches(10*time.Minute, lb.FailedOpen, 20)
	})
}

func TestTidyingUpDoesNotDelayTheNextEmptyPool(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := slowCloud(t, 21)
		h.failsOpenWithin(45*time.Second, names[1:]...)
		h.failsOpenWithin(failOpenLimit, "c0")
	})
}

func TestWhatAListCannotShowIsLookedAt(t *testing.T) {
	simulate(t, "a second member fails", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].SetAnswer(simcloud.Refused, 0)
		time.Sleep(2 * time.Minute)
		h.balancer["a"].SetAnswer(simcloud.Refused, 1)
		h.within(35*time.Second, "both in the metrics", func() bool { return h.metric("pool_members", "failing") == 2 })
	})
	simulate(t, "the pool empties while another port's is down", func(t *testing.T) {
		h, names := newFleet(t, 40, 40)
		h.add("a", simcloud.Spec{Project: "p0", Monitor: &tuned, AdditionalPorts: []int{9345}})
		h.balancer["a"].Edit(func(s *simcloud.State) {
			for _, m := range s.Pools[1].Members {
				m.Answer = simcloud.Refused
			}
		})
		h.slowed().settled().fillBacklog(names)
		h.failsOpenWithin(failOpenLimit, "a")
	})
	simulate(t, "a list hangs", func(t *testing.T) {
		h := newHarness(t, "a").with(withoutEndpointWatch).settled()
		h.hangLists()
		time.Sleep(200 * time.Second)
		if n := h.cloud.Counts()["GET loadbalancers/ID/status"]; n < 18 {
			t.Errorf("%d looks in 20 poll intervals", n)
		}
	})
	simulate(t, "lists fail, and the metrics stay fresh", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.failing(isList)
		time.Sleep(5 * time.Minute)
		if age := time.Since(time.UnixMilli(int64(1000 * h.metric("last_observation_timestamp_seconds")))); age > 15*time.Second {
			t.Errorf("the last observation is %s old", age)
		}
	})
}

func TestAWorkerInTheBacklogStillHearsItsLists(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := slowCloud(t, 40)
		h.fillBacklog(names)
		time.Sleep(time.Minute)
		if age := time.Since(time.UnixMilli(int64(1000 * h.metric("last_observation_timestamp_seconds", "c39")))); age > 15*time.Second {
			t.Errorf("the last observation is %s old", age)
		}
		// Work that has started goes first, so that no reading grows stale in line.
		if started, finished := h.count(func(r simcloud.Request) bool { return r.Route == "GET listeners" }), h.count(func(r simcloud.Request) bool { return r.Route == "GET pools/ID" }); started-finished > 5 {
			t.Errorf("%d readings were started, and %d finished", started, finished)
		}
	})
}

func TestListsLeaveHalfTheRateLimit(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, _ := newFleet(t, 20, 1)
		h.slowed().settled()
		time.Sleep(100 * time.Second)
		if n := h.count(isList); n < 90 || n > 110 {
			t.Errorf("%d lists in 100 s, at 2 requests a second", n)
		}
	})
}

func TestAListFindsCredentialsThatWorkAndKeepsToThem(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := newFleet(t, 3, 3)
		clouds, workers := octavia.NewClouds(octavia.Options{RequestsPerSecond: 20, Transport: h.cloud}), map[*worker]*octavia.Client{}
		for i, name := range names {
			secret := bytes.ReplaceAll(h.secrets[name], []byte("password-of"), []byte([]string{"password-of", "revoked", "expired"}[i]))
			creds, err := credentials.FromSecret(name, map[string][]byte{"clouds.yaml": secret}, "sim", "", nil)
			h.check(err)
			workers[&worker{}], err = clouds.Client(creds)
			h.check(err)
		}
		for range 10 {
			var p poll
			for round := range 3 {
				time.Sleep(time.Minute)
				h.cloud.ForgetRequests()
				if _, err := p.list(t.Context(), workers); err != nil || round > 0 && len(h.cloud.Requests()) != 1 {
					t.Fatalf("round %d: %v, with the requests %v", round, err, h.cloud.Counts())
				}
			}
		}
	})
}

func TestRetriesBackOff(t *testing.T) {
	long(t)
	everything := func(simcloud.Request) bool { return true }
	simulate(t, "to two minutes", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.failing(everything)
		time.Sleep(time.Hour)
		if n := h.count(func(r simcloud.Request) bool { return !isList(r) }); n < 20 || n > 50 {
			t.Errorf("%d requests of its own in an hour", n)
		}
		h.cloud.SetHook(nil)
		h.reaches(11*time.Second, lb.InSync, 1) // the first list that succeeds cuts the wait short
	})
	simulate(t, "but not while the pool is empty", func(t *testing.T) {
		h := newHarness(t, "a").with(withoutEndpointWatch).settled()
		h.failing(simcloud.Request.IsWrite)
		h.balancer["a"].SetAnswer(simcloud.Forbidden)
		time.Sleep(20 * time.Minute)
		for range 10 {
			tries := len(h.cloud.Writes())
			h.within(14*time.Second, "another try", func() bool { return len(h.cloud.Writes()) > tries })
			time.Sleep(7 * time.Second)
		}
		h.cloud.SetHook(nil)
		h.failsOpenWithin(20*time.Second, "a")
	})
}

func TestSecretsAreReadAFewAtATime(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := newFleet(t, 40, 40)
		h.settled()
		h.locked(func() { h.secretTakes, h.mostReads = time.Minute, 0 })
		h.fillBacklog(names[:39])
		h.fillBacklog(names[39:])
		h.locked(func() {
			if h.mostReads != 16 {
				t.Errorf("%d reads at once", h.mostReads)
			}
			h.secretTakes, h.denial = 0, errNoSecret
		})
		// An urgent pass does not wait in that line, and so learns that it may not drain.
		h.editCluster("c39", deleteFirstMachine)
		h.reaches(2*time.Second, lb.BadCredentials, 1)
		h.expectNoWrites()
	})
}

func TestASecretThatComesLateBringsAPass(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.locked(func() { h.secretTakes, h.denial = 5*time.Second, errNoSecret })
		h.controller.workers["a"].inbox.askForReconcile(lb.Routine)
		h.reaches(15*time.Second, lb.BadCredentials, 1)
	})
}

func TestAWorkerWithoutCredentialsKeepsLookingForThem(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h, names := newFleet(t, 10, 10)
		h.deny(errNoSecret)
		h.start()
		time.Sleep(time.Hour)
		h.deny(nil)
		h.reaches(25*time.Second, lb.InSync, len(names))
	})
}

func TestResyncsSpreadOut(t *testing.T) {
	long(t)
	inSimulatedTime(t, func(t *testing.T) {
		h, _ := newFleet(t, 20, 20)
		h.settled()
		time.Sleep(38 * time.Minute)
		readings := slices.DeleteFunc(h.cloud.Requests(), func(r simcloud.Request) bool { return r.Route != "GET pools/ID" })
		if len(readings) != 20 || readings[19].At.Sub(readings[0].At) < 3*time.Minute {
			t.Errorf("%d resyncs, from %s to %s", len(readings), readings[0].At, readings[len(readings)-1].At)
		}
	})
}

func TestMachinesAloneCostAHealthyPoolNoRequest(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.edit(func(c *capo.Cluster) { c.Machines[0].Ready, c.Rolling = false, true })
		time.Sleep(time.Minute)
		if n := h.count(isList); n != len(h.cloud.Requests()) {
			t.Errorf("requests: %v", h.cloud.Counts())
		}
	})
}

func TestTheEndpointWatch(t *testing.T) {
	counting := func(h *harness) *atomic.Int32 {
		var n atomic.Int32
		h.with(func(o *Options) {
			o.ProbeInterval = time.Hour
			o.Sample = func(ctx context.Context, address, path string, requests int) []lb.Answer {
				n.Add(1)
				return h.sample(ctx, address, path, requests)
			}
		})
		return &n
	}
	simulate(t, "hurries when a member fails", func(t *testing.T) {
		h := newHarness(t, "a")
		samples := counting(h)
		h.settled()
		time.Sleep(time.Hour)
		before := samples.Load()
		h.balancer["a"].SetAnswer(simcloud.Refused, 0)
		h.within(40*time.Second, "several requests", func() bool { return samples.Load() > before+3 })
	})
	simulate(t, "has one limit for the whole fleet, and leaves nobody out", func(t *testing.T) {
		// Unbounded, these would send 200 requests a second.
		const clusters, seconds = 80, 30
		h, _ := newFleet(t, clusters, clusters)
		var failing atomic.Bool
		sent := map[string]int{}
		h.with(func(o *Options) {
			o.Sample = func(ctx context.Context, address, path string, n int) []lb.Answer {
				if !failing.Load() {
					return h.sample(ctx, address, path, n)
				}
				h.locked(func() { sent[address] += n })
				return slices.Repeat([]lb.Answer{{Status: 500}}, n)
			}
		}).settled()
		failing.Store(true)
		time.Sleep(10 * time.Second)
		h.locked(func() { clear(sent) })
		time.Sleep(seconds * time.Second)
		h.locked(func() {
			total := 0
			for address, n := range sent {
				if total += n; n < seconds/10 {
					t.Errorf("%s got %d requests, which is fewer than at rest", address, n)
				}
			}
			if perSecond := total / seconds; len(sent) != clusters || perSecond < 90 || perSecond > 115 {
				t.Errorf("%d requests a second, to %d endpoints", perSecond, len(sent))
			}
		})
	})
	simulate(t, "cannot cause a storm of urgent passes", func(t *testing.T) {
		h := newHarness(t, "a").settled()
		h.balancer["a"].Edit(func(s *simcloud.State) { s.Provisioning = lb.Failed })
		h.balancer["a"].SetAnswer(simcloud.Forbidden)
		time.Sleep(2 * time.Minute)
		if n := h.count(func(r simcloud.Request) bool { return r.Route == "GET pools/ID" }); n > 30 {
			t.Errorf("%d readings in two minutes", n)
		}
	})
}

func TestADrainFollowsAnothersChangeAtOnce(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T) {
		h := newHarness(t, "a").settled()
		end := h.beginOthersChange("a")
		h.edit(deleteFirstMachine)
		time.Sleep(3100 * time.Millisecond)
		end()
		h.within(time.Second, "the drain", func() bool { return h.pool("a").Members[0].Backup })
	})
}
