package engine_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func (r *rig) drain(model lb.Model) (plan.Decision, error) {
	pool := r.balancer.State().Pool()
	machine := lb.Machine{Name: "first", InfraName: "demo-control-plane-0", Deleting: true}
	//nolint:staticcheck // it is deprecated, and has to keep working
	return engine.Drain(r.Context(), r.target, lb.Pool{ID: pool.ID, Name: pool.Name}, model, machine)
}

func TestDrain(t *testing.T) {
	for name, tc := range map[string]struct {
		// faults meet the first writes, and the last of them all that follow.
		faults  []simcloud.Fault
		writes  int
		drained bool
	}{
		"at once":             {[]simcloud.Fault{{}}, 1, true},
		"past other changes":  {append(slices.Repeat([]simcloud.Fault{{Status: http.StatusConflict}}, 5), simcloud.Fault{}), 6, true},
		"with a lost reply":   {[]simcloud.Fault{{Drop: true, AfterEffect: true}}, 1, true},
		"with a lost request": {[]simcloud.Fault{{Drop: true}, {}}, 2, true},
		"refused":             {[]simcloud.Fault{{Status: http.StatusNotImplemented}}, 1, false},
		"denied":              {[]simcloud.Fault{{Status: http.StatusForbidden}}, 1, false},
		"refused with a 500":  {[]simcloud.Fault{{Status: http.StatusInternalServerError}}, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simcloud.Spec{}, func(r *rig) {
				n := -1
				r.on("member", func() simcloud.Fault {
					n++
					return tc.faults[min(n, len(tc.faults)-1)]
				})
				d, err := r.drain(lb.Amphora)
				if d.Verdict != plan.Act || (err == nil) != tc.drained {
					r.Errorf("got %q and %v", d.Message, err)
				}
				r.wrote(slices.Repeat([]string{"member"}, tc.writes)...)
				time.Sleep(2 * time.Second)
				if n := len(r.balancer.State().Pool().InRotation()); (n == 2) != tc.drained {
					r.Errorf("%d members are in rotation", n)
				}
			})
		})
	}
}

func TestDrainIsDoneOnceAndRestored(t *testing.T) {
	for _, model := range []lb.Model{lb.Amphora, lb.OVN} {
		simulate(t, simcloud.Spec{Provider: string(model), Tags: []string{"capo"}}, func(r *rig) {
			for _, want := range []plan.Verdict{plan.Act, plan.Settled} {
				if d, err := r.drain(model); d.Verdict != want || err != nil {
					r.Fatalf("%s: got verdict %d and %v, want %d", model, d.Verdict, err, want)
				}
			}
			r.wrote("member")
			r.target.Restore = true
			r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault)
			if m := r.balancer.State().Pool().Members[0]; m.Backup || m.Disabled || !slices.Equal(m.Tags, []string{"capo"}) {
				r.Errorf("%s: restore left %+v", model, m.Member)
			}
		})
	}
}

func TestDrainGivesUpOnAStuckLoadBalancer(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.balancer.Edit(func(s *simcloud.State) { s.Provisioning = "PENDING_UPDATE" })
		began := time.Now()
		if _, err := r.drain(lb.Amphora); err == nil || time.Since(began) > 2*time.Minute {
			r.Errorf("got %v after %s of simulated time", err, time.Since(began))
		}
	})
}
