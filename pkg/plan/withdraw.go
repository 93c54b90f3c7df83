package plan

import (
	"cmp"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// withdraw returns the next step of taking back a probe that does harm:
//
//  1. If the pool is empty, or may be in seconds, disable the monitor. That one write restores service.
//  2. Record the rejection, so that no crash can repeat the outage.
//  3. Delete the monitor, for monitorMissing to create a TCP one, or the one from before the trial.
//
// The first two are tried once each. If either fails, the delete goes ahead.
func (s *situation) withdraw(reason lb.Reason, format string, args ...any) *Decision {
	if d := broken(s); d != nil {
		return d
	}
	why := say(format, args...)
	openingTried := s.Progress.openedMonitor == s.monitor.ID || openedFor(s.monitor) != ""
	empty := emptied(s.pool) || s.endpointKeepsClosing() || s.endpointHangs()
	pressing := empty || reason == lb.AnonymousDenied || isWidened(s.monitor) || s.phase() == OnTrial
	if pressing && !openingTried && s.Snapshot.APIMinor >= tagsSince {
		d := s.open(reason, why)
		d.Foreseen = !empty
		return d
	}
	m := s.memory.carrying(beforeOpening(s.monitor)).reject(s.Input, s.probe(), reason, s.monitor.ID)
	d := s.remember(m, reason, "%s; going back to %s", why, cmp.Or(m.fallback, &lb.Probe{Type: lb.TCP}))
	if d == nil || s.poisoned() || openingTried && s.phase() != Opened {
		d = s.remove(reason)
	}
	d.record, d.Why = &m, why
	return d.urgently()
}

// open disables the monitor, after which HAProxy sends traffic to every member.
// Unlike a delete it can carry its reason, and CAPO finds nothing to replace.
func (s *situation) open(reason lb.Reason, why string) *Decision {
	want := s.monitorAsItIs()
	want.Disabled, want.Tags = true, append(slices.Clone(s.monitor.Tags), openedTag(reason))
	d := act(reason, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "disable the monitor, so that clients get through: %s", why)
	d.Why, d.Immediate = why, true
	return d.urgently()
}

// Opens reports whether the decision's step disables a monitor that has emptied its pool.
func (d Decision) Opens() bool {
	return d.Step.Action == lb.UpdateMonitor && d.Immediate && d.Step.Monitor.Disabled
}

// withdrawalUnfinished goes on with a withdrawal, whichever process began it.
func withdrawalUnfinished(s *situation) *Decision {
	if phase := s.phase(); phase != Opened && phase != Rejected {
		return nil
	}
	if d := broken(s); d != nil {
		return d
	}
	if !s.memory.condemns(s.monitor) {
		reason := openedFor(s.monitor)
		return s.withdraw(reason, "%s %s", s.monitor.Probe, rejections[reason])
	}
	return s.remove(s.memory.rejection.reason).urgently()
}

// withdrawalUnrecorded stores the rejection that a withdrawal went ahead without.
func withdrawalUnrecorded(s *situation) *Decision {
	if s.Progress.owed == nil || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	r := s.memory.rejection
	return s.remember(s.memory, r.reason, "record that %s %s", r.probe, rejections[r.reason])
}

// poolEmptied fails open. Octavia sends nothing to a pool whose members all
// fail, although they may well still answer clients. The endpoint has the last
// word either way, since statuses can be stale, or come from a standby amphora.
func poolEmptied(s *situation) *Decision {
	switch {
	case !s.probing() || s.statusesRefuted():
		return nil
	case emptied(s.pool):
		return s.withdraw(lb.FailedOpen, "all %d members fail %s", s.pool.Count(lb.Member.Failing), s.probe())
	case s.endpointKeepsClosing():
		return s.withdraw(lb.FailedOpen, "the load balancer closes every connection, as it does when all members fail %s", s.probe())
	case s.endpointHangs():
		return s.withdraw(lb.FailedOpen, "every connection hangs or fails on the members that are in rotation, and %d others fail %s", s.pool.Count(lb.Member.Failing), s.probe())
	}
	return nil
}

// probeUnsafe leaves HTTPS before a change in the control plane empties the pool.
func probeUnsafe(s *situation) *Decision {
	if !s.probing() || s.Want.Settings.Type == lb.TCP {
		return nil
	}
	if d := probeSuspect(s); d != nil {
		return d
	}
	if s.monitor.Path == "" {
		return nil // a handshake alone is open to all, and outlasts any stall of etcd
	}
	for _, danger := range []rule{anonymousOff, timingsUnsafe, onlyOneMember} {
		if d := danger(s); d != nil {
			back := s.replace(d.Reason)
			if back.Verdict == Act {
				back.Message += "; " + d.Message
			}
			return back
		}
	}
	return nil
}

// onlyOneMember finds a control plane that has been scaled down to one. There
// a probe has nowhere to move clients to, and can only turn them away.
func onlyOneMember(s *situation) *Decision {
	if len(s.pool.Members) != 1 || s.Want.Insist {
		return nil
	}
	return decline(lb.TooFewMembers, 0, "the pool has one member, so an HTTPS probe would have nowhere to send clients when it fails")
}

// probing reports whether the monitor asks more of a member than an open port.
// One in ERROR counts: HAProxy goes on with its last good settings.
func (s *situation) probing() bool {
	return s.monitor != nil && s.monitor.Type != lb.TCP && !s.monitor.Disabled && s.Want.Model != lb.OVN
}

// emptied allows for Octavia writing statuses one by one: after a swap, a dead
// member can be in ERROR while the others still show NO_MONITOR.
func emptied(pool lb.Pool) bool {
	return pool.Count(lb.Member.Failing) > 0 && pool.Count(mayServe) == 0
}

func mayServe(m lb.Member) bool {
	return m.Healthy() || m.Health == lb.NoMonitor && !m.Disabled && m.Provisioning != lb.Failed
}
