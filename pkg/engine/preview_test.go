package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// withSpec stands in for a CAPO that carries out its spec at once.
func withSpec(r *rig) {
	r.balancer.ApplyTiming(nil)
	r.target.Cluster = func() lb.Cluster { return lb.Cluster{Spec: r.balancer.Spec.Load()} }
	r.target.WriteSpec = func(_ context.Context, timing *lb.Timing) error {
		r.balancer.ApplyTiming(timing)
		r.balancer.Edit(func(s *simcloud.State) {
			if m := s.Pool().Monitor; m != nil {
				m.Timing = r.balancer.Spec.Load().Timing
			}
		})
		return nil
	}
}

func TestPreviewIsWhatPassesDo(t *testing.T) {
	pool := func(edit func(*simcloud.Pool)) func(*rig) {
		return func(r *rig) { r.balancer.Edit(func(s *simcloud.State) { edit(s.Pool()) }) }
	}
	answer := func(a simcloud.Answer, members ...int) func(*rig) {
		return func(r *rig) {
			r.balancer.SetAnswer(a, members...)
			time.Sleep(time.Minute)
		}
	}
	starts := map[string]func(*rig){
		"CAPO's default":   func(*rig) {},
		"no monitor":       pool(func(p *simcloud.Pool) { p.Monitor = nil }),
		"disabled":         pool(func(p *simcloud.Pool) { p.Monitor.Disabled = true }),
		"monitor in ERROR": pool(func(p *simcloud.Pool) { p.Monitor.Provisioning = lb.Failed }),
		"pool in ERROR":    pool(func(p *simcloud.Pool) { p.Provisioning = lb.Failed }),
		"tagged":           pool(func(p *simcloud.Pool) { p.Monitor.Tags = []string{"team"} }),
		"another path": pool(func(p *simcloud.Pool) {
			p.Monitor.Probe = lb.Probe{Type: lb.HTTPS, Path: "/livez", ExpectedCodes: "200"}
		}),
		"hardened":        answer(simcloud.Unauthorized),
		"one dead":        answer(simcloud.Refused, 0),
		"two dead":        answer(simcloud.Refused, 0, 1),
		"forbidden later": func(r *rig) { r.converge(); r.forbid() },
	}
	for name, start := range starts {
		for _, provider := range []string{"amphora", "ovn"} {
			for _, spec := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, %s, spec %t", name, provider, spec), func(t *testing.T) {
					simulate(t, simcloud.Spec{Provider: provider}, func(r *rig) {
						if spec {
							withSpec(r)
						}
						start(r)
						r.agrees()
						r.target.Restore = true
						r.agrees()
					})
				})
			}
		}
	}
}

func (r *rig) agrees() {
	r.Helper()
	var foreseen, taken []string
	r.restart()
	_, preview := r.session.Preview(r.Context(), r.target)
	for _, d := range preview.Steps {
		foreseen = append(foreseen, d.Message)
	}
	r.session.OnReply = func(d rule.Decision, _ error) {
		if d.Step.Action != lb.Preflight {
			taken = append(taken, d.Message)
		}
	}
	o := r.converge()
	foreseen = append(foreseen, string(preview.Final.Reason), preview.After.Pool.Monitor.String())
	taken = append(taken, string(o.Reason), r.balancer.State().Pool().Monitor.String())
	if !slices.Equal(foreseen, taken) {
		r.Errorf("foresaw %q\ndid     %q", foreseen, taken)
	}
}

func TestPreviewListsADrainAndStaysInSync(t *testing.T) {
	simulate(t, simcloud.Spec{}, func(r *rig) {
		r.tune()
		r.target.Cluster = func() lb.Cluster {
			return lb.Cluster{Machines: []lb.Machine{{Name: "first", InfraName: "demo-control-plane-0", Deleting: true}}}
		}
		r.restart()
		o, preview := r.session.Preview(r.Context(), r.target)
		r.expect(o, lb.Tuned, lb.InSync, onHTTPS)
		if len(preview.Steps) != 1 || preview.Steps[0].Reason != lb.MemberDrained || !preview.After.Pool.Members[0].Backup {
			r.Errorf("foresaw %+v", preview.Steps)
		}
		r.wrote()

		r.balancer.SetAnswer(simcloud.NotReady, 1, 2)
		r.restart()
		if _, preview = r.session.Preview(r.Context(), r.target); len(preview.Steps) > 0 {
			r.Errorf("beside sick neighbours it foresaw: %s", preview.Steps[0].Message)
		}
	})
}
