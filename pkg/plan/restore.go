package plan

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// restoreTarget returns the monitor to bring back. It has no type where the pool had none.
func (s *situation) restoreTarget() lb.Monitor {
	o := s.memory.original
	if o == nil { // nothing was recorded, so nothing was changed
		if s.monitor == nil {
			return lb.Monitor{}
		}
		own := narrowed(s.monitor)
		own.Tags = nil // they stay as they are
		return own
	}
	target := lb.Monitor{Settings: o.settings, Disabled: o.disabled}
	// Nobody watches a restored probe, so one of the type that we had to withdraw does not come back.
	r, inPlace := s.memory.rejection, s.monitor != nil && s.monitor.Type == target.Type
	if r != nil && r.failures > 0 && r.probe.Type == target.Type && !inPlace {
		target.Probe = lb.Probe{Type: lb.TCP}
	}
	// Nor do codes that would eject every server, now that they are hardened.
	if inPlace && target.Path != "" && s.hardened() && !target.Accepts(statusUnauthorized) {
		target.ExpectedCodes = s.probe().ExpectedCodes
	}
	// Such timings would only put the monitor in ERROR.
	if !usable(target.Timing) {
		target.Timing = lb.CAPODefault().Timing
	}
	return target
}

// untouched finds a load balancer that has nothing of ours. It
// asks for an ACTIVE pool: the removal of our tags may yet end in ERROR, which would lock CAPO out.
func untouched(s *situation) *Decision {
	spec, status := s.Cluster.Spec, s.pool.Provisioning
	if len(s.memory.records()) > 0 || len(s.memory.unknown) > 0 || spec != nil && spec.Ours ||
		openedFor(s.monitor) != "" || codesBeforeWidening(s.monitor) != "" || status == lb.Failed || status.Pending() ||
		s.pool.Count(lb.Member.TakenOut)+s.pool.Count(lb.Member.KeptOut)+s.pool.Count(returning)+len(s.pool.Scouts) > 0 {
		return nil
	}
	if spec != nil && spec.Owner != "" {
		return settle(lb.Restored, "nothing of lbhealth's is left on this load balancer; %s sets the timings to %s, and they stand", spec.Owner, spec.Timing)
	}
	return settle(lb.Restored, "nothing of lbhealth's is left on this load balancer")
}

// pausedUnlessOnTrial lets a restore go ahead in a pause only to end a trial.
func pausedUnlessOnTrial(s *situation) *Decision {
	if s.memory.trial != nil {
		return nil
	}
	return cmp.Or(leftoversInPause(s), paused(s))
}

// probeNotRestored replaces a monitor of another type than the original.
func probeNotRestored(s *situation) *Decision {
	target := s.restoreTarget()
	if s.monitor == nil || s.monitor.Type == target.Type || target.Type == "" && s.Want.Model == lb.OVN {
		return nil
	}
	if target.Type == "" && s.monitor.Type == lb.TCP && s.Cluster.Spec != nil {
		return nil // CAPO would only make it again
	}
	return s.replace(lb.Restoring)
}

// timingNotRestored gives the timings back to CAPO, or else restores the monitor in place.
func timingNotRestored(s *situation) *Decision {
	spec, target := s.Cluster.Spec, s.restoreTarget()
	if spec != nil && spec.Ours {
		return act(lb.Restoring, lb.Step{Action: lb.ReleaseSpec}, "release the OpenStackCluster's timings: %s%s", spec.Timing, s.otherPorts())
	}
	if s.monitor != nil && spec != nil {
		if d := s.awaitCAPO(s.memory.original != nil); d != nil {
			return d
		}
	}
	switch {
	case s.monitor == nil:
		return nil
	case target.Type == "" && s.monitor.Provisioning == lb.Failed:
		// The pool had no monitor, and keeps this one. An update of ours may have left it so.
		return s.update(s.monitor.Probe, lb.MonitorInError)
	case target.Type == "":
		return nil
	}
	target.ID, target.Name, target.Timing = s.monitor.ID, s.monitor.Name, s.timing()
	if s.monitor.Settings == target.Settings && s.monitor.Disabled == target.Disabled && s.monitor.Provisioning != lb.Failed {
		return nil
	}
	target.Provisioning = lb.Active
	return act(lb.Restoring, lb.Step{Action: lb.UpdateMonitor, Monitor: target}, "update the monitor: %s -> %s", s.monitor, &target)
}

func algorithmNotRestored(s *situation) *Decision {
	if o := s.memory.original; o != nil && o.algorithm != "" && o.algorithm != s.pool.Algorithm {
		return act(lb.AlgorithmDrifted, lb.Step{Action: lb.UpdatePool, Algorithm: o.algorithm}, "update the pool's algorithm: %s -> %s", s.pool.Algorithm, o.algorithm)
	}
	return nil
}

// poolNotRestored removes our tags.
func poolNotRestored(s *situation) *Decision {
	return s.remember(memory{foreign: s.memory.foreign}, lb.Restored, "remove lbhealth's tags")
}

// stillTakenOut puts back every member that is drained or set aside, whatever it or its Machine is doing.
func stillTakenOut(s *situation) *Decision {
	i := slices.IndexFunc(s.pool.Members, func(m lb.Member) bool { return s.outOfRotation(m) || s.isAside(m) })
	if i < 0 {
		return nil
	}
	return s.undrain(s.pool.Members[i], lb.Restoring)
}
