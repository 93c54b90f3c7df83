package plan

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestDrain(t *testing.T) {
	const (
		nothing  = "settled "
		backup   = "act MachineDeleting: update-member a backup=true disabled=false [lbhealth/v1/drained] !"
		disabled = "act MachineDeleting: update-member a backup=false disabled=true [lbhealth/v1/drained] !"
	)
	member := func(change func(*lb.Member)) edit { return func(in *Input) { change(&in.Snapshot.Pool.Members[0]) } }
	for _, r := range []row{
		{"amphora makes a backup", nil, backup},
		{"even of the last healthy member", given(members(lb.Online, lb.Down, lb.Down)), backup},
		{"and keeps its tags", given(member(func(m *lb.Member) { m.Tags = []string{"capo"} })),
			"act MachineDeleting: update-member a backup=true disabled=false [capo lbhealth/v1/drained] !"},
		{"OVN disables", given(ovn, members(lb.Online, lb.Down)), disabled},
		{"only while another is healthy", given(ovn, members(lb.Online, lb.Down, lb.NoMonitor)), nothing},
		{"and staying", given(ovn, members(lb.Online, lb.Down), machineDeleting(2)), nothing},
		{"a machine that stays", given(func(in *Input) { in.Cluster.Machines[0].Deleting = false }), nothing},
		{"a machine with no member", given(member(func(m *lb.Member) { m.Name = "api-successor" })), nothing},
		{"a cluster that is being deleted", given(isDeleting), nothing},
		{"a pause or a move", given(isPaused), nothing},
		{"drained already", given(drained(false)), nothing},
		{"somebody else's backup", given(member(func(m *lb.Member) { m.Backup = true })), nothing},
		{"disabled by somebody else", given(member(func(m *lb.Member) { m.Disabled = true })), nothing},
	} {
		in := input(machineDeleting(0), several(r.given...))
		if got := brief(Drain(in.Snapshot.Pool, in.Want.Model, in.Cluster, in.Cluster.Machines[0])); got != r.want {
			t.Errorf("%s:\ngot  %s\nwant %s", r.name, got, r.want)
		}
	}
}
