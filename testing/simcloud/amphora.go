package simcloud

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The lab has no amphora VM, so all that is in this file is taken from Octavia's source, and has not been measured.

// agentRetries is how long Octavia's worker tries to reach a dead amphora before it fails the change.
const agentRetries = 15 * time.Minute

// forgetHealth is what a reload does to an amphora that saves no state: every member is new to it.
func (p *Pool) forgetHealth() {
	for _, m := range p.Members {
		m.Up, m.checker.streak, m.checker.unproven = true, 0, p.Applied != nil
	}
}

// KillAmphora ends one amphora. Octavia goes on accepting writes, which stay pending and then fail.
// Unless it was the standby, nothing answers at the VIP until MoveVIP or FailOver.
func (l *LoadBalancer) KillAmphora(standby bool) {
	l.locked(func(s *State) { s.amphoraDead, s.amphoraDown = true, !standby })
}

// MoveVIP has the standby take over. It resets the connections that the dead amphora had.
func (l *LoadBalancer) MoveVIP() { l.locked((*State).moveVIP) }

func (s *State) moveVIP() {
	if s.amphoraDown {
		s.amphoraDown = false
		s.failovers++
	}
}

// FailOver replaces the dead amphora with one that has the configuration in Octavia's database.
// It reports false, and does nothing, while a change is pending.
func (l *LoadBalancer) FailOver() (done bool) {
	l.locked(func(s *State) {
		if done = s.change == nil; !done {
			return
		}
		s.moveVIP()
		s.amphoraDead, s.Provisioning, s.UpdatedAt = false, lb.Active, time.Now()
		for _, p := range s.Pools {
			p.render(s.UpdatedAt, false)
		}
	})
	return done
}

// Reachable reports whether an amphora answers at the VIP.
func (s *State) Reachable() bool { return !s.amphoraDown }
