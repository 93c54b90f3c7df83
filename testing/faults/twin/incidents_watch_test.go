package twin

import (
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// These incidents come on top of the others, in the histories that have the member watch.

var (
	outlierIncidents = []incidentKind{oneFails, oneFails, outlierThenTheRest, outlierThenTheRest, outlierThenTheRest, sharedStall, flapping}
	watchTroubles    = []incidentKind{connectionsReset, connectionForgotten, routeLost, leaseLost, disabledMode}
)

func oneFails(r *rand.Rand, servers int) func(*world) {
	return strike(r, drawSickness(r), r.Perm(servers)[:1])
}

// outlierThenTheRest makes the server that was set aside the one that clients need. Its repair may be a restart.
func outlierThenTheRest(r *rand.Rand, servers int) func(*world) {
	order := r.Perm(servers)
	sickness, length, restarts := drawSickness(r), drawLength(r), chance(r, 0.4)
	outlier := func(w *world) {
		w.setAnswer(order[0], sickness)
		time.Sleep(length)
		if restarts {
			w.setAnswer(order[0], simcloud.Refused)
			time.Sleep(2 * time.Second)
		}
		w.setAnswer(order[0], simcloud.Ready)
	}
	rest := incident{at: length/2 + upTo(r, length/2+10*time.Second), play: strike(r, drawSickness(r), order[1:])}
	return func(w *world) { w.suffer([]incident{{play: outlier}, rest}) }
}

// sharedStall is etcd stalling for all servers, some of which go on answering from their caches for up to 2.5 s.
func sharedStall(r *rand.Rand, servers int) func(*world) {
	var stalls []incident
	length := 4*time.Second + upTo(r, 8*time.Second)
	for server := range servers {
		cached := upTo(r, 2500*time.Millisecond)
		stalls = append(stalls, incident{at: cached, play: func(w *world) {
			w.setAnswer(server, simcloud.NotReady)
			time.Sleep(length - cached)
			w.setAnswer(server, simcloud.Ready)
		}})
	}
	return func(w *world) { w.suffer(stalls) }
}

// flapping has two servers fail by turns, each for long enough to be an outlier.
func flapping(r *rand.Rand, servers int) func(*world) {
	victims, sickness, times := r.Perm(servers)[:2], drawSickness(r), 3+r.IntN(14)
	sick, well := 4*time.Second+upTo(r, 6*time.Second), 4*time.Second+upTo(r, 16*time.Second)
	return func(w *world) {
		for i := range times {
			w.setAnswer(victims[i%2], sickness)
			time.Sleep(sick)
			w.setAnswer(victims[i%2], simcloud.Ready)
			time.Sleep(well)
		}
	}
}

// connectionsReset is what a failover of the amphora does to held connections.
func connectionsReset(*rand.Rand, int) func(*world) {
	return func(w *world) {
		w.happen("all held connections are reset", func() {
			for _, c := range w.process.connections {
				c.reset = true
			}
		})
	}
}

// connectionForgotten makes a server look frozen to the watch alone.
func connectionForgotten(r *rand.Rand, servers int) func(*world) {
	victim := r.IntN(servers)
	return func(w *world) {
		w.locked(func() {
			name := w.plane[victim].machine.Name
			w.upset("a NAT forgets the connections to " + name)
			for _, c := range w.process.connections {
				c.forgotten = c.forgotten || c.machine == name
			}
		})
	}
}

func routeLost(r *rand.Rand, _ int) func(*world) {
	return condition(r, "lbhealth has no route to the endpoint", func(w *world, on bool) { w.noRoute = on })
}

// leaseLost befalls the process that runs at its start. A successor has a lease of its own.
func leaseLost(r *rand.Rand, _ int) func(*world) {
	length := drawLength(r)
	return func(w *world) {
		p := w.currentProcess()
		p.setLease(false)
		time.Sleep(length)
		p.setLease(true)
	}
}

func disabledMode(r *rand.Rand, _ int) func(*world) {
	return managed(r, "mode: disabled", func(s *settings, on bool) { s.disabled = on })
}
