package monitor

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// When every server fails /readyz, as when they share a KMS plugin that is down, they may all still serve.
// The probe would eject them all. So before it has, one write makes it accept any answer. Unlike a
// withdrawal, that keeps dead and frozen members out, and another write undoes it.

const (
	// The codes are narrowed once a server has been well for this long, doubling with each widening in the last hour.
	firstNarrowAfter, longestNarrowAfter, wideningWindow = 10 * time.Second, 10 * time.Minute, time.Hour
	// A widening that does not take is repeated at once, and then after this long, doubling.
	firstWidenRetry = time.Second
)

// widenings is what this process has done about faults that all servers share.
type widenings struct {
	// seenAt holds when each was first seen in place.
	seenAt  []time.Time
	inPlace bool
	// tried and retries are for the writes since then.
	tried   bool
	retries rule.Backoff
}

func (w *widenings) recordObservation(now time.Time, monitor *lb.Monitor) {
	was := w.inPlace
	if w.inPlace = record.IsWidened(monitor); w.inPlace && !was {
		recent := slices.DeleteFunc(slices.Clone(w.seenAt), func(at time.Time) bool { return now.Sub(at) >= wideningWindow })
		*w = widenings{seenAt: append(recent, now), inPlace: true}
	}
}

func (w *widenings) recordWrite(now time.Time) {
	if w.tried {
		w.retries.Tried(now, firstWidenRetry)
	}
	w.tried = true
}

// WidenCodes does so when every server fails. Once the pool is empty that comes too late, as each member would have to pass several checks.
func (p Planner) WidenCodes() *rule.Decision {
	narrow := p.Probing() && p.Monitor.Type == lb.HTTPS && p.Monitor.Working() && !p.Monitor.Accepts(lb.StatusServerError)
	if !narrow || p.Phase() != record.Steady || !p.Snapshot.HasTags() || p.BalancerInError() {
		return nil
	}
	if !p.everyServerFails() || p.Pool.Emptied() || p.EndpointKeepsClosing() || !p.State.widenings.retries.Due(p.Now) {
		return nil
	}
	want := p.UnchangedMonitor()
	want.ExpectedCodes, want.Tags = lb.WideCodes, append(record.Narrowed(p.Monitor).Tags, record.WidenedTag(p.Monitor.ExpectedCodes))
	d := rule.Act(lb.WidenCodes, lb.ProbeWidened, lb.Step{Monitor: want},
		"let the monitor accept any answer, as every server fails %s and it would eject them all", p.Monitor.Path)
	d.SkipFullRead, d.FromWatch = true, true
	return d.ToRestoreService()
}

// everyServerFails asks for one server whose failure has lasted, and one that still answers. Of the others, one bad answer is enough.
func (p Planner) everyServerFails() bool {
	if !p.Verdicts.Current(p.Now) || p.Verdicts.Path != p.Monitor.Path {
		return false
	}
	lasted, answers := false, false
	for _, m := range p.Pool.Members {
		v := p.Verdicts.Of(m.ID)
		unready := v.Connected() && v.Status >= lb.StatusServerError
		silent := v.Silent && v.State != verdict.Unseen && !p.BalancerSilent()
		down := v.State == verdict.Failing && v.Status != lb.StatusOK || silent || !v.Connected() && m.Failing()
		if !m.Disabled && !unready && !down && v.State != verdict.Gone {
			return false
		}
		lasted, answers = lasted || v.State == verdict.Failing || m.Failing(), answers || unready && !v.Silent
	}
	return lasted && answers
}

