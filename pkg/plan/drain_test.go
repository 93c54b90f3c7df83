package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestDrain(t *testing.T) {
	const (
		nothing  = "settled "
		backup   = "act MachineDeleting: update-member a backup=true disabled=false [lbhealth/v1/drained] !"
		disabled = "act MachineDeleting: update-member a backup=false disabled=true [lbhealth/v1/drained] !"
	)
	member := func(change func(*lb.Member)) edit { return func(in *Input) { change(&in.Snapshot.Pool.Members[0]) } }
	for _, r := range []row{
		{"amphora makes a backup", nil, backup},
		{"but not of the last healthy member", given(members(lb.Online, lb.Down, lb.Down)), nothing},
		{"and keeps its tags", given(member(func(m *lb.Member) { m.Tags = []string{"capo"} })),
			"act MachineDeleting: update-member a backup=true disabled=false [capo lbhealth/v1/drained] !"},
		{"OVN disables", given(ovn, members(lb.Online, lb.Down)), disabled},
		{"only while another is healthy", given(ovn, members(lb.Online, lb.Down, lb.NoMonitor)), nothing},
		{"and staying", given(ovn, members(lb.Online, lb.Down), machineDeleting(2)), nothing},
		{"a machine that stays", given(func(in *Input) { in.Cluster.Machines[0].Deleting = false }), nothing},
		{"a machine with no member", given(member(func(m *lb.Member) { m.Name = "api-successor" })), nothing},
		{"a cluster that is being deleted", given(isDeleting), nothing},
		{"a pause or a move", given(isPaused), nothing},
		{"drained already", given(drained(false)), nothing},
		{"somebody else's backup", given(member(func(m *lb.Member) { m.Backup = true })), nothing},
		{"disabled by somebody else", given(member(func(m *lb.Member) { m.Disabled = true })), nothing},
	} {
		in := input(machineDeleting(0), several(r.given...))
		if got := brief(Drain(in.Snapshot.Pool, in.Want.Model, in.Cluster, in.Cluster.Machines[0])); got != r.want {
			t.Errorf("%s:\ngot  %s\nwant %s", r.name, got, r.want)
		}
	}
}

const (
	drainsA   = "act MachineDeleting: update-member a backup=true disabled=false [lbhealth/v1/drained]"
	putsABack = ": update-member a backup=false disabled=false []"
)

func TestADrainNeedsAStayingMemberThatServes(t *testing.T) {
	const waits = "wait ControlPlaneRolling"
	check(t, []row{
		{"the probe vouches for one", given(tuned), drainsA},
		{"or for none", given(tuned, members(lb.Online, lb.Down, lb.Down)), "settled InSync"},
		{"its word is stale", given(tuned, endpoint(from("a", 200), from("b", 500), from("c", 500))), "settled InSync"},
		{"one sick neighbour", given(tuned, endpoint(from("a", 200), from("b", 500), from("c", 200))), drainsA},
		{"dead neighbours, whose connections HAProxy passes on", given(tuned, endpoint(from("a", 200), from("b", 200)), endpoint(from("a", 200))), "settled InSync"},

		{"TCP vouches for nobody", nil, waits},
		{"but the endpoint does", given(endpoint(from("a", 200), from("b", 200), timedOut)), drainsA},
		{"whatever the Machines say", given(allReady, endpoint(from("a", 200), timedOut, timedOut)), waits},
		{"one certificate, and no failure", given(endpoint(from("x", 200))), drainsA},
		{"one certificate, and a failure", given(endpoint(from("x", 200), from("x", 200), from("x", 500))), waits},
		{"a sticky pool may show only the one that leaves", given(sticky, endpoint(from("a", 200))), waits},
		{"so its Machines have to tell", given(sticky, allReady, endpoint(from("a", 500))), drainsA},
		{"401 says nothing of health", given(endpoint(from("a", 401), from("b", 401))), waits},
		{"unless the Machine is ready", given(allReady, endpoint(from("a", 401), from("b", 401))), drainsA},
		{"with no route, the Machines decide", given(allReady, endpoint(timedOut)), drainsA},
		{"but not just after a withdrawal", given(allReady, rejected(lb.FailedOpen, "m0", 1)), "declined FailedOpen"},

		{"not in a pause", given(tuned, isPaused), "settled ClusterPaused"},
		{"nor with the safety rules alone", given(tuned, safetyOnly), "settled InSync"},
		{"nor while a member is pending", given(tuned, memberPending), "wait LoadBalancerBusy"},
		{"a halted roll-out does not matter", given(tuned, isSuspended), drainsA},
		{"a drain that ended in ERROR is repeated", given(tuned, drained(false), memberError), drainsA},
	}, wantDrain, machineDeleting(0), isRolling)
}

