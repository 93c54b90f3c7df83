package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Preview is what a run would do if every step went well.
type Preview struct {
	Steps []rule.Decision
	// First and Final are the decisions that the run would start and end on.
	First, Final rule.Decision
	// After is the load balancer as the run would leave it.
	After lb.Snapshot
}

// Preview runs Decide on a clone of the state, and on a snapshot that gets each step's effect.
// It calls preflight where a run would, since the outcome depends on it.
func (s *State) Preview(in rule.Input, preflight func(lb.Step) rule.Preflight) Preview {
	// It lists what a controller would do, but no bookkeeping: that would have `check` fail on a cluster that is in order.
	in.Supervised, in.SkipBookkeeping = true, true
	began, sample, state := in.Now, s.History.Endpoint.Latest, s.Clone()
	state.BeginReconcile(in.Want)
	var preview Preview
	// Every write is bounded, so this ends long before the limit.
	for i := range 1000 {
		in.Snapshot.At, in.Snapshot.Began = in.Now, in.Now
		state.History.Endpoint.Latest = sample // a drain is taken to leave the staying members as they were
		state.RecordObservation(in.Now, in.Snapshot, in.Cluster)
		d := state.Decide(in)
		if i == 0 {
			preview.First = d
		}
		preview.Final, preview.After = d, in.Snapshot
		switch {
		case d.Step.Action == lb.Preflight:
			state.RecordPreflight(d.Step, preflight(d.Step))
		case d.Kind == rule.Acting:
			preview.Steps = append(preview.Steps, d)
			state.RecordWrite(in.Now, d, "", nil)
			ApplyStep(&in, d.Step)
			if d.Step.Action.InKubernetes() {
				ApplySpec(&in)
			}
			if d.Step.Intent == lb.RefreshListener {
				state.Rotation.AssumeReturned(d.Step.Subject)
			}
		case letHappen(&in, d, began):
			state.Monitor.AllowNextTrial()
		default:
			return preview
		}
	}
	return preview
}

// letHappen lets what is awaited happen, where it would without anyone's help.
func letHappen(in *rule.Input, d rule.Decision, began time.Time) bool {
	switch d.Awaits {
	case rule.Clock:
		in.Now = in.Now.Add(d.After)
	case rule.Scouts, rule.NextTry:
		// Each wait is as long as all before it, so that a long trial takes few rounds too.
		in.Now = in.Now.Add(max(d.After, in.Now.Sub(began)))
		passChecks(&in.Snapshot.Pool)
	case rule.Statuses:
		in.Now = in.Now.Add(d.After)
		passChecks(&in.Snapshot.Pool)
	case rule.CAPO:
		ApplySpec(in)
	default:
		return false
	}
	return true
}

func passChecks(pool *lb.Pool) {
	pool.Members = slices.Clone(pool.Members)
	for i, m := range pool.Members {
		if m.Unchecked() {
			pool.Members[i].Health = lb.Online
		}
	}
	pool.Scouts = slices.Clone(pool.Scouts)
	for i, scout := range pool.Scouts {
		if scout.Healthy() {
			pool.Scouts[i].Health = lb.Draining
		}
	}
}
