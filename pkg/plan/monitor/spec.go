package monitor

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// The rules of this file keep track of whose the timings in the OpenStackCluster's spec are.

// handOverTimings leaves the timings to a manager that sets all four, whose next change would conflict with ours.
// The record goes first: with it and without our entry in managedFields, the timings would look like a backup's copy of ours.
func (p Planner) handOverTimings() *rule.Decision {
	r, spec := p.Record, p.Cluster.Spec
	if spec == nil || !p.Cluster.Custody.Adopted || !spec.Ours && r.HasApplied(spec.Timing) {
		return nil
	}
	r.Applied = nil
	if d := p.Store(r, lb.RecordTimings, lb.Changing, "record that %s sets the timings now", spec.Owner); d != nil || !spec.Ours {
		return d.About("adopted")
	}
	return rule.Act(lb.ReleaseSpecTimings, lb.Changing, lb.Step{Subject: "adopted"},
		"leave the OpenStackCluster's timings to %s, which sets them too: %s", spec.Owner, spec.Timing)
}

// recordOwnTimings records timings of ours that a release without that record has applied.
func (p Planner) recordOwnTimings() *rule.Decision {
	spec := p.Cluster.Spec
	if spec == nil || !spec.Ours || spec.Owner != "" || p.Suspended || p.SkipBookkeeping {
		return nil
	}
	return p.Store(p.Record.BeforeApplying(spec.Timing, spec), lb.RecordTimings, lb.InSync, "record that the OpenStackCluster's timings are lbhealth's: %s", spec.Timing).About("ours")
}

func (p Planner) blockIfTimingsLeft() *rule.Decision {
	const ifWanted = "if they are to stay, remove the pool's lbhealth/ tags"
	spec, original, applied := p.Cluster.Spec, p.Record.Original, p.Record.Applied
	switch {
	case spec == nil && len(applied) > 0:
		return rule.Block(lb.WriteFight, 0, "the OpenStackCluster still has lbhealth's timings, %s, and CAPO will bring them back; "+
			"run restore against its management cluster, or %s", applied[0], ifWanted)
	case spec == nil || spec.Timing == lb.CAPODefault().Timing:
		return nil
	case p.Record.HasApplied(spec.Timing):
		return rule.Block(lb.WriteFight, 0, "the OpenStackCluster still has lbhealth's timings, %s, now under the manager %s, as after a restore from a backup; "+
			"%s, and run restore again; or %s", spec.Timing, spec.Owner, p.howToClearSpec(), ifWanted)
	case p.Cluster.Custody.PartlyOrphaned && len(applied) > 0:
		return rule.Block(lb.WriteFight, 0, "the OpenStackCluster has the timings %s, of which %s sets only some, and the rest may be left from lbhealth's %s; "+
			"delete those from its spec, and run restore again; or %s", spec.Timing, spec.Owner, applied[0], ifWanted)
	case p.Cluster.Custody.Orphaned && original != nil && spec.Timing != original.Settings.Timing:
		return rule.Block(lb.WriteFight, 0, "the OpenStackCluster has the timings %s, which are not the original ones, and nothing shows who set them; "+
			"%s, and run restore again; or %s", spec.Timing, p.howToClearSpec(), ifWanted)
	}
	return nil
}

// howToClearSpec says how somebody else can take timings out of the spec for good.
func (p Planner) howToClearSpec() string {
	if p.Cluster.Custody.Copied {
		return "delete the monitor block from its spec, together with its annotation cluster.x-k8s.io/conversion-data"
	}
	return "delete the monitor block from its spec"
}
