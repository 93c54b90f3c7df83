package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

const capoName = "CAPO"

// world is one history being played.
type world struct {
	t                   *testing.T
	cloud               simworld.World
	balancer, neighbour *simworld.Cluster

	// mu guards the rest. It is never contended: see actor.
	mu sync.Mutex
	history
	restoring bool
	calmAt    time.Time
}

// actor is one of the world's goroutines. Each has its own dice, and acts only
// at instants that are its own, so the Go scheduler has no say in a history.
type actor struct {
	*world
	name string
	slot int64
	dice *rand.Rand
}

func (w *world) actor(name string, slot int64) actor {
	return actor{w, name, slot, rand.New(rand.NewPCG(w.seed, uint64(slot)+1))}
}

// sleep returns at the actor's first instant after d. Timers in the product are
// whole microseconds long, so they end at such an instant too.
func (a actor) sleep(d time.Duration) {
	end := time.Now().Add(d).Truncate(time.Microsecond).Add(time.Microsecond + time.Duration(a.slot))
	time.Sleep(time.Until(end))
}

func (a actor) upTo(d time.Duration) time.Duration { return time.Duration(a.dice.Int64N(int64(d))) }

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// send passes a request to the cloud, and records it if it is a write.
func (a actor) send(r *http.Request, named fault, effect simcloud.Fault) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := entry{at: time.Now(), who: a.name, fault: named, restoring: a.restoring}
	if r.Method != http.MethodGet {
		e.before = a.balancer.State().Pool()
	}
	request, reply, err := a.cloud.Send(r, effect)
	if request.Route != "" {
		e.Request = request
	} else {
		e.note = "gives up on a request"
	}
	if e.note == "" && e.IsWrite() || named != noFault {
		a.entries = append(a.entries, e)
	}
	if e.Route == "DELETE healthmonitors/ID" && e.Changed && e.at.Before(a.calmAt) && chance(a.dice, a.gapRace) {
		a.wakeCAPO(a.upTo(a.changeTime + 500*time.Millisecond))
	}
	if e.Route == "PUT pools/ID/members" && e.Changed && e.at.Before(a.calmAt) && chance(a.dice, a.scoutRace) {
		a.wakeCAPO(a.upTo(5 * time.Second))
	}
	return reply, err
}

func play(t *testing.T, s scenario) (h history) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, s)
		director := w.actor("others", 0)
		ctx, stop := context.WithCancel(t.Context())
		var capo sync.WaitGroup
		if s.capo != noCAPO {
			capo.Go(func() { w.actor(capoName, 1).runCAPO(ctx) })
		}
		w.start = w.ending()
		w.tuned = director.phase(false, s.events)
		w.restored = director.phase(true, nil)
		stop()
		capo.Wait()
		h = w.history
	})
	return h
}

func newWorld(t *testing.T, s scenario) *world {
	w := &world{t: t, history: history{scenario: s, began: time.Now()}}
	w.cloud = simworld.New(simcloud.Options{ChangeTime: s.changeTime, Heartbeat: s.heartbeat, TokenTTL: 24 * time.Hour})
	spec := simcloud.Spec{Tags: []string{"capo", "lbhealthy=not ours"}, Monitor: &lb.Settings{Probe: tcp, Timing: capoTiming}}
	spec.SharedCertificate, spec.OldAmphora = s.seed%3 == 1, s.oldAmphora
	if s.ovn {
		spec.Provider = "ovn"
	}
	if s.secondPort {
		spec.AdditionalPorts = []int{9345}
	}
	for i, answer := range s.members {
		spec.Members = append(spec.Members, simcloud.MemberSpec{Machine: fmt.Sprint("machine-", i), Answer: answer})
	}
	var block *lb.Spec
	switch s.capo {
	case reverts:
		block = &lb.Spec{Timing: capoTiming}
	case ownedSpec:
		block, spec.Monitor.Timing = &lb.Spec{Timing: gitTiming, Owner: "flux"}, gitTiming
	}
	w.balancer = w.cloud.AddCluster("demo", spec)
	w.balancer.Spec.Store(block)
	w.neighbour = w.cloud.AddCluster("neighbour", simcloud.Spec{Members: make([]simcloud.MemberSpec, 1)})
	w.balancer.Edit(func(state *simcloud.State) {
		pool := state.Pool()
		if pool.Monitor = nil; s.monitor != nil {
			pool.Monitor = new(*s.monitor)
			if pool.Monitor.Name == "" {
				pool.Monitor.Name = pool.Name
			}
		}
	})
	return w
}

