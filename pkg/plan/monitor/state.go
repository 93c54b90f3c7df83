package monitor

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// State is what one process has seen of a monitor. A new process starts from the zero value, and waits longer or starts a trial again.
type State struct {
	// ScoutsWork is set once Octavia has shown any scout as passing.
	ScoutsWork bool
	// Tried is set once this process has started a trial.
	Tried     bool
	testScout testScout
	scouts    scouts
	widenings widenings

	// members holds what each has done under the probe membersOf.
	members   map[string]memberHistory
	membersOf lb.Probe
	// lookedAlike is set if the last preflight allowed a trial, but could not tell the servers apart.
	lookedAlike bool
	// When each condition was first seen; zero while it does not hold.
	uncheckedSince, lookAlikeSince, capoBehindSince time.Time

	// trialTimingsInSpec is set while our latest write to the spec is of those.
	trialTimingsInSpec bool
	// resent is the timing of our last full monitor update, for as long as the monitor has it.
	resent lb.Timing
	// disabledID is that of the monitor that we have tried to disable, and deletedID of the one that we have asked to delete, until another is seen.
	disabledID, deletedID string

	reconcile reconcile
}

// reconcile holds what is true only until the engine next lets go of the load balancer.
type reconcile struct {
	preflight *rule.Preflight
	// probeChecked is set when the preflight covered the endpoint as well as the quota.
	probeChecked bool
	// startedTrial is set once this reconcile has recorded a trial, whose probe no other may create. withdrew is set once it has taken a probe back.
	startedTrial, withdrew bool
}

// Clone returns a state that shares nothing which changes.
func (s State) Clone() State {
	s.members = maps.Clone(s.members)
	return s
}

// BeginReconcile forgets what only the last reconcile could rely on.
func (s *State) BeginReconcile() { s.reconcile = reconcile{} }

// AllowNextTrial lets a reconcile that has withdrawn a probe start another trial, as a new one could.
func (s *State) AllowNextTrial() { s.reconcile.withdrew = false }

// CancelTrial has an unmonitored pool get a TCP monitor: a process that is stopping cannot watch a trial.
func (s *State) CancelTrial() { s.reconcile.startedTrial = false }

// JustStartedTrial reports whether this reconcile has recorded a trial.
func (s *State) JustStartedTrial() bool { return s.reconcile.startedTrial }

// SwapUnfinished reports whether the pool's scouts, or the timings and backups of a swap, have yet to be removed.
func (s *State) SwapUnfinished(pool lb.Pool) bool {
	return s.trialTimingsInSpec || s.testScout.sent || len(pool.Scouts) > 0 || pool.Count(lb.Member.KeptOut) > 0
}

// RecordObservation takes an observation.
func (s *State) RecordObservation(o rule.Observation) {
	pool, monitor := o.Snapshot.Pool, o.Snapshot.Pool.Monitor
	if o.NewChecks {
		s.lookAlikeSince = time.Time{}
	}
	if monitor != nil && monitor.Timing != s.resent {
		s.resent = lb.Timing{}
	}
	if monitor != nil && monitor.ID != s.deletedID {
		s.deletedID = ""
	}
	reachable := pool.Count(func(m lb.Member) bool { return m.Healthy() && !m.SetAside() })
	lb.TrackSince(&s.uncheckedSince, o.Now, monitor.Working() && pool.Count(lb.Member.Unchecked) > 0)
	lb.TrackSince(&s.lookAlikeSince, o.Now, monitor.Working() && s.lookedAlike && reachable > 1 && !pool.Sticky())
	lb.TrackSince(&s.capoBehindSince, o.Now, o.Cluster.Spec != nil && !o.Snapshot.EveryPortHas(o.Cluster.Spec.Timing))
	if o.Stored.Trial == nil && !s.reconcile.startedTrial {
		s.scouts = scouts{}
	}
	s.scouts.recordObservation(o.Snapshot)
	s.followTestScout(o.Now, o.Snapshot)
	s.widenings.recordObservation(o.Now, monitor)
	s.followMembers(o)
}

// RecordPreflight takes the result of a preflight.
func (s *State) RecordPreflight(step lb.Step, result rule.Preflight) {
	s.reconcile.preflight, s.reconcile.probeChecked = &result, step.Intent == lb.CheckProbe
	s.lookedAlike = !result.OverQuota && result.Judge(step.Monitor.Probe) == rule.Passed && lb.CountServers(result.Answers) == 1
}

// RecordWrite takes a write that may have happened. monitorID is that of the monitor which was last seen.
func (s *State) RecordWrite(now time.Time, d rule.Decision, err error, monitorID string) {
	if d.Withdrawal != nil && d.Withdrawal.Record != nil {
		s.reconcile.startedTrial, s.reconcile.withdrew = false, true
	}
	if d.Step.Action == lb.UpdateMonitor && d.Step.Intent != lb.DisableHarmfulMonitor && err == nil {
		s.resent = d.Step.Monitor.Timing
	}
	switch d.Step.Intent {
	case lb.StartTrial:
		s.reconcile = reconcile{preflight: s.reconcile.preflight, probeChecked: true, startedTrial: true}
		s.Tried, s.scouts = true, scouts{planned: len(record.Read(d.Step.Tags).Trial.Serving), timing: d.Step.Timing}
	case lb.SendTestScout:
		s.ScoutsWork, s.testScout = false, testScout{sent: true, refusal: refusalIn(err), dismissed: s.testScout.dismissed}
	case lb.DismissScout:
		s.testScout.dismissed++
	case lb.SendScouts:
		// After a refusal, the next try finds out whether that lasts, before it touches the monitor.
		s.ScoutsWork, s.scouts.sent, s.scouts.refusal = !lb.TurnedAway(err), true, refusalIn(err)
	case lb.RecordNoScouts:
		if s.Tried = true; err == nil {
			s.testScout = testScout{}
		}
	case lb.DisableHarmfulMonitor:
		s.disabledID = d.Step.Monitor.ID
	case lb.RemoveMonitor, lb.RemoveHarmfulMonitor:
		s.deletedID = monitorID
	case lb.RemoveRecords:
		s.deletedID = ""
	case lb.WidenCodes:
		s.widenings.recordWrite(now)
	}
	if d.Step.Action.InKubernetes() {
		s.trialTimingsInSpec = d.Step.Intent == lb.SetTrialTimingsInSpec
	}
}

func refusalIn(err error) string {
	if lb.TurnedAway(err) {
		return err.Error()
	}
	return ""
}

// probeRefused reports whether Octavia has refused to create a monitor that is not TCP, in this reconcile and with one of these intents.
func (p Planner) probeRefused(intents ...lb.Intent) bool {
	return p.History.Writes.InThisReconcile(func(w *writes.Write) bool {
		return slices.Contains(intents, w.Step.Intent) && w.Step.Monitor.Type != lb.TCP && (errors.Is(w.Err, lb.ErrRefused) || errors.Is(w.Err, lb.ErrDenied))
	})
}
