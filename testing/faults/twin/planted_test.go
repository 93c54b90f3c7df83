package twin

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// bug spoils what the controller sees of the world, or what it sends there.
type bug struct {
	name string
	// breaks is the invariant that must notice.
	breaks string
	story  func(*world)
	plant  func(*collaborators)
}

var bugs = []bug{
	{"dawdles before failing open", "never worse than the twin", allForbid, delaying(`"admin_state_up":false`, 31*time.Second)},
	{"never undoes a drain", "never worse than the twin", oneDepartsAndTheRestLoseEtcd, sending(`"backup":false`, `"backup":true`)},
	{"believes neither Octavia nor the endpoint", "never worse than the twin", allForbid, func(c *collaborators) {
		reading(`"operating_status":"ERROR"`, `"operating_status":"ONLINE"`)(c)
		c.sample = func(_ context.Context, _, _ string, n int) []lb.Answer {
			return slices.Repeat([]lb.Answer{{Status: http.StatusOK}}, n)
		}
	}},
	{"forgets its counts at each update", "counters", oneDeparts, watching(func(c capo.Cluster, tell func(*capo.Cluster)) {
		tell(nil)
		tell(&c)
	})},
	{"loses Events", "Events", allForbid, recording(func(event, recorder) {})},
	{"repeats Events", "Events", oneDeparts, recording(func(e event, record recorder) {
		record(e)
		record(e)
	})},
	{"never warns", "Events", allForbid, recording(func(e event, record recorder) {
		e.warning = false
		record(e)
	})},
	{"always warns", "no false Warning", nothingHappens, recording(func(e event, record recorder) {
		e.warning = true
		record(e)
	})},
	{"overlooks a pause", "pause", oneDepartsUnder(func(s *settings) { s.paused = true }), seeing(func(c *capo.Cluster) { c.Paused = false })},
	{"overlooks annotations", "observe", oneDepartsUnder(func(s *settings) { s.observe = true }), seeing(func(c *capo.Cluster) { c.Annotations = nil })},
	{"carries on without a Secret", "unusable Secret", swapFallsDueWhen(secretMissing), keepingCredentials},
	{"carries on when denied", "denied identity", swapFallsDueWhen(identityDenied), keepingCredentials},
	{"keeps changing its mind", "bounded", nothingHappens, func(c *collaborators) { c.source = fickle{c.source} }},
	{"panics once", "no panic", nothingHappens, func(c *collaborators) {
		var panicked atomic.Bool
		recording(func(e event, record recorder) {
			if record(e); !panicked.Swap(true) {
				panic("planted")
			}
		})(c)
	}},
	{"leaves monitors disabled", "one monitor", nothingHappens, sending(`"admin_state_up":true`, `"admin_state_up":false`)},
	{"does not know its scouts", "no scout left", nothingHappens, reading(lb.ScoutTag, "theirs")},
	{"drains a Machine that stays", "no drain left", nothingHappens, seeing(func(c *capo.Cluster) { c.Machines[0].Deleting = true })},
}

// watchBugs are played with the member watch.
var watchBugs = []bug{
	{"believes a cached answer", "only outliers", twoLoseEtcd, hearing("cp-1", lb.Answer{Status: http.StatusOK})},
	{"dawdles before putting back", "nobody stranded", oneRecoversAsTheRestLoseEtcd, delaying(`"backup":false`, 16*time.Second)},
	{"never sees a repair", "nobody left aside", oneLosesEtcdForAMinute, hearing("cp-0", lb.Answer{Status: http.StatusInternalServerError})},
	{"takes a dead amphora for a live one", "failover", driftAsTheAmphoraDies, func(c *collaborators) {
		for _, machine := range []string{"cp-0", "cp-1", "cp-2"} {
			hearing(machine, lb.Answer{Status: http.StatusOK})(c)
		}
	}},
	{"cannot put back when it observes", "nothing unminded", oneLosesEtcdThenObserve, sending(`"backup":false,"tags":[]`, `"backup":true,"tags":["`+lb.SetAsideTag+`"]`)},
	{"never sees a failure", "member Events", oneLosesEtcdForAMinute, hearing("cp-0", lb.Answer{Status: http.StatusOK})},
}

