package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Progress is what one process has seen of a load balancer. None of it is
// stored: a new process starts from the zero value, and waits longer or starts a trial again.
type Progress struct {
	want Want
	// firstSeen and lastSeen are the times of the first observation, and of the latest.
	firstSeen, lastSeen time.Time
	// unobserved is set from a write until an observation can show its effect.
	unobserved bool
	// When each condition was first seen; zero while it does not hold.
	leftSince, minorPendingSince, unjudgedSince, unreachedSince, capoSince time.Time
	// checks are those of the monitor last seen. Others start their count of failures afresh.
	checks      checks
	checksSince time.Time
	// projected is set in the copy that Foresee works on.
	projected bool

	// What Octavia has been doing: see pending.go.
	pending    pendingSpell
	stall      *stall
	lastChange change
	// slowUntil is how long this load balancer's changes count as slow.
	slowUntil time.Time
	// partRevisions are those of the listeners when last seen.
	partRevisions string

	// What each member has done under the probe historyOf: see passes.go.
	historyOf lb.Probe
	history   map[string]memberHistory
	// These pace the writes to members: see drain.go and outlier.go.
	memberWrites map[string]memberWrites
	asides       []aside
	// asideRefused is set if Octavia refused the last of those.
	asideRefused bool
	// What has become of the members that we disabled: see disable.go.
	pool                lb.Pool
	switching           map[string]switching
	disableMayLandUntil time.Time
	// cannotDisable is set once the provider has refused or ignored that.
	cannotDisable bool

	// What the endpoint has answered: see endpoint.go.
	sample                 sample
	sampledAt, closedSince time.Time
	// ownAddresses are the load balancer's VIP and floating IP.
	ownAddresses [2]string
	access       anonymousAccess
	// everAnswered is set once any request of ours has got a status, which shows that we have a route.
	everAnswered bool
	// ownCertificates is set once a sample has shown that the servers do not share one.
	ownCertificates bool
	// doubted is set once a sample has had a request that was not served.
	doubted bool
	// lookedAlike is set if the last preflight allowed a trial, but could not tell the servers apart.
	lookedAlike bool

	widenings widenings
	canary    canary
	scouting  scouting
	// released is the id of the member that we last put back after a swap.
	released string
	// patientSpec is set while our latest write to the spec is of patient timings.
	patientSpec bool

	corrections []correction
	// retryAt is when the current retry delay ends. The count of corrections starts
	// again with each delay, so that our own retries do not look like a fight.
	retryAt time.Time
	// tried is set once this process has started a trial.
	tried bool
	// openedMonitor is the id of the monitor that we have tried to disable.
	openedMonitor string
	// deletedMonitor is the id of the monitor that we have asked to delete, until another is seen.
	deletedMonitor string
	// owed is a withdrawal's record that is not in the pool's tags yet. A withdrawal
	// does not wait for that write, so we keep it here and store it afterwards.
	owed *memory
	// resent is the timing of our last full monitor update, for as long as the monitor has it.
	resent lb.Timing
	pass   pass
}

// pass holds what is true only until the engine next lets go of the load balancer.
type pass struct {
	preflight *Preflight
	// probed is set when the preflight covered the endpoint as well as the quota.
	probed bool
	// armed is set once this pass has recorded a trial. No other pass may create its probe.
	armed bool
	// withdrew is set once this pass has taken a probe back.
	withdrew bool
	// deleted is set once this pass has asked for the monitor's deletion.
	deleted bool
	// updated is set once this pass has asked for the trial's probe in place.
	updated bool
	// unsupported is set when Octavia refused to create the probe.
	unsupported bool
	// fallbackRefused is set when it refused the one from before the trial too.
	fallbackRefused bool
	// keptOutFor is the id of the monitor for whose swap this pass has kept a member out.
	keptOutFor string
	// members holds the ids of those that this pass has written to.
	members []string
}

type checks struct {
	monitorID string
	settings  lb.Settings
}

// Begin starts a pass.
func (p *Progress) Begin(want Want) {
	if p.want != want {
		p.want, p.corrections = want, nil
	}
	p.pass, p.sample = pass{}, sample{}
}

