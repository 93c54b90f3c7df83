package writes

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// showsIn reports whether the observation has the write's effect.
func (w *Write) showsIn(s lb.Snapshot, c lb.Cluster) bool {
	switch {
	case lb.TurnedAway(w.Err):
		return false // if the same change shows all the same, it is somebody else's
	case w.Step.Action == lb.ApplySpec:
		return c.Spec != nil && c.Spec.Ours && c.Spec.Timing == w.Step.Timing
	case w.Step.Action == lb.ReleaseSpec:
		return c.Spec == nil || !c.Spec.Ours
	case w.Step.Intent == lb.SetIdleTimeouts:
		return s.Idle == w.Step.Idle && !s.ListenerInError
	case w.Err != nil && w.holdsIn(w.Before):
		return false // it repeats what was there, so the reply is all that there is to go by
	}
	return w.holdsIn(s.PoolFor(w.Step))
}

func (w *Write) holdsIn(pool lb.Pool) bool {
	step, monitor := w.Step, pool.Monitor
	switch step.Action {
	case lb.UpdatePool:
		tagged := step.Tags == nil || containsAll(pool.Tags, step.Tags) && !containsAny(pool.Tags, without(w.Before.Tags, step.Tags))
		// A pool in ERROR keeps its tags, which are only for us to read.
		return tagged && (step.Algorithm == "" || step.Algorithm == pool.Algorithm && pool.Provisioning != lb.Failed)
	case lb.UpdateListener:
		return true // it changes nothing that Octavia shows
	case lb.AddScouts:
		return len(pool.Scouts) > 0
	case lb.RemoveScout:
		return !slices.ContainsFunc(pool.Scouts, func(m lb.Member) bool { return m.ID == step.Member.ID })
	case lb.DeleteMonitor:
		return w.Before.Monitor != nil && (monitor == nil || monitor.ID != w.Before.Monitor.ID)
	case lb.CreateMonitor:
		return monitor != nil && monitor.Probe == step.Monitor.Probe && monitor.Provisioning != lb.Failed
	case lb.UpdateMonitor:
		return monitor != nil && monitor.ID == step.Monitor.ID && monitor.Provisioning != lb.Failed &&
			monitor.Settings == step.Monitor.Settings && monitor.Disabled == step.Monitor.Disabled && containsAll(monitor.Tags, step.Monitor.Tags)
	}
	return slices.ContainsFunc(pool.Members, func(m lb.Member) bool {
		return m.ID == step.Member.ID && m.Provisioning != lb.Failed && m.Backup == step.Member.Backup && m.Disabled == step.Member.Disabled &&
			m.Drained() == step.Member.Drained() && m.Returning() == step.Member.Returning()
	})
}

func without(tags, others []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return slices.Contains(others, tag) })
}

func containsAll(tags, wanted []string) bool { return len(without(wanted, tags)) == 0 }

func containsAny(tags, others []string) bool { return len(without(others, tags)) < len(others) }