// ovnBugs are played on the provider that needs an update of the listener to put a member back.
var ovnBugs = []bug{
	{"dawdles before enabling", "never worse than the twin", oneRecoversAsTheRestLoseEtcd, delaying(lb.ReturningTag, 31*time.Second)},
	{"never refreshes the backends", "nobody stranded", oneRecoversAsTheRestLoseEtcd, neverRefreshing},
	{"takes an enable for a return", "every return ends", oneLosesEtcdForAMinute, neverRefreshing},
	{"never drops its tag", "every return ends", oneLosesEtcdForAMinute, sending(`"tags":[]`, `"tags":["`+lb.ReturningTag+`"]`)},
	{"never sees a repair on OVN", "nobody left aside", oneLosesEtcdForAMinute, hearing("cp-0", lb.Answer{Status: http.StatusInternalServerError})},
	{"never sees an update end", "no drain left", oneIsUpdated, seeing(func(c *capo.Cluster) { c.Machines[0].Updating = true })},
	{"disables twice", "safe disables", oneDeparts, repeating(`"admin_state_up":false`)},
	{"keeps enabling", "bounded", oneLosesEtcdForAMinute, reading(`"tags":[]`, `"tags":["`+lb.ReturningTag+`"]`)},
}

var neverRefreshing = sending(`{"listener":{"admin_state_up":true}}`, `{"listener":{}}`)

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, invariant := range invariants {
		if !slices.ContainsFunc(slices.Concat(bugs, watchBugs, ovnBugs), func(b bug) bool { return b.breaks == invariant.name }) {
			t.Errorf("no planted bug shows that %q can fail", invariant.name)
		}
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.expectCaught(t, staged(b.story)) })
	}
	for _, b := range watchBugs {
		t.Run(b.name, func(t *testing.T) { b.expectCaught(t, stagedWithWatch(b.story)) })
	}
	for _, b := range ovnBugs {
		t.Run(b.name, func(t *testing.T) { b.expectCaught(t, stagedOnOVN(b.story)) })
	}
}

func (b bug) expectCaught(t *testing.T, s scenario) {
	t.Parallel()
	if h := play(t, s); len(judge(h)) > 0 {
		t.Fatalf("the story broke %v with no bug planted\n%s", judge(h), h)
	}
	s.planted = b.plant
	h := play(t, s)
	err := judge(h)[b.breaks]
	if err == nil {
		t.Fatalf("%q never noticed\n%s", b.breaks, h)
	}
	t.Log(err)
}

// The judge gives each counter a range. This shows that in a plain history it allows just one value.
func TestEveryMiscountIsCaught(t *testing.T) {
	h := play(t, staged(func(w *world) {
		oneDeparts(w)
		time.Sleep(time.Minute)
		allForbid(w)
	}))
	expectMiscountsCaught(t, h, "fail_opens_total", "monitor_replacements_total succeeded", "monitor_replacements_total rolled_back",
		"monitor_replacements_total failed", "member_drains_total succeeded", "member_drains_total failed")
	h = play(t, stagedWithWatch(oneLosesEtcdForAMinute))
	expectMiscountsCaught(t, h, "members_set_aside_total succeeded", "members_set_aside_total failed")
}

func expectMiscountsCaught(t *testing.T, h *history, counters ...string) {
	if err := countersMatch(h); err != nil {
		t.Fatalf("%v\n%s", err, h)
	}
	for _, name := range counters {
		for _, off := range []int{-1, 1} {
			h.counters[name] += off
			if countersMatch(h) == nil {
				t.Errorf("%s is off by %d, unnoticed\n%s", name, off, h)
			}
			h.counters[name] -= off
		}
	}
}
