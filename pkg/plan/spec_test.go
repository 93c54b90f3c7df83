package plan

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func custody(s lb.Spec, c lb.Custody) edit {
	return several(spec(s), timing(s.Timing), func(in *Input) { in.Cluster.Custody = c })
}

func orphaned(t lb.Timing) edit {
	return custody(lb.Spec{Timing: t, Owner: "an unrecorded manager"}, lb.Custody{Orphaned: true})
}

var (
	slower   = lb.Timing{Delay: 7, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
	ourSpec  = spec(lb.Spec{Timing: wanted, Ours: true})
	adopted  = custody(lb.Spec{Timing: wanted, Ours: true, Owner: "flux"}, lb.Custody{Adopted: true})
	fromCopy = custody(lb.Spec{Timing: wanted, Owner: "velero"}, lb.Custody{Adopted: true})
)

func TestWhoseTheTimingsAre(t *testing.T) {
	const recordsThem = "update-pool [applied monitor original passed]"
	check(t, []row{
		{"they are recorded before they are applied", given(timing(capo), spec(lb.Spec{Timing: capo})), "act MonitorDrifted: " + recordsThem},
		{"those of an earlier release are recorded", given(ourSpec), "act InSync: " + recordsThem},
		{"once", given(ourSpec, step), "settled InSync"},
		{"but not on a cloud where changes fail", given(ourSpec, isSuspended), "settled InSync"},

		{"ours, with their manager lost", given(applied(wanted), orphaned(wanted)), "settled InSync"},
		{"are still ours to change", given(applied(slower), orphaned(slower), step), "act MonitorDrifted: apply-spec"},
		{"somebody else's are not", given(applied(wanted), orphaned(slower)), "settled TimingsOwned"},

		{"Git adopts them, and the record goes first", given(applied(wanted), adopted), "act TimingsAdopted: update-pool [monitor original passed]"},
		{"then our claim", given(applied(wanted), adopted, step), "act TimingsAdopted: release-spec"},
		{"and they stay as they are", given(applied(wanted), adopted, step, step), "settled InSync"},
		{"with one field taken we keep the rest", given(applied(wanted), spec(lb.Spec{Timing: wanted, Ours: true, Owner: "flux"})), "settled InSync"},
		{"Git takes them by force", given(applied(slower), fromCopy), "act TimingsAdopted: update-pool [monitor original passed]"},
		{"a copy from a backup is no adoption", given(applied(wanted), fromCopy), "settled InSync"},
	}, tuned)
}

func TestRestoreIsTrue(t *testing.T) {
	const untags = "act Restored: update-pool []"
	check(t, []row{
		{"an earlier release's are recorded first", given(ourSpec), "act InSync: update-pool [applied original]"},
		{"ours, with their manager lost", given(applied(wanted), orphaned(wanted)), "act Restoring: release-spec"},
		{"the ones before the last", given(applied(wanted, slower), orphaned(slower)), "act Restoring: release-spec"},
		{"the record stays until Octavia has the original", given(applied(wanted), orphaned(wanted), step), "wait WaitingForCAPO"},
		{"and then goes", given(applied(wanted), spec(lb.Spec{Timing: capo}), timing(capo)), untags},

		{"ours, under a backup tool's name", given(applied(wanted), fromCopy), "blocked TimingsLeft"},
		{"some of ours, beside one that Git has changed", given(applied(wanted), custody(lb.Spec{Timing: slower, Owner: "flux"}, lb.Custody{PartlyOrphaned: true})), "blocked TimingsLeft"},
		{"only that one", given(applied(wanted), custody(lb.Spec{Timing: slower, Owner: "flux"}, lb.Custody{})), untags},
		{"nobody's, with no record", given(orphaned(wanted)), "blocked TimingsLeft"},
		{"nobody's, as they were before us", given(was(original{settings: lb.Settings{Probe: tcp, Timing: slower}}), orphaned(slower)), untags},
		{"ours, with no way to the spec", given(applied(wanted), timing(capo)), "blocked TimingsLeft"},
		{"Git's, once it has adopted them", given(applied(wanted), adopted, step, step), untags},
	}, recorded, restoring)
}

func TestAnEarlierReleasesClusterIsInSync(t *testing.T) {
	if preview := Foresee(input(tuned, ourSpec), nil); len(preview.Steps) > 0 || preview.Final.Reason != lb.InSync {
		t.Errorf("got %+v", preview)
	}
}

func TestOtherPortsAreNamed(t *testing.T) {
	twoMore := func(in *Input) { in.Snapshot.OtherPorts = []int{9443, 8132} }
	d := Decide(input(recorded, applied(wanted), spec(lb.Spec{Timing: capo}), twoMore))
	if !strings.HasSuffix(d.Message, "which CAPO also gives to the ports 8132, 9443") {
		t.Errorf("got %q", d.Message)
	}
}

func TestAMachineThatIsUpdatedInPlace(t *testing.T) {
	updating := func(on bool) edit { return func(in *Input) { in.Cluster.Machines[0].Updating = on } }
	all := func(in *Input) { in.Cluster.Machines[1].Updating, in.Cluster.Machines[2].Updating = true, true }
	check(t, []row{
		{"is drained", given(updating(true)), "act MachineUpdating: update-member a backup=true disabled=false [lbhealth/v1/drained]"},
		{"for as long as that lasts", given(updating(true), step, newPass), "settled InSync"},
		{"and is then put back", given(updating(true), step, newPass, updating(false)), "act DrainUndone: update-member a backup=false disabled=false []"},
		{"but not if all are updated at once", given(updating(true), all), "settled InSync"},
	}, tuned, wantDrain, allReady)
}
