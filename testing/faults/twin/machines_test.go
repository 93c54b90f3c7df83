package twin

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// mostMachines is how many a history can have, since their names end in one digit.
const mostMachines = 10

// machines is a set of Machines, with a bit for each of cp-0 to cp-9.
type machines uint16

func only(name string) machines {
	if name == "" {
		return 0
	}
	return 1 << (name[len(name)-1] - '0')
}

func (s machines) has(name string) bool { return s&only(name) != 0 }

func (s machines) without(name string) machines { return s &^ only(name) }

func (s *machines) add(name string, belongs bool) {
	if belongs {
		*s |= only(name)
	}
}

// members is how each member of our pool truly stands.
type members struct {
	inPool, staying machines
	// A server is serving if it serves clients, well if it also answers 200 on /readyz, and unready if it answers 500.
	serving, well, unready machines
	// refusing servers answer 403, which fails the probe.
	refusing machines
	// vanished servers accept no connection.
	vanished machines
	// up goes by HAProxy's checks, and shownDown by Octavia's status, which trails them.
	up, shownDown, inRotation machines
	// backup, aside and keptOut go by Octavia's record, which is a change ahead of HAProxy.
	backup, aside, keptOut machines
	// On OVN, switchedOff and returning go by Octavia's record, and cutOff by what a disable has done to the traffic.
	switchedOff, returning, cutOff machines
	// The process holds a sound connection to each of held, and one that a NAT has forgotten to each of forgotten.
	held, forgotten machines
	// A failed creation of scouts leaves them in ERROR, and every member too.
	inError       machines
	scoutsInError bool
}

// membersOf is called with w.mu held.
func (w *world) membersOf(pool *simcloud.Pool) (all members) {
	all.scoutsInError = slices.ContainsFunc(pool.Members, func(m *simcloud.Member) bool { return isScout(m) && m.Provisioning == lb.Failed })
	for _, m := range realMembers(pool) {
		name := machineOf(m)
		all.inError.add(name, m.Provisioning == lb.Failed)
		all.inPool.add(name, true)
		all.serving.add(name, m.Answer.ServesClients())
		all.well.add(name, m.Answer == simcloud.Ready || m.Answer == simcloud.Incompatible)
		all.unready.add(name, m.Answer == simcloud.NotReady)
		all.refusing.add(name, m.Answer == simcloud.Forbidden)
		all.vanished.add(name, m.Answer == simcloud.Dropped)
		all.keptOut.add(name, m.Backup && m.KeptOut())
		all.backup.add(name, m.Backup)
		all.up.add(name, m.Up)
		all.shownDown.add(name, m.Failing())
		all.aside.add(name, isDrained(m) && m.SetAside())
		all.switchedOff.add(name, m.Disabled)
		all.returning.add(name, m.Returning())
		all.cutOff.add(name, m.CutOff())
	}
	for _, m := range pool.InRotation() {
		all.inRotation.add(machineOf(m), true)
	}
	for _, s := range w.plane {
		all.staying.add(s.machine.Name, !s.machine.Departing())
	}
	for _, c := range w.process.connections {
		all.held.add(c.machine, !c.reset && !c.forgotten)
		all.forgotten.add(c.machine, c.forgotten)
	}
	return all
}

func isScout(m *simcloud.Member) bool { return m.Weight == 0 }

func realMembers(pool *simcloud.Pool) []*simcloud.Member {
	return slices.DeleteFunc(slices.Clone(pool.Members), isScout)
}
