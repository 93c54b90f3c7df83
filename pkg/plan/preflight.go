package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// Preflight is the result of the step of that name.
type Preflight struct {
	Answers []lb.Answer
	// OverQuota is set when a deleted monitor could not be replaced.
	OverQuota bool
}

func (p Preflight) passed(probe lb.Probe) int {
	n := 0
	for _, a := range p.Answers {
		if probe.Accepts(a.Status) {
			n++
		}
	}
	return n
}

// objection returns what the answers have against a trial of the probe, or nil.
func (p Preflight) objection(probe lb.Probe) *Decision {
	for _, a := range p.Answers {
		if slices.Contains([]int{401, 403, 404}, a.Status) && !probe.Accepts(a.Status) {
			return decline(lb.AnonymousDenied, 0, "an anonymous GET %s got %d; %s", probe.Path, a.Status, howToOpen)
		}
	}
	passed := p.passed(probe)
	switch {
	case 2*passed > len(p.Answers):
		return nil
	case slices.ContainsFunc(p.Answers, hasStatus):
		return decline(lb.EndpointNotReady, lookAgain, "only %d of %d anonymous requests for %s passed", passed, len(p.Answers), probe.Path)
	}
	problem := "it has no address"
	if len(p.Answers) > 0 {
		problem = p.Answers[0].Problem
	}
	return decline(lb.EndpointUnreachable, 5*lookAgain, "the API endpoint cannot be reached from here (%s), so %s cannot be checked; open a route to it (only with --load-balancer can --endpoint name another address)", problem, probe.Path)
}

func preflightNotRun(s *situation) *Decision {
	if s.Progress.pass.probed {
		return nil
	}
	step := lb.Step{Action: lb.Preflight, Monitor: lb.Monitor{Settings: s.Want.Settings}}
	return act(lb.WrongProbe, step, "check the quota, and that %s answers anonymous requests", s.Want.Settings.Path)
}

func overQuota(s *situation) *Decision {
	if !s.Progress.pass.preflight.OverQuota {
		return nil
	}
	return decline(lb.QuotaExceeded, 0, "the project has more health monitors than its quota, so a deleted one could not be replaced; raise the quota")
}

func preflightFailed(s *situation) *Decision {
	return s.Progress.pass.preflight.objection(s.Want.Settings.Probe)
}

// membersUnreached lets the present monitor judge members that are ONLINE but
// that the preflight did not reach. HAProxy passes a refused connection on to
// another member, so one that has just died would count as serving, and fail the trial.
func membersUnreached(s *situation) *Decision {
	since := s.Progress.unreachedSince
	detection, ejects := s.ejectsWithin()
	length := detection + s.Options.Heartbeat
	if since.IsZero() || !ejects || s.elapsed(since) >= length {
		return nil
	}
	return wait(lb.WaitingForMembers, length-s.elapsed(since), "could tell apart only %d of the %d members that are ONLINE; waiting up to %s for Octavia to show any that are down",
		s.Progress.servers, s.pool.Count(lb.Member.Healthy), length)
}

// ejectsWithin returns the longest that the present monitor takes to eject a dead member, if it does.
func (s *situation) ejectsWithin() (time.Duration, bool) {
	times := tuning.Predict(s.Want.Model, s.monitor.Settings, s.Snapshot.ConnectTimeout)
	if !s.monitor.Working() || times.Detect[tuning.Refused] == tuning.Never {
		return 0, false
	}
	return times.WorstDetect(), true
}
