package rotation_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// otherPort adds a pool whose members are in these states.
func otherPort(states ...lb.Health) Edit {
	return func(in *World) {
		pool := lb.Pool{ID: "other", Name: "join"}
		for i, state := range states {
			id := string(rune('a' + i))
			pool.Members = append(pool.Members, lb.Member{ID: "other-" + id, Name: "join-" + id, Provisioning: lb.Active, Health: state})
		}
		in.Snapshot.OtherPools = []lb.Pool{pool}
	}
}

func TestOtherPortsFollowTheAPIPort(t *testing.T) {
	const (
		drains   = "act MemberDrained: update-member other-a backup=true disabled=false [lbhealth/v1/drained]"
		putsBack = "act MemberPutBack: update-member other-a backup=false disabled=false []"
	)
	updating := func(is bool) Edit { return func(in *World) { in.Cluster.Machines[0].Updating = is } }
	apiMemberGoes := func(in *World) { in.Snapshot.Pool.Members = slices.Clone(in.Snapshot.Pool.Members[1:]) }
	allOnline := otherPort(lb.Online, lb.Online, lb.Online)
	apiDrained := Several(Tuned, WantDrain, AllReady, allOnline, updating(true), Step)
	bothDrained := Several(apiDrained, Step, NewReconcile)
	Check(t, []Row{
		{"after the API port", Given(apiDrained), drains},
		{"once", Given(bothDrained), AtRest},
		{"not without it", Given(Tuned, WantDrain, allOnline, Members(lb.Online, lb.Down, lb.Down), updating(true)), AtRest},
		{"nor the last member that listens there", Given(apiDrained, otherPort(lb.Online, lb.Down, lb.Down)), AtRest},
		{"nor in a pause", Given(apiDrained, IsPaused), "paused ClusterPaused"},
		{"a write that does not take waits", Given(apiDrained, InVain(1, nil)), AtRest},
		{"and is repeated", Given(apiDrained, InVain(1, nil), After(3*time.Second)), drains},

		{"back after the API port", Given(bothDrained, updating(false), Step), putsBack},
		{"also for a new process", Given(bothDrained, updating(false), Step, Restarted), putsBack},
		{"for one that stops", Given(bothDrained, Leaving, Step), putsBack},
		{"and for a restore", Given(bothDrained, apiMemberGoes, Restoring), putsBack},
		{"but not while CAPO removes them", Given(bothDrained, apiMemberGoes), AtRest},
	})
}

func TestAProcessDoesNotStopBetweenThePorts(t *testing.T) {
	in := NewWorld(Tuned, WantDrain, AllReady, otherPort(lb.Online, lb.Online), func(in *World) { in.Cluster.Machines[0].Updating = true }, Step, Step, NewReconcile, Leaving)
	for step, want := range []bool{true, true, false} {
		if Observe(in); in.State.UnsafeToExit(in.Input) != want {
			t.Fatalf("after %d put-backs, it is unsafe to exit: %t", step, !want)
		}
		if want {
			Step(in)
		}
	}
}
