package lb

import (
	"slices"
	"strings"
)

// Certificate is what an API server shows of itself to an anonymous client.
// A tenant chooses all of it, so it is only compared, and never shown.
type Certificate struct {
	// Digest is the same as Answer.Server.
	Digest string
	// Addresses are in their canonical form.
	Addresses []string
	Names     []string
}

// MemberShowing returns the member that a certificate belongs to, if it names
// exactly one. kubeadm's has the node's own address and name. Its certSANs can
// add the other nodes' addresses, and the name then still tells.
func (p Pool) MemberShowing(c Certificate) (Member, bool) {
	byAddress := func(m Member) bool { return slices.Contains(c.Addresses, strings.ToLower(m.Address)) }
	byName := func(m Member) bool {
		node := p.NodeName(m)
		return slices.ContainsFunc(c.Names, func(name string) bool { return name == node || strings.HasPrefix(name, node+".") })
	}
	named := p.Members
	for _, matches := range []func(Member) bool{byAddress, byName} {
		if p.Count(matches) > 0 {
			named = slices.DeleteFunc(slices.Clone(named), func(m Member) bool { return !matches(m) })
		}
	}
	if len(named) != 1 || !byAddress(named[0]) && !byName(named[0]) {
		return Member{}, false
	}
	return named[0], true
}

// MembersAnswering sorts a sample's answers by the id of the member that gave them. It
// returns nil unless they tell two members apart, as all might show the certificate of one.
func (p Pool) MembersAnswering(answers []Answer) map[string][]Answer {
	byMember := map[string][]Answer{}
	for _, a := range answers {
		names := strings.Fields(a.Names)
		if m, found := p.MemberShowing(Certificate{Addresses: names, Names: names}); found {
			byMember[m.ID] = append(byMember[m.ID], a)
		}
	}
	if len(byMember) < 2 {
		return nil
	}
	return byMember
}

// NodeName returns the name of a member's server, which CAPO appends to the pool's.
func (p Pool) NodeName(m Member) string {
	// In two steps, as the watch asks this each second, and joining the prefix would allocate.
	if rest, ofPool := strings.CutPrefix(m.Name, p.Name); ofPool && strings.HasPrefix(rest, "-") {
		return rest[1:]
	}
	return m.Name
}

// MachineOf returns the zero Machine for a member that has none.
func (p Pool) MachineOf(m Member, c Cluster) Machine {
	node := p.NodeName(m)
	if i := slices.IndexFunc(c.Machines, func(machine Machine) bool { return machine.InfraName == node }); i >= 0 && node != m.Name {
		return c.Machines[i]
	}
	return Machine{}
}

// MachineName returns what people know a member by: the name of its Machine, or without one of its server.
func (p Pool) MachineName(m Member, c Cluster) string {
	if machine := p.MachineOf(m, c); machine.Name != "" {
		return machine.Name
	}
	node := p.NodeName(m)
	if node == "" {
		return Printable(m.ID)
	}
	return Printable(node)
}
