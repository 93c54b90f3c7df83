package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// everEmpty reports whether the pool has nobody in rotation at any time during work.
func (r *rig) everEmpty(work func()) (empty bool) {
	done, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for tick := time.Tick(250 * time.Millisecond); ; {
			empty = empty || len(r.balancer.State().Pool().InRotation()) == 0
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	}()
	defer func() { close(done); <-watched }()
	work()
	return empty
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
							if request.Route == "PUT pools/ID/members" && !heartbeats {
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
		r.expect(r.pass(), lb.Progressing, lb.OnTrial, onScouting)
		snapshot, err := r.target.Cloud.Observe(r.Context(), lb.Routine, r.balancer.ID, 0)
		if err == nil {
			err = r.target.Cloud.Take(r.Context(), lb.Routine, snapshot.Pool, lb.Step{Action: lb.UpdatePool, Tags: snapshot.Pool.Tags})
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
		pool := r.pass().Snapshot.Pool
		listed, err := r.target.Cloud.Members(r.Context(), lb.Routine, pool.ID)
		if len(pool.Members) != 3 || len(pool.Scouts) != 3 || len(listed) != 3 || err != nil {
			r.Errorf("%d members, %d scouts, and %d listed (%v)", len(pool.Members), len(pool.Scouts), len(listed), err)
		}
		if r.session.Changed(r.Context(), r.target) {
			r.Error("the scouts look like a change")
		}
	})
}

func TestLeavingWithdrawsAnUnprovenProbe(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.expect(r.pass(), lb.Progressing, lb.OnTrial, onScouting)
		r.cloud.ForgetRequests()
		if !r.session.Leave(r.Context(), func(context.Context) engine.Target { return r.target }) {
			r.Error("it gave up")
		}
		r.wrote("disable", "pool", "delete", "create TCP")
		r.restart()
		r.tune()
		r.expectNoScouts()
	})
}

func TestScoutsWhoseCreationFailsLeaveNoMemberInError(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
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
			pool := r.pass().Snapshot.Pool
			undone := *pool.Monitor
			undone.Timing = timedTCP.Timing
			// Changes take so long that there is no time for an observation after CAPO's.
			r.cloud.SetHook(func(simcloud.Request) simcloud.Fault {
				return simcloud.Fault{Delay: 400 * time.Millisecond, Stall: 3 * time.Second}
			})
			time.AfterFunc(after, func() {
				_ = r.target.Cloud.Take(r.Context(), lb.Routine, pool, lb.Step{Action: lb.UpdateMonitor, Monitor: undone}) // ours may come first
			})
			if r.everEmpty(func() { r.expect(r.converge(), lb.Fallback, lb.TrialFailed, onTCP) }) {
				r.Errorf("with CAPO after %s, the pool was empty", after)
			}
		})
	}
}