// phase runs lbhealth through a storm, and on until all is at rest.
func (a actor) phase(restoring bool, events []event) ending {
	began := time.Now()
	a.locked(func() { a.restoring, a.calmAt = restoring, began.Add(stormLength) })
	var running sync.WaitGroup
	for i := range a.instances {
		slot := int64(2 + i)
		if restoring {
			slot += int64(a.instances)
		}
		running.Go((&instance{actor: a.actor(fmt.Sprint("lbhealth-", i), slot), extra: i > 0}).run)
	}
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return int(a.at - b.at) }) {
		a.sleep(max(0, e.at-time.Since(began)))
		a.locked(func() {
			a.note(a.name, e.what)
			e.do(a.world)
		})
	}
	running.Wait()
	// CAPO's next resync shows whether the two would go on fighting.
	a.sleep(0)
	a.awaitCAPO()
	var end ending
	a.locked(func() {
		end = a.ending()
		a.wakeCAPO(0)
	})
	a.awaitCAPO()
	a.locked(func() { end.afterwards = slices.Clone(a.entries[end.entries:]) })
	return end
}

func (w *world) ending() ending {
	return ending{State: w.balancer.State(), neighbour: w.neighbour.State(), spec: w.balancer.Spec.Load(), entries: len(w.entries)}
}

func (w *world) note(who, what string) {
	w.entries = append(w.entries, entry{at: time.Now(), who: who, note: what, restoring: w.restoring})
}

func (w *world) setAnswer(answer simcloud.Answer, indexes ...int) {
	pool := w.balancer.State().Pool()
	for i, m := range pool.Members {
		if pool.Applied != nil && pool.Applied.Path != "" && m.Answer.Passes(pool.Applied.Probe) {
			w.oncePassed = append(w.oncePassed, i)
		}
	}
	w.balancer.SetAnswer(answer, indexes...)
	w.membersChanged = true
}

func (w *world) addTag() {
	added := addedTag{fmt.Sprint("added-", len(w.added)), time.Now()}
	w.added = append(w.added, added)
	w.balancer.Edit(func(s *simcloud.State) { s.Pool().Tags = append(slices.Clone(s.Pool().Tags), added.tag) })
}

// cluster is what Kubernetes would say.
func (w *world) cluster() lb.Cluster {
	if w.capo == noCAPO {
		return lb.Cluster{}
	}
	return w.balancer.Object().Cluster
}

// runCAPO runs the stand-in at the actor's own instants.
func (a actor) runCAPO(ctx context.Context) {
	api, err := a.cloud.LogIn(context.WithoutCancel(ctx), func(r *http.Request) (*http.Response, error) {
		a.sleep(a.upTo(50 * time.Millisecond))
		return a.send(r, noFault, simcloud.Fault{})
	})
	if err != nil {
		a.t.Error(err)
		return
	}
	a.balancer.CAPO.Sleep = a.sleep
	a.balancer.CAPO.Run(ctx, api)
}

func (w *world) wakeCAPO(after time.Duration) {
	if w.capo != noCAPO {
		w.balancer.CAPO.Wake(after)
	}
}

func (a actor) awaitCAPO() {
	for !a.balancer.CAPO.Idle() {
		a.sleep(5 * time.Second)
	}
}
