package faults

import (
	"flag"
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

var (
	histories = flag.Uint64("histories", 2000, "how many seeds to play")
	firstSeed = flag.Uint64("first", 1, "the seed to start from")
	onlySeed  = flag.Uint64("seed", 0, "play this seed alone, and print its record")
)

func TestMain(m *testing.M) {
	// Histories make much garbage and keep almost nothing.
	debug.SetGCPercent(2000)
	m.Run()
}

func TestHistories(t *testing.T) {
	if *onlySeed != 0 {
		h := play(t, draw(*onlySeed))
		if t.Log(h); len(judge(h)) > 0 {
			t.Errorf("broke %v", judge(h))
		}
		return
	}
	var seeds, failures atomic.Uint64
	var met sync.Map
	t.Run("seeds", func(t *testing.T) {
		for worker := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for n := seeds.Add(1); n <= *histories && failures.Load() < 20; n = seeds.Add(1) {
					seed := *firstSeed - 1 + n
					h := play(t, draw(seed))
					if broken := judge(h); len(broken) > 0 {
						failures.Add(1)
						t.Errorf("seed %d broke %v\nreplay: go test ./testing/faults -run Histories -seed %[1]d -v", seed, broken)
					}
					for _, e := range h.entries {
						met.LoadOrStore(e.fault, true)
					}
				}
			})
		}
	})
	for _, f := range slices.Concat(readFaults, writeFaults) {
		if _, ok := met.Load(f); !ok && !t.Failed() && *histories >= 500 {
			t.Errorf("no history met the fault %q", f)
		}
	}
}

// TestCrashAtEveryWrite leaves nothing to chance: in each story it kills the
// process before and after each write of the conversion, rollback and restore.
func TestCrashAtEveryWrite(t *testing.T) {
	forbid := event{stormLength - time.Second, "all members answer 403", func(w *world) { w.setAnswer(simcloud.Forbidden) }}
	stories := map[string]func(*scenario){
		"swap":         func(*scenario) {},
		"failed trial": func(s *scenario) { s.members = slices.Repeat([]simcloud.Answer{simcloud.Incompatible}, 3) },
		"fail open":    func(s *scenario) { s.events = []event{forbid} },
		"gap race":     func(s *scenario) { s.gapRace = 1 },
		"scout race":   func(s *scenario) { s.scoutRace, s.members[0] = 1, simcloud.Incompatible },
		"dead member":  func(s *scenario) { s.members[0] = simcloud.Dropped },
		"new path":     func(s *scenario) { s.monitor.Probe = healthz },
		"no monitor":   func(s *scenario) { s.monitor = nil },
		"OVN":          func(s *scenario) { s.ovn = true },
	}
	for name, story := range stories {
		for _, capo := range []capoMode{noCAPO, createsOnly, reverts} {
			t.Run(fmt.Sprintf("%s, %s", name, capo), func(t *testing.T) {
				t.Parallel()
				s := scenario{
					capo: capo, members: make([]simcloud.Answer, 3), instances: 1, changeTime: 200 * time.Millisecond, heartbeat: 2 * time.Second,
					monitor: &lb.Monitor{Settings: lb.Settings{Probe: tcp, Timing: capoTiming}, Provisioning: lb.Active, Tags: []string{"theirs"}},
				}
				story(&s)
				writes := play(t, s).writes
				if writes < 3 {
					t.Fatalf("the story has only %d writes", writes)
				}
				t.Logf("%d histories", 2*writes)
				for victim := 1; victim <= writes; victim++ {
					for _, f := range []fault{crashBefore, crashAfter} {
						s.scripted = func(n int) fault { return map[int]fault{victim: f}[n] }
						if h := play(t, s); len(judge(h)) > 0 {
							t.Fatalf("%s write %d broke %v\n%s", f, victim, judge(h), h)
						}
					}
				}
			})
		}
	}
}

// In this history the disable of a wrong probe fails, and SIGTERM comes before the withdrawal has been recorded.
func TestAWithdrawalsRecordSurvivesSIGTERM(t *testing.T) {
	t.Parallel()
	s := scenario{
		capo: noCAPO, members: slices.Repeat([]simcloud.Answer{simcloud.Incompatible}, 3), instances: 1, changeTime: 200 * time.Millisecond, heartbeat: 2 * time.Second,
		monitor: &lb.Monitor{Settings: lb.Settings{Probe: tcp, Timing: capoTiming}, Provisioning: lb.Active},
	}
	disable := 1 + slices.IndexFunc(play(t, s).ours(), func(e entry) bool { return e.Method == http.MethodPut && e.withdraws() })
	s.scripted = func(n int) fault { return map[int]fault{disable: serverError, disable + 1: sigterm}[n] }
	h := play(t, s)
	trials := h.count(func(e entry) bool { return e.Method == http.MethodPost && e.monitor().Path != "" })
	if disable == 0 || trials != 1 || len(judge(h)) > 0 {
		t.Errorf("%d trials, and broke %v\n%s", trials, judge(h), h)
	}
}

func TestASeedRepeatsItsHistory(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= 40; seed++ {
		if first, second := play(t, draw(seed)).String(), play(t, draw(seed)).String(); first != second {
			t.Fatalf("two histories of one seed:\n%s\n\n%s", first, second)
		}
	}
}
