package plan

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// untilDone takes steps until none is due, and fails if that leaves work unfinished.
func untilDone(t *testing.T, in *Input) {
	t.Helper()
	for range 20 {
		if d := next(in); d.Verdict != Act {
			if Unfinished(*in) && in.Leaving || d.Verdict != Settled {
				t.Fatalf("it ends on %s: %s", brief(d), d.Message)
			}
			return
		}
		step(in)
	}
	t.Fatal("it does not end")
}

func TestLeavingAtAnyPointOfATrialLeavesNothingOfIt(t *testing.T) {
	carriedOut := func(in *Input) { carryOutSpec(in) }
	online := members(lb.Online, lb.Online, lb.Online)
	for name, trial := range map[string][]edit{
		"without a spec": {canarySent, scouts(lb.Draining), step, step, step, step, online, step, observe, scoutsPass, step, step, step},
		"with one": {
			several(timing(capo), spec(lb.Spec{Timing: capo}), preflighted(200)), step, step, carriedOut,
			step, step, step, online, step, observe, scoutsPass, step, step, carriedOut, step,
		},
	} {
		for n := 1; n <= len(trial); n++ {
			in := input(several(trial[:n]...), newPass, leaving)
			untilDone(t, &in)
			pool, spec := in.Snapshot.Pool, in.Cluster.Spec
			if InTrial(pool) || len(pool.Scouts) > 0 || !pool.Monitor.Working() || pool.Monitor.Timing == patient || spec != nil && spec.Timing == patient {
				t.Errorf("%s, after %d: left %s, %d scouts, the spec %+v and the tags %q", name, n, pool.Monitor, len(pool.Scouts), spec, pool.Tags)
			}
		}
	}
}

func TestAPauseEndsPatientTimingsWithoutCAPO(t *testing.T) {
	in := input(timing(capo), spec(lb.Spec{Timing: capo}), preflighted(200), step, step, timing(patient), scouting3, isPaused, scoutsPass)
	untilDone(t, &in)
	if pool := in.Snapshot.Pool; pool.Monitor.Timing != wanted || in.Cluster.Spec.Timing != wanted || len(pool.Scouts) > 0 {
		t.Errorf("left %s, %d scouts and the spec %+v", pool.Monitor, len(pool.Scouts), in.Cluster.Spec)
	}
}

func TestWhatLeavingTakesBack(t *testing.T) {
	const nothing = "settled Restored"
	updating := func(in *Input) { in.Cluster.Machines[0].Updating = true }
	check(t, []row{
		{"nothing at rest", given(leaving), nothing},
		{"no drift", given(timing(capo), leaving), nothing},
		{"a member that is set aside", given(keptAside, leaving), putBack},
		{"again, if that is lost", given(keptAside, leaving, vainly(1, errLost), newPass), "wait WaitingForPutBack"},
		{"soon", given(keptAside, leaving, vainly(1, errLost), newPass, after(3*time.Second)), putBack},
		{"the drain of a Machine that is updated", given(drained(false), updating, leaving), "act DrainUndone" + putsABack},
		{"not of one that is deleted", given(drained(false), machineDeleting(0), leaving), nothing},
		{"a withdrawal's record", given(allFail, vainly(1, errLost), step, step, newPass, leaving), "act FailedOpen: update-pool [monitor original passed rejected]"},
	}, tuned)
}
