package plan

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// ApplySpec gives the input the timings of its spec, as CAPO would.
func ApplySpec(in *rule.Input) {
	in.Snapshot.OtherTimings = nil
	if was := in.Snapshot.Pool.Monitor; was != nil {
		monitor := *was
		monitor.Timing = in.Cluster.Spec.Timing
		in.Snapshot.Pool.Monitor = &monitor
	}
}

// ApplyStep gives the input the effect of a step that goes well.
func ApplyStep(in *rule.Input, step lb.Step) {
	pool := &in.Snapshot.Pool
	if i := slices.IndexFunc(in.Snapshot.OtherPools, func(p lb.Pool) bool { return p.ID == step.OtherPoolID }); i >= 0 {
		in.Snapshot.OtherPools = slices.Clone(in.Snapshot.OtherPools)
		pool = &in.Snapshot.OtherPools[i]
	}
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
		if step.Member.Returning() && step.Member.Health == lb.Offline {
			step.Member.Health = lb.Online
		}
		pool.Members = slices.Clone(pool.Members)
		pool.Members[slices.IndexFunc(pool.Members, func(m lb.Member) bool { return m.ID == step.Member.ID })] = step.Member
	case lb.UpdateListener:
		if step.Intent == lb.SetIdleTimeouts {
			in.Snapshot.Idle, in.Snapshot.ListenerInError = step.Idle, false
		}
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
