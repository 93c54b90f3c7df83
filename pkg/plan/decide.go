package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// Octavia's API versions, 2.N. Before 2.10 an HTTPS monitor is not to be trusted with a path.
	tagsSince  = 5
	httpsSince = 10

	pollAgain  = 2 * time.Second
	lookAgain  = time.Minute
	stuckAfter = 5 * time.Minute
)

// situation is an Input with its tags read.
type situation struct {
	Input
	pool    lb.Pool
	monitor *lb.Monitor
	// stored is what the tags hold; memory adds what this process has yet to store.
	stored, memory memory
}

// A rule returns nil when it finds nothing to do. The first decision stands.
type rule func(*situation) *Decision

var (
	// The rules that come before a pause are those that keep our own probe from causing an outage.
	safetyRules  = []rule{leftPending, busy, monitorMissing, rollbackUnfinished, onTrial, poolEmptied, lastMemberDrained, rollbackUnrecorded}
	enforceRules = slices.Concat([]rule{deleting}, safetyRules, []rule{
		paused, broken, unreadable, poolInError, probeUnsafe, wrongTiming, tagsNotHandedOver, wrongAlgorithm, wrongProbe, inSync,
	})
	guardOnlyRules = slices.Concat([]rule{deleting, untouched}, safetyRules)
	restoreRules   = []rule{
		deleting, untouched, leftPending, busy, monitorMissing, rollbackUnfinished, poolEmptied, pausedUnlessOnTrial, broken, unreadable,
		poolInError, stillDrained, probeNotRestored, timingNotRestored, tagsNotHandedOver, poolNotRestored,
	}
)

// Decide returns the one next thing to do.
func Decide(in Input) Decision {
	s := &situation{Input: in, pool: in.Snapshot.Pool, monitor: in.Snapshot.Pool.Monitor, stored: recall(in.Snapshot.Pool.Tags)}
	s.memory = s.stored
	if owed := in.Progress.owed; owed != nil {
		s.memory.original, s.memory.identity, s.memory.rejection, s.memory.trial = owed.original, owed.identity, owed.rejection, nil
	}
	rules := enforceRules
	switch {
	case in.Want.Restore:
		rules = restoreRules
	case in.Want.GuardOnly:
		rules = guardOnlyRules
	}
	for _, rule := range rules {
		if d := rule(s); d != nil {
			return *s.watchful(s.bounded(s.unlocked(s.mended(d))))
		}
	}
	return *settle(lb.Restored, "the original settings are in place")
}

// bounded turns a write that keeps being needed into a report. Rollbacks are exempt.
func (s *situation) bounded(d *Decision) *Decision {
	if d.Verdict != Act || d.Urgent {
		return d
	}
	rest, exhausted := s.Progress.exhausted(s.Now, d)
	switch {
	case !exhausted:
		return d
	case d.Reason == lb.MonitorInError || d.Reason == lb.PoolInError:
		return block(d.Reason, rest, "still in ERROR after %d repairs; ask the cloud's operator for Octavia's worker log", fightLimit)
	}
	return block(lb.WriteFight, rest, "stopped after %d tries in an hour, as the change is undone or does not take (%s); find the other writer", fightLimit, d.Message)
}

func deleting(s *situation) *Decision {
	if !s.Cluster.Deleting {
		return nil
	}
	return settle(lb.ClusterDeleting, "the cluster is being deleted")
}

func busy(s *situation) *Decision {
	switch {
	case !s.Snapshot.Busy():
		return nil
	case s.elapsed(s.Progress.busySince) >= stuckAfter:
		return block(lb.LoadBalancerStuck, lookAgain, "the load balancer has been pending for over %s; only the cloud's operator can release it", stuckAfter)
	}
	return wait(lb.LoadBalancerBusy, pollAgain, "Octavia is carrying out a change")
}

func paused(s *situation) *Decision {
	if !s.Cluster.Paused {
		return nil
	}
	return settle(lb.ClusterPaused, "the cluster is paused")
}

func broken(s *situation) *Decision {
	if s.Snapshot.Provisioning != lb.Failed {
		return nil
	}
	return block(lb.LoadBalancerInError, lookAgain, "the load balancer is in ERROR, where Octavia takes no change; the cloud's operator has to fail it over")
}

func unreadable(s *situation) *Decision {
	if len(s.memory.unknown) == 0 {
		return nil
	}
	return block(lb.UnknownTags, 0, "pool %s has the tag %.80q, which this release cannot read; upgrade lbhealth, or remove the tag", s.pool.ID, s.memory.unknown[0])
}

