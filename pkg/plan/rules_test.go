package plan

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

func nameOf(r rule) string {
	name := runtime.FuncForPC(reflect.ValueOf(r).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}

// try returns what a rule decides when it runs out of turn.
func try(r rule, in Input) (decision string) {
	defer func() {
		if recover() != nil {
			decision = "a panic"
		}
	}()
	if d := r(newSituation(in)); d != nil {
		return brief(*d)
	}
	return ""
}

// TestOrder holds each order that rules.go and swap.go state, with a case in which both rules decide, and differently.
func TestOrder(t *testing.T) {
	enforcing := slices.Concat(safetyRules, tuningRules)
	leftPool := func(in *Input) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }
	departing := several(wantDrain, machineDeleting(0))
	owing := several(tuned, members(lb.Down), func(in *Input) {
		owed := recall(in.Snapshot.Pool.Tags).reject(atNoon(time.Minute), readyz, lb.FailedOpen, "m0")
		in.Progress.owed = &owed
	})
	ours := spec(lb.Spec{Timing: wanted, Ours: true})
	for _, tc := range []struct {
		rules         []rule
		first, second rule
		given         []edit
	}{
		{enforcing, leftPending, busy, given(ovn, leftPool)},
		{enforcing, patienceUndone, busy, given(scouting3, timing(wanted), pending)},
		{enforcing, busy, monitorMissing, given(pending, noMonitor)},
		{enforcing, monitorMissing, wrongTiming, given(noMonitor)},
		{enforcing, drainUnsafe, trialUnfinished, given(trying, drained(false), machineDeleting(1), machineDeleting(2))},
		{enforcing, outlierKeptOut, trialUnfinished, given(tuned, keptAside, trying, seen())},
		{enforcing, trialUnfinished, poolEmptied, given(trying, allFail)},
		{enforcing, probeRefused, poolEmptied, given(tuned, allFail, seen(verdict.Refusing))},
		{enforcing, memberDeparting, outlierInRotation, given(tuned, departing, outlier)},
		{enforcing, outlierInRotation, wrongTiming, given(tuned, outlier, timing(capo), ours)},
		{enforcing, poolEmptied, withdrawalUnrecorded, given(owing, allFail)},
		{enforcing, poolEmptied, paused, given(tuned, allFail, isPaused)},
		{enforcing, paused, drainNeedless, given(tuned, drained(false), isPaused)},
		{enforcing, broken, drainNeedless, given(tuned, drained(false), balancerError)},
		{enforcing, stalled, poolInError, given(tuned, stalls(time.Hour))},
		{enforcing, memberDeparting, unreadable, given(tuned, departing, laterTag)},
		{enforcing, memberDeparting, wrongTiming, given(tuned, departing, timing(capo), ours)},
		{enforcing, unreadable, poolInError, given(tuned, laterTag, poolError)},
		{enforcing, probeUnsafe, wrongTiming, given(tuned, isHardened, only200, timing(capo), ours)},
		{enforcing, scoutsLeftAfterTimings, swapDue, given(strayScout)},
		{enforcing, swapDue, wrongTiming, given(timing(capo))},
		{enforcing, wrongTiming, wrongProbe, given(timing(capo), ours)},
		{enforcing, wrongAlgorithm, wrongProbe, given(wantLeastConnected, isHardened, only200)},

		{enforcing, everyServerFails, outlierKeptOut, given(tuned, keptAside, allUnready)},
		{enforcing, leftoversInPause, paused, given(scouting3, scoutsPass, step, isPaused)},
		{enforcing, tooFewCodes, wrongTiming, given(tuned, expecting("200"), timing(capo), ours)},
		{enforcing, canaryAwaited, scoutsLeftAfterTimings, given(canarySent)},
		{enforcing, keptOutAwaited, wrongProbe, given(keptOut, newPass, api(24))},
		{restoreRules, stillWidened, timingNotRestored, given(was(original{settings: lb.Settings{Probe: readyz, Timing: wanted}}), probe(readyz), widened, restoring)},
		{restoreRules, untouched, poolEmptied, given(restoring, probe(readyz), allFail)},
		{restoreRules, scoutingAbandoned, scoutsLeft, given(scouting3, restoring)},
		{restoreRules, scoutsLeft, probeNotRestored, given(restoring, tuned, strayScout)},
		{restoreRules, probeNotRestored, timingNotRestored, given(restoring, tuned, ours)},
		{restoreRules, timingNotRestored, poolNotRestored, given(restoring, recorded)},
		{restoreRules, tagsNotHandedOver, poolNotRestored, given(restoring, recorded, timing(capo), carried("team"))},

		{swapObstacles, refusalSeen, probeRecentlyRejected, given(rejected(lb.FailedOpen, "m0", 1), seen(verdict.Refusing))},
		{swapObstacles, membersUnjudged, tooFewMembers, given(members(lb.NoMonitor, lb.NoMonitor))},
		{swapObstacles, tooFewMembers, notOurTurn, given(members(lb.Down, lb.Down), turn(Queued))},
		{swapObstacles, membersUnreached, notOurTurn, given(reaching(200, "a"), turn(Queued))},
		{swapObstacles, notOurTurn, preflightNotRun, given(turn(Queued))},
		{swapObstacles, preflightNotRun, overQuota, nil},
	} {
		first, second := nameOf(tc.first), nameOf(tc.second)
		t.Run(first+" before "+second, func(t *testing.T) {
			position := func(name string) int {
				return slices.IndexFunc(tc.rules, func(r rule) bool { return nameOf(r) == name })
			}
			if i, j := position(first), position(second); i < 0 || i >= j {
				t.Errorf("they are at %d and %d", i, j)
			}
			in := input(tc.given...)
			if a, b := try(tc.first, in), try(tc.second, in); a == "" || b == "" || a == b {
				t.Errorf("the case shows nothing: they decide %q and %q", a, b)
			}
		})
	}
}
