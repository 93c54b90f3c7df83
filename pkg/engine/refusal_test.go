package engine_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestAProviderWithoutMonitorsIsAskedOnceADay(t *testing.T) {
	simulate(t, simcloud.Spec{Provider: "ovn"}, func(r *rig) {
		r.balancer.Edit(func(s *simcloud.State) { s.NoMonitors, s.Pool().Monitor = true, nil })
		r.session.OnObservation = func(_ lb.Snapshot, changes []engine.Change) {
			for _, change := range changes {
				if change.Trouble != engine.NoTrouble {
					r.Errorf("counted as trouble: %s", change.Message)
				}
			}
		}
		for range 5 * 24 {
			if o := r.pass(); o.State != lb.Fallback || o.Reason != lb.ProviderLacksHTTPS || o.Err != nil {
				r.Fatalf("got %s, %s: %s", o.State, o.Reason, o.Message)
			}
			time.Sleep(time.Hour)
		}
		r.wrote("pool", "create TCP", "create TCP", "create TCP", "create TCP", "create TCP")

		r.balancer.Edit(func(s *simcloud.State) { s.NoMonitors = false })
		if o := r.converge(); o.State != lb.Tuned {
			r.Fatalf("once the provider has monitors: %s, %s", o.State, o.Message)
		}
	})
}
