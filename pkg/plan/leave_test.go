package plan_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// untilDone takes steps until none is due, and fails if that leaves work unfinished.
func untilDone(t *testing.T, in *World) {
	t.Helper()
	for range 20 {
		if d := Next(in); d.Kind != rule.Acting {
			if in.State.UnsafeToExit(in.Input) && in.Leaving || d.Kind != rule.Settled && d.Kind != rule.Paused {
				t.Fatalf("it ends on %s: %s", Brief(d), d.Message)
			}
			return
		}
		Step(in)
	}
	t.Fatal("it does not end")
}

func TestLeavingAtAnyPointOfATrialLeavesNothingOfIt(t *testing.T) {
	carriedOut := func(in *World) { plan.ApplySpec(&in.Input) }
	online := Members(lb.Online, lb.Online, lb.Online)
	for name, trial := range map[string][]Edit{
		"without a spec": {OneScoutSent, Scouts(lb.Draining), Step, Step, Step, Step, online, Step, Observe, ScoutsPass, Step, Step, Step},
		"with one": {
			Several(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming}), Preflighted(200)), Step, Step, carriedOut,
			Step, Step, Step, online, Step, Observe, ScoutsPass, Step, Step, carriedOut, Step,
		},
	} {
		for n := 1; n <= len(trial); n++ {
			in := NewWorld(Several(trial[:n]...), NewReconcile, Leaving)
			untilDone(t, in)
			pool, spec := in.Snapshot.Pool, in.Cluster.Spec
			if record.InTrial(pool) || len(pool.Scouts) > 0 || !pool.Monitor.Working() || pool.Monitor.Timing == TrialTiming || spec != nil && spec.Timing == TrialTiming {
				t.Errorf("%s, after %d: left %s, %d scouts, the spec %+v and the tags %q", name, n, pool.Monitor, len(pool.Scouts), spec, pool.Tags)
			}
		}
	}
}

func TestAPauseEndsTrialTimingsWithoutCAPO(t *testing.T) {
	in := NewWorld(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming}), Preflighted(200), Step, Step, Timing(TrialTiming), ScoutsSent, IsPaused, ScoutsPass)
	untilDone(t, in)
	if pool := in.Snapshot.Pool; pool.Monitor.Timing != WantedTiming || in.Cluster.Spec.Timing != WantedTiming || len(pool.Scouts) > 0 {
		t.Errorf("left %s, %d scouts and the spec %+v", pool.Monitor, len(pool.Scouts), in.Cluster.Spec)
	}
}

func TestWhatLeavingTakesBack(t *testing.T) {
	const nothing = "settled Restored"
	updating := func(in *World) { in.Cluster.Machines[0].Updating = true }
	Check(t, []Row{
		{"nothing at rest", Given(Leaving), nothing},
		{"no drift", Given(Timing(CAPOTiming), Leaving), nothing},
		{"a member that is set aside", Given(KeptAside, Leaving), PutBack},
		{"again, if that is lost", Given(KeptAside, Leaving, InVain(1, ErrLost), NewReconcile), "wait Changing"},
		{"soon", Given(KeptAside, Leaving, InVain(1, ErrLost), NewReconcile, After(3*time.Second)), PutBack},
		{"the drain of a Machine that is updated", Given(Drained(false), updating, Leaving), "act MemberPutBack" + PutsABack},
		{"not of one that is deleted", Given(Drained(false), MachineDeleting(0), Leaving), nothing},
		{"a withdrawal's record", Given(AllFail, InVain(1, ErrLost), Step, Step, NewReconcile, Leaving), "act FailedOpen: update-pool [monitor original passed rejected]"},
	}, Tuned)
}
