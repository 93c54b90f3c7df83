package simcloud

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// OVNRelease is a generation of ovn-octavia-provider. They differ most in what becomes of a disabled member.
type OVNRelease int

// The generations.
const (
	// OVN3 is Debian 12's. It refuses to update a member without a subnet, and ignores a disable of any other.
	OVN3 OVNRelease = iota
	// OVN8 is Debian 13's. It records a disabled member as OFFLINE and takes it out. Its agent then records
	// ERROR instead, so the member is back at the next refresh of the backends. An enable causes no refresh.
	// If a member is disabled while it is out, the agent has nothing to react to, and it stays out.
	OVN8
	// OVN10 does as it is told, but for an enable that overtakes its agent. The agent then records OFFLINE, and the
	// member stays out until it is enabled again. No lab has it, so the contract suite cannot hold it to the real one.
	OVN10
)

func (r OVNRelease) String() string { return [...]string{"provider 3", "provider 8", "provider 10"}[r] }

// ovnProvider is the provider of one load balancer.
type ovnProvider struct {
	release  OVNRelease
	agentLag time.Duration
}

const forGood = 100 * 365 * 24 * time.Hour

// switchMember carries out an update that has admin_state_up.
func (o ovnProvider) switchMember(p *Pool, m *Member, now time.Time) {
	switch {
	case o.release == OVN10 && m.Disabled:
		m.applied.disabled, m.offlineUntil = true, now.Add(o.agentLag)
	case o.release == OVN10 && now.Before(m.offlineUntil):
		m.offlineUntil = time.Time{}
	case o.release == OVN10:
		m.comeBack(now)
	case o.release == OVN8 && m.Disabled && !now.Before(m.offlineUntil):
		if m.offlineUntil = now.Add(o.agentLag); m.applied.disabled {
			m.offlineUntil = now.Add(forGood)
		}
		o.refresh(p, now)
		m.applied.disabled = true
	}
}

// refresh writes the pool's backends anew.
func (o ovnProvider) refresh(p *Pool, now time.Time) {
	for _, m := range p.Members {
		if o.release == OVN8 && !now.Before(m.offlineUntil) {
			m.comeBack(now)
		}
	}
}

// forgetStatuses is what a new monitor does.
func (o ovnProvider) forgetStatuses(p *Pool, now time.Time) {
	for _, m := range p.Members {
		m.offlineUntil = time.Time{}
	}
	o.refresh(p, now)
}

// comeBack starts a member in rotation, whatever its health.
func (m *Member) comeBack(now time.Time) {
	if m.applied.disabled {
		m.applied.disabled, m.Up, m.checker = false, true, checker{due: now}
	}
}

// statusWhileOut is that of a member that a disable has taken out.
func (o ovnProvider) statusWhileOut(m *Member, now time.Time) lb.Health {
	if o.release == OVN8 && !now.Before(m.offlineUntil) {
		return lb.Down
	}
	return lb.Offline
}

func (c *change) refreshesOVN(s *State) { c.onOVN = func() { s.ovn.refresh(c.pool, c.due) } }

// CutOff reports whether a disable keeps the member from traffic. On OVN that need not be what the API shows.
func (m *Member) CutOff() bool { return m.applied.disabled }

// AgentBehind reports whether OVN8's agent has yet to deal with a disable. Until it has, no write brings the member back.
func (s *State) AgentBehind() bool {
	return s.ovn.release == OVN8 && slices.ContainsFunc(s.Pool().Members, func(m *Member) bool {
		left := time.Until(m.offlineUntil)
		return left > 0 && left <= s.ovn.agentLag
	})
}

// KillHypervisor makes a member of the API port's pool vanish, until SetAnswer.
// Only its own hypervisor probes a member, so OVN's last verdict on it stands.
func (l *LoadBalancer) KillHypervisor(index int) {
	l.locked(func(s *State) {
		m := s.Pool().Members[index]
		m.Answer, m.unprobed = Dropped, true
	})
}

// DisableAgain is somebody's second disable of a member of the API port's pool.
func (l *LoadBalancer) DisableAgain(index int) {
	l.locked(func(s *State) { s.ovn.switchMember(s.Pool(), s.Pool().Members[index], time.Now()) })
}