// Disarm makes the pass give an unmonitored pool a TCP monitor: a process that is stopping cannot watch a trial.
func (p *Progress) Disarm() { p.pass.armed = false }

// mark keeps the time at which a condition began to hold.
func mark(since *time.Time, now time.Time, holds bool) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

// Saw notes an observation.
func (p *Progress) Saw(now time.Time, s lb.Snapshot, c lb.Cluster) {
	stored, monitor := recall(s.Pool.Tags), s.Pool.Monitor
	p.retryAt = time.Time{}
	if r := stored.rejection; r != nil {
		p.retryAt = r.until
		if p.owed != nil && p.owed.rejection.monitor == r.monitor {
			p.owed = nil
		}
	}
	newChecks := monitor != nil && p.checks != (checks{monitor.ID, monitor.Settings})
	if newChecks {
		p.checks, p.checksSince, p.unreachedSince = checks{monitor.ID, monitor.Settings}, now, time.Time{}
	}
	if monitor != nil && monitor.Timing != p.resent {
		p.resent = lb.Timing{}
	}
	if monitor != nil && monitor.ID != p.deletedMonitor {
		p.deletedMonitor = ""
	}
	phase := phaseOf(monitor, stored)
	p.unobserved = p.unobserved && s.Busy()
	p.ownAddresses = [2]string{s.VIP, c.FloatingIP}
	// After a gap, a part that is pending may well be so for another change.
	revisions := s.ListenerRevision + " " + s.OthersRevision
	if now.Sub(p.lastSeen) > longestGap && revisions != p.partRevisions {
		p.minorPendingSince = time.Time{}
	}
	p.lastSeen, p.partRevisions = now, revisions
	mark(&p.leftSince, now, s.LeftPending())
	mark(&p.minorPendingSince, now, minorPartPending(s, p.want.Model))
	mark(&p.unjudgedSince, now, monitor.Working() && s.Pool.Count(unjudged) > 0)
	mark(&p.unreachedSince, now, monitor.Working() && p.lookedAlike && s.Pool.Count(reachable) > 1 && !s.Pool.Sticky())
	mark(&p.capoSince, now, c.Spec != nil && !carriedOut(s, c.Spec.Timing))

	if stored.trial == nil && !p.pass.armed {
		p.scouting = scouting{}
	}
	p.scouting.saw(s)
	p.canary.saw(now, s)
	p.widenings.saw(now, monitor)
	p.sawPending(now, s)
	p.sawMembers(now, s, c, phase, newChecks)
	p.sawSwitching(now, s.Pool)
	p.forgetDeparted(s.Pool)
	mark(&p.firstSeen, now, true)
}

func (p *Progress) forgetDeparted(pool lb.Pool) {
	p.memberWrites = maps.Clone(p.memberWrites)
	maps.DeleteFunc(p.memberWrites, func(id string, _ memberWrites) bool {
		return !slices.ContainsFunc(pool.Members, func(m lb.Member) bool { return m.ID == id })
	})
}

// Probed notes the result of a Preflight step.
func (p *Progress) Probed(d Decision, result Preflight) {
	p.pass.preflight, p.pass.probed = &result, d.Step.Monitor.Path != ""
	p.learnFrom(result.Answers)
	p.lookedAlike = !result.OverQuota && result.objection(d.Step.Monitor.Probe) == nil && servers(result.Answers) == 1
}

// MidSwap reports whether the pool's scouts, or the timings and backups of a swap, have yet to be removed.
func (p *Progress) MidSwap() bool {
	return p.patientSpec || p.canary.sent || len(p.pool.Scouts) > 0 || p.pool.Count(lb.Member.KeptOut) > 0
}

