package health

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Report returns every check of the gate: the status's own, and those that rest on the reader's requests to the endpoint.
func (s Status) Report(answers []lb.Answer) gate.Report {
	in := gate.Input{Snapshot: lb.Snapshot{Pool: s.LivePool()}, Answers: answers}
	for i, m := range in.Snapshot.Pool.Members {
		in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{Name: s.Members[i].Machine, InfraName: in.Snapshot.Pool.NodeName(m)})
	}
	report := gate.Evaluate(in)
	for i, check := range report {
		if own := slices.IndexFunc(s.Checks, func(c gate.Result) bool { return c.Name == check.Name }); own >= 0 {
			report[i] = s.Checks[own]
		}
	}
	return report
}

// LivePool returns enough of the pool to tell which member an answer came from, and whether that should be in rotation.
func (s Status) LivePool() lb.Pool {
	var pool lb.Pool
	if s.Pool != nil {
		pool.ID, pool.Name, pool.Persistent = s.Pool.ID, s.Pool.Name, s.Pool.Sticky
	}
	if m := s.Monitor; m != nil {
		pool.Monitor = &lb.Monitor{ID: m.ID, Settings: m.Settings, Disabled: !m.Enabled}
		if m.InError {
			pool.Monitor.Provisioning = lb.Failed
		}
	}
	for _, m := range s.Members {
		pool.Members = append(pool.Members, lb.Member{
			ID: m.ID, Name: m.Name, Address: m.Address, Port: m.Port, Health: m.Status, Backup: m.Backup, Disabled: m.Disabled,
		})
	}
	return pool
}