// withdrawIfWellServerEjected withdraws a widened probe that fails a server which the watch sees well. The pool
// cannot empty to show that, and the servers that are in rotation may all be sick.
func (p Planner) withdrawIfWellServerEjected() *rule.Decision {
	if !p.Probing() || !record.IsWidened(p.Monitor) {
		return nil
	}
	for _, m := range p.Pool.Select(lb.Member.Failing) {
		v, readmitted := p.VerdictOn(m), p.ReadmissionTakes(m)+p.Options.Heartbeat
		if v.State == verdict.Well && p.Since(lb.Later(v.Since, p.History.ChecksSince)) > readmitted && !p.serversAreWellAgain() {
			d := p.withdraw(record.PoolEmptied, "the monitor fails %s, which is well, and the other servers are not", p.Name(m))
			d.FromWatch = true
			return d
		}
	}
	return nil
}

// narrowCodes ends a widening. The probe has been proved, so that needs no trial.
func (p Planner) narrowCodes() *rule.Decision {
	if record.CodesBeforeWidening(p.Monitor) == "" || record.IsWidened(p.Monitor) && !p.serversAreWellAgain() {
		return nil
	}
	want, own := p.UnchangedMonitor(), record.Narrowed(p.Monitor)
	want.Probe, want.Tags = own.Probe, own.Tags
	d := rule.Act(lb.NarrowCodes, lb.Changing, lb.Step{Monitor: want}, "have the monitor expect %s again, as servers pass %s", want.ExpectedCodes, want.Path)
	// Each widening has its narrowing, which is no sign of a fight.
	if seenAt := p.State.widenings.seenAt; len(seenAt) > 0 {
		d.About(lb.Timestamp(seenAt[len(seenAt)-1]))
	}
	return d
}

// serversAreWellAgain reports whether narrowing the codes would leave the pool a member that stays.
func (p Planner) serversAreWellAgain() bool {
	probe, wellFor := p.Probe(), lb.Doubled(firstNarrowAfter, len(p.State.widenings.seenAt)-1, longestNarrowAfter)
	if p.WatchTellsMembersApart() && p.Verdicts.Path == probe.Path {
		return p.Pool.Count(func(m lb.Member) bool {
			v := p.VerdictOn(m)
			return p.StaysHealthy(m) && v.State.SeemsWell() && probe.Accepts(v.Status) && p.Since(v.Since) >= wellFor
		}) > 0
	}
	latest, fresh := p.FreshSample()
	return fresh && 2*len(probe.Passing(latest.Answers)) > latest.Requests
}

// NeedsSample reports whether only the endpoint can tell when to narrow the codes.
func (p Planner) NeedsSample() bool {
	return record.IsWidened(p.Monitor) && (!p.WatchTellsMembersApart() || p.Verdicts.Path != p.Monitor.Path)
}

func (p Planner) explainWidening() *rule.Decision {
	if !record.IsWidened(p.Monitor) {
		return nil
	}
	after := rule.LookAgain // the watch tells of a recovery
	if p.NeedsSample() {
		after = rule.AskEndpointAgain
	}
	d := rule.Decline(lb.ProbeWidened, after, "the monitor accepts any answer, since every server failed %s; it expects %s again once servers are seen to pass",
		p.Monitor.Path, p.Probe().ExpectedCodes)
	if p.Want.Restore {
		d.Kind = rule.Blocked
	}
	return d
}

// acceptMoreCodes follows a policy that accepts more statuses. No server that passes now can fail afterwards, so that needs no trial.
func (p Planner) acceptMoreCodes() *rule.Decision {
	if !p.probeInPlace() || record.IsWidened(p.Monitor) || p.Monitor.Probe == p.Want.Settings.Probe {
		return nil
	}
	if p.Suspended {
		return rule.Suspend()
	}
	if d := p.Store(p.Record.WithOriginal(p.Monitor), lb.RecordOriginal, lb.Changing, "record the original settings: %s", p.Monitor); d != nil {
		return d
	}
	d := p.update(lb.Settings{Probe: p.Want.Settings.Probe, Timing: p.Monitor.Timing}, lb.CorrectMonitor)
	d.Message = rule.Say("have the monitor expect %s in place of %s", p.Want.Settings.ExpectedCodes, p.Monitor.ExpectedCodes)
	return d.About("codes")
}
