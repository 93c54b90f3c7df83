package rotation_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestADrainsBackOffForgetsOldUndos(t *testing.T) {
	in := NewWorld(Tuned, WantDrain, AllReady)
	for range 8 {
		for _, updating := range []bool{true, false} {
			in.Cluster.Machines[0].Updating = updating
			Several(NewReconcile, Step, After(2*time.Minute))(in)
		}
		in.Now = in.Now.Add(7 * 24 * time.Hour)
	}
	for _, updating := range []bool{true, false} {
		in.Cluster.Machines[0].Updating = updating
		Several(NewReconcile, Step, After(time.Minute))(in)
	}
	Several(NewReconcile, MachineDeleting(0))(in)
	if d := Next(in); Brief(d) != DrainsA {
		t.Errorf("a minute after the ninth weekly update: %s", Brief(d))
	}
}

func TestWhichMemberIsDrained(t *testing.T) {
	const disables = "act MemberDrained: update-member a backup=false disabled=true [lbhealth/v1/drained]"
	member := func(change func(*lb.Member)) Edit { return func(in *World) { change(&in.Snapshot.Pool.Members[0]) } }
	Check(t, []Row{
		{"amphora makes a backup", nil, DrainsA},
		{"but not of the last healthy member", Given(Members(lb.Online, lb.Down, lb.Down)), AtRest},
		{"and keeps its tags", Given(member(func(m *lb.Member) { m.Tags = []string{"capo"} })), strings.Replace(DrainsA, "[", "[capo ", 1)},
		{"OVN disables", Given(onOVN, Members(lb.Online, lb.Down)), disables},
		{"only while another is healthy", Given(onOVN, Members(lb.Online, lb.Down, lb.NoMonitor)), AtRest},
		{"and staying", Given(onOVN, Members(lb.Online, lb.Down), MachineDeleting(2)), AtRest},
		{"a machine that stays", Given(func(in *World) { in.Cluster.Machines[0].Deleting = false }), AtRest},
		{"a machine with no member", Given(member(func(m *lb.Member) { m.Name = "api-successor" })), AtRest},
		{"a cluster that is being deleted", Given(IsDeleting), "paused ClusterDeleting"},
		{"drained already", Given(Drained(false)), AtRest},
		{"somebody else's backup", Given(member(func(m *lb.Member) { m.Backup = true })), AtRest},
		{"disabled by somebody else", Given(member(func(m *lb.Member) { m.Disabled = true })), AtRest},
	}, Tuned, WantDrain, AllReady, MachineDeleting(0))
}

func TestADrainNeedsAStayingMemberThatServes(t *testing.T) {
	const waits = "wait ControlPlaneRolling"
	Check(t, []Row{
		{"the probe vouches for one", Given(Tuned), DrainsA},
		{"or for none", Given(Tuned, Members(lb.Online, lb.Down, lb.Down)), "settled InSync"},
		{"its word is stale", Given(Tuned, Endpoint(From("a", 200), From("b", 500), From("c", 500))), "settled InSync"},
		{"one sick neighbour", Given(Tuned, Endpoint(From("a", 200), From("b", 500), From("c", 200))), DrainsA},
		{"dead neighbours, whose connections HAProxy passes on", Given(Tuned, Endpoint(From("a", 200), From("b", 200)), Endpoint(From("a", 200))), "settled InSync"},

		{"TCP vouches for nobody", nil, waits},
		{"but the endpoint does", Given(Endpoint(From("a", 200), From("b", 200), TimedOut)), DrainsA},
		{"whatever the Machines say", Given(AllReady, Endpoint(From("a", 200), TimedOut, TimedOut)), waits},
		{"one certificate, and no failure", Given(Endpoint(From("x", 200))), DrainsA},
		{"one certificate, and a failure", Given(Endpoint(From("x", 200), From("x", 200), From("x", 500))), waits},
		{"a sticky pool may show only the one that leaves", Given(Sticky, Endpoint(From("a", 200))), waits},
		{"so its Machines have to tell", Given(Sticky, AllReady, Endpoint(From("a", 500))), DrainsA},
		{"401 says nothing of health", Given(Endpoint(From("a", 401), From("b", 401))), waits},
		{"unless the Machine is ready", Given(AllReady, Endpoint(From("a", 401), From("b", 401))), DrainsA},
		{"with no route, the Machines decide", Given(AllReady, Endpoint(TimedOut)), DrainsA},
		{"the watch shows that there is one", Given(AllReady, Endpoint(TimedOut), func(in *World) {
			in.State.History.Endpoint.RecordVerdicts(&verdict.Report{HasRoute: true})
		}), waits},
		{"as does a server that accepts and hangs", Given(AllReady, Observe, Endpoint(lb.Answer{Failure: lb.NoAnswer, Peer: VIP})), waits},
		{"but not just after a withdrawal", Given(AllReady, Rejected(record.PoolEmptied, "m0", 1)), "declined FailedOpen"},

		{"not in a pause", Given(Tuned, IsPaused), "paused ClusterPaused"},
		{"nor with the safety rules alone", Given(Tuned, SafetyOnly), "settled InSync"},
		{"nor while a member is pending", Given(Tuned, MemberPending), "wait Changing"},
		{"a halted roll-out does not matter", Given(Tuned, IsSuspended), DrainsA},
		{"a drain that ended in ERROR is repeated", Given(Tuned, Drained(false), MemberError), DrainsA},
	}, WantDrain, MachineDeleting(0), IsRolling)
}

