package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func (r *rig) everEmpty(work func()) bool {
	return r.ever(func(rotation []*simcloud.Member) bool { return len(rotation) == 0 }, work)
}

// ever reports whether the members in rotation match at any time during work.
func (r *rig) ever(matches func(rotation []*simcloud.Member) bool, work func()) (matched bool) {
	done, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for tick := time.Tick(250 * time.Millisecond); ; {
			matched = matched || matches(r.balancer.State().Pool().InRotation())
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	}()
	defer func() { close(done); <-watched }()
	work()
	return matched
}

func (r *rig) expectNoScouts() {
	r.Helper()
	if n := len(r.balancer.State().Pool().Members); n != 3 {
		r.Errorf("the pool has %d entries", n)
	}
}

func TestAWrongProbeNeverEmptiesThePool(t *testing.T) {
	for _, latency := range []time.Duration{0, 2 * time.Second} {
		for _, heartbeats := range []bool{true, false} {
			for phase := time.Duration(0); phase < 10*time.Second; phase += 3 * time.Second {
				t.Run(fmt.Sprint(latency, heartbeats, phase), func(t *testing.T) {
					simulate(t, simcloud.Spec{}, func(r *rig) {
						r.balancer.SetAnswer(simcloud.Incompatible)
						r.cloud.SetHook(func(request simcloud.Request) simcloud.Fault {
							if request.Route == "POST healthmonitors" && !heartbeats {
								r.balancer.LoseHeartbeats(true)
							}
							return simcloud.Fault{Delay: latency}
						})
						time.Sleep(phase)
						if r.everEmpty(func() { r.expect(r.converge(), lb.Fallback, lb.TrialFailed, onTCP) }) {
							r.Error("the pool was empty")
						}
						r.expectNoScouts()
					})
				})
			}
		}
	}
}

// A reload before their first check makes scouts look as if they had passed.
func TestAReloadBehindTheScoutsProvesNothing(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.balancer.SetAnswer(simcloud.Incompatible)
		r.testAmphora()
		r.expect(r.pass(), lb.Progressing, lb.Changing, onScouting)
		snapshot, err := r.target.Cloud.Observe(r.Context(), lb.Routine, r.balancer.ID, 0)
		if err == nil {
			_, err = r.target.Cloud.Send(r.Context(), lb.Routine, snapshot.Pool, lb.Step{Action: lb.UpdatePool, Tags: snapshot.Pool.Tags})
		}
		if time.Sleep(11 * time.Second); err != nil {
			r.Fatal(err)
		}
		for _, scout := range r.balancer.State().Pool().Members[3:] {
			if scout.Health != lb.Draining {
				r.Fatalf("the case shows nothing: a scout is %s", scout.Health)
			}
		}
		if r.everEmpty(func() { r.expect(r.converge(), lb.Fallback, lb.TrialFailed, onTCP) }) {
			r.Error("the pool was empty")
		}
		if sent := r.cloud.Counts()["PUT pools/ID/members"]; sent != 2 {
			r.Errorf("scouts were sent %d times", sent)
		}
	})
}

func TestScoutsAreNoMembers(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.testAmphora()
		pool := r.pass().Snapshot.Pool
		listed, err := r.target.Cloud.Members(r.Context(), lb.Routine, pool.ID)
		if len(pool.Members) != 3 || len(pool.Scouts) != 3 || len(listed) != 3 || err != nil {
			r.Errorf("%d members, %d scouts, and %d listed (%v)", len(pool.Members), len(pool.Scouts), len(listed), err)
		}
		if r.session.StatusesChanged(r.Context(), r.target) {
			r.Error("the scouts look like a change")
		}
	})
}

func TestLeavingWithdrawsAnUnprovenProbe(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.testAmphora()
		r.expect(r.pass(), lb.Progressing, lb.Changing, onScouting)
		r.cloud.ForgetRequests()
		if !r.session.Leave(r.Context(), func(context.Context) engine.Target { return r.target }) {
			r.Error("it gave up")
		}
		r.wrote("disable", "pool", "delete", "create TCP", "unscout", "unscout", "unscout")
		r.restart()
		r.tune()
		r.expectNoScouts()
	})
}

func TestObservingBeginsOnceOurTrialIsUndone(t *testing.T) {
	for _, write := range []string{"unscout", "pool", "delete", "create HTTPS", "scouts"} {
		simulate(t, simcloud.Spec{}, func(r *rig) {
			r.balancer.SetAnswer(simcloud.Incompatible)
			r.testAmphora()
			r.on(write, func() simcloud.Fault {
				r.mode = lb.Observe
				return simcloud.Fault{}
			})
			empty := r.everEmpty(func() {
				r.converge()
				time.Sleep(2 * time.Minute)
			})
			r.expectNoScouts()
			pool := r.balancer.State().Pool()
			if o := r.pass(); empty || o.State != lb.Observing || pool.Monitor.Type != lb.TCP || pool.Monitor.MaxRetriesDown == 10 || record.InTrial(o.Snapshot.Pool) {
				r.Errorf("from %q on: %s with %s and the tags %q; the pool was empty: %t", write, o.State, pool.Monitor, pool.Tags, empty)
			}
		})
	}
}