// Took notes a write and its result. A conflict shows that nothing happened. After
// any other error the write may have happened, which the next observation will show.
func (p *Progress) Took(now time.Time, d Decision, err error) {
	if errors.Is(err, lb.ErrConflict) {
		return
	}
	p.unobserved = true
	if d.record != nil {
		p.owed, p.pass.armed, p.pass.withdrew = d.record, false, true
	}
	switch d.Step.Action {
	case lb.UpdatePool:
		if d.StartsTrial() {
			p.pass = pass{preflight: p.pass.preflight, probed: true, armed: true}
			p.tried, p.scouting = true, d.scouting
		}
		if d.Reason == lb.NoScouts {
			p.tried = true
		}
		if d.Reason == lb.NoScouts && err == nil {
			p.canary = canary{}
		}
		if d.Reason == lb.Restored {
			p.owed, p.deletedMonitor = nil, ""
		}
	case lb.DeleteMonitor:
		p.pass.deleted, p.deletedMonitor = true, p.checks.monitorID
	case lb.CreateMonitor:
		if d.Step.Monitor.Type != lb.TCP && (errors.Is(err, lb.ErrRefused) || errors.Is(err, lb.ErrDenied)) {
			p.pass.unsupported = true
			p.pass.fallbackRefused = d.Reason == lb.MonitorMissing
		}
	case lb.UpdateMonitor:
		p.pass.updated = p.pass.armed
		if d.Reason == lb.ProbeWidened {
			p.widenings.took(now)
		}
		if d.Opens() {
			p.openedMonitor = d.Step.Monitor.ID
		} else if err == nil {
			p.resent = d.Step.Monitor.Timing
		}
	case lb.AddScouts:
		if !p.Scouting() {
			p.canary.took(err)
			break
		}
		p.scouting.took(err)
		// The next try finds out whether a refusal lasts, before it touches the monitor.
		p.canary.passed = !lb.TurnedAway(err)
	case lb.ApplySpec, lb.ReleaseSpec:
		p.patientSpec = d.subject == patience
	case lb.UpdateMember, lb.UpdateListener:
		p.tookMemberStep(now, d, err)
	}
	if d.Step.Action != lb.ApplySpec && d.Step.Action != lb.ReleaseSpec {
		p.lastChange = change{at: now, action: d.Step.Action}
		p.pending = pendingSpell{since: now, knownAt: now, accepted: err == nil, urgent: d.Urgent}
	}
	if d.Step.Action == lb.UpdateMember && d.Step.Member.TakenOut() {
		p.sample = sample{} // the endpoint now leads to other members
	}
	if err == nil {
		p.corrections = append(p.recent(now), correction{now, p.retryAt, d.Step.Action, d.Reason, d.subject})
	}
}

func (p *Progress) tookMemberStep(now time.Time, d Decision, err error) {
	switch {
	case d.Reason == lb.Scouting:
		if d.Step.Member.KeptOut() {
			p.pass.keptOutFor, p.released = p.checks.monitorID, ""
		} else {
			p.released, p.pass.members = d.Step.Member.ID, append(slices.Clone(p.pass.members), d.Step.Member.ID)
		}
		return
	case d.Reason == lb.MemberReturning || d.Reason == lb.MemberReturned:
		p.tookReturn(now, d, err)
		return
	case d.outlier:
		p.tookOutlier(now, d, err)
	default:
		p.tookDrain(now, d.Step.Member, err)
	}
	if m := d.Step.Member; m.Disabled || m.Returning() {
		p.tookSwitch(now, d, err)
	}
}

// Logged notes the id under which Octavia logged the write that Took last heard of.
func (p *Progress) Logged(requestID string) { p.lastChange.requestID = requestID }

// StartsTrial reports whether the decision's step puts a probe on trial.
func (d Decision) StartsTrial() bool {
	return d.Step.Action == lb.UpdatePool && d.Reason == lb.WrongProbe && recall(d.Step.Tags).trial != nil
}

// Scouted reports whether the decision's step is towards a trial.
func (d Decision) Scouted() bool { return d.scouted }

// reachable reports whether a new connection should be able to reach the member.
func reachable(m lb.Member) bool { return m.Healthy() && !m.SetAside() }

// unjudged reports whether Octavia has yet to hear about the member.
func unjudged(m lb.Member) bool {
	return !m.Disabled && (m.Health == lb.NoMonitor || m.Health == lb.Offline)
}