func TestADrainIsUndone(t *testing.T) {
	const unsafe = "act MemberPutBack" + PutsABack + " !"
	Check(t, []Row{
		{"not while a staying member passes", Given(Tuned, Members(lb.Online, lb.Down)), "settled InSync"},
		{"when none does", Given(Tuned, Members(lb.Online, lb.Down, lb.Down)), unsafe},
		{"in a pause too", Given(Tuned, Members(lb.Online, lb.Down, lb.Down), IsPaused), unsafe},
		{"and with the safety rules alone", Given(Tuned, Members(lb.Online, lb.Down, lb.Down), SafetyOnly), unsafe},
		{"when the others leave too", Given(Tuned, MachineDeleting(1), MachineDeleting(2)), unsafe},
		{"under TCP, when nothing is served", Given(AllReady, Endpoint(From("b", 500), TimedOut)), unsafe},
		{"but not while something is", Given(Endpoint(From("b", 200), TimedOut)), "wait ControlPlaneRolling"},
		{"on OVN, when the others are down", Given(OVN, Drained(true), Members(lb.Offline, lb.Down, lb.Down)), strings.Replace(unsafe, "[]", "["+lb.ReturningTag+"]", 1)},

		{"before failing open", Given(Tuned, AllFail), unsafe},
		{"which an undo that fails does not hold up", Given(Tuned, AllFail, InVain(1, ErrLost)), Opens(lb.FailedOpen)},
		{"before a return to TCP at leisure", Given(Tuned, WantTCP, Preflighted(), Step), "act MemberPutBack" + PutsABack},
		{"and not done again meanwhile", Given(Tuned, WantTCP, Preflighted(), Step, Step, NewReconcile, Preflighted()), "act Changing: delete-monitor"},

		{"when its Machine stays after all", Given(Tuned, func(in *World) { in.Cluster.Machines[0].Deleting = false }), "act MemberPutBack" + PutsABack},
		{"not when its Machine is gone", Given(Tuned, func(in *World) { in.Cluster.Machines = in.Cluster.Machines[1:] }), "settled InSync"},
		{"when draining is turned off", Given(Tuned, func(in *World) { in.Want.Drain = false }), "act MemberPutBack" + PutsABack},
		{"again, if that ended in ERROR", Given(Tuned, Members(lb.Online, lb.Down, lb.Down), Step, MemberError, NewReconcile, After(5*time.Second)), unsafe},
	}, WantDrain, MachineDeleting(0), IsRolling, Drained(false))
}

func TestDrainsBackOff(t *testing.T) {
	in := NewWorld(Tuned, WantDrain, MachineDeleting(0))
	var waits []time.Duration
	for range 12 {
		InVain(1, ErrLost)(in)
		d := Next(in)
		waits = append(waits, d.After)
		Several(After(d.After), NewReconcile)(in)
	}
	if waits[0] != 500*time.Millisecond || waits[3] != 4*time.Second || waits[11] != 5*time.Minute {
		t.Errorf("a failing drain is repeated after %v", waits)
	}
	if d := Decide(NewWorld(Tuned, WantDrain, MachineDeleting(0), InVain(1, lb.ErrRefused))); d.After != time.Hour {
		t.Errorf("a refused drain is repeated after %s", d.After)
	}
	sick, well := Members(lb.Online, lb.Down, lb.Down), Members(lb.Online, lb.Online, lb.Online)
	flap := Several(Step, sick, NewReconcile, Step, well, NewReconcile)
	Check(t, []Row{
		{"a member that was put back stays", Given(flap, After(29*time.Second)), "settled InSync"},
		{"for half a minute", Given(flap, After(30*time.Second)), DrainsA},
		{"and then for longer", Given(flap, After(30*time.Second), flap, After(59*time.Second)), "settled InSync"},
	}, Tuned, WantDrain, MachineDeleting(0))
}

func TestAMachineThatIsUpdatedInPlace(t *testing.T) {
	updating := func(on bool) Edit { return func(in *World) { in.Cluster.Machines[0].Updating = on } }
	all := func(in *World) { in.Cluster.Machines[1].Updating, in.Cluster.Machines[2].Updating = true, true }
	Check(t, []Row{
		{"is drained", Given(updating(true)), "act MemberDrained: update-member a backup=true disabled=false [lbhealth/v1/drained]"},
		{"for as long as that lasts", Given(updating(true), Step, NewReconcile), "settled InSync"},
		{"and is then put back", Given(updating(true), Step, NewReconcile, updating(false)), "act MemberPutBack: update-member a backup=false disabled=false []"},
		{"but not if all are updated at once", Given(updating(true), all), "settled InSync"},
	}, Tuned, WantDrain, AllReady)
}
