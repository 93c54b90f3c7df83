package engine_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestConvertRestAndRestore(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		var gaps []time.Duration
		r.session.OnObservation = func(_ lb.Snapshot, changes []engine.Change) {
			for _, change := range changes {
				if d := change.Unmonitored; d > 0 {
					gaps = append(gaps, d)
				}
			}
		}
		r.expect(r.converge(), lb.Tuned, lb.InSync, onHTTPS)
		r.wrote("scouts", "unscout", "pool", "delete", "create HTTPS", "scouts", "pool", "update", "unscout", "unscout", "unscout")
		if len(gaps) != 1 || gaps[0] < 2*time.Second || gaps[0] > 4*time.Second {
			r.Errorf("reported the gaps %v, for two changes of a second each", gaps)
		}

		r.restart()
		r.expect(r.pass(), lb.Tuned, lb.InSync, onHTTPS)
		r.wrote()

		r.mode = lb.Disable
		r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault)
		r.wrote("pool", "delete", "create TCP", "pool")
	})
}

func TestAChangeOfModeIsHeededInMidPass(t *testing.T) {
	for write, want := range map[string][]string{
		"update": {"scouts", "unscout", "pool", "delete", "create HTTPS", "scouts", "pool", "update", "unscout", "unscout", "unscout", "pool", "delete", "create TCP", "pool"},
		"delete": {"scouts", "unscout", "pool", "delete", "create HTTPS", "scouts", "disable", "pool", "delete", "create TCP", "unscout", "unscout", "unscout", "pool"},
	} {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.on(write, func() simcloud.Fault {
				r.mode = lb.Disable
				return simcloud.Fault{}
			})
			r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault)
			r.wrote(want...)
		})
	}
}

func TestSIGTERM(t *testing.T) {
	stopOn := func(r *rig, write string, fault simcloud.Fault) engine.Report {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		fault.Then = cancel
		r.on(write, func() simcloud.Fault { return fault })
		defer r.cloud.SetHook(nil)
		return r.session.Reconcile(ctx, r.target, lb.Routine)
	}
	timed := simcloud.Spec{Monitor: &timedTCP}

	t.Run("before the gap opens none", func(t *testing.T) {
		simulate(t, timed, func(r *rig) {
			r.testAmphora()
			stopOn(r, "pool", simcloud.Fault{})
			r.wrote("unscout", "pool")
			r.restart()
			r.tune()
		})
	})
	t.Run("in the gap fills it with TCP", func(t *testing.T) {
		simulate(t, timed, func(r *rig) {
			r.testAmphora()
			o := stopOn(r, "delete", simcloud.Fault{})
			r.wrote("unscout", "pool", "delete", "create TCP")
			if m := r.balancer.State().Pool().Monitor; !errors.Is(o.Err, context.Canceled) || o.Reason == lb.RollbackFailed || m.Provisioning != lb.Active {
				r.Errorf("got %s (%v), and the monitor is %s", o.Reason, o.Err, m.Provisioning)
			}
			r.restart()
			r.tune()
		})
	})
	t.Run("in a gap that is stuck waits two minutes", func(t *testing.T) {
		simulate(t, timed, func(r *rig) {
			r.testAmphora()
			began := time.Now()
			stopOn(r, "delete", simcloud.Fault{Stall: simcloud.Forever})
			if took := time.Since(began); took < 2*time.Minute || took > 2*time.Minute+10*time.Second {
				r.Errorf("stopped after %s of simulated time", took)
			}
		})
	})
	t.Run("in a rollback finishes it", func(t *testing.T) {
		simulate(t, timed, func(r *rig) {
			r.tune()
			r.forbid()
			stopOn(r, "disable", simcloud.Fault{})
			r.wrote("disable", "pool", "delete", "create TCP")
		})
	})
}

func TestRefusedCreateGoesBackToTCP(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.on("create HTTPS", status(http.StatusNotImplemented))
		r.expect(r.converge(), lb.Fallback, lb.ProviderLacksHTTPS, onTCP)
		r.wrote("scouts", "unscout", "pool", "delete", "create HTTPS", "create TCP", "pool")
		r.restart()
		r.expect(r.pass(), lb.Fallback, lb.ProviderLacksHTTPS, onTCP)
		r.wrote()
	})
}