func TestADrainIsUndone(t *testing.T) {
	const unsafe = "act LastMemberDrained" + putsABack + " !"
	check(t, []row{
		{"not while a staying member passes", given(tuned, members(lb.Online, lb.Down)), "settled InSync"},
		{"when none does", given(tuned, members(lb.Online, lb.Down, lb.Down)), unsafe},
		{"in a pause too", given(tuned, members(lb.Online, lb.Down, lb.Down), isPaused), unsafe},
		{"and with the safety rules alone", given(tuned, members(lb.Online, lb.Down, lb.Down), safetyOnly), unsafe},
		{"when the others leave too", given(tuned, machineDeleting(1), machineDeleting(2)), unsafe},
		{"under TCP, when nothing is served", given(allReady, endpoint(from("b", 500), timedOut)), unsafe},
		{"but not while something is", given(endpoint(from("b", 200), timedOut)), "wait ControlPlaneRolling"},
		{"on OVN, when the others are down", given(ovn, drained(true), members(lb.Offline, lb.Down, lb.Down)), strings.Replace(unsafe, "[]", "["+lb.ReturningTag+"]", 1)},

		{"before failing open", given(tuned, allFail), unsafe},
		{"which an undo that fails does not hold up", given(tuned, allFail, vainly(1, errLost)), opens(lb.FailedOpen)},
		{"before a return to TCP at leisure", given(tuned, wantTCP, preflighted(), step), "act DrainUndone" + putsABack},
		{"and not done again meanwhile", given(tuned, wantTCP, preflighted(), step, step, newPass, preflighted()), "act WrongProbe: delete-monitor"},

		{"when its Machine stays after all", given(tuned, func(in *Input) { in.Cluster.Machines[0].Deleting = false }), "act DrainUndone" + putsABack},
		{"not when its Machine is gone", given(tuned, func(in *Input) { in.Cluster.Machines = in.Cluster.Machines[1:] }), "settled InSync"},
		{"when draining is turned off", given(tuned, func(in *Input) { in.Want.Drain = false }), "act DrainUndone" + putsABack},
		{"again, if that ended in ERROR", given(tuned, members(lb.Online, lb.Down, lb.Down), step, memberError, newPass, after(5*time.Second)), unsafe},
	}, wantDrain, machineDeleting(0), isRolling, drained(false))
}

func TestDrainsBackOff(t *testing.T) {
	in := input(tuned, wantDrain, machineDeleting(0))
	var waits []time.Duration
	for range 12 {
		vainly(1, errLost)(&in)
		d := next(&in)
		waits = append(waits, d.After)
		several(after(d.After), newPass)(&in)
	}
	if waits[0] != 500*time.Millisecond || waits[3] != 4*time.Second || waits[11] != 5*time.Minute {
		t.Errorf("a failing drain is repeated after %v", waits)
	}
	if d := Decide(input(tuned, wantDrain, machineDeleting(0), vainly(1, lb.ErrRefused))); d.After != time.Hour {
		t.Errorf("a refused drain is repeated after %s", d.After)
	}
	sick, well := members(lb.Online, lb.Down, lb.Down), members(lb.Online, lb.Online, lb.Online)
	flap := several(step, sick, newPass, step, well, newPass)
	check(t, []row{
		{"a member that was put back stays", given(flap, after(29*time.Second)), "settled InSync"},
		{"for half a minute", given(flap, after(30*time.Second)), drainsA},
		{"and then for longer", given(flap, after(30*time.Second), flap, after(59*time.Second)), "settled InSync"},
	}, tuned, wantDrain, machineDeleting(0))
}
