package plan

import "github.com/lbhealth/lbhealth/pkg/lb"

// The rules of this file take no step. They say why there is nothing to do.

func deleting(*situation) *Decision {
	return settle(lb.ClusterDeleting, "the cluster is being deleted")
}

func paused(s *situation) *Decision {
	if !s.Cluster.Paused {
		return nil
	}
	return settle(lb.ClusterPaused, "the cluster is paused")
}

// unreadable keeps a later release's records from being overwritten.
func unreadable(s *situation) *Decision {
	if len(s.memory.unknown) == 0 {
		return nil
	}
	return block(lb.UnknownTags, 0, "pool %s has the tag %.80q, which this release cannot read; upgrade lbhealth, or remove the tag", s.pool.ID, s.memory.unknown[0])
}

func inSync(s *situation) *Decision {
	if spec := s.Cluster.Spec; spec != nil && spec.Owner != "" && spec.Timing != s.wantedTiming() {
		if s.Cluster.Custody.Orphaned {
			return settle(lb.TimingsOwned, "the OpenStackCluster has the timings %s, which no manager claims, as when Git drops them under CAPO 0.15; "+
				"for lbhealth to set %s, %s", spec.Timing, s.wantedTiming(), s.howToClear())
		}
		return settle(lb.TimingsOwned, "%s sets the timings to %s, and they stand; lbhealth recommends %s", spec.Owner, spec.Timing, s.wantedTiming())
	}
	return settle(lb.InSync, "the monitor is %s", s.monitor)
}

func leftoversInPause(s *situation) *Decision {
	if !s.Cluster.Paused {
		return nil
	}
	return trialLeftovers(s)
}