func TestQuota(t *testing.T) {
	t.Run("at it, a delete frees the place", func(t *testing.T) {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.setQuota(1)
			r.tune()
		})
	})
	t.Run("over it, nothing is deleted", func(t *testing.T) {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.setQuota(0)
			r.expect(r.converge(), lb.Fallback, lb.QuotaExceeded, onTCP)
			r.wrote("pool", "update")
		})
	})
	t.Run("over it, an empty pool is still opened", func(t *testing.T) {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.tune()
			r.setQuota(0)
			r.forbid()
			o := r.pass()
			r.expect(o, lb.Blocked, lb.RollbackFailed, "no monitor")
			if !errors.Is(o.Err, lb.ErrQuota) || !r.balancer.Ask("/readyz").Served() {
				r.Errorf("got %v, and a client gets %+v", o.Err, r.balancer.Ask("/readyz"))
			}
			r.setQuota(1)
			r.expect(r.pass(), lb.Fallback, lb.FailedOpen, onTCP)
		})
	})
}

func TestDelayThatHAProxyRejectsDoesNotLockThePool(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.balancer.Edit(func(s *simcloud.State) { s.Pool().Monitor.Delay, s.Pool().Monitor.Provisioning = 0, lb.Failed })
		r.tune()
		r.target.Restore = true
		r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault)
	})
}

func TestRollbackGoesOnWithoutItsRecord(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.forbid()
		r.on("pool", status(http.StatusInternalServerError))
		r.expect(r.pass(), lb.Blocked, lb.WriteFailed, onTCP)
		r.wrote("disable", "pool", "delete", "create TCP", "pool")

		r.cloud.SetHook(nil)
		r.balancer.SetAnswer(simcloud.Ready)
		r.expect(r.pass(), lb.Fallback, lb.FailedOpen, onTCP)
		r.wrote("pool")
		r.restart()
		o := r.pass()
		r.expect(o, lb.Fallback, lb.FailedOpen, onTCP)
		time.Sleep(o.After)
		r.tune()
	})
}

func TestRollbackGetsPastAPoolInError(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.forbid()
		failures := 2
		r.on("pool", func() simcloud.Fault {
			failures--
			return simcloud.Fault{FailChange: failures >= 0}
		})
		r.expect(r.pass(), lb.Fallback, lb.FailedOpen, onTCP)
		r.wrote("disable", "pool", "pool", "pool", "delete", "create TCP")
	})
}

func TestBrokenPolicyStillFailsOpen(t *testing.T) {
	// A process that never saw a valid policy has only CAPO's timings to go by.
	for restarted, want := range map[bool]string{false: onTCP, true: onCAPODefault} {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.tune()
			if r.policyErr = errBadPolicy; restarted {
				r.restart()
			}
			r.expect(r.pass(), lb.Blocked, lb.InvalidConfig, onHTTPS)
			r.wrote()
			r.forbid()
			r.expect(r.pass(), lb.Blocked, lb.InvalidConfig, want)
			r.wrote("disable", "pool", "delete", "create TCP")
		})
	}
}

func TestObserveNeverWrites(t *testing.T) {
	for name, tc := range map[string]struct {
		provider string
		prepare  func(*rig)
		reason   lb.Reason
	}{
		"untuned":          {"", func(*rig) {}, lb.ChangesNeeded},
		"tuned":            {"", (*rig).tune, lb.InSync},
		"an emptied pool":  {"", func(r *rig) { r.tune(); r.forbid() }, lb.ChangesNeeded},
		"no monitor":       {"", func(r *rig) { r.balancer.Edit(func(s *simcloud.State) { s.Pool().Monitor = nil }) }, lb.ChangesNeeded},
		"another's trial":  {"", func(r *rig) { r.testAmphora(); r.pass(); r.restart() }, lb.Changing},
		"another provider": {"f5", func(*rig) {}, lb.InvalidConfig},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simcloud.Spec{Provider: tc.provider}, func(r *rig) {
				tc.prepare(r)
				r.cloud.ForgetRequests()
				r.session.Preview(r.Context(), r.target)
				r.mode = lb.Observe
				monitor := r.balancer.State().Pool().Monitor.String()
				for range 3 {
					r.expect(r.pass(), lb.Observing, tc.reason, monitor)
					time.Sleep(time.Minute)
				}
				r.wrote()
			})
		})
	}
}

func TestTrialWaitsForItsTurnAndRollbackDoesNot(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		turn := rule.Queued
		r.target.AskForSlot = func() rule.Slot { return turn }
		r.expect(r.pass(), lb.Progressing, lb.Changing, onTCP)
		turn = rule.Granted
		r.tune()
		turn = rule.Halted
		r.forbid()
		r.expect(r.pass(), lb.Fallback, lb.FailedOpen, onTCP)
	})
}

func TestFailedReadIsNoFailedWrite(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.setMemberQuota(3)
		r.on("update", func() simcloud.Fault {
			r.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Status: http.StatusBadGateway} })
			return simcloud.Fault{}
		})
		r.expect(r.pass(), lb.Unknown, lb.CloudUnreachable, onTCP)
	})
}

