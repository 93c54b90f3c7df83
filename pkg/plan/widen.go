package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// When every server fails /readyz, as when they share a KMS plugin that is down, they may all still serve.
// The probe would eject them all. So before it has, one write makes it accept any answer. Unlike a
// withdrawal, that keeps dead and frozen members out, and another write undoes it.

const (
	// The codes are narrowed once a server has been well for this long, doubling with each widening in the last hour.
	firstNarrowAfter, longestNarrowAfter, wideningWindow = 10 * time.Second, 10 * time.Minute, time.Hour
	// A widening that does not take is repeated after this long, doubling from the third try.
	firstWidenRetry = time.Second
)

// widenings is what this process has done about faults that all servers share.
type widenings struct {
	// seenAt holds when each was first seen in place.
	seenAt  []time.Time
	inPlace bool
	// tries counts the writes since then.
	tries   int
	nextTry time.Time
}

func (w *widenings) saw(now time.Time, monitor *lb.Monitor) {
	was := w.inPlace
	if w.inPlace = isWidened(monitor); w.inPlace && !was {
		recent := slices.DeleteFunc(slices.Clone(w.seenAt), func(at time.Time) bool { return now.Sub(at) >= wideningWindow })
		*w = widenings{seenAt: append(recent, now), inPlace: true}
	}
}

func (w *widenings) took(now time.Time) {
	if w.tries++; w.tries > 1 {
		w.nextTry = now.Add(min(doubled(firstWidenRetry, w.tries-2), longestDrainRetry))
	}
}

// isWidened reports whether we have widened the monitor's codes.
func isWidened(monitor *lb.Monitor) bool {
	return codesBeforeWidening(monitor) != "" && monitor.Widened()
}

// probe returns the monitor's probe as it is without a widening. An unmonitored pool has none.
func (s *situation) probe() lb.Probe {
	if s.monitor == nil {
		return lb.Probe{}
	}
	return narrowed(s.monitor).Probe
}

// everyServerFails widens the codes. Once the pool is empty that comes too late, as each member would have to pass several checks.
func everyServerFails(s *situation) *Decision {
	narrow := s.probing() && s.monitor.Type == lb.HTTPS && s.monitor.Working() && !s.monitor.Accepts(statusServerError)
	if !narrow || s.phase() != Steady || s.Snapshot.APIMinor < tagsSince || s.Snapshot.Provisioning == lb.Failed {
		return nil
	}
	if !s.watchSeesEveryServerFail() || emptied(s.pool) || s.endpointKeepsClosing() || s.Now.Before(s.Progress.widenings.nextTry) {
		return nil
	}
	want := s.monitorAsItIs()
	want.ExpectedCodes, want.Tags = lb.WideCodes, append(narrowed(s.monitor).Tags, widenedTag(s.monitor.ExpectedCodes))
	d := act(lb.ProbeWidened, lb.Step{Action: lb.UpdateMonitor, Monitor: want},
		"let the monitor accept any answer, as every server fails %s and it would eject them all", s.monitor.Path)
	d.Immediate, d.watched = true, true
	return d.urgently()
}

// watchSeesEveryServerFail asks for one server whose failure has lasted, and one that still answers. Of the others, one bad answer is enough.
func (s *situation) watchSeesEveryServerFail() bool {
	if !s.Verdicts.Current(s.Now) || s.Verdicts.Path != s.monitor.Path {
		return false
	}
	lasted, answers := false, false
	for _, m := range s.pool.Members {
		v := s.Verdicts.Of(m.ID)
		unready := v.Connected() && v.Status >= statusServerError
		silent := v.Silent && v.State != verdict.Unseen && !s.nothingGetsThrough()
		down := v.State == verdict.Failing && v.Status != statusOK || silent || !v.Connected() && m.Failing()
		if !m.Disabled && !unready && !down && v.State != verdict.Gone {
			return false
		}
		lasted, answers = lasted || v.State == verdict.Failing || m.Failing(), answers || unready && !v.Silent
	}
	return lasted && answers
}

