package simcloud

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	pendingCreate lb.Provisioning = "PENDING_CREATE"
	pendingUpdate lb.Provisioning = "PENDING_UPDATE"
	pendingDelete lb.Provisioning = "PENDING_DELETE"
)

// change is the one piece of work that Octavia allows a load balancer at a time.
type change struct {
	due  time.Time
	pool *Pool
	// status is the provisioning status of the changed object.
	status               *lb.Provisioning
	fails, leavesPending bool
	// ofAllMembers is set for a batch update, whose outcome becomes the status of every member.
	ofAllMembers bool
	// onOVN does what the OVN provider does beyond what was asked, once the change is made.
	onOVN func()
}

// begin locks the load balancer for a change to the object that has this status.
func (x *call) begin(s *State, p *Pool, status *lb.Provisioning, pending lb.Provisioning) *change {
	s.Provisioning, p.Listener.Provisioning, s.UpdatedAt = pendingUpdate, pendingUpdate, x.At
	p.Listener.UpdatedAt = x.At
	if status != &p.Listener.Provisioning {
		p.Provisioning = pendingUpdate
	}
	*status = pending
	s.change = &change{due: x.At.Add(x.options.ChangeTime + x.fault.Stall), pool: p, status: status, fails: x.fault.FailChange}
	if s.amphoraDead {
		s.change.due, s.change.fails = x.At.Add(agentRetries), true
	}
	s.change.leavesPending = x.fault.LeavePending && s.isOVN() && pending == pendingUpdate
	x.Changed = !x.fault.NoEffect
	return s.change
}

func (c *Cloud) heartbeat(s *State) time.Duration {
	if s.isOVN() { // OVN has no heartbeat: it reports each change soon after
		return min(c.options.Heartbeat, time.Second)
	}
	return c.options.Heartbeat
}

// advance plays out, in order, the checks, heartbeats and change that fall due by now.
func (c *Cloud) advance(s *State, now time.Time) {
	for {
		next := s.nextBeat
		finishing := s.change != nil && !s.held && !s.change.due.After(next)
		if finishing {
			next = s.change.due
		}
		if next.After(now) {
			s.checkUntil(now)
			return
		}
		s.checkUntil(next)
		if finishing {
			s.finish(next)
			continue
		}
		if !s.stale && !s.amphoraDown {
			s.report(next)
		}
		s.nextBeat = next.Add(c.heartbeat(s))
	}
}

func (s *State) checkUntil(t time.Time) {
	for i, p := range s.Pools {
		if i > 0 || !s.real {
			p.checkUntil(t)
		}
	}
}

func (s *State) finish(now time.Time) {
	work := s.change
	p, deleting := work.pool, *work.status == pendingDelete
	failed := work.fails || s.failing || !s.isOVN() && slices.ContainsFunc(s.Pools, (*Pool).upsetsHAProxy)
	s.change, s.UpdatedAt, p.Listener.UpdatedAt = nil, now, now
	s.Provisioning, p.Listener.Provisioning = lb.Active, lb.Active
	if work.status != &p.Listener.Provisioning {
		p.Provisioning = lb.Active
	}
	if work.ofAllMembers {
		for _, m := range p.Members {
			if m.Provisioning = lb.Active; failed {
				m.Provisioning = lb.Failed
			}
		}
	}
	if failed {
		*work.status = lb.Failed
		return
	}
	if *work.status = lb.Active; work.leavesPending {
		*work.status = pendingUpdate
	}
	if deleting {
		p.remove(work.status, s.isOVN())
	}
	if !s.isOVN() {
		// An amphora's whole configuration is written anew from the database.
		for _, pool := range s.Pools {
			pool.render(now, false)
			if s.oldAmphora {
				pool.forgetHealth()
			}
		}
		return
	}
	p.renderMembers(now, true)
	if work.onOVN != nil {
		work.onOVN()
	}
}

