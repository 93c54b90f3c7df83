package twin

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// tick is how often the two data planes are compared.
	tick = 500 * time.Millisecond
	// A history ends once lbhealth has written nothing for quietTime, which outlasts
	// a trial and the longest retry delay. It has longestCalm to get there.
	quietTime   = 4 * time.Minute
	longestCalm = time.Hour
	// The writes of a return are repeated up to five minutes apart.
	quietTimeOnOVN = 6 * time.Minute
)

// world is one history being played.
type world struct {
	t          *testing.T
	cloud      simworld.World
	ours, twin *simworld.Cluster
	others     *cloudapi.Client
	running    sync.WaitGroup

	// mu guards the rest. Nobody sleeps while holding it, as that would stop synctest's clock.
	mu sync.Mutex
	history
	dice    *rand.Rand
	plane   []*server
	process *process
	lives   int
	// calm is set once the last incident is over.
	calm bool

	// The management cluster.
	settings          settings
	revision          int
	apiAway, apiHangs bool

	// noRoute is set while lbhealth's packets to the endpoint are dropped. Clients' are not.
	noRoute bool

	// Octavia.
	octaviaDown, writesDown, listsDown, stalling, staleStatuses bool
	amphoraDiedAt                                               time.Time
	lastChangeIsOurs                                            bool
	// turnedAway is set if, since the last tick, a write of ours was refused by a fault, or somebody else's was taken.
	turnedAway bool
}

func play(t *testing.T, s scenario) (h *history) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, s)
		ctx, stop := context.WithCancel(t.Context())
		first := w.newProcess()
		w.running.Go(func() { w.supervise(ctx, first) })
		w.running.Go(func() { w.runCAPO(ctx) })
		w.running.Go(func() { w.watchDataPlanes(ctx) })

		w.suffer(s.incidents)
		w.happen("the last incident is over", func() { w.calm = true })
		w.awaitRest()

		w.locked(func() { w.end, w.stayingAtEnd, w.process.survived = w.ours.State().Pool(), w.staying(), true })
		w.currentProcess().end(true, 0)
		stop()
		w.running.Wait()
		h = new(w.history)
		w.moments = nil // a world is never collected, and the moments of thousands would fill the memory
	})
	return h
}

func newWorld(t *testing.T, s scenario) *world {
	options := simcloud.Options{ChangeTime: s.changeTime, Heartbeat: s.heartbeat}
	spec := simcloud.Spec{SharedCertificate: s.sharedCertificate, Monitor: &lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: simworld.CAPOTiming}}
	if s.ovn != nil {
		spec.Provider, options.OVN, options.OVNAgentLag = "ovn", s.ovn.release, s.ovn.agentLag
	}
	w := &world{
		t: t, cloud: simworld.New(options),
		history:  history{scenario: s, began: time.Now(), counters: map[string]int{}, leftAt: map[string]time.Time{}},
		dice:     rand.New(rand.NewPCG(s.seed, 1)),
		settings: settings{secret: secretGood, probeTCP: s.startsOnTCP},
	}
	for range s.servers {
		_, member := w.newServer(simcloud.Ready)
		spec.Members = append(spec.Members, member)
	}
	w.ours, w.twin = w.cloud.AddCluster("ours", spec), w.cloud.AddCluster("twin", spec)
	if s.hasSpec {
		w.ours.ApplyTiming(nil)
	}
	var err error
	if w.others, err = w.logInOthers(); err != nil {
		t.Fatal(err)
	}
	return w
}

// suffer plays each incident at its time, and returns when all are over.
func (w *world) suffer(incidents []incident) {
	var playing sync.WaitGroup
	for _, i := range incidents {
		playing.Go(func() {
			time.Sleep(i.at)
			i.play(w)
		})
	}
	playing.Wait()
}

// awaitRest first leaves time for a withdrawn probe to be tried again. It also waits
// for a member to be put back, which takes up to half an hour if it cannot be watched.
func (w *world) awaitRest() {
	deadline := time.Now().Add(longestCalm)
	quiet := quietTimeOnOVN
	if w.ovn == nil {
		quiet = quietTime
		time.Sleep(w.requalifyAfter)
	}
	for over := false; !over; {
		var before int
		w.locked(func() { before = len(w.writes) })
		time.Sleep(quiet)
		w.locked(func() {
			w.restless = len(w.writes) > before
			over = !w.restless && !w.now().needlesslyAside() || time.Now().After(deadline)
		})
	}
}

func (w *world) watchDataPlanes(ctx context.Context) {
	for shown := ""; wait.Sleep(ctx, tick) == nil; {
		w.locked(func() {
			w.followServers()
			m := w.now()
			w.moments, w.turnedAway = append(w.moments, m), false
			if text := m.dataPlanes(); text != shown {
				w.note("data plane", text)
				shown = text
			}
		})
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// happen makes a change to the world, and records it.
func (w *world) happen(what string, change func()) {
	w.locked(func() {
		w.upset(what)
		change()
	})
}

// when waits until possible, and then acts. Both are called with w.mu held.
func (w *world) when(possible func() bool, act func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !possible() {
		w.mu.Unlock()
		time.Sleep(time.Second)
		w.mu.Lock()
	}
	act()
}
