package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

var timedTCP = lb.Settings{Probe: lb.Probe{Type: lb.TCP}, Timing: lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 6, MaxRetriesDown: 2}}

// eachCluster runs a test on CAPO's timings and on ours, with a certificate for each member and with one for all.
func eachCluster(t *testing.T, test func(*testing.T, simcloud.Spec)) {
	for _, monitor := range []lb.Settings{lb.CAPODefault(), timedTCP} {
		for _, shared := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, shared certificate %t", monitor, shared), func(t *testing.T) {
				test(t, simcloud.Spec{Monitor: &monitor, SharedCertificate: shared})
			})
		}
	}
}

func TestOneDeadMemberBlocksNothingWheneverItDied(t *testing.T) {
	if testing.Short() {
		t.Skip("its many cases are too slow for the race detector")
	}
	eachCluster(t, func(t *testing.T, spec simcloud.Spec) {
		for _, fault := range []simcloud.Answer{simcloud.Refused, simcloud.Dropped, simcloud.Frozen, simcloud.NotReady} {
			for ago := time.Duration(0); ago <= time.Minute; ago += 7 * time.Second {
				t.Run(fmt.Sprint(fault, " for ", ago), func(t *testing.T) {
					simulate(t, spec, func(r *rig) {
						r.balancer.SetAnswer(fault, 2)
						time.Sleep(ago)
						r.tune()
					})
				})
			}
		}
	})
}

// Under the patient timings a dead member stays ONLINE for longer than the final ones would let it.
func TestADeadMemberIsNeverRecordedAsHavingPassed(t *testing.T) {
	for latency := time.Duration(0); latency <= 3*time.Second; latency += 250 * time.Millisecond {
		simulate(t, simcloud.Spec{Members: []simcloud.MemberSpec{{}, {}, {Answer: simcloud.Refused}}}, func(r *rig) {
			r.cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Delay: latency} })
			r.tune()
			pool := r.balancer.State().Pool()
			tags := strings.Join(pool.Tags, " ")
			for i, want := range []bool{true, true, false} {
				if got := strings.Contains(tags, pool.Members[i].ID[:13]); got != want {
					r.Errorf("at a latency of %s, member %d has passed: %v, by %s", latency, i, got, tags)
				}
			}
		})
	}
}

func TestAnEjectedMemberGetsNoConnectionBecauseOfASwap(t *testing.T) {
	simulate(t, simcloud.Spec{Members: []simcloud.MemberSpec{{}, {}, {Answer: simcloud.Dropped}}}, func(r *rig) {
		hasIt := func(rotation []*simcloud.Member) bool {
			return slices.ContainsFunc(rotation, func(m *simcloud.Member) bool { return m.Answer == simcloud.Dropped })
		}
		if r.ever(hasIt, r.tune) {
			r.Error("it was in rotation during the swap")
		}
		r.target.Restore = true
		if r.ever(hasIt, func() { r.expect(r.converge(), lb.Disabled, lb.Restored, onCAPODefault) }) {
			r.Error("it was in rotation during the restore")
		}
		if m := r.balancer.State().Pool().Members[2]; m.Backup || len(m.Tags) > 0 {
			r.Errorf("it is left as %+v", m.Member)
		}
	})
}

func TestTwoMembersThatHaveJustDiedKeepTCP(t *testing.T) {
	eachCluster(t, func(t *testing.T, spec simcloud.Spec) {
		simulate(t, spec, func(r *rig) {
			id := r.balancer.State().Pool().Monitor.ID
			r.balancer.SetAnswer(simcloud.Refused, 1, 2)
			r.expect(r.converge(), lb.Fallback, lb.TooFewMembers, onTCP)
			if r.balancer.State().Pool().Monitor.ID != id {
				r.Error("the monitor was replaced")
			}
		})
	})
}

func TestOneLiveMemberThatFailsTheProbeEndsTheTrial(t *testing.T) {
	eachCluster(t, func(t *testing.T, spec simcloud.Spec) {
		simulate(t, spec, func(r *rig) {
			r.balancer.SetAnswer(simcloud.Incompatible, 2)
			r.expect(r.converge(), lb.Fallback, lb.TrialFailed, onTCP)
		})
	})
}

// CAPO's new monitor starts a member that has long been dead at full health.
func TestADeadMemberBlocksNothingAfterALostGap(t *testing.T) {
	simulate(t, simcloud.Spec{Members: []simcloud.MemberSpec{{}, {}, {Answer: simcloud.Refused}}}, func(r *rig) {
		r.on("create HTTPS", func() simcloud.Fault {
			r.cloud.SetHook(nil)
			r.balancer.Edit(func(s *simcloud.State) {
				s.Pool().Monitor = &lb.Monitor{Name: s.Pool().Name, Settings: timedTCP, Provisioning: lb.Active}
			})
			return simcloud.Fault{}
		})
		r.testAmphora()
		r.expect(r.pass(), lb.Progressing, lb.Changing, onTCP)
		r.tune()
	})
}

func TestPreviewLooksPastTheWaitForMembers(t *testing.T) {
	simulate(t, simcloud.Spec{SharedCertificate: true}, func(r *rig) {
		_, preview := r.session.Preview(r.Context(), r.target)
		if got := preview.After.Pool.Monitor.String(); got != onHTTPS || preview.Final.Reason != lb.InSync {
			r.Errorf("foresaw %s, with %s", preview.Final.Message, got)
		}
	})
}
