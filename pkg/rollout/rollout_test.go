package rollout_test

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/rollout"
)

func TestWhoseTroubleHaltsAClusterOfNamespaceXAndProjectA(t *testing.T) {
	for _, c := range []struct {
		name, provider string
		// troubled has each cluster's namespace and project.
		troubled string
		halted   bool
	}{
		{"three of its own project", "amphora", "x/a x/a y/a", true},
		{"three projects of its own namespace", "amphora", "x/b x/c x/d", true},
		{"three projects, of which one is in its namespace", "amphora", "x/b y/c y/d", true},
		{"three other tenants", "amphora", "w/b y/c z/d", true},
		{"not two projects", "amphora", "x/b x/b x/c", false},
		{"not one other project, in any number of namespaces", "amphora", "w/b x/b y/b z/b", false},
		{"not one other namespace, with any number of projects", "amphora", "y/b y/c y/d y/e", false},
		{"not two other namespaces", "amphora", "y/b y/c z/d", false},
		{"not another provider", "ovn", "x/a x/a x/a y/b z/c", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rollout.New(1)
			join := func(provider, cluster string, changes ...engine.Change) (target engine.Target) {
				namespace, project, _ := strings.Cut(cluster, "/")
				ticket := r.Join(namespace, func() {})
				ticket.Stage(&target, "cloud")
				ticket.Observed(lb.Snapshot{LoadBalancer: lb.LoadBalancer{Provider: provider, ProjectID: project}}, changes)
				return target
			}
			for cluster := range strings.FieldsSeq(c.troubled) {
				join(c.provider, cluster, engine.Change{Trouble: engine.CloudTrouble})
			}
			ours := join("amphora", "x/a")
			if halted, suspended := ours.AskForSlot() == rule.Halted, ours.Suspended(); halted != c.halted || suspended != c.halted {
				t.Errorf("halted: %t, suspended: %t, want %t", halted, suspended, c.halted)
			}
		})
	}
}
