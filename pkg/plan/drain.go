package plan

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Drain returns the step that stops new connections to a departing machine's
// member. It is Settled when there is nothing to do, or it would not be safe.
func Drain(pool lb.Pool, model lb.Model, c lb.Cluster, machine lb.Machine) Decision {
	m, found := pool.MemberOf(machine)
	if !found || !machine.Deleting || c.Deleting || c.Paused || m.Drained() || m.Disabled || m.Backup {
		return Decision{}
	}
	how := "it is now a backup, used only if all others are down"
	if model == lb.OVN {
		// OVN ignores backup and weight, and a disabled member cannot step in.
		others := pool.Count(func(other lb.Member) bool {
			return other.ID != m.ID && other.Healthy() && !machineOf(other, pool, c).Deleting
		})
		if others == 0 {
			return Decision{}
		}
		m.Disabled, how = true, "it is now disabled"
	} else {
		m.Backup = true
	}
	m.Tags = append(slices.Clone(m.Tags), lb.DrainedTag)
	return *act(lb.MachineDeleting, lb.Step{Action: lb.UpdateMember, Member: m}, "drain member %s, as Machine %s is being deleted: %s", m.Name, machine.Name, how).urgently()
}

// lastMemberDrained does for a disabled member what HAProxy does for a backup.
func lastMemberDrained(s *situation) *Decision {
	i := slices.IndexFunc(s.pool.Members, func(m lb.Member) bool { return m.Drained() && m.Disabled })
	if i < 0 || s.pool.Count(mayServe) > 0 || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	return undrain(s.pool.Members[i], lb.LastMemberDrained).urgently()
}

func undrain(m lb.Member, reason lb.Reason) *Decision {
	m.Backup, m.Disabled = false, false
	m.Tags = slices.DeleteFunc(slices.Clone(m.Tags), func(tag string) bool { return tag == lb.DrainedTag })
	return act(reason, lb.Step{Action: lb.UpdateMember, Member: m}, "put member %s back in rotation", m.Name)
}