func TestNoScoutsNoTrial(t *testing.T) {
	for name, tc := range map[string]struct {
		spec    simcloud.Spec
		prepare func(*rig)
	}{
		"no quota":       {prepare: func(r *rig) { r.setMemberQuota(3) }},
		"quota for two":  {prepare: func(r *rig) { r.setMemberQuota(5) }},
		"no permission":  {prepare: func(r *rig) { r.on("scouts", status(http.StatusForbidden)) }},
		"an old amphora": {spec: simcloud.Spec{OldAmphora: true}, prepare: func(*rig) {}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.spec, func(r *rig) {
				id := r.balancer.State().Pool().Monitor.ID
				r.balancer.SetAnswer(simcloud.Incompatible)
				tc.prepare(r)
				if r.everEmpty(func() { r.expect(r.converge(), lb.Fallback, lb.NoScouts, onTCP) }) || r.balancer.State().Pool().Monitor.ID != id {
					r.Error("the pool was empty, or its monitor was replaced")
				}
				r.expectNoScouts()
				r.cloud.ForgetRequests()
				r.restart()
				r.expect(r.pass(), lb.Fallback, lb.NoScouts, onTCP)
				r.wrote()
			})
		})
	}
}

func TestHardeningCostsNothingWithNoController(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.balancer.SetAnswer(simcloud.Unauthorized)
		if r.everEmpty(func() { time.Sleep(time.Minute) }) {
			r.Error("the pool was empty")
		}
		r.restart()
		o := r.converge()
		r.expect(o, lb.Tuned, lb.InSync, "HTTPS /readyz 5/4/2/6")
		r.wrote("update")
		if !o.Hardened || o.Solution.MaxRetries != 6 {
			r.Errorf("it reports hardened: %t, and recommends %s", o.Hardened, o.Solution.Settings)
		}
	})
}

func TestScoutsWhoseCreationFailsLeaveNoMemberInError(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.testAmphora()
		r.on("scouts", func() simcloud.Fault {
			return simcloud.Fault{FailChange: true}
		})
		r.expect(r.converge(), lb.Fallback, lb.SwapInterrupted, onTCP)
		r.expectNoScouts()
		for _, m := range r.balancer.State().Pool().Members {
			if m.Provisioning != lb.Active {
				r.Errorf("%s is %s", m.Name, m.Provisioning)
			}
		}
	})
}

func TestAStickyPoolIsJudgedByItsScouts(t *testing.T) {
	for unready, want := range map[int]lb.Reason{1: lb.InSync, 2: lb.TrialFailed} {
		for first := range 3 {
			simulate(t, simcloud.Spec{}, func(r *rig) {
				r.balancer.Edit(func(s *simcloud.State) { s.Pool().Persistent = true })
				for i := range unready {
					r.balancer.SetAnswer(simcloud.NotReady, (first+i)%3)
				}
				if o := r.converge(); o.Reason != want {
					r.Errorf("%d unready from member %d on: %s: %s", unready, first, o.Reason, o.Message)
				}
			})
		}
	}
}

func TestCAPOUndoesThePatientTimingsOfAWrongProbe(t *testing.T) {
	for after := time.Duration(0); after < 3*time.Second; after += 300 * time.Millisecond {
		simulate(t, simcloud.Spec{Monitor: &timedTCP}, func(r *rig) {
			r.balancer.SetAnswer(simcloud.Incompatible)
			r.testAmphora()
			pool := r.pass().Snapshot.Pool
			undone := *pool.Monitor
			undone.MaxRetriesDown = 2
			// Changes take so long that there is no time for an observation after CAPO's.
			r.cloud.SetHook(func(simcloud.Request) simcloud.Fault {
				return simcloud.Fault{Delay: 400 * time.Millisecond, Stall: 3 * time.Second}
			})
			time.AfterFunc(after, func() {
				_, _ = r.target.Cloud.Send(r.Context(), lb.Routine, pool, lb.Step{Action: lb.UpdateMonitor, Monitor: undone}) // ours may come first
			})
			if r.everEmpty(func() { r.expect(r.converge(), lb.Fallback, lb.TrialFailed, onTCP) }) {
				r.Errorf("with CAPO after %s, the pool was empty", after)
			}
		})
	}
}

func TestLeftoversAreRememberedWhileOnlyTheSafetyRulesRun(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.testAmphora()
		r.expect(r.pass(), lb.Progressing, lb.Changing, onScouting)
		r.target.SafetyOnly = func() bool { return true }
		for range 30 {
			time.Sleep(time.Second)
			r.pass()
		}
		r.mode = lb.Observe
		r.pass()
		if n := len(r.balancer.State().Pool().Members); n != 6 {
			r.Fatalf("the case shows nothing: %d members and scouts", n)
		}
		r.target.SafetyOnly = nil
		r.expect(r.converge(), lb.Observing, lb.InSync, onHTTPS)
		if n := len(r.balancer.State().Pool().Members); n != 3 {
			r.Errorf("%d members and scouts are left", n)
		}
	})
}
