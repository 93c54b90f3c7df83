package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Preview is what a run would do if every step went well.
type Preview struct {
	Steps []Decision
	// First and Final are the decisions that the run would start and end on.
	First, Final Decision
	// After is the load balancer as the run would leave it.
	After lb.Snapshot
}

// Foresee runs Decide over a projection of the snapshot. It calls preflight
// where a run would, since the outcome depends on it.
func Foresee(in Input, preflight func(Decision) Preflight) Preview {
	var preview Preview
	began := in.Now
	latest := in.Progress.sample
	in.Progress.Begin(in.Want)
	in.Progress.projected, in.Progress.sample = true, latest
	// Every write is bounded, so this ends long before the limit.
	for i := range 1000 {
		in.Snapshot.At, in.Snapshot.Began = in.Now, in.Now
		in.Progress.Saw(in.Now, in.Snapshot, in.Cluster)
		d := Decide(in)
		if i == 0 {
			preview.First = d
		}
		preview.Final, preview.After = d, in.Snapshot
		switch {
		case d.Step.Action == lb.Preflight:
			in.Progress.Probed(d, preflight(d))
		case d.Verdict == Act:
			preview.Steps = append(preview.Steps, d)
			in.Progress.Took(in.Now, d, nil)
			if d.Step.Member.TakenOut() {
				in.Progress.sample = latest // a drain is taken to leave the staying members as they were
			}
			project(&in, d.Step)
			if d.Step.Action == lb.ApplySpec || d.Step.Action == lb.ReleaseSpec {
				carryOutSpec(&in)
			}
		case d.Verdict != Wait || !projectWait(&in, d, began):
			return preview
		default:
			in.Progress.pass.withdrew = false // a wait ends the pass
		}
	}
	return preview
}

// projectWait lets what is awaited happen, where it would without anyone's help.
func projectWait(in *Input, d Decision, began time.Time) bool {
	pool := &in.Snapshot.Pool
	switch d.Reason {
	case lb.LeftPending:
		in.Now = in.Now.Add(d.After)
	case lb.OnTrial, lb.SwapInterrupted:
		// Each wait is as long as all before it, so that a long trial takes few rounds too.
		in.Now = in.Now.Add(max(d.After, in.Now.Sub(began)))
		judgeMembers(pool)
	case lb.WaitingForMembers:
		in.Now = in.Now.Add(d.After)
		judgeMembers(pool)
	case lb.WaitingForCAPO:
		carryOutSpec(in)
	default:
		return false
	}
	return true
}

func carryOutSpec(in *Input) {
	in.Snapshot.OtherTimings = nil
	if was := in.Snapshot.Pool.Monitor; was != nil {
		monitor := *was
		monitor.Timing = in.Cluster.Spec.Timing
		in.Snapshot.Pool.Monitor = &monitor
	}
}

func judgeMembers(pool *lb.Pool) {
	pool.Members = slices.Clone(pool.Members)
	for i, m := range pool.Members {
		if unjudged(m) {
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

func project(in *Input, step lb.Step) {
	pool := &in.Snapshot.Pool
	switch step.Action {
	case lb.UpdatePool:
		pool.Provisioning = lb.Active
		if step.Tags != nil {
			pool.Tags = step.Tags
		}
		if step.Algorithm != "" {
			pool.Algorithm = step.Algorithm
		}
	case lb.UpdateMonitor:
		if step.Monitor.Tags == nil {
			step.Monitor.Tags = pool.Monitor.Tags
		}
		pool.Monitor = &step.Monitor
	case lb.CreateMonitor:
		step.Monitor.ID = "projected"
		pool.Monitor = &step.Monitor
	case lb.DeleteMonitor:
		pool.Monitor, pool.Members = nil, slices.Clone(pool.Members)
		for i := range pool.Members {
			pool.Members[i].Health = lb.NoMonitor
		}
	case lb.UpdateMember:
		if step.Member.Provisioning == lb.Failed {
			step.Member.Provisioning = lb.Active
		}
		pool.Members = slices.Clone(pool.Members)
		pool.Members[slices.IndexFunc(pool.Members, func(m lb.Member) bool { return m.ID == step.Member.ID })] = step.Member
	case lb.AddScouts:
		pool.Scouts = nil
		for _, m := range step.Members {
			pool.Scouts = append(pool.Scouts, lb.Member{ID: m.ScoutName(), Name: m.ScoutName(), Address: m.Address, Provisioning: lb.Active, Health: lb.Online})
		}
	case lb.RemoveScout:
		pool.Scouts = slices.DeleteFunc(slices.Clone(pool.Scouts), func(m lb.Member) bool { return m.ID == step.Member.ID })
	case lb.ApplySpec:
		in.Cluster.Spec, in.Cluster.Custody = &lb.Spec{Timing: step.Timing, Ours: true}, lb.Custody{}
	case lb.ReleaseSpec:
		in.Cluster.Spec = released(*in.Cluster.Spec, in.Cluster.Custody)
		in.Cluster.Custody.Orphaned = false
	}
}

func released(spec lb.Spec, custody lb.Custody) *lb.Spec {
	if custody.Orphaned {
		spec = lb.Spec{}
	}
	spec.Ours = false
	if !custody.Adopted {
		spec.Timing = lb.CAPODefault().Timing
	}
	return &spec
}