// wellServerEjected withdraws a widened probe that fails a server which the watch sees well. The pool
// cannot empty to show that, and the servers that are in rotation may all be sick.
func wellServerEjected(s *situation) *Decision {
	if !s.probing() || !isWidened(s.monitor) {
		return nil
	}
	for _, m := range s.members(lb.Member.Failing) {
		v, readmitted := s.verdictOn(m), s.readmissionTakes(m)+s.Options.Heartbeat
		if v.State == verdict.Well && s.elapsed(later(v.Since, s.Progress.checksSince)) > readmitted && !s.serversAreWellAgain() {
			d := s.withdraw(lb.FailedOpen, "the monitor fails %s, which is well, and the other servers are not", s.name(m))
			d.watched = true
			return d
		}
	}
	return nil
}

// sharedFaultOver narrows the codes again. The probe has been proved, so that needs no trial.
func sharedFaultOver(s *situation) *Decision {
	if codesBeforeWidening(s.monitor) == "" || isWidened(s.monitor) && !s.serversAreWellAgain() {
		return nil
	}
	want, own := s.monitorAsItIs(), narrowed(s.monitor)
	want.Probe, want.Tags = own.Probe, own.Tags
	d := act(lb.ProbeNarrowed, lb.Step{Action: lb.UpdateMonitor, Monitor: want}, "have the monitor expect %s again, as servers pass %s", want.ExpectedCodes, want.Path)
	d.prompted = true
	// Each widening has its narrowing, which is no sign of a fight.
	if seenAt := s.Progress.widenings.seenAt; len(seenAt) > 0 {
		d.subject = stamp(seenAt[len(seenAt)-1])
	}
	return d
}

// serversAreWellAgain reports whether narrowing the codes would leave the pool a member that stays.
func (s *situation) serversAreWellAgain() bool {
	probe, seenAt := s.probe(), s.Progress.widenings.seenAt
	wellFor := min(doubled(firstNarrowAfter, len(seenAt)-1), longestNarrowAfter)
	if s.watchTellsApart() && s.Verdicts.Path == probe.Path {
		return s.pool.Count(func(m lb.Member) bool {
			v := s.verdictOn(m)
			return s.staysHealthy(m) && (v.State == verdict.Well || v.State == verdict.Refusing) && probe.Accepts(v.Status) && s.elapsed(v.Since) >= wellFor
		}) > 0
	}
	latest, fresh := s.freshSample()
	return fresh && 2*len(Preflight{Answers: latest.answers}.passing(probe)) > latest.requests
}

func (s *situation) narrowingNeedsSample() bool {
	return isWidened(s.monitor) && (!s.watchTellsApart() || s.Verdicts.Path != s.monitor.Path)
}

// stillWidened says why the probe is not as wanted.
func stillWidened(s *situation) *Decision {
	if !isWidened(s.monitor) {
		return nil
	}
	after := lookAgain // the watch tells of a recovery
	if s.narrowingNeedsSample() {
		after = endpointPoll
	}
	d := decline(lb.ProbeWidened, after, "the monitor accepts any answer, since every server failed %s; it expects %s again once servers are seen to pass",
		s.monitor.Path, s.probe().ExpectedCodes)
	if s.Want.Restore {
		d.Verdict = Blocked
	}
	return d
}

// tooFewCodes lets the probe accept more statuses. No server that passes now can fail afterwards, so that needs no trial.
func tooFewCodes(s *situation) *Decision {
	if !s.probeInPlace() || isWidened(s.monitor) || s.monitor.Probe == s.Want.Settings.Probe {
		return nil
	}
	if s.Suspended {
		return suspended()
	}
	if d := s.remember(s.memory.keeping(s.monitor), lb.MonitorDrifted, "record the original settings: %s", s.monitor); d != nil {
		return d
	}
	d := s.updateTo(lb.Settings{Probe: s.Want.Settings.Probe, Timing: s.monitor.Timing}, lb.MonitorDrifted)
	d.Message, d.subject = say("have the monitor expect %s in place of %s", s.Want.Settings.ExpectedCodes, s.monitor.ExpectedCodes), "codes"
	return d
}
