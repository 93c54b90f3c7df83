package rollout_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/rollout"
)

func TestWhoseTroubleHaltsAClusterOfProjectA(t *testing.T) {
	for _, c := range []struct {
		name, provider string
		projects       []string
		halted         bool
	}{
		{"three of its own project", "amphora", []string{"a", "a", "a"}, true},
		{"three projects", "amphora", []string{"b", "c", "d"}, true},
		{"not two", "amphora", []string{"b", "b", "c"}, false},
		{"not one other tenant", "amphora", []string{"b", "b", "b", "b"}, false},
		{"not another provider", "ovn", []string{"a", "a", "a", "b", "c"}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rollout.New(1)
			join := func(provider, project string, changes ...engine.Change) (target engine.Target) {
				ticket := r.Join(func() {})
				ticket.Stage(&target, "cloud")
				ticket.Observed(lb.Snapshot{LoadBalancer: lb.LoadBalancer{Provider: provider, ProjectID: project}}, changes)
				return target
			}
			for _, project := range c.projects {
				join(c.provider, project, engine.Change{Trouble: engine.CloudTrouble})
			}
			ours := join("amphora", "a")
			if halted, suspended := ours.AskForSlot() == rule.Halted, ours.Suspended(); halted != c.halted || suspended != c.halted {
				t.Errorf("halted: %t, suspended: %t, want %t", halted, suspended, c.halted)
			}
		})
	}
}
