package monitor

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// changeProbe takes the next step towards the wanted probe, if there is one.
func (p Planner) changeProbe() *rule.Decision {
	if d := p.nextProbeStep(); d != nil && d.Kind == rule.Acting && p.Tuning() {
		return d
	}
	return nil
}

// nextProbeStep returns that step, or why there is none. It returns nil if the probe is as wanted.
func (p Planner) nextProbeStep() *rule.Decision {
	switch {
	case p.probeInPlace():
		return nil
	case p.Want.Settings.Type == lb.TCP:
		return p.replace(lb.Changing)
	}
	d := p.nextTrialStep()
	if d.Kind == rule.Declined && seesLessThanTCP(p.Monitor) {
		return p.replace(lb.Changing)
	}
	return d
}

// probeInPlace reports whether the monitor needs no swap. It may still need more codes.
func (p Planner) probeInPlace() bool { return p.Want.Settings.Covers(p.Probe()) && p.Monitor.Working() }

// seesLessThanTCP reports whether the monitor is not in force, or does not even connect to the port.
func seesLessThanTCP(m *lb.Monitor) bool {
	return !m.Working() || !slices.Contains([]lb.ProbeType{lb.TCP, lb.HTTPS, "HTTP", "TLS-HELLO"}, m.Type)
}

// startTrial records the trial, and with it commits the reconcile to the swap.
func (p Planner) startTrial() *rule.Decision {
	if d := p.Rotation.KeepEjectedOut(); d != nil && p.Monitor.Type != p.Want.Settings.Type {
		return d
	}
	r, serving := p.Record.BeforeDeleting(p.Monitor), p.Pool.Select(p.serves)
	r.Trial = &record.Trial{Probe: p.Want.Settings.Probe, Serving: record.ListOf(serving), Spare: p.spare(len(serving))}
	r.Fallback = nil
	if p.Monitor.Type != lb.TCP && !seesLessThanTCP(p.Monitor) {
		r.Fallback = new(p.Probe())
	}
	if r.Rejection != nil {
		lifted := *r.Rejection
		lifted.Monitor, lifted.Retry = "", p.Cluster.Retry
		r.Rejection = &lifted
	}
	d := p.Store(r, lb.StartTrial, lb.Changing, "record the trial of %s", r.Trial.Probe)
	d.Step.Timing = p.trialTiming()
	return d.ToBeFinished()
}

// spare returns how many of the members that serve may fail the probe: those
// that the preflight did not see pass, whose ejection is the point, but never half.
func (p Planner) spare(serving int) int {
	answers, minority := p.State.reconcile.preflight.Answers, max(0, serving-1)/2
	good := p.Want.Settings.Passing(answers)
	switch {
	case lb.CountServers(answers) > 1:
		return min(max(0, serving-lb.CountServers(good)), minority)
	case len(good) == 0 || len(good) < len(answers) || p.Pool.Sticky():
		return minority
	}
	return 0
}

// serves reports whether the member gets traffic, as far as Octavia can tell.
func (p Planner) serves(m lb.Member) bool {
	return !m.SetAside() && !m.KeptOut() && (m.Healthy() || !p.Monitor.Working() && !m.Disabled && !m.Failing())
}

// replace deletes the monitor with no hurry and no trial, for addMissingMonitor to make the next.
func (p Planner) replace(reason lb.Reason) *rule.Decision {
	if p.OnOVN() {
		return rule.Block(lb.ProviderLacksHTTPS, 0, "the monitor is %s, and deleting one on OVN can leave the pool pending for good; replace it by hand", p.Monitor)
	}
	if p.State.reconcile.preflight == nil {
		return rule.Act(lb.CheckQuota, reason, lb.Step{}, "check the quota")
	}
	if d := p.overQuota(); d != nil {
		d.Kind = rule.Blocked
		return d
	}
	if d := p.Rotation.KeepEjectedOut(); d != nil {
		return d
	}
	r := p.Record.BeforeDeleting(p.Monitor)
	r.Trial = nil
	if r.Fallback != nil && (r.Fallback.Path != "" || p.Want.Settings.Type != lb.HTTPS) {
		r.Fallback = nil // it would do the same harm, or TCP has been asked for
	}
	if d := p.Store(r, lb.RecordMonitorName, reason, "record the monitor's name and tags"); d != nil {
		return d
	}
	return p.remove(lb.RemoveMonitor, reason)
}
