package twin

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

// This file stands in for an amphora's death, and for Octavia's health manager. Both load balancers lose one at the same time.

const (
	// The health manager notices a dead amphora after noticeTakes, and a standby takes the VIP over after takeoverTakes.
	noticeTakes, takeoverTakes = time.Minute, 3 * time.Second
	// silenceShows is how long the watch needs to see that nobody answers: a poll, its wait, and a write that was under way.
	silenceShows = 3 * time.Second
	// vanishingShows is how long it needs to see that one host has gone.
	vanishingShows = 5 * time.Second
)

type amphoraRole string

const (
	onlyAmphora    amphoraRole = "the only amphora"
	activeAmphora  amphoraRole = "the active amphora"
	standbyAmphora amphoraRole = "the standby"
)

// loseAmphora returns once both load balancers have been failed over.
func (w *world) loseAmphora(role amphoraRole) {
	both := []*simworld.Cluster{w.twin, w.ours}
	w.happen(string(role)+" dies", func() {
		w.amphoraDiedAt = time.Now()
		for _, l := range both {
			l.KillAmphora(role == standbyAmphora)
		}
	})
	time.Sleep(takeoverTakes)
	if role == activeAmphora {
		w.happen("the standby takes the VIP over", func() {
			for _, l := range both {
				l.MoveVIP()
			}
		})
	}
	time.Sleep(noticeTakes - takeoverTakes)
	for _, l := range both {
		w.when(l.FailOver, func() {})
	}
	w.happen("the failover is done", func() { w.amphoraDiedAt = time.Time{} })
}

// loseRack takes a server's host and the standby together.
func (w *world) loseRack(server int) {
	w.setAnswer(server, simcloud.Dropped)
	w.loseAmphora(standbyAmphora)
	w.setAnswer(server, simcloud.Ready)
}

// drawAmphoraLoss replaces a scenario's incidents: something makes a write due at about the time that an amphora dies.
// A standby dies only with a rack, since by itself no tenant can notice it.
func drawAmphoraLoss(r *rand.Rand, s *scenario) {
	order, role := r.Perm(s.servers), pick(r, onlyAmphora, activeAmphora, standbyAmphora)
	loss := func(w *world) { w.loseAmphora(role) }
	if role == standbyAmphora {
		loss = func(w *world) { w.loseRack(order[0]) }
	}
	sickFor := 20*time.Second + upTo(r, 40*time.Second)
	victim, leaves := order[1], drawDeparture(r)
	due := pick(r,
		incident{at: 0, play: func(w *world) {
			w.setAnswer(victim, simcloud.NotReady)
			time.Sleep(sickFor)
			w.setAnswer(victim, simcloud.Ready)
		}},
		incident{at: 30*time.Second + upTo(r, time.Minute), play: func(w *world) { w.deleteMachine(victim, leaves) }},
		incident{at: 40*time.Second + upTo(r, time.Minute), play: probeTCP(r, s.servers)},
	)
	due.at += 4 * time.Minute
	s.sharedCertificate, s.faultOdds, s.gapRace = false, 0, 0
	s.incidents = []incident{due, {at: 4*time.Minute + 30*time.Second, play: loss}}
}

// noFailoverIsBlocked asks that no write reaches a dead amphora, once the watch can have noticed, unless clients need it.
func noFailoverIsBlocked(h *history) error {
	for _, w := range h.changes() {
		if w.amphoraDiedAt.IsZero() || w.action == writeSpec {
			continue
		}
		shows := silenceShows
		if w.vanished != 0 {
			shows = vanishingShows
		}
		needed := slices.Contains([]action{putBack, undrain, widen}, w.action) && w.inRotation&w.serving == 0
		if w.at.Sub(w.amphoraDiedAt) > shows && !needed {
			return fmt.Errorf("at %s, %s after an amphora had died, it went on to %s", h.clock(w.at), w.at.Sub(w.amphoraDiedAt), w.action)
		}
	}
	return nil
}

// oneRecoversAsTheAmphoraDies makes a put-back due just after the death.
func oneRecoversAsTheAmphoraDies(role amphoraRole) func(*world) {
	return func(w *world) {
		oneLosesEtcdForAMinute(w)
		w.loseAmphora(role)
	}
}

func TestAnAmphoraDies(t *testing.T) {
	for name, story := range map[string]func(*world){
		"the only one, as a member recovers":   oneRecoversAsTheAmphoraDies(onlyAmphora),
		"the active one, as a member recovers": oneRecoversAsTheAmphoraDies(activeAmphora),
		"the standby, with a server's host":    func(w *world) { w.loseRack(0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := play(t, stagedWithWatch(story))
			_, dead := longestRun(h.moments, func(m moment) bool { return !m.amphoraDiedAt.IsZero() })
			if len(judge(h)) > 0 || dead > noticeTakes {
				t.Errorf("the amphora was dead for %s, and that broke %v\n%s", dead, judge(h), h)
			}
		})
	}
}
