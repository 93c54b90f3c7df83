package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// Preflight is the result of the step of that name.
type Preflight struct {
	Answers []lb.Answer
	// Addresses are those that were known. If none answered, Answers are from the first.
	Addresses []string
	// OverQuota is set when a deleted monitor could not be replaced.
	OverQuota bool
	// MemberRoom is how many more members the project may have, or nil if no limit is known.
	MemberRoom *int
}

func (p Preflight) passing(probe lb.Probe) (answers []lb.Answer) {
	for _, a := range p.Answers {
		if probe.Accepts(a.Status) {
			answers = append(answers, a)
		}
	}
	return answers
}

// objection returns what the answers have against a trial of the probe, or nil.
func (p Preflight) objection(probe lb.Probe) *Decision {
	for _, a := range p.Answers {
		if slices.Contains([]int{401, 403, 404}, a.Status) && !probe.Accepts(a.Status) {
			return decline(lb.AnonymousDenied, 0, "an anonymous GET %s got %d; %s", probe.Path, a.Status, howToOpen)
		}
	}
	passed := len(p.passing(probe))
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
	if len(p.Addresses) > 0 {
		problem += "; tried " + strings.Join(p.Addresses, ", ")
	}
	return decline(lb.EndpointUnreachable, 5*lookAgain, "the API endpoint cannot be reached from here (%s), so %s cannot be checked", problem, probe.Path)
}

// howToReach gives only advice that can be followed, with or without a management cluster.
func (s *situation) howToReach() string {
	advice := "open a route to it or set HTTPS_PROXY"
	if len(s.Snapshot.AllowedCIDRs) > 0 {
		advice = "add our address to its allowed CIDRs"
	}
	if len(s.Cluster.Machines) > 0 || s.Cluster.Spec != nil {
		advice += ", or name another address in the Cluster's annotation lbhealth/endpoint"
	} else {
		advice += ", or name another address (with --load-balancer, by --endpoint)"
	}
	if !s.Want.Insist {
		advice += "; with probe: https, scouts alone can prove the probe"
	}
	return advice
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

// preflightFailed lets scouts settle what our own requests cannot: how the members
// do that a sticky pool keeps from us, and by probe: https, all of them if we have no route.
func preflightFailed(s *situation) *Decision {
	d := s.Progress.pass.preflight.objection(s.Want.Settings.Probe)
	if d == nil {
		return nil
	}
	if d.Reason == lb.EndpointUnreachable {
		d.Message += "; " + s.howToReach()
	}
	oneServer := d.Reason == lb.EndpointNotReady && s.pool.Sticky()
	if oneServer {
		d.Message += ", all at the one server that the pool keeps our address on"
	}
	if !oneServer && (d.Reason != lb.EndpointUnreachable || !s.Want.Insist) {
		return d
	}
	return nil
}

// membersUnreached lets the present monitor judge the members, if they share a certificate. HAProxy passes
// a refused connection on to another member, so one that has just died would count as serving, and fail the trial.
func membersUnreached(s *situation) *Decision {
	since := s.Progress.unreachedSince
	detection, ejects := s.ejectsWithin()
	length := detection + s.Options.Heartbeat
	// Patient timings come only once this wait is over.
	if since.IsZero() || !ejects || s.elapsed(since) >= length || s.isPatient(s.monitor.Timing) {
		return nil
	}
	return wait(lb.WaitingForMembers, length-s.elapsed(since), "cannot tell the %d members that are ONLINE apart; waiting up to %s for Octavia to show any that are down",
		s.pool.Count(lb.Member.Healthy), length)
}

// ejectsWithin returns the longest that the present monitor takes to eject a dead member, if it does.
func (s *situation) ejectsWithin() (time.Duration, bool) {
	times := tuning.Predict(s.Want.Model, s.monitor.Settings, s.Snapshot.ConnectTimeout)
	if !s.monitor.Working() || times.Detect[tuning.Refused] == tuning.Never {
		return 0, false
	}
	return times.WorstDetect(), true
}
