package main

import (
	"fmt"
	"math"
	"slices"
)

// target limits a figure in the worst of the trials that it covers.
type target struct {
	what   string
	covers func(outcome) bool
	figure func(outcome) float64
	atMost float64
}

func agentIn(scenarios ...string) func(outcome) bool {
	return func(o outcome) bool { return o.Contender == withAgent && slices.Contains(scenarios, o.Scenario) }
}

func leaseGap(o outcome) float64 { return o.LeaseGap }

// orNever also stands for a figure that could not be read.
func orNever(figure float64) float64 {
	if figure == 0 {
		return math.Inf(1)
	}
	return figure
}

func (r *results) targets() []target {
	replacing := agentIn(replace, upgrade)
	// The real upgrade installs the agent during its first replacement.
	running := func(o outcome) bool { return agentIn(replace, etcdLost)(o) || agentIn(upgrade)(o) && o.AgentsRan }
	all := []target{
		{"Replacement: nodes that go NotReady", replacing, func(o outcome) float64 { return float64(o.NotReady) }, 0},
		{"Replacement: longest lease gap, s", replacing, leaseGap, 12},
		{"Replacement: longest watch gap, s", replacing, func(o outcome) float64 { return o.WatchGap }, 3},
		{"Replacement: from etcd's removal to the first reset, s", replacing, func(o outcome) float64 {
			if o.AgentActedAfter == nil {
				return math.Inf(1)
			}
			return *o.AgentActedAfter
		}, 2},
		{"One server loses etcd: longest lease gap, s", agentIn(etcdLost), leaseGap, 30},
		{"Faults in which the agent must do nothing: connections reset", func(o outcome) bool { return o.Harmless }, func(o outcome) float64 { return float64(o.Resets) }, 0},
		{"The agent's working set, MiB", running, func(o outcome) float64 { return orNever(o.AgentMiB) }, 20},
		{"The agent's CPU, millicores", running, func(o outcome) float64 { return orNever(o.AgentMillicores) }, 10},
		{"Workers that were not on the victim", func(o outcome) bool { return !o.Harmless }, func(o outcome) float64 { return float64(o.Workers - o.Pinned) }, 0},
	}
	// OVN sends a new member traffic until it has failed its probes, and can only probe its port.
	if r.Provider != "ovn" {
		all = slices.Insert(all, 3, target{"Replacement: failed new connections", replacing, func(o outcome) float64 { return float64(len(o.Failures)) }, 0})
	}
	return all
}

type verdict struct {
	check
	met bool
}

// verdicts leaves out the targets of scenarios that were not run.
func (r *results) verdicts() (all []verdict) {
	for _, t := range r.targets() {
		var figures []float64
		for _, o := range r.Outcomes {
			if t.covers(o) {
				figures = append(figures, t.figure(o))
			}
		}
		if len(figures) > 0 {
			worst := slices.Max(figures)
			all = append(all, verdict{check{t.what, fmt.Sprintf("%.3g", worst), fmt.Sprint("at most ", t.atMost)}, worst <= t.atMost})
		}
	}
	for _, c := range r.Checks {
		all = append(all, verdict{c, c.Got == c.Want})
	}
	return all
}

func (r *results) missed() error {
	if n := len(slices.DeleteFunc(r.verdicts(), func(v verdict) bool { return v.met })); n > 0 {
		return fmt.Errorf("targets missed: %d", n)
	}
	return nil
}
