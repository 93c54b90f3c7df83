package monitor

import (
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

func (p Planner) runPreflight() *rule.Decision {
	if p.State.reconcile.probeChecked {
		return nil
	}
	step := lb.Step{Monitor: lb.Monitor{Settings: p.Want.Settings}}
	return rule.Act(lb.CheckProbe, lb.Changing, step, "check the quota, and that %s answers anonymous requests", p.Want.Settings.Path)
}

func (p Planner) overQuota() *rule.Decision {
	if !p.State.reconcile.preflight.OverQuota {
		return nil
	}
	return rule.Decline(lb.QuotaExceeded, 0, "the project has more health monitors than its quota, so a deleted one could not be replaced; raise the quota")
}

// preflightFailed lets scouts settle what our own requests cannot: how the members
// do that a sticky pool keeps from us, and by probe: https, all of them if we have no route.
func (p Planner) preflightFailed() *rule.Decision {
	result, probe := *p.State.reconcile.preflight, p.Want.Settings.Probe
	switch outcome := result.Judge(probe); {
	case outcome == rule.Refused:
		return rule.Decline(lb.AnonymousDenied, 0, "an anonymous GET %s got %d; %s", probe.Path, result.Refusal(probe), howToOpen)
	case outcome == rule.NotReady && !p.Pool.Sticky():
		return rule.Decline(lb.TooFewMembers, rule.LookAgain, "only %d of %d anonymous requests for %s passed",
			len(probe.Passing(result.Answers)), len(result.Answers), probe.Path)
	case outcome == rule.Unreachable && !p.Want.Insist:
		problem := "it has no address"
		if len(result.Answers) > 0 {
			problem = result.Answers[0].Problem
		}
		if len(result.Addresses) > 0 {
			problem += "; tried " + strings.Join(result.Addresses, ", ")
		}
		return rule.Decline(lb.EndpointUnreachable, 5*rule.LookAgain, "the API endpoint cannot be reached from here (%s), so %s cannot be checked; %s", problem, probe.Path, p.howToReach())
	}
	return nil
}

// howToReach gives only advice that can be followed, with or without a management cluster.
func (p Planner) howToReach() string {
	advice := "open a route to it or set HTTPS_PROXY"
	if len(p.Snapshot.AllowedCIDRs) > 0 {
		advice = "add our address to its allowed CIDRs"
	}
	if len(p.Cluster.Machines) > 0 || p.Cluster.Spec != nil {
		advice += ", or name another address in the Cluster's annotation lbhealth/endpoint"
	} else {
		advice += ", or name another address (with --load-balancer, by --endpoint)"
	}
	return advice + "; with probe: https, scouts alone can prove the probe"
}

// membersLookAlike lets the present monitor judge the members, if they share a certificate. HAProxy passes
// a refused connection on to another member, so one that has just died would count as serving, and fail the trial.
func (p Planner) membersLookAlike() *rule.Decision {
	since, times := p.State.lookAlikeSince, tuning.Predict(p.Want.Model, p.Monitor.Settings, p.Snapshot.ConnectTimeout)
	// The trial's timings come only once this wait is over.
	if since.IsZero() || !p.Monitor.Working() || times.Detect[tuning.Refused] == tuning.Never || p.isTrialTiming(p.Monitor.Timing) {
		return nil
	}
	length := times.WorstDetect() + p.Options.Heartbeat
	if p.Since(since) >= length {
		return nil
	}
	return rule.Wait(rule.Statuses, lb.Changing, length-p.Since(since),
		"cannot tell the %d members that are ONLINE apart; waiting up to %s for Octavia to show any that are down", p.Pool.Count(lb.Member.Healthy), length)
}
