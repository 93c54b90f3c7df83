package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

const (
	// A sick API server soon makes its Machine unready. One that fails our probe
	// for this long while its Machine stays ready points at the probe.
	readyMemberPatience = 2 * time.Minute
	readyMemberPoll     = 10 * time.Second
)

// rollBack records the rejection and then deletes the monitor. The record
// comes first so that no crash can repeat the outage, but is tried only once.
func (s *situation) rollBack(reason lb.Reason, format string, args ...any) *Decision {
	if s.Snapshot.Provisioning == lb.Failed {
		return broken(s)
	}
	m := s.memory.carrying(s.monitor).reject(s.monitor.Probe, reason, s.monitor.ID, s.Now, s.Options.RequalifyAfter)
	d := s.remember(m, reason, format+"; going back to TCP", args...)
	if d == nil || s.poisoned() {
		d = s.remove(reason)
	}
	d.record = &m
	return d.urgently()
}

// rollbackUnrecorded stores the rejection that a rollback went ahead without.
func rollbackUnrecorded(s *situation) *Decision {
	if s.Progress.owed == nil || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	r := s.memory.rejection
	return s.remember(s.memory, r.reason, "record that %s %s", r.probe, rejections[r.reason])
}

func rollbackUnfinished(s *situation) *Decision {
	if s.monitor == nil || s.monitor.Type == lb.TCP || !s.memory.condemns(s.monitor) {
		return nil
	}
	if d := broken(s); d != nil {
		return d
	}
	return s.remove(s.memory.rejection.reason).urgently()
}

// onTrial carries a recorded trial to its end, one way or the other.
func onTrial(s *situation) *Decision {
	t, pass := s.memory.trial, s.Progress.pass
	if t == nil || s.Snapshot.Provisioning == lb.Failed || len(s.memory.unknown) > 0 {
		return nil
	}
	inPlace := s.monitor.Probe == t.probe && !s.monitor.Disabled
	switch {
	case inPlace && s.monitor.Working():
		return s.judge(t)
	case inPlace:
		if d := s.bounded(s.update(t.probe, lb.MonitorInError)); d.Verdict == Act {
			return d.committing()
		}
		return s.rollBack(lb.TrialFailed, "Octavia cannot put %s in force", t.probe)
	case pass.armed && !pass.deleted && !pass.updated && s.monitor.Type == t.probe.Type:
		return s.update(t.probe, lb.WrongProbe).committing()
	case pass.armed && !pass.deleted && !pass.updated:
		return s.remove(lb.WrongProbe)
	}
	if d := poolEmptied(s); d != nil {
		return d
	}
	reason := lb.SwapInterrupted
	if pass.unsupported {
		reason = lb.ProviderLacksHTTPS
	}
	m := s.memory.reject(t.probe, reason, "", s.Now, s.Options.RequalifyAfter)
	return s.remember(m, reason, "%s %s", t.probe, rejections[reason])
}

// judge watches the probe for as long as it could take a member to fail it and
// Octavia to say so. Members start at full health, so an early ONLINE proves nothing.
func (s *situation) judge(t *trial) *Decision {
	served := func(m lb.Member) bool { return slices.Contains(t.serving, shortID(m.ID)) && !s.departing(m) }
	failed := s.pool.Count(func(m lb.Member) bool { return served(m) && m.Failing() })
	switch {
	case failed > t.spare || emptied(s.pool):
		return s.rollBack(lb.TrialFailed, "%d of the %d members that served before fail %s", failed, len(t.serving), t.probe)
	case s.Progress.dark:
		return s.rollBack(lb.TrialFailed, "the API endpoint stopped answering under %s", t.probe)
	}
	length := tuning.Predict(s.Want.Model, s.monitor.Settings, s.Snapshot.ConnectTimeout).WorstDetect() + 2*s.Options.Heartbeat
	elapsed := s.elapsed(s.Progress.trialSince)
	proven := s.pool.Count(lb.Member.Healthy) > 0
	switch {
	case elapsed < length || !proven && elapsed < 2*length:
		return wait(lb.OnTrial, pollAgain, "watching the members under %s for %s", s.monitor, length)
	case !proven:
		return s.rollBack(lb.TrialFailed, "Octavia shows no member passing %s", t.probe)
	}
	return s.remember(s.memory.passed().handedOver(s.monitor), lb.TrialPassed, "end the trial: the members pass %s", s.monitor)
}

// poolEmptied fails open. Octavia sends nothing to a pool whose members all
// fail, although they may well still answer clients.
func poolEmptied(s *situation) *Decision {
	if !s.probing() || !emptied(s.pool) {
		return nil
	}
	return s.rollBack(lb.FailedOpen, "all %d members fail %s", s.pool.Count(lb.Member.Failing), s.monitor.Probe)
}

// probeUnsafe leaves HTTPS before a change in the control plane empties the pool.
func probeUnsafe(s *situation) *Decision {
	if !s.probing() || s.Want.Settings.Type == lb.TCP {
		return nil
	}
	for _, guard := range []rule{anonymousOff, timingsUnsafe} {
		if d := guard(s); d != nil {
			back := s.replace(d.Reason)
			if back.Verdict == Act {
				back.Message += "; " + d.Message
			}
			return back
		}
	}
	id, since := s.Progress.longestFailing()
	staying := s.pool.Count(func(m lb.Member) bool { return m.Healthy() && !s.departing(m) })
	if id == "" || staying > 0 && s.elapsed(since) < readyMemberPatience {
		return nil
	}
	return s.rollBack(lb.ReadyMemberFailing, "member %s fails %s although its machine is ready", id, s.monitor.Probe)
}

// watchful brings the next look forward while probeUnsafe is counting, since
// nothing in Octavia changes when its patience runs out.
func (s *situation) watchful(d *Decision) *Decision {
	enforcing := !s.Want.Restore && !s.Want.GuardOnly && !s.Cluster.Paused && !s.Cluster.Deleting
	if enforcing && d.Verdict != Act && len(s.Progress.failingSince) > 0 && (d.After == 0 || d.After > readyMemberPoll) {
		d.After = readyMemberPoll
	}
	return d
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

func (s *situation) departing(m lb.Member) bool {
	machine := machineOf(m, s.pool, s.Cluster)
	return m.Drained() || machine.Deleting
}

func failsThoughReady(m lb.Member, pool lb.Pool, c lb.Cluster) bool {
	machine := machineOf(m, pool, c)
	return m.Failing() && machine.Ready && !machine.Deleting && pool.Monitor != nil && pool.Monitor.Type != lb.TCP
}

// machineOf returns the zero Machine for a member that has none.
func machineOf(m lb.Member, pool lb.Pool, c lb.Cluster) lb.Machine {
	for _, machine := range c.Machines {
		if member, ok := pool.MemberOf(machine); ok && member.ID == m.ID {
			return machine
		}
	}
	return lb.Machine{}
}