// monitorMissing fills the gap. Only the pass that opened it for a trial may
// create the trial's probe: after a crash, nobody has just run the preflight.
func monitorMissing(s *situation) *Decision {
	if s.monitor != nil {
		return nil
	}
	pass, reason := s.Progress.pass, lb.MonitorMissing
	ours := pass.deleted || s.memory.trial != nil || s.memory.identity != nil
	want := lb.Monitor{Name: s.pool.Name, Settings: lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: s.timing()}}
	switch {
	case s.Snapshot.Provisioning == lb.Failed:
		return broken(s)
	case s.Want.Restore && s.restoreTarget().Type == "":
		return nil
	case s.Want.Restore:
		if !pass.unsupported {
			want.Probe = s.restoreTarget().Probe
		}
	case s.memory.trial != nil && pass.armed && !pass.unsupported:
		want.Probe, reason = s.memory.trial.probe, lb.WrongProbe
	case !ours:
		if d := s.strangersGap(); d != nil {
			return d
		}
	}
	if id := s.memory.identity; id != nil {
		want.Name, want.Tags = id.name, id.tags
	}
	d := act(reason, lb.Step{Action: lb.CreateMonitor, Monitor: want}, "create the monitor: %s", want.Settings)
	if pass.deleted || s.memory.trial != nil {
		return d.urgently()
	}
	return d
}

// strangersGap handles a pool whose monitor we did not delete.
func (s *situation) strangersGap() *Decision {
	if d := paused(s); d != nil {
		return d
	}
	if s.Cluster.Provisioning {
		return wait(lb.ClusterProvisioning, lookAgain, "CAPO has not made the monitor yet")
	}
	return s.remember(s.memory.keeping(nil), lb.MonitorMissing, "record that the pool had no monitor")
}

// tagsNotHandedOver gives a deleted monitor's tags to a successor that CAPO made without them.
func tagsNotHandedOver(s *situation) *Decision {
	if id := s.memory.identity; id == nil || s.monitor == nil || id.from == s.monitor.ID {
		return nil
	}
	owed := s.memory.tagsOwed(s.monitor)
	if len(owed) == 0 {
		return s.remember(s.memory.handedOver(s.monitor), lb.InSync, "record that the new monitor has the old one's tags")
	}
	want := *s.monitor
	want.Tags = slices.Concat(want.Tags, owed)
	return act(lb.MonitorDrifted, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "give the monitor the tags of the one before it")
}

func inSync(s *situation) *Decision {
	if spec := s.Cluster.Spec; spec != nil && spec.Owner != "" && spec.Timing != s.Want.Settings.Timing {
		return settle(lb.TimingsOwned, "%s sets the timings to %s, and they stand; lbhealth recommends %s", spec.Owner, spec.Timing, s.Want.Settings.Timing)
	}
	return settle(lb.InSync, "the monitor is %s", s.monitor)
}

// remember returns the step that stores m, or nil if there is none to take.
func (s *situation) remember(m memory, reason lb.Reason, format string, args ...any) *Decision {
	tags := m.tags()
	if s.Snapshot.APIMinor < tagsSince || len(m.unknown) > 0 || slices.Equal(tags, s.stored.tags()) {
		return nil
	}
	return act(reason, lb.Step{Action: lb.UpdatePool, Tags: tags}, format, args...)
}

// timing returns the only numbers that may be sent to Octavia. Where CAPO
// enforces its spec, anything else would start a fight.
func (s *situation) timing() lb.Timing {
	switch {
	case s.Cluster.Spec != nil:
		return s.Cluster.Spec.Timing
	case s.Want.Restore:
		return s.restoreTarget().Timing
	}
	return s.Want.Settings.Timing
}

func (s *situation) elapsed(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return s.Now.Sub(since)
}

// update returns the step that gives the monitor this probe and puts it in force.
// Older OVN providers blank every timing that an update leaves out, so it has all four.
func (s *situation) update(probe lb.Probe, reason lb.Reason) *Decision {
	want := lb.Monitor{ID: s.monitor.ID, Name: s.monitor.Name, Settings: lb.Settings{Probe: probe, Timing: s.timing()}}
	if s.monitor.Provisioning == lb.Failed {
		reason = lb.MonitorInError
	}
	return act(reason, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "update the monitor: %s -> %s", s.monitor, &want)
}

func (s *situation) remove(reason lb.Reason) *Decision {
	return act(reason, lb.Step{Action: lb.DeleteMonitor}, "delete the monitor: %s", s.monitor).committing()
}
