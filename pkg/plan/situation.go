package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// tagsSince is the N of the first Octavia API version, 2.N, that has tags.
	tagsSince = 5

	pollAgain = 2 * time.Second
	lookAgain = time.Minute
)

// situation is an Input with its tags read. Every rule is a function of it.
type situation struct {
	Input
	pool    lb.Pool
	monitor *lb.Monitor
	// stored is what the tags hold; memory adds what this process has yet to store.
	stored, memory memory
}

func newSituation(in Input) *situation {
	s := &situation{Input: in, pool: in.Snapshot.Pool, monitor: in.Snapshot.Pool.Monitor, stored: recall(in.Snapshot.Pool.Tags)}
	s.memory = s.stored
	if owed := in.Progress.owed; owed != nil {
		s.memory.original, s.memory.identity, s.memory.rejection, s.memory.trial = owed.original, owed.identity, owed.rejection, nil
		s.memory.fallback = owed.fallback
	}
	if spec := in.Cluster.Spec; spec != nil && in.Cluster.Custody.Orphaned && s.applied(spec.Timing) {
		s.Cluster.Spec = &lb.Spec{Timing: spec.Timing, Ours: true}
	}
	return s
}

// remember returns the step that stores m, or nil if there is none to take.
func (s *situation) remember(m memory, reason lb.Reason, format string, args ...any) *Decision {
	tags := m.tags()
	if s.Snapshot.APIMinor < tagsSince || len(m.unknown) > 0 || slices.Equal(tags, s.stored.tags()) {
		return nil
	}
	return act(reason, lb.Step{Action: lb.UpdatePool, Tags: tags}, format, args...)
}

// timing returns the only numbers that may be sent to Octavia, but for the seconds that
// scouts need. Where CAPO enforces its spec, anything else would start a fight.
func (s *situation) timing() lb.Timing {
	switch {
	case s.Cluster.Spec != nil:
		return s.Cluster.Spec.Timing
	case s.Want.Restore:
		return s.restoreTarget().Timing
	}
	return s.wantedTiming()
}

func (s *situation) elapsed(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return s.Now.Sub(since)
}

// tuning reports whether optional changes are called for at all.
func (s *situation) tuning() bool {
	return !s.Want.Restore && !s.Want.GuardOnly && !s.SafetyOnly && !s.Cluster.Paused && !s.Cluster.Deleting
}

// withNextLook brings the next look forward for what depends on the clock or
// on the endpoint, since no change in Octavia or Kubernetes will announce it.
func (s *situation) withNextLook(d *Decision) *Decision {
	if d.Verdict == Act || s.Cluster.Deleting {
		return d
	}
	looks := []time.Duration{
		s.nextLookAtDrains(), s.nextLookAtOutliers(), s.nextLookAtDisabled(), s.nextLookAtReturns(), s.nextLookAtPasses(), s.nextLookAtStatuses(),
		s.nextLookAtKeptOut(),
	}
	for _, after := range looks {
		if after > 0 && (d.After == 0 || after < d.After) {
			d.After = after
		}
	}
	return d
}

// update returns the step that gives the monitor this probe and puts it in force.
// Older OVN providers blank every timing that an update leaves out, so it has all four.
func (s *situation) update(probe lb.Probe, reason lb.Reason) *Decision {
	return s.updateTo(lb.Settings{Probe: probe, Timing: s.timing()}, reason)
}

func (s *situation) updateTo(settings lb.Settings, reason lb.Reason) *Decision {
	want := lb.Monitor{ID: s.monitor.ID, Name: s.monitor.Name, Settings: settings}
	if s.monitor.Provisioning == lb.Failed {
		reason = lb.MonitorInError
	}
	return act(reason, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "update the monitor: %s -> %s", s.monitor, &want)
}

func (s *situation) remove(reason lb.Reason) *Decision {
	return act(reason, lb.Step{Action: lb.DeleteMonitor}, "delete the monitor: %s", s.monitor).committing()
}