func TestChangedCostsOneRequest(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		if r.session.StatusesChanged(r.Context(), r.target) || len(r.cloud.Requests()) != 1 {
			r.Errorf("at rest, it saw a change or made %d requests", len(r.cloud.Requests()))
		}
		r.forbid()
		if !r.session.StatusesChanged(r.Context(), r.target) {
			r.Error("it missed the members' failure")
		}
	})
}

func TestAddress(t *testing.T) {
	s := lb.Snapshot{LoadBalancer: lb.LoadBalancer{VIP: "192.0.2.1"}, Port: 6443}
	for endpoint, want := range map[string]string{
		"": "192.0.2.1:6443", "api.test": "api.test:6443", "api.test:443": "api.test:443",
		"2001:db8::1": "[2001:db8::1]:6443", "[2001:db8::1]": "[2001:db8::1]:6443", "[2001:db8::1]:443": "[2001:db8::1]:443",
	} {
		if got := (engine.Target{Endpoint: endpoint}).AddressesUnder(lb.Policy{}, s)[0]; got != want {
			t.Errorf("%q gives %q, want %q", endpoint, got, want)
		}
	}
}

func TestAnUpdateThatOVNLeavesPendingIsRepeated(t *testing.T) {
	once := func() func() simcloud.Fault {
		n := 0
		return func() simcloud.Fault { n++; return simcloud.Fault{LeavePending: n == 1} }
	}
	for write, want := range map[string][]string{"pool": {"pool", "pool", "update"}, "update": {"pool", "update", "update"}} {
		simulate(t, simcloud.Spec{Provider: "ovn"}, func(r *rig) {
			r.on(write, once())
			began := time.Now()
			r.expect(r.converge(), lb.Tuned, lb.InSync, "TCP 2/1/2/10")
			r.wrote(want...)
			if took := time.Since(began); took > 20*time.Second {
				r.Errorf("took %s of simulated time", took)
			}
			r.on("pool", once())
			r.target.Restore = true
			r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault)
			r.wrote("update", "pool", "pool")
		})
	}
	simulate(t, simcloud.Spec{Provider: "ovn"}, func(r *rig) {
		r.on("pool", func() simcloud.Fault { return simcloud.Fault{LeavePending: true} })
		r.expect(r.converge(), lb.Blocked, lb.LoadBalancerStuck, onCAPODefault)
		r.wrote("pool", "pool", "pool", "pool")
	})
}

// prioritized records the priority of each write.
type prioritized struct {
	engine.Cloud
	writes []lb.Priority
}

func (c *prioritized) Send(ctx context.Context, p lb.Priority, pool lb.Pool, step lb.Step) (string, error) {
	c.writes = append(c.writes, p)
	return c.Cloud.Send(ctx, p, pool, step)
}

func TestOnlyTheWriteThatOpensAPoolIsUrgent(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.forbid()
		cloud := &prioritized{Cloud: r.target.Cloud}
		r.target.Cloud = cloud
		r.expect(r.session.Reconcile(r.Context(), r.target, lb.Urgent), lb.Fallback, lb.FailedOpen, onTCP)
		if want := []lb.Priority{lb.Urgent, lb.Unmonitored, lb.Unmonitored, lb.Unmonitored}; !slices.Equal(cloud.writes, want) {
			r.Errorf("the writes had the priorities %v, want %v", cloud.writes, want)
		}
		if first := slices.IndexFunc(r.cloud.Requests(), simcloud.Request.IsWrite); first != 1 {
			r.Errorf("%d requests came before the first write", first)
		}
	})
}

func TestAnUnobservedWriteIsFollowedByAWholeObservation(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.target.Cluster = func() lb.Cluster {
			return lb.Cluster{Machines: []lb.Machine{{Name: "first", InfraName: "demo-control-plane-0", Deleting: true}}}
		}
		r.cloud.SetHook(func(simcloud.Request) (f simcloud.Fault) {
			if len(r.cloud.Writes()) > 0 {
				f.Status = http.StatusServiceUnavailable
			}
			return f
		})
		r.pass()
		r.cloud.SetHook(nil)
		r.wrote("member")
		time.Sleep(time.Minute)
		r.session.OnObservation = func(s lb.Snapshot, _ []engine.Change) {
			if !s.Pool.Members[0].Drained() {
				r.Error("it observed the member as it was before the write")
			}
		}
		if !r.session.StatusesChanged(r.Context(), r.target) {
			r.Error("a look found nothing changed")
		}
		r.session.Reconcile(r.Context(), r.target, lb.Urgent)
	})
}
