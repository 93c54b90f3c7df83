package twin

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	histories = flag.Uint64("histories", 0, "how many seeds to play, in place of the usual number")
	onlySeed  = flag.Uint64("seed", 0, "play this seed alone, and print its timeline")
	firstSeed = flag.Uint64("first", 1, "the seed to start from")
	watchAll  = flag.Bool("watch-all", false, "give the member watch to every seed, and not just the odd ones")
	timelines = flag.Int("timelines", 3, "how many failures to print with their timelines")
)

func TestMain(m *testing.M) {
	// Histories make much garbage and keep almost nothing.
	debug.SetGCPercent(800)
	m.Run()
}

func TestHistories(t *testing.T) {
	playSeeds(t, draw, 160,
		"fail_opens_total", "monitor_replacements_total succeeded", "monitor_replacements_total rolled_back",
		"monitor_replacements_total failed", "member_drains_total succeeded", string(undrain), string(disableProbe),
		"members_set_aside_total succeeded", string(putBack), string(addScouts), string(removeScout), string(widen))
}

func TestSeedsOnOVN(t *testing.T) {
	playSeeds(t, drawOnOVN, 120,
		"member_drains_total succeeded", string(undrain), "members_set_aside_total succeeded", string(putBack),
		string(enableAgain), string(updateListener), string(endReturn))
}

// A member that was enabled again was taken to be back while it was out, or to be out while it was back and frozen.
func TestAFrozenMembersReturnEnds(t *testing.T) {
	for _, seed := range []uint64{1573, 2435, 4870} {
		h := play(t, drawOnOVN(seed))
		for promise, err := range judge(h) {
			t.Errorf("seed %d broke %q: %v", seed, promise, err)
		}
	}
}

// playSeeds plays the usual number of seeds, or those that the flags ask for.
// The usual number must be enough to meet every fault, and each of the wanted counters and actions.
func playSeeds(t *testing.T, draw func(seed uint64) scenario, usual uint64, wanted ...string) {
	if *onlySeed != 0 {
		h := play(t, draw(*onlySeed))
		t.Log(h)
		if broken := judge(h); len(broken) > 0 {
			t.Error(verdict(t, h, broken))
		}
		return
	}
	var seeds atomic.Uint64
	n, total := cmp.Or(*histories, usual), tally{met: map[string]int{}}
	t.Run("seeds", func(t *testing.T) {
		for worker := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed := seeds.Add(1); seed <= n; seed = seeds.Add(1) {
					total.add(t, play(t, draw(*firstSeed-1+seed)))
				}
			})
		}
	})
	t.Logf("%d of %d seeds failed; the longest outage with no excuse took %s, and the longest stranding %s; met: %v",
		total.failures, n, total.worstOutage, total.worstStranding, total.met)
	if n >= usual {
		total.checkCoverage(t, wanted)
	}
}

func verdict(t *testing.T, h *history, broken map[string]error) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		fmt.Fprintf(&b, "seed %d broke %q: %s\n", h.seed, name, strings.ReplaceAll(broken[name].Error(), "\n", "; "))
	}
	test, _, _ := strings.Cut(t.Name(), "/")
	fmt.Fprintf(&b, "replay (the same faults, under other schedules): go test ./testing/faults/twin -run %s -seed %d -count 20 -failfast", test, h.seed)
	if *watchAll {
		b.WriteString(" -watch-all")
	}
	return b.String()
}

// tally sums up the histories, to show that they reach what the judge is there for.
type tally struct {
	mu                          sync.Mutex
	failures                    int
	worstOutage, worstStranding time.Duration
	met                         map[string]int
}

func (total *tally) add(t *testing.T, h *history) {
	broken := judge(h)
	_, outage := h.worstOutage()
	_, stranding := h.worstStranding()
	total.mu.Lock()
	defer total.mu.Unlock()
	total.worstOutage, total.worstStranding = max(total.worstOutage, outage), max(total.worstStranding, stranding)
	for name, n := range h.counters {
		total.met[name] += n
	}
	for _, w := range h.writes {
		total.met[string(w.action)]++
		if w.fault != noFault {
			total.met[string(w.fault)]++
		}
	}
	if len(broken) == 0 {
		return
	}
	total.failures++
	t.Error(verdict(t, h, broken))
	if total.failures <= *timelines {
		t.Log(h)
	}
}

func (total *tally) checkCoverage(t *testing.T, wanted []string) {
	for _, f := range faults {
		wanted = append(wanted, string(f))
	}
	for _, name := range wanted {
		if total.met[name] == 0 {
			t.Errorf("no history met %q", name)
		}
	}
}
