package twin

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// incidentKind draws the details of an incident. All its dice are thrown before it returns.
type incidentKind func(r *rand.Rand, servers int) func(*world)

var (
	machineIncidents = []incidentKind{deletion, stuckDeletion, rollingUpdate, scaleDown}
	otherIncidents   = []incidentKind{
		pause, observeMode, probeTCP, secretTrouble, managementOutage, restart, tokensExpire,
		octaviaOutage, writesRefused, listsFail, heartbeatsLost, changesStall,
	}
)

// drawLength gives anything from a blip to an outage that outlasts every retry.
func drawLength(r *rand.Rand) time.Duration {
	return 2*time.Second + upTo(r, pick(r, 10*time.Second, 2*time.Minute, 6*time.Minute, 6*time.Minute))
}

// serversFail strikes one server, several or all.
func serversFail(r *rand.Rand, servers int) func(*world) {
	answer := pick(r, drawSickness(r), drawSickness(r), drawMismatch(r))
	return strike(r, answer, r.Perm(servers)[:pick(r, 1, servers-1, servers)])
}

// drawSickness gives a server that fails clients. NotReady is one that has lost etcd.
func drawSickness(r *rand.Rand) simcloud.Answer {
	return pick(r, simcloud.NotReady, simcloud.NotReady, simcloud.Frozen, simcloud.Refused, simcloud.Dropped)
}

// drawMismatch gives a server that serves clients and fails the probe.
func drawMismatch(r *rand.Rand) simcloud.Answer {
	return pick(r, simcloud.Forbidden, simcloud.Incompatible)
}

// hardening turns anonymous access off on every server.
func hardening(r *rand.Rand, servers int) func(*world) {
	return strike(r, simcloud.Unauthorized, r.Perm(servers))
}

// sharedFault has every server fail /readyz.
func sharedFault(r *rand.Rand, servers int) func(*world) {
	return strike(r, simcloud.NotReady, r.Perm(servers))
}

func allFailTheProbe(r *rand.Rand, servers int) func(*world) {
	return strike(r, drawMismatch(r), r.Perm(servers))
}

// onlyTheDepartingServes makes the drained server the one that clients need.
func onlyTheDepartingServes(r *rand.Rand, servers int) func(*world) {
	order := r.Perm(servers)
	depart := func(w *world) { w.deleteMachine(order[0], departure{stuck: stuckServing}) }
	return inEitherOrder(r, depart, strike(r, drawSickness(r), order[1:]))
}

// onlyTheEjectedServes makes the server that fails the probe the one that clients need.
func onlyTheEjectedServes(r *rand.Rand, servers int) func(*world) {
	order := r.Perm(servers)
	return inEitherOrder(r, strike(r, drawMismatch(r), order[:1]), strike(r, drawSickness(r), order[1:]))
}

// inEitherOrder starts two incidents within a minute of each other.
func inEitherOrder(r *rand.Rand, a, b func(*world)) func(*world) {
	both := []incident{{at: upTo(r, time.Minute), play: a}, {at: upTo(r, time.Minute), play: b}}
	return func(w *world) { w.suffer(both) }
}

// strike turns the victims at once or one by one, and usually repairs them.
func strike(r *rand.Rand, answer simcloud.Answer, victims []int) func(*world) {
	apart := pick(r, 0, upTo(r, 30*time.Second))
	length, repaired := drawLength(r), chance(r, 0.7)
	return func(w *world) {
		for _, victim := range victims {
			w.setAnswer(victim, answer)
			time.Sleep(apart)
		}
		time.Sleep(length)
		if repaired {
			for _, victim := range victims {
				w.setAnswer(victim, simcloud.Ready)
			}
		}
	}
}

func drawDeparture(r *rand.Rand) departure {
	return departure{etcdLeavesAfter: upTo(r, time.Minute), memberLeavesAfter: upTo(r, time.Minute)}
}

func deletion(r *rand.Rand, servers int) func(*world) {
	victim, d := r.IntN(servers), drawDeparture(r)
	return func(w *world) { w.deleteMachine(victim, d) }
}

// stuckDeletion never ends, as when a hook or a node's drain blocks it.
func stuckDeletion(r *rand.Rand, servers int) func(*world) {
	victim, d := r.IntN(servers), drawDeparture(r)
	d.stuck = pick(r, stuckServing, stuckServing, stuckWithoutEtcd)
	return func(w *world) { w.deleteMachine(victim, d) }
}