// upsetsHAProxy reports whether the pool has a delay that Octavia accepts and HAProxy does not.
func (p *Pool) upsetsHAProxy() bool {
	const longestDelay = 2147483
	m := p.Monitor
	return m != nil && !m.Disabled && m.Provisioning != pendingDelete && (m.Delay == 0 || m.Delay > longestDelay)
}

// remove deletes the monitor or the member that has this status.
func (p *Pool) remove(status *lb.Provisioning, ovn bool) {
	p.Members = slices.DeleteFunc(p.Members, func(m *Member) bool { return &m.Provisioning == status })
	if p.Monitor == nil || &p.Monitor.Provisioning != status {
		return
	}
	p.Monitor = nil
	for _, m := range p.Members {
		if !ovn { // OVN leaves the last statuses standing
			m.Health = lb.NoMonitor
		}
	}
}

// render hands the pool to the data plane. Members keep their health while a
// monitor stays, and restart at full health once there has been none.
func (p *Pool) render(now time.Time, ovn bool) {
	before := p.Applied
	p.Applied = nil
	if p.Monitor != nil && (ovn || !p.Monitor.Disabled) {
		p.Applied = new(p.Monitor.Settings)
	}
	p.renderMembers(now, ovn)
	if before != nil && p.Applied != nil && *before == *p.Applied {
		return
	}
	for i, m := range p.Members {
		if p.Applied == nil {
			m.Up, m.checker = true, checker{}
			continue
		}
		// HAProxy spreads the first checks over one delay.
		m.checker.due = now.Add(seconds(p.Applied.Delay) * time.Duration(i) / time.Duration(len(p.Members)))
		m.checker.inFlight = false
	}
}

func (p *Pool) renderMembers(now time.Time, ovn bool) {
	for i, m := range p.Members {
		switch {
		case !m.applied.present:
			m.Up, m.checker = true, checker{due: now, unproven: p.Applied != nil}
		case m.Up && !ovn: // a reload gives it full health
			m.checker.streak, m.checker.unproven = 0, false
		}
		if m.Weight == 0 && m.Up && p.Applied != nil && !ovn {
			// What such a member shows depends on whether it has had its first check.
			m.checker.due, m.checker.inFlight = now.Add(seconds(p.Applied.Delay)*time.Duration(i)/time.Duration(len(p.Members))), false
		}
		m.applied.present = true
		if !ovn { // OVN acts on none of the three here: see switchMember
			m.applied = rendering{present: true, disabled: m.Disabled, backup: m.Backup, weightless: m.Weight == 0}
		}
	}
}

// report copies the data plane's view into Octavia's, as a heartbeat does.
func (s *State) report(now time.Time) {
	health := lb.Online
	for _, p := range s.Pools {
		if p.Applied != nil || !s.isOVN() {
			p.report(s, now)
		}
		if p.Health != lb.Online && health != lb.Down {
			health = p.Health
		}
	}
	if health != s.Health {
		s.Health, s.UpdatedAt = health, now
	}
}

func (p *Pool) report(s *State, now time.Time) {
	up, down := 0, 0
	for _, m := range p.Members {
		switch {
		case !m.applied.present:
		case m.applied.disabled && s.isOVN():
			if m.Health = s.ovn.statusWhileOut(m, now); m.Health == lb.Down {
				down++
			}
		case m.applied.disabled || s.isOVN() && m.Disabled:
			m.Health = lb.Offline
		case !m.Up:
			m.Health = lb.Down
			down++
		case p.Applied == nil:
			m.Health = lb.NoMonitor
			up++
		case m.applied.weightless && (m.checker.unproven || s.oldAmphora):
			m.Health = lb.Online
		case m.applied.weightless:
			m.Health = lb.Draining
		default:
			m.Health = lb.Online
			up++
		}
	}
	switch {
	case up == 0 && len(p.Members) > 0:
		p.Health = lb.Down
	case down > 0:
		p.Health = lb.Degraded
	default:
		p.Health = lb.Online
	}
}
