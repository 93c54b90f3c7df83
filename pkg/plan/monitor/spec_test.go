package monitor_test

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func custody(s lb.Spec, c lb.Custody) Edit {
	return Several(Spec(s), Timing(s.Timing), func(in *World) { in.Cluster.Custody = c })
}

func orphaned(t lb.Timing) Edit {
	return custody(lb.Spec{Timing: t, Owner: "an unrecorded manager"}, lb.Custody{Orphaned: true})
}

var (
	slower   = lb.Timing{Delay: 7, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
	ourSpec  = Spec(lb.Spec{Timing: WantedTiming, Ours: true})
	adopted  = custody(lb.Spec{Timing: WantedTiming, Ours: true, Owner: "flux"}, lb.Custody{Adopted: true})
	fromCopy = custody(lb.Spec{Timing: WantedTiming, Owner: "velero"}, lb.Custody{Adopted: true})
)

func TestWhoseTheTimingsAre(t *testing.T) {
	const recordsThem = "update-pool [applied monitor original passed]"
	Check(t, []Row{
		{"they are recorded before they are applied", Given(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming})), "act Changing: " + recordsThem},
		{"those of an earlier release are recorded", Given(ourSpec), "act InSync: " + recordsThem},
		{"once", Given(ourSpec, Step), "settled InSync"},
		{"but not on a cloud where changes fail", Given(ourSpec, IsSuspended), "settled InSync"},

		{"ours, with their manager lost", Given(Applied(WantedTiming), orphaned(WantedTiming)), "settled InSync"},
		{"are still ours to change", Given(Applied(slower), orphaned(slower), Step), "act Changing: apply-spec"},
		{"somebody else's are not", Given(Applied(WantedTiming), orphaned(slower)), "settled TimingsOwned"},

		{"Git adopts them, and the record goes first", Given(Applied(WantedTiming), adopted), "act Changing: update-pool [monitor original passed]"},
		{"then our claim", Given(Applied(WantedTiming), adopted, Step), "act Changing: release-spec"},
		{"and they stay as they are", Given(Applied(WantedTiming), adopted, Step, Step), "settled InSync"},
		{"with one field taken we keep the rest", Given(Applied(WantedTiming), Spec(lb.Spec{Timing: WantedTiming, Ours: true, Owner: "flux"})), "settled InSync"},
		{"Git takes them by force", Given(Applied(slower), fromCopy), "act Changing: update-pool [monitor original passed]"},
		{"a copy from a backup is no adoption", Given(Applied(WantedTiming), fromCopy), "settled InSync"},
	}, Tuned)
}

func TestRestoreIsTrue(t *testing.T) {
	const untags = "act Restored: update-pool []"
	Check(t, []Row{
		{"an earlier release's are recorded first", Given(ourSpec), "act InSync: update-pool [applied original]"},
		{"ours, with their manager lost", Given(Applied(WantedTiming), orphaned(WantedTiming)), "act Changing: release-spec"},
		{"the ones before the last", Given(Applied(WantedTiming, slower), orphaned(slower)), "act Changing: release-spec"},
		{"the record stays until Octavia has the original", Given(Applied(WantedTiming), orphaned(WantedTiming), Step), "wait Changing"},
		{"and then goes", Given(Applied(WantedTiming), Spec(lb.Spec{Timing: CAPOTiming}), Timing(CAPOTiming)), untags},

		{"ours, under a backup tool's name", Given(Applied(WantedTiming), fromCopy), "blocked WriteFight"},
		{"some of ours, beside one that Git has changed", Given(Applied(WantedTiming), custody(lb.Spec{Timing: slower, Owner: "flux"}, lb.Custody{PartlyOrphaned: true})), "blocked WriteFight"},
		{"only that one", Given(Applied(WantedTiming), custody(lb.Spec{Timing: slower, Owner: "flux"}, lb.Custody{})), untags},
		{"nobody's, with no record", Given(orphaned(WantedTiming)), "blocked WriteFight"},
		{"nobody's, as they were before us", Given(Was(record.Original{Settings: lb.Settings{Probe: TCP, Timing: slower}}), orphaned(slower)), untags},
		{"ours, with no way to the spec", Given(Applied(WantedTiming), Timing(CAPOTiming)), "blocked WriteFight"},
		{"Git's, once it has adopted them", Given(Applied(WantedTiming), adopted, Step, Step), untags},
	}, Recorded, Restoring)
}

func TestAnEarlierReleasesClusterIsInSync(t *testing.T) {
	if preview := Preview(NewWorld(Tuned, ourSpec), nil); len(preview.Steps) > 0 || preview.Final.Reason != lb.InSync {
		t.Errorf("got %+v", preview)
	}
}

func TestOtherPortsAreNamed(t *testing.T) {
	twoMore := func(in *World) { in.Snapshot.OtherPorts = []int{9443, 8132} }
	d := Decide(NewWorld(Recorded, Applied(WantedTiming), Spec(lb.Spec{Timing: CAPOTiming}), twoMore))
	if !strings.HasSuffix(d.Message, "which CAPO also gives to the ports 8132, 9443") {
		t.Errorf("got %q", d.Message)
	}
}
