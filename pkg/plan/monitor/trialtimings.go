package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// While scouts prove a probe, the monitor has slow timings, which eject nobody for most of a minute. CAPO would
// undo them at its next reconcile, so where the spec's timings are ours to set, they go there first.

const (
	// trialRetries is the most failures in a row that Octavia lets a member have.
	trialRetries = 10
	// withdrawalTakes is the time left for a slow cloud to show the scouts' result, and to disable the monitor.
	withdrawalTakes = 20 * time.Second
)

// finalTiming is what the monitor is to have once the scouts are done, where the probe sees readiness.
func (p Planner) finalTiming() lb.Timing {
	if spec := p.Cluster.Spec; spec != nil && spec.Owner != "" {
		return spec.Timing
	}
	return p.Want.Settings.Timing
}

// trialTiming returns timings under which members that fail every check outlast the scouts' result and a withdrawal.
func (p Planner) trialTiming() lb.Timing {
	t := p.finalTiming()
	t.MaxRetriesDown = trialRetries
	const longestDelay = 60
	for t.Delay < longestDelay && poolLasts(t) < p.firstResultTakes(t)+withdrawalTakes {
		t.Delay++
	}
	return t
}

// poolLasts is the shortest time from a reload until a member that fails every check is ejected.
func poolLasts(t lb.Timing) time.Duration { return seconds((t.MaxRetriesDown - 1) * t.Delay) }

// firstResultTakes is the longest from a reload until Octavia has heard of a scout's first check, with a second to write it down.
func (p Planner) firstResultTakes(t lb.Timing) time.Duration {
	check := min(seconds(t.Delay), p.Snapshot.ConnectTimeout) + seconds(t.Timeout)
	return seconds(t.Delay) + check + p.Options.Heartbeat + time.Second
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// isTrialTiming reports whether we set these timings for a trial, under this policy or an earlier one.
func (p Planner) isTrialTiming(t lb.Timing) bool {
	if final := p.finalTiming(); final.MaxRetriesDown == trialRetries {
		return t != final && t == p.trialTiming()
	}
	return t.MaxRetriesDown == trialRetries
}

// capoCanHurryTrial reports whether CAPO could restore another manager's timings in mid-trial, leaving too little time to withdraw the probe.
func (p Planner) capoCanHurryTrial() bool {
	spec := p.Cluster.Spec
	return spec != nil && spec.Owner != "" && poolLasts(spec.Timing) < withdrawalTakes
}

// AbortRetimedTrial withdraws an unproved probe as soon as CAPO's change of its timings shows, which is before that reaches HAProxy.
func (p Planner) AbortRetimedTrial() *rule.Decision {
	waiting := p.Phase() == record.OnTrial && p.ownsTrial() && !p.scoutsHaveReported()
	if !waiting || p.State.disabledID == p.Monitor.ID || p.Monitor.Timing == p.State.scouts.timing || !p.Snapshot.Busy() {
		return nil
	}
	d := p.disable(record.Interrupted, rule.Say("its timings were changed before the scouts had proved %s", p.Monitor.Probe))
	d.RetryWhileBusy = true
	return d
}

// swapBeforeTimings takes the next step towards a trial, if one can start now.
func (p Planner) swapBeforeTimings() *rule.Decision {
	needsRepair := p.Repair.MonitorFailsEveryChange() || p.Monitor.Type == lb.TCP && !p.Monitor.Working()
	if p.Want.Settings.Type == lb.TCP || p.probeInPlace() || needsRepair || p.Suspended {
		return nil
	}
	spec := p.Cluster.Spec
	prepared := spec != nil && spec.Ours && p.isTrialTiming(spec.Timing)
	if spec != nil && !p.Snapshot.EveryPortHas(spec.Timing) {
		if prepared {
			return p.waitForCAPO(true)
		}
		return nil
	}
	d := p.nextTrialStep()
	if d.Kind == rule.Acting || d.Awaits == rule.TrialSlot && p.Slot == rule.Unasked || d.Awaits == rule.NextTry && prepared {
		return d
	}
	return nil
}

// putTrialTimingsInSpec returns the next step of that, if it is due.
func (p Planner) putTrialTimingsInSpec() *rule.Decision {
	spec, slow := p.Cluster.Spec, p.trialTiming()
	if spec == nil || spec.Owner != "" || spec.Timing == slow {
		return nil
	}
	// One record covers this write, and the one after the trial.
	r := p.Record.BeforeApplying(p.TimingFor(p.Want.Settings.Probe), spec).WithOriginal(p.Monitor)
	if !p.Record.HasApplied(slow) || !slices.Equal(r.Applied, p.Record.Applied) {
		r.Applied = append(slices.Clone(r.Applied), slow)
	}
	return cmp.Or(
		p.Store(r, lb.RecordTrialTimings, lb.Changing, "record the original settings and the new timings"),
		rule.Act(lb.SetTrialTimingsInSpec, lb.Changing, lb.Step{Timing: slow},
			"set the OpenStackCluster's timings for the time of the scouts: %s -> %s%s", spec.Timing, slow, p.otherPorts()),
	)
}
