package lifecycle

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// lateEffect is how long after a write its effect is still looked for. A request
// that timed out can be carried out later, and Kubernetes tells of the spec late.
const lateEffect = 2 * time.Minute

// write is a step that was sent, and whose effect has not been seen yet.
type write struct {
	plan.Decision
	at     time.Time
	err    error
	before lb.Pool
	// missed is set once an observation has not shown this try, and misses counts such tries.
	missed bool
	misses int
}

func (w write) repeats(earlier write) bool {
	return w.Step.Action == earlier.Step.Action && w.Step.Member.ID == earlier.Step.Member.ID && w.Reason == earlier.Reason
}

// memberChange names a write to a member, and the two things that can come of it.
type memberChange struct {
	verb         string
	done, failed Kind
	failure      lb.Reason
}

func (w write) memberChange() memberChange {
	m := w.Step.Member
	wasAside := slices.ContainsFunc(w.before.Members, func(was lb.Member) bool { return was.ID == m.ID && was.SetAside() })
	switch {
	case m.Drained():
		return memberChange{"drain", Drained, DrainFailed, lb.DrainFailed}
	case m.SetAside():
		return memberChange{"set aside", SetAside, SetAsideFailed, lb.SetAsideFailed}
	case w.Reason == lb.MemberPutBack || wasAside:
		return memberChange{"put back", PutBack, PutBackFailed, lb.SetAsideFailed}
	}
	return memberChange{"put back", Undrained, UndrainFailed, lb.DrainFailed}
}

func (w write) conflicted() bool { return errors.Is(w.err, lb.ErrConflict) }

// turnedAway reports whether the reply rules the write out. If the same change shows all the same, it is somebody else's.
func (w write) turnedAway() bool {
	return w.conflicted() || lb.TurnedAway(w.err)
}

// shows reports whether the observation has the write's effect.
func (w write) shows(pool lb.Pool, c lb.Cluster) bool {
	switch {
	case w.turnedAway():
		return false
	case w.Step.Action == lb.ApplySpec:
		return c.Spec != nil && c.Spec.Ours && c.Spec.Timing == w.Step.Timing
	case w.Step.Action == lb.ReleaseSpec:
		return c.Spec == nil || !c.Spec.Ours
	case w.err != nil && w.holdsIn(w.before):
		return false // it repeats what was there, so the reply is all that there is to go by
	}
	return w.holdsIn(pool)
}

func (w write) holdsIn(pool lb.Pool) bool {
	step, monitor := w.Step, pool.Monitor
	switch step.Action {
	case lb.UpdatePool:
		tagged := step.Tags == nil || containsAll(pool.Tags, step.Tags) && !containsAny(pool.Tags, without(w.before.Tags, step.Tags))
		// A pool in ERROR keeps its tags, which are only for us to read.
		return tagged && (step.Algorithm == "" || step.Algorithm == pool.Algorithm && pool.Provisioning != lb.Failed)
	case lb.UpdateListener:
		return true // it changes nothing that Octavia shows
	case lb.AddScouts:
		return len(pool.Scouts) > 0
	case lb.RemoveScout:
		return !slices.ContainsFunc(pool.Scouts, func(m lb.Member) bool { return m.ID == step.Member.ID })
	case lb.DeleteMonitor:
		return w.before.Monitor != nil && (monitor == nil || monitor.ID != w.before.Monitor.ID)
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