// rollingUpdate adds a Machine and then deletes one. The new one may have another configuration.
func rollingUpdate(r *rand.Rand, servers int) func(*world) {
	victim, d, boot := r.IntN(servers), drawDeparture(r), upTo(r, 90*time.Second)
	answer := pick(r, simcloud.Ready, simcloud.Ready, simcloud.Forbidden, simcloud.Incompatible)
	return func(w *world) {
		w.addMachine(boot, answer)
		w.deleteMachine(victim, d)
	}
}

func scaleDown(r *rand.Rand, servers int) func(*world) {
	victims, d := r.Perm(servers)[:min(2, servers-1)], drawDeparture(r)
	return func(w *world) {
		for _, victim := range victims {
			w.deleteMachine(victim, d)
		}
	}
}

// managed draws a condition that somebody turns on and off through the management API.
func managed(r *rand.Rand, what string, turn func(s *settings, on bool)) func(*world) {
	length := drawLength(r)
	return func(w *world) {
		w.edit("begins: "+what, func(s *settings) { turn(s, true) })
		time.Sleep(length)
		w.edit("ends: "+what, func(s *settings) { turn(s, false) })
	}
}

func pause(r *rand.Rand, _ int) func(*world) {
	return managed(r, "pause", func(s *settings, on bool) { s.paused = on })
}

func observeMode(r *rand.Rand, _ int) func(*world) {
	badProfile := chance(r, 0.3)
	return managed(r, fmt.Sprintf("observe mode (with an unknown profile: %t)", badProfile), func(s *settings, on bool) {
		s.observe, s.badProfile = on, on && badProfile
	})
}

func probeTCP(r *rand.Rand, _ int) func(*world) {
	return managed(r, "probe: tcp", func(s *settings, on bool) { s.probeTCP = on })
}

func secretTrouble(r *rand.Rand, _ int) func(*world) {
	trouble := pick(r, secretMissing, secretMalformed, identityDenied)
	return managed(r, string(trouble), func(s *settings, on bool) {
		s.secret = secretGood
		if on {
			s.secret = trouble
		}
	})
}

// condition draws one that comes and goes by itself. turn is called with w.mu held.
func condition(r *rand.Rand, what string, turn func(w *world, on bool)) func(*world) {
	length := drawLength(r)
	return func(w *world) {
		w.happen("begins: "+what, func() { turn(w, true) })
		time.Sleep(length)
		w.happen("ends: "+what, func() { turn(w, false) })
	}
}

func managementOutage(r *rand.Rand, _ int) func(*world) {
	hangs := chance(r, 0.5)
	return condition(r, fmt.Sprintf("the management API is away (hanging: %t)", hangs), func(w *world, on bool) {
		w.apiAway, w.apiHangs = on, hangs
		w.publish()
	})
}

func octaviaOutage(r *rand.Rand, _ int) func(*world) {
	return condition(r, "Octavia answers 503", func(w *world, on bool) { w.octaviaDown = on })
}

// writesRefused is an Octavia that has lost its message queue, and so can still be read.
func writesRefused(r *rand.Rand, _ int) func(*world) {
	return condition(r, "Octavia answers writes with 500", func(w *world, on bool) { w.writesDown = on })
}

// listsFail is a project whose list takes longer than the proxy in front of Octavia allows.
func listsFail(r *rand.Rand, _ int) func(*world) {
	return condition(r, "the project's list fails", func(w *world, on bool) { w.listsDown = on })
}

func heartbeatsLost(r *rand.Rand, _ int) func(*world) {
	return condition(r, "heartbeats are lost", func(w *world, on bool) {
		w.staleStatuses = on
		w.ours.LoseHeartbeats(on)
	})
}

func changesStall(r *rand.Rand, _ int) func(*world) {
	return condition(r, "changes stay pending", func(w *world, on bool) {
		w.stalling = on
		w.ours.Hold(on)
	})
}

func tokensExpire(*rand.Rand, int) func(*world) {
	return func(w *world) {
		w.happen("all tokens expire", func() {
			w.cloud.ExpireTokens()
			w.process.hasToken = false
		})
	}
}

func restart(r *rand.Rand, _ int) func(*world) {
	killed, downtime := chance(r, 0.5), upTo(r, pick(r, 5*time.Second, time.Minute))
	return func(w *world) { w.currentProcess().end(killed, downtime) }
}
