package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Progress is what one process has seen of a load balancer. None of it is
// stored: a new process starts from the zero value, and only waits longer.
type Progress struct {
	want Want
	// When each condition was first seen; zero while it does not hold.
	busySince, leftSince, unjudgedSince, unreachedSince, capoSince, trialSince time.Time
	failingSince                                                               map[string]time.Time
	// servers is how many the last preflight told apart; 0 if it ruled out a trial.
	servers int
	// checks are those of the monitor last seen. Others start their count of failures afresh.
	checks checks
	// corrections are the recent writes that Octavia or Kubernetes accepted.
	corrections []correction
	// round is the end of the stored rejection's rest, if there is one. Each
	// rejection calls for a trial of its own, so writes are counted by round.
	round time.Time
	// tried is set once this process has started a trial.
	tried bool
	// owed is the record of a rollback, from our one try at storing it until the tags show it.
	owed *memory
	// reached is set when the endpoint served this process's last preflight.
	reached bool
	// dark is set when, on trial, that endpoint has stopped answering.
	dark bool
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
	// deleted is set once this pass has asked for the monitor's deletion.
	deleted bool
	// updated is set once this pass has asked for the trial's probe in place.
	updated bool
	// unsupported is set when Octavia refused to create the probe.
	unsupported bool
}

type checks struct {
	monitorID string
	settings  lb.Settings
}

type correction struct {
	at, round time.Time
	action    lb.Action
	reason    lb.Reason
}

const (
	// A correction needed more often than this is being undone, or does not take.
	fightLimit  = 3
	fightWindow = time.Hour
)

// Begin starts a pass.
func (p *Progress) Begin(want Want) {
	if p.want != want {
		p.want, p.corrections = want, nil
	}
	p.pass = pass{}
}

// Disarm makes the pass fill a gap with TCP: a process that is stopping cannot watch a trial.
func (p *Progress) Disarm() { p.pass.armed = false }

// Saw notes an observation.
func (p *Progress) Saw(now time.Time, s lb.Snapshot, c lb.Cluster) {
	mark := func(since *time.Time, holds bool) {
		if !holds {
			*since = time.Time{}
		} else if since.IsZero() {
			*since = now
		}
	}
	stored := recall(s.Pool.Tags)
	if p.owed != nil && stored.rejection != nil && stored.rejection.monitor == p.owed.rejection.monitor {
		p.owed = nil
	}
	if p.round = (time.Time{}); stored.rejection != nil {
		p.round = stored.rejection.until
	}
	monitor, trial := s.Pool.Monitor, stored.trial
	if monitor != nil && monitor.Timing != p.resent {
		p.resent = lb.Timing{}
	}
	if monitor != nil && p.checks != (checks{monitor.ID, monitor.Settings}) {
		p.checks, p.unreachedSince = checks{monitor.ID, monitor.Settings}, time.Time{}
	}
	running := trial != nil && monitor.Working() && monitor.Probe == trial.probe
	mark(&p.busySince, s.Busy())
	mark(&p.leftSince, s.LeftPending())
	mark(&p.unjudgedSince, monitor.Working() && s.Pool.Count(unjudged) > 0)
	mark(&p.unreachedSince, monitor.Working() && 0 < p.servers && p.servers < s.Pool.Count(lb.Member.Healthy))
	mark(&p.capoSince, c.Spec != nil && !carriedOut(s, c.Spec.Timing))
	mark(&p.trialSince, running && (!s.Busy() || !p.trialSince.IsZero()))
	p.dark = p.dark && running

	var failing map[string]time.Time
	for _, m := range s.Pool.Members {
		if failsThoughReady(m, s.Pool, c) {
			if failing == nil {
				failing = map[string]time.Time{}
			}
			since := p.failingSince[m.ID]
			mark(&since, true)
			failing[m.ID] = since
		}
	}
	p.failingSince = failing
}

// Probed notes the result of a Preflight step.
func (p *Progress) Probed(d Decision, result Preflight) {
	p.pass.preflight, p.pass.probed = &result, d.Step.Monitor.Path != ""
	p.reached = slices.ContainsFunc(result.Answers, lb.Answer.Served)
	if p.servers = 0; !result.OverQuota && result.objection(d.Step.Monitor.Probe) == nil {
		p.servers = result.servers()
	}
}

// Watching reports whether the endpoint is worth probing during a trial.
func (p *Progress) Watching() bool { return p.reached && !p.trialSince.IsZero() }

// Sampled notes answers from the endpoint during a trial. An emptied pool
// shows there a heartbeat sooner than in Octavia.
func (p *Progress) Sampled(answers []lb.Answer) {
	p.dark = len(answers) > 0 && !slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status != 0 })
}

// Took notes a write and its result.
func (p *Progress) Took(now time.Time, d Decision, err error) {
	if errors.Is(err, lb.ErrConflict) {
		return
	}
	if d.record != nil {
		p.owed, p.pass.armed = d.record, false
	}
	switch d.Step.Action {
	case lb.UpdatePool:
		// After a lost reply the next observation shows whether the trial was recorded.
		if d.StartsTrial() {
			p.pass = pass{preflight: p.pass.preflight, probed: true, armed: true}
			p.tried = true
		}
		if d.Reason == lb.Restored {
			p.owed = nil
		}
	case lb.DeleteMonitor:
		p.pass.deleted = true
	case lb.CreateMonitor:
		if d.Step.Monitor.Type != lb.TCP && (errors.Is(err, lb.ErrRefused) || errors.Is(err, lb.ErrDenied)) {
			p.pass.unsupported = true
		}
	case lb.UpdateMonitor:
		p.pass.updated = p.pass.armed
		if err == nil {
			p.resent = d.Step.Monitor.Timing
		}
	}
	if err == nil {
		p.corrections = append(p.recent(now), correction{now, p.round, d.Step.Action, d.Reason})
	}
}

// InTrial reports whether the pool's tags record a trial.
func InTrial(pool lb.Pool) bool { return recall(pool.Tags).trial != nil }

// StartsTrial reports whether the decision's step puts a probe on trial.
func (d Decision) StartsTrial() bool {
	return d.Step.Action == lb.UpdatePool && d.Reason == lb.WrongProbe && recall(d.Step.Tags).trial != nil
}

func (p *Progress) recent(now time.Time) []correction {
	return slices.DeleteFunc(slices.Clone(p.corrections), func(c correction) bool { return now.Sub(c.at) >= fightWindow })
}

// exhausted returns how long to hold off a write that has been made too often.
func (p *Progress) exhausted(now time.Time, d *Decision) (time.Duration, bool) {
	same := slices.DeleteFunc(p.recent(now), func(c correction) bool {
		return c.action != d.Step.Action || c.reason != d.Reason || !c.round.Equal(p.round)
	})
	if len(same) < fightLimit {
		return 0, false
	}
	return same[0].at.Add(fightWindow).Sub(now), true
}

// longestFailing returns the member that has failed for longest although its machine is ready.
func (p *Progress) longestFailing() (id string, since time.Time) {
	for _, member := range slices.Sorted(maps.Keys(p.failingSince)) {
		if id == "" || p.failingSince[member].Before(since) {
			id, since = member, p.failingSince[member]
		}
	}
	return id, since
}

// unjudged reports whether Octavia has yet to hear about the member.
func unjudged(m lb.Member) bool {
	return !m.Disabled && (m.Health == lb.NoMonitor || m.Health == lb.Offline)
}
