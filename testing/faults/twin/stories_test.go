package twin

import (
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// Stories are written-out incidents, for tests that must not depend on luck.

// staged returns a scenario in which a story befalls three servers, well after their first trial.
func staged(story func(*world)) scenario {
	return scenario{
		servers: 3, changeTime: time.Second, heartbeat: 10 * time.Second, requalifyAfter: 2 * time.Minute,
		incidents: []incident{{at: 4 * time.Minute, play: story}},
	}
}

// stagedWithWatch gives them the member watch, and TCP, under which no monitor makes up for its mistakes.
func stagedWithWatch(story func(*world)) scenario {
	s := staged(story)
	s.watched, s.startsOnTCP = true, true
	return s
}

// stagedOnOVN gives them the member watch too.
func stagedOnOVN(story func(*world)) scenario {
	s := staged(story)
	s.watched, s.ovn = true, &ovnProvider{release: simcloud.OVN8, agentLag: time.Second}
	return s
}

func nothingHappens(*world) {}

func allForbid(w *world) {
	for i := range w.servers {
		w.setAnswer(i, simcloud.Forbidden)
	}
}

func oneDeparts(w *world) { w.deleteMachine(0, departure{stuck: stuckServing}) }

func oneIsUpdated(w *world) { w.updateMachine(0, 10*time.Second, 20*time.Second) }

func oneDepartsAndTheRestLoseEtcd(w *world) {
	w.edit("probe: tcp", func(s *settings) { s.probeTCP = true })
	oneDeparts(w)
	time.Sleep(time.Minute)
	w.setAnswer(1, simcloud.NotReady)
	w.setAnswer(2, simcloud.NotReady)
}

func oneLosesEtcdForAMinute(w *world) {
	w.setAnswer(0, simcloud.NotReady)
	time.Sleep(time.Minute)
	w.setAnswer(0, simcloud.Ready)
}

func twoLoseEtcd(w *world) {
	w.setAnswer(0, simcloud.NotReady)
	w.setAnswer(1, simcloud.NotReady)
}

func oneRecoversAsTheRestLoseEtcd(w *world) {
	oneLosesEtcdForAMinute(w)
	w.setAnswer(1, simcloud.NotReady)
	w.setAnswer(2, simcloud.NotReady)
}

// oneDepartsUnder deletes a Machine under settings that forbid a drain.
func oneDepartsUnder(ban func(*settings)) func(*world) {
	return func(w *world) {
		w.edit("the ban begins", ban)
		time.Sleep(time.Minute)
		oneDeparts(w)
	}
}

// swapFallsDueWhen spoils the Secret, and then gives the controller a reason to read it and to start a swap.
func swapFallsDueWhen(secret secretState) func(*world) {
	return func(w *world) {
		w.edit("probe: tcp", func(s *settings) { s.probeTCP = true })
		time.Sleep(3 * time.Minute)
		w.edit(string(secret), func(s *settings) { s.secret = secret })
		w.edit("probe: auto", func(s *settings) { s.probeTCP = false })
	}
}

func oneLosesEtcdThenObserve(w *world) {
	w.setAnswer(0, simcloud.NotReady)
	time.Sleep(time.Minute)
	w.edit("begins: observe mode", func(s *settings) { s.observe = true })
	time.Sleep(5 * time.Minute)
	w.edit("ends: observe mode", func(s *settings) { s.observe = false })
	w.setAnswer(0, simcloud.Ready)
}

// driftAsTheAmphoraDies has somebody's change of the timings noticed just after the death.
func driftAsTheAmphoraDies(w *world) {
	drift := func(w *world) { w.ours.Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay++ }) }
	w.suffer([]incident{{play: func(w *world) { w.loseAmphora(onlyAmphora) }}, {at: 10 * time.Second, play: drift}})
}
