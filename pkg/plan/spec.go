package plan

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The rules of this file keep track of whose the timings in the OpenStackCluster's spec are.

// applied reports whether we have put these timings in the spec, and not handed them over since.
func (s *situation) applied(t lb.Timing) bool { return slices.Contains(s.memory.applied, t) }

// applying returns the memory ready for the spec to get these timings.
func (s *situation) applying(t lb.Timing) memory {
	m, spec := s.memory, s.Cluster.Spec
	if s.applied(t) && (!spec.Ours || s.applied(spec.Timing)) {
		return m
	}
	m.applied = []lb.Timing{t}
	if spec.Ours && spec.Timing != t {
		m.applied = append(m.applied, spec.Timing) // they are there until the write has taken
	}
	return m
}

// timingsAdopted hands the timings over to a manager that sets all four, whose next change would conflict with ours.
// The record goes first: with it and without our entry in managedFields, the timings would look like a backup's copy of ours.
func timingsAdopted(s *situation) *Decision {
	spec := s.Cluster.Spec
	if spec == nil || !s.Cluster.Custody.Adopted || !spec.Ours && s.applied(spec.Timing) {
		return nil
	}
	m := s.memory
	m.applied = nil
	if d := s.remember(m, lb.TimingsAdopted, "record that %s sets the timings now", spec.Owner); d != nil || !spec.Ours {
		return d
	}
	return act(lb.TimingsAdopted, lb.Step{Action: lb.ReleaseSpec}, "leave the OpenStackCluster's timings to %s, which sets them too: %s", spec.Owner, spec.Timing)
}

// timingsUnrecorded records timings of ours that a release without that record has applied.
// A preview leaves it out, or `check` would fail on every cluster that such a release has tuned.
func timingsUnrecorded(s *situation) *Decision {
	spec := s.Cluster.Spec
	if spec == nil || !spec.Ours || spec.Owner != "" || s.Suspended || s.Progress.projected {
		return nil
	}
	return s.remember(s.applying(spec.Timing), lb.InSync, "record that the OpenStackCluster's timings are lbhealth's: %s", spec.Timing)
}

// timingsLeft keeps a restore from erasing its records while the spec may have timings of ours that it cannot remove.
func timingsLeft(s *situation) *Decision {
	const ifWanted = "if they are to stay, remove the pool's lbhealth/ tags"
	spec, original := s.Cluster.Spec, s.memory.original
	switch {
	case spec == nil && len(s.memory.applied) > 0:
		return block(lb.TimingsLeft, 0, "the OpenStackCluster still has lbhealth's timings, %s, and CAPO will bring them back; "+
			"run restore against its management cluster, or %s", s.memory.applied[0], ifWanted)
	case spec == nil || spec.Timing == lb.CAPODefault().Timing:
		return nil
	case s.applied(spec.Timing):
		return block(lb.TimingsLeft, 0, "the OpenStackCluster still has lbhealth's timings, %s, now under the manager %s, as after a restore from a backup; "+
			"%s, and run restore again; or %s", spec.Timing, spec.Owner, s.howToClear(), ifWanted)
	case s.Cluster.Custody.PartlyOrphaned && len(s.memory.applied) > 0:
		return block(lb.TimingsLeft, 0, "the OpenStackCluster has the timings %s, of which %s sets only some, and the rest may be left from lbhealth's %s; "+
			"delete those from its spec, and run restore again; or %s", spec.Timing, spec.Owner, s.memory.applied[0], ifWanted)
	case s.Cluster.Custody.Orphaned && original != nil && spec.Timing != original.settings.Timing:
		return block(lb.TimingsLeft, 0, "the OpenStackCluster has the timings %s, which are not the original ones, and nothing shows who set them; "+
			"%s, and run restore again; or %s", spec.Timing, s.howToClear(), ifWanted)
	}
	return nil
}

// howToClear says how somebody else can take timings out of the spec for good.
func (s *situation) howToClear() string {
	if s.Cluster.Custody.Copied {
		return "delete the monitor block from its spec, together with its annotation cluster.x-k8s.io/conversion-data"
	}
	return "delete the monitor block from its spec"
}
