package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Mismatches says, one sentence each, where a pool's membership is not what the Machines call for.
// Without Machines, only the pool itself is judged. The text is the cloud's, and not yet safe to print.
func Mismatches(pool lb.Pool, machines []lb.Machine) []string {
	return append(unprovisioned(pool, machines), leftBehind(pool, machines)...)
}

// membersProvisioned only warns of a member that is left behind: it holds up no control-plane step.
func membersProvisioned(in Input) (Status, string) {
	pool, machines := in.Snapshot.Pool, in.Cluster.Machines
	problems := strings.Join(Mismatches(pool, machines), "; ")
	switch {
	case len(unprovisioned(pool, machines)) > 0:
		return Fail, problems
	case problems != "":
		return Warn, problems
	}
	return Pass, fmt.Sprintf("%d of %[1]d members are provisioned", len(pool.Members))
}

func unprovisioned(pool lb.Pool, machines []lb.Machine) []string {
	var problems []string
	if len(pool.Members) == 0 {
		problems = append(problems, fmt.Sprintf("pool %s has no members", cmp.Or(pool.Name, pool.ID)))
	}
	for _, m := range pool.Members {
		if m.Provisioning != lb.Active {
			problems = append(problems, fmt.Sprintf("member %s is %s", label(m, pool, nil), m.Provisioning))
		}
	}
	for _, machine := range machines {
		// CAPO removes a departing machine's member before the Machine goes.
		if _, found := pool.MemberOf(machine); !found && !machine.Deleting {
			problems = append(problems, fmt.Sprintf("Machine %s has no member", machine.Name))
		}
	}
	return problems
}

// leftBehind finds the members of Machines that are gone. One that CAPO did not name is somebody's own choice.
func leftBehind(pool lb.Pool, machines []lb.Machine) []string {
	if len(machines) == 0 {
		return nil
	}
	var problems []string
	for _, m := range pool.Members {
		node, namedByCAPO := strings.CutPrefix(m.Name, pool.Name+"-")
		if namedByCAPO && !slices.ContainsFunc(machines, func(machine lb.Machine) bool { return machine.InfraName == node }) {
			problems = append(problems, fmt.Sprintf("member %s has no Machine", label(m, pool, nil)))
		}
	}
	return problems
}
