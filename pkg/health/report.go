package health

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// WithAnswers returns the status with each member's readiness brought up to date by what the servers have
// told the reader. Where the controller's watch has found a server failing, that stands: it asks far more often.
func (s Status) WithAnswers(own map[string]gate.OwnAnswer) Status {
	s.Members = slices.Clone(s.Members)
	in := gate.Input{Snapshot: lb.Snapshot{Pool: s.LivePool()}, Own: own, Stale: s.State == lb.Unknown}
	for i, m := range s.Members {
		if answer := own[m.ID]; answer.Readiness != gate.Unknown && m.Problem == "" {
			s.Members[i].setReadiness(in, in.Snapshot.Pool.Members[i])
			s.Members[i].Problem, s.Members[i].Since = lb.Printable(answer.Problem), metav1.Time{}
		}
	}
	return s
}

// WithRequests returns the status with the API's state corrected by the reader's own requests. They are
// few, so they count only where they show more than the status does.
func (s Status) WithRequests(answers []lb.Answer) Status {
	in := s.input(answers)
	own, was := in.API(), s.API.State
	showsWorse := own.State.WorseThan(was) && (in.Requests.Failing() || !was.WorseThan(gate.APIUnknown))
	if showsWorse || was == gate.Down && in.Requests.Share == lb.NoneFail {
		s.API = describeAPI(own)
	}
	return s
}

func (s Status) input(answers []lb.Answer) gate.Input {
	pool := s.LivePool()
	in := gate.Input{
		Snapshot: lb.Snapshot{Pool: pool}, Stale: s.State == lb.Unknown, Hardened: s.ReadinessUnseen,
		Answers: answers, Requests: gate.SumUpRequests(answers, pool), Own: map[string]gate.OwnAnswer{},
	}
	for i, m := range s.Members {
		in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{Name: m.Machine, InfraName: pool.NodeName(pool.Members[i])})
		switch {
		case m.Ready && in.Stale: // only its own answer can have shown that
			in.Own[m.ID] = gate.OwnAnswer{Readiness: gate.Ready}
		case !m.Ready && !m.ReadinessUnseen:
			in.Own[m.ID] = gate.OwnAnswer{Readiness: gate.NotReady, Problem: m.Problem}
		}
	}
	return in
}

// Report returns every check of the gate: the status's own, and those that rest on the members' readiness or the reader's requests.
func (s Status) Report(answers []lb.Answer) gate.Report {
	report := gate.Evaluate(s.input(answers))
	for i, check := range report {
		own := slices.IndexFunc(s.Checks, func(c gate.Result) bool { return c.Name == check.Name })
		if own >= 0 && check.Name != gate.MemberQuorum && check.Name != gate.AllMembersOnline {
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
		live := lb.Member{ID: m.ID, Name: m.Name, Address: m.Address, Port: m.Port, Health: m.Status, Backup: m.Backup, Disabled: m.Disabled}
		for tag, has := range map[string]bool{lb.DrainedTag: m.Drained, lb.SetAsideTag: m.SetAside, lb.ReturningTag: m.Returning} {
			if has {
				live.Tags = append(live.Tags, tag)
			}
		}
		pool.Members = append(pool.Members, live)
	}
	return pool
}
