package plan

import (
	"cmp"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/listener"
	"github.com/lbhealth/lbhealth/pkg/plan/monitor"
	"github.com/lbhealth/lbhealth/pkg/plan/repair"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// mode is what the process is doing with a load balancer. Each stage runs in some of them.
type mode int

const (
	// tune: the policy is enforced.
	tune mode = 1 << iota
	// guard: the policy is invalid, or a restore has to wait. Only our earlier work is kept from doing harm.
	guard
	// restore: everything is undone.
	restore
	// leave: the process is about to stop, or to only observe.
	leave

	always = tune | guard | restore | leave
)

type stage struct {
	modes mode
	run   rule.Rule
}

// planners holds them all, over one view.
type planners struct {
	*rule.View
	state    *State
	repair   repair.Planner
	rotation rotation.Planner
	monitor  monitor.Planner
	listener listener.Planner
}

func (s *State) planners(in rule.Input) planners {
	p := planners{View: rule.NewView(in, &s.History), state: s}
	p.repair = repair.Planner{View: p.View, State: &s.Repair}
	p.rotation = rotation.Planner{View: p.View, Ledger: &s.Rotation, SlowChanges: s.Repair.ChangesAreSlow(in.Now)}
	p.monitor = monitor.Planner{View: p.View, State: &s.Monitor, Repair: p.repair, Rotation: p.rotation}
	p.listener = listener.Planner{View: p.View}
	return p
}

func (p planners) mode() mode {
	switch {
	case p.Leaving:
		return leave
	case p.Want.Restore && !p.SafetyOnly:
		return restore
	case p.Want.Restore || p.Want.GuardOnly:
		return guard
	}
	return tune
}

func (p planners) firstDecision() *rule.Decision {
	safety, goal := p.order()
	if d := p.run(safety); d != nil {
		return d
	}
	d := p.run(goal)
	switch {
	case d == nil:
		return rule.Settle(lb.Restored, "the original settings are in place")
	case p.SafetyOnly && (d.Kind == rule.Acting || d.Awaits == rule.TrialSlot):
		return rule.Postpone()
	}
	return d
}

func (p planners) run(stages []stage) *rule.Decision {
	mode := p.mode()
	for _, stage := range stages {
		if stage.modes&mode == 0 {
			continue
		}
		if d := stage.run(); d != nil {
			return d
		}
	}
	return nil
}

// unlessHeld skips a stage whose step would have to wait, so that it does not hold up the stages after it.
func (p planners) unlessHeld(stage rule.Rule) rule.Rule {
	return func() *rule.Decision {
		if d := stage(); d != nil && p.hold(d) == nil {
			return d
		}
		return nil
	}
}

// stopIfRefused keeps a stage from repeating an update that Octavia has refused. It is for tuning: a stage that protects clients keeps trying.
func (p planners) stopIfRefused(stage rule.Rule) rule.Rule {
	return func() *rule.Decision {
		if d := stage(); d != nil {
			return cmp.Or(p.repair.StopIfRefused(d), d)
		}
		return nil
	}
}

func (p planners) standByIfDeleting() *rule.Decision {
	if !p.Cluster.Deleting {
		return nil
	}
	return &rule.Decision{Kind: rule.Paused, Reason: lb.ClusterDeleting, Message: "the cluster is being deleted"}
}

// standByIfPaused lets a restore go ahead in a pause only to end a trial.
func (p planners) standByIfPaused() *rule.Decision {
	if !p.Cluster.Paused || p.Want.Restore && p.Record.Trial != nil {
		return nil
	}
	return rule.Pause()
}

// waitWhileBusy looks again sooner while a drain is waiting, as the departing server loses etcd within seconds.
func (p planners) waitWhileBusy() *rule.Decision {
	const soon = 250 * time.Millisecond
	d := p.repair.WaitWhileBusy()
	if d != nil && p.rotation.AwaitsDrain() && p.Since(p.state.Repair.PendingSince()) < DrainUrgentFor {
		d.After = soon
	}
	return d
}

// drainDuringTrial does not keep a departing server waiting for the scouts, although that spoils their result.
func (p planners) drainDuringTrial() *rule.Decision {
	if !p.monitor.OnTrial() {
		return nil
	}
	return p.rotation.Drain()
}

func (p planners) postponeRestore() *rule.Decision {
	if !p.Want.Restore {
		return nil
	}
	return rule.Postpone()
}

// blockOnUnknownTags keeps a later release's records from being overwritten.
func (p planners) blockOnUnknownTags() *rule.Decision {
	if len(p.Record.Unknown) == 0 {
		return nil
	}
	return rule.Block(lb.InvalidConfig, 0, "pool %s has the tag %.80q, which this release cannot read; upgrade lbhealth, or remove the tag", p.Pool.ID, p.Record.Unknown[0])
}

// waitUntilSafeToExit waits for a write that is not due again yet.
func (p planners) waitUntilSafeToExit() *rule.Decision {
	if !p.unsafeToExit() {
		return nil
	}
	return rule.Wait(rule.Others, lb.Changing, rule.PollAgain, "a member has yet to be put back")
}

func (p planners) unsafeToExit() bool {
	return !p.Cluster.Deleting && (p.state.writeUnobserved || p.rotation.UnsafeToExit() || p.monitor.UnsafeToExit())
}
