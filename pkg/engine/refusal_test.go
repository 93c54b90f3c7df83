package engine_test

import (
	"fmt"
	"net/http"
	"strings"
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

func TestARefusedUpdateIsSentOnceAnHour(t *testing.T) {
	for write, code := range map[string]int{"pool": http.StatusBadRequest, "update": http.StatusNotImplemented} {
		simulate(t, simcloud.Spec{Provider: "ovn"}, func(r *rig) {
			sent := 0
			r.on(write, func() simcloud.Fault { sent++; return simcloud.Fault{Status: code} })
			for range 3 * 59 {
				if o := r.pass(); o.State != lb.Blocked || o.Reason != lb.WriteFailed || !strings.Contains(o.Message, fmt.Sprint("HTTP ", code)) {
					r.Fatalf("%s: got %s, %s: %s", write, o.State, o.Reason, o.Message)
				}
				time.Sleep(time.Minute)
			}
			if sent != 3 {
				r.Errorf("%s: sent %d times in three hours", write, sent)
			}

			r.cloud.SetHook(nil)
			time.Sleep(time.Hour)
			if o := r.converge(); o.State != lb.Tuned {
				r.Errorf("%s: once Octavia takes it: %s, %s", write, o.State, o.Message)
			}
		})
	}
}

func TestARefusedUpdateDoesNotHoldUpARestore(t *testing.T) {
	simulate(t, simcloud.Spec{Provider: "ovn"}, func(r *rig) {
		r.on("update", status(http.StatusNotImplemented))
		r.expect(r.pass(), lb.Blocked, lb.WriteFailed, "TCP 10/5/3/5")
		r.mode = lb.Disable
		r.expect(r.pass(), lb.Disabled, lb.Restored, "TCP 10/5/3/5")
	})
}
