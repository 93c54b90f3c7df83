package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// While scouts prove a probe, the monitor has patient timings. CAPO would undo them at
// its next reconcile, so where the spec's timings are ours to set, they go there first.

const (
	// patientRetries is the most failures in a row that Octavia lets a member have.
	patientRetries = 10
	// withdrawalTakes is the time left for a slow cloud to show a verdict, and to disable the monitor.
	withdrawalTakes = 20 * time.Second
	// patience is the subject of a write that puts patient timings in the spec.
	patience = "patience"
)

// finalTiming is what the monitor is to have once the scouts are done, where the probe sees readiness.
func (s *situation) finalTiming() lb.Timing {
	if spec := s.Cluster.Spec; spec != nil && spec.Owner != "" {
		return spec.Timing
	}
	return s.Want.Settings.Timing
}

// patientTiming returns timings under which members that fail every check outlast the scouts' verdict and a withdrawal.
func (s *situation) patientTiming() lb.Timing {
	t := s.finalTiming()
	t.MaxRetriesDown = patientRetries
	const longestDelay = 60
	for t.Delay < longestDelay && poolLasts(t) < s.verdictTakes(t)+withdrawalTakes {
		t.Delay++
	}
	return t
}

// poolLasts is the shortest time from a reload until a member that fails every check is ejected.
func poolLasts(t lb.Timing) time.Duration { return seconds((t.MaxRetriesDown - 1) * t.Delay) }

// verdictTakes is the longest from a reload until Octavia has heard of a scout's first check, with a second to write it down.
func (s *situation) verdictTakes(t lb.Timing) time.Duration {
	check := min(seconds(t.Delay), s.Snapshot.ConnectTimeout) + seconds(t.Timeout)
	return seconds(t.Delay) + check + s.Options.Heartbeat + time.Second
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// isPatient reports whether these are timings that we set for the scouts' sake, under this policy or an earlier one.
func (s *situation) isPatient(t lb.Timing) bool {
	if final := s.finalTiming(); final.MaxRetriesDown == patientRetries {
		return t != final && t == s.patientTiming()
	}
	return t.MaxRetriesDown == patientRetries
}

// patienceUndone withdraws an unproven probe as soon as CAPO's change of its timings shows, which is before that reaches HAProxy.
func patienceUndone(s *situation) *Decision {
	tried := s.monitor != nil && s.Progress.openedMonitor == s.monitor.ID
	if !s.awaitingScouts() || tried || s.monitor.Timing == s.Progress.scouting.timing || !s.Snapshot.Busy() {
		return nil
	}
	d := s.open(lb.SwapInterrupted, say("its timings were changed before the scouts had proved %s", s.monitor.Probe))
	d.Foreseen, d.Insistent = true, true
	return d
}

// swapDue starts a swap with scouts ahead of wrongTiming, whose work it would undo.
func swapDue(s *situation) *Decision {
	needsRepair := s.poisoned() || s.monitor.Type == lb.TCP && !s.monitor.Working()
	if s.Want.Settings.Type == lb.TCP || s.probeInPlace() || needsRepair || s.Suspended {
		return nil
	}
	spec := s.Cluster.Spec
	prepared := spec != nil && spec.Ours && s.isPatient(spec.Timing)
	if spec != nil && !carriedOut(s.Snapshot, spec.Timing) {
		if prepared {
			return s.awaitCAPO(true)
		}
		return nil
	}
	switch d := wrongProbe(s); {
	case d.scouted, d.Step.Action == lb.Preflight && d.Step.Monitor.Path != "":
		return d
	case d.Reason == lb.WaitingForTurn && s.Turn == Unasked, d.Reason == lb.SwapInterrupted && d.Verdict == Wait && prepared:
		return d
	}
	return nil
}

// patientSpecFirst returns the next step of putting the patient timings in the spec, if that is due.
func (s *situation) patientSpecFirst() *Decision {
	spec, patient := s.Cluster.Spec, s.patientTiming()
	if spec == nil || spec.Owner != "" || spec.Timing == patient {
		return nil
	}
	// One record covers this write, and the one that ends the patience.
	m := s.applying(s.timingFor(s.Want.Settings.Probe)).keeping(s.monitor)
	if !s.applied(patient) || !slices.Equal(m.applied, s.memory.applied) {
		m.applied = append(slices.Clone(m.applied), patient)
	}
	d := act(lb.Scouting, lb.Step{Action: lb.ApplySpec, Timing: patient},
		"set the OpenStackCluster's timings for the time of the scouts: %s -> %s%s", spec.Timing, patient, s.otherPorts())
	d.subject = patience
	d = cmp.Or(s.remember(m, lb.Scouting, "record the original settings and the new timings"), d)
	d.scouted = true
	return d
}

// patienceLeft ends the patient timings without waiting for CAPO, which does nothing in a pause.
func patienceLeft(s *situation) *Decision {
	if s.Want.Restore || s.memory.original == nil {
		return nil
	}
	switch spec := s.Cluster.Spec; {
	case spec != nil && spec.Ours && spec.Owner == "" && s.isPatient(spec.Timing):
		return wrongTiming(s)
	case s.monitor.Working() && s.isPatient(s.monitor.Timing):
		return s.update(s.monitor.Probe, lb.Scouting)
	}
	return nil
}
