package twin

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// TestNarrowWindows stages what a seed reaches only under some schedules.
func TestNarrowWindows(t *testing.T) {
	stories := map[string]func(*world){
		"a second drain falls due as the pool empties, with stale statuses": func(w *world) {
			oneDeparts(w)
			time.Sleep(time.Minute)
			w.happen("heartbeats are lost", func() { w.ours.LoseHeartbeats(true) })
			allForbid(w)
			time.Sleep(10500 * time.Millisecond) // two failed checks of every server
			w.deleteMachine(1, departure{stuck: stuckServing})
		},
		"the process is killed between disabling and deleting": func(w *world) {
			allForbid(w)
			w.awaitChange(disableProbe)
			w.awaitChange(updatePool)
			w.currentProcess().end(true, time.Second)
		},
		"Octavia refuses writes while the pool is empty": func(w *world) {
			allForbid(w)
			refuseWrites(w, 3*time.Minute)
		},
		"observe mode begins as a swap does": func(w *world) {
			startSwap(w)
			w.awaitChange(updatePool)
			w.edit("begins: observe mode", func(s *settings) { s.observe = true })
			time.Sleep(time.Minute)
			w.edit("ends: observe mode", func(s *settings) { s.observe = false })
		},
		"probe: tcp comes and goes during a trial": func(w *world) {
			startSwap(w)
			w.awaitChange(createHTTPS)
			w.edit("probe: tcp", func(s *settings) { s.probeTCP = true })
			w.awaitChange(updatePool)
			w.edit("probe: auto", func(s *settings) { s.probeTCP = false })
			refuseWrites(w, 30*time.Second)
		},
		"the process is killed while its scouts fail": func(w *world) {
			w.edit("probe: tcp", func(s *settings) { s.probeTCP = true })
			time.Sleep(time.Minute)
			for i := range w.servers {
				w.setAnswer(i, simcloud.Incompatible)
			}
			w.edit("probe: auto", func(s *settings) { s.probeTCP = false })
			w.awaitChange(addScouts)
			w.currentProcess().end(true, 20*time.Second)
		},
		"the last server in rotation freezes": func(w *world) {
			w.setAnswer(0, simcloud.Forbidden)
			w.setAnswer(1, simcloud.Forbidden)
			time.Sleep(time.Minute)
			w.setAnswer(2, simcloud.Frozen)
		},
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := staged(story)
			s.changeTime = 2 * time.Second // leaves room to come between two writes
			if h := play(t, s); len(judge(h)) > 0 {
				t.Errorf("broke %v\n%s", judge(h), h)
			}
		})
	}
}

// In this history the last server in rotation freezes while an ejected one could serve, and
// the removal of a member starts the monitor's count again. That leaves the least time to fail open.
func TestTheLastServerFreezesAsAMemberLeaves(t *testing.T) {
	t.Parallel()
	s := draw(1890)
	s.faultOdds = 0 // a write that kills the process would make it another story
	for range 10 {
		h := play(t, s)
		_, outage := h.worstOutage()
		if len(judge(h)) > 0 || outage < 5*time.Second {
			t.Fatalf("clients were worse off for %s, and that broke %v\n%s", outage, judge(h), h)
		}
		t.Log(outage)
	}
}

// TestOutlierIsNeededAgain stages ways in which clients come to need a member that is set aside.
func TestOutlierIsNeededAgain(t *testing.T) {
	stories := map[string]func(*world){
		"Octavia has long refused to put it back": func(w *world) {
			w.setAnswer(0, simcloud.NotReady)
			w.awaitChange(setAside)
			w.suffer([]incident{{play: oneRecoversAsTheRestLoseEtcd}, {play: func(w *world) { refuseWrites(w, 4*time.Minute) }}})
		},
		"the process is killed after setting it aside": func(w *world) {
			w.setAnswer(0, simcloud.NotReady)
			w.awaitChange(setAside)
			w.currentProcess().end(true, 2*time.Minute)
			oneRecoversAsTheRestLoseEtcd(w)
		},
	}
	for _, sickness := range []simcloud.Answer{simcloud.NotReady, simcloud.Frozen, simcloud.Refused, simcloud.Dropped} {
		stories["it restarts unseen, and the rest turn "+sickness.String()] = func(w *world) {
			w.setAnswer(0, simcloud.NotReady)
			w.awaitChange(setAside)
			time.Sleep(5 * time.Second)
			w.setAnswer(0, simcloud.Refused)
			w.setAnswer(0, simcloud.Ready)
			w.setAnswer(1, sickness)
			w.setAnswer(2, sickness)
		}
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if h := play(t, stagedWithWatch(story)); len(judge(h)) > 0 {
				t.Errorf("broke %v\n%s", judge(h), h)
			}
		})
	}
}

func refuseWrites(w *world, length time.Duration) {
	w.happen("begins: Octavia answers writes with 500", func() { w.writesDown = true })
	time.Sleep(length)
	w.happen("ends: Octavia answers writes with 500", func() { w.writesDown = false })
}

// startSwap sends the cluster back to TCP, and then lets it have the probe again.
func startSwap(w *world) {
	w.edit("probe: tcp", func(s *settings) { s.probeTCP = true })
	time.Sleep(time.Minute)
	w.edit("probe: auto", func(s *settings) { s.probeTCP = false })
}

// awaitChange returns just after lbhealth's next change of this kind.
func (w *world) awaitChange(kind action) {
	since := time.Now()
	for made := false; !made; {
		if time.Since(since) > 5*time.Minute {
			w.t.Errorf("lbhealth did not %s, so the story cannot go as written", kind)
			return
		}
		time.Sleep(100 * time.Millisecond)
		w.locked(func() {
			made = slices.ContainsFunc(w.changes(), func(c write) bool { return c.action == kind && c.at.After(since) })
		})
	}
}
