package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// nextTrialStep names the first obstacle to a trial of the wanted probe, or else takes the next step towards one. It always decides.
func (p Planner) nextTrialStep() *rule.Decision {
	return rule.First(
		p.octaviaTooOld, p.timingsUnsafe, p.tooSlowToWithdraw, p.checkedElsewhere, p.anonymousOff,
		p.serverRefuses, // before recentlyRejected, whose advice would not help
		p.recentlyRejected, p.clusterUnsteady,
		p.membersUnchecked, p.membersLookAlike, // before tooFewMembers, which would count them out
		p.tooFewMembers,
		p.noSlot,       // after all the above, so that a cluster that cannot start takes no slot
		p.runPreflight, // after noSlot, so that its result is fresh when the swap starts
		p.overQuota, p.preflightFailed, p.noRoomForScouts,
		p.sendTestScout, p.putTrialTimingsInSpec, p.startTrial,
	)
}

func (p Planner) octaviaTooOld() *rule.Decision {
	if p.Snapshot.APIMinor >= scoutsSince {
		return nil
	}
	return rule.Decline(lb.NoScouts, 0, "the Octavia API is 2.%d, and the scouts that prove a new probe need 2.%d", p.Snapshot.APIMinor, scoutsSince)
}

func (p Planner) timingsUnsafe() *rule.Decision {
	spec := p.Cluster.Spec
	if spec == nil || spec.Owner == "" || spec.Timing == p.Want.Settings.Timing || !tuning.Fragile(spec.Timing) {
		return nil
	}
	return rule.Decline(lb.TimingsOwned, 0, "%s sets the timings to %s, at which a short etcd stall would eject every member from an HTTPS probe; lbhealth recommends %s",
		spec.Owner, spec.Timing, p.Want.Settings.Timing)
}

// tooSlowToWithdraw declines a trial whose probe, if it is wrong, could empty the pool before a write takes it back.
func (p Planner) tooSlowToWithdraw() *rule.Decision {
	if !p.capoCanHurryTrial() || !p.Repair.State.ChangesAreSlow(p.Now) {
		return nil
	}
	spec := p.Cluster.Spec
	return rule.Decline(lb.TimingsOwned, p.Repair.State.SlowUntil().Sub(p.Now),
		"%s sets the timings to %s, and this load balancer's changes are too slow to take back a wrong probe under those; "+
			"until the monitor is HTTPS, set them to %s or leave them out", spec.Owner, spec.Timing, lb.CAPODefault().Timing)
}

// checkedElsewhere finds a member at which the preflight would ask another port than the monitor.
func (p Planner) checkedElsewhere() *rule.Decision {
	i := slices.IndexFunc(p.Pool.Members, func(m lb.Member) bool { return m.CheckedElsewhere })
	if i < 0 {
		return nil
	}
	return rule.Decline(lb.NoScouts, 0, "member %s has a monitor_port or monitor_address of its own, where %s may not be served; remove them to get the HTTPS probe",
		cmp.Or(p.Pool.Members[i].Name, p.Pool.Members[i].ID), p.Want.Settings.Path)
}

const howToOpen = "allow anonymous requests to that path alone with an AuthenticationConfiguration (anonymous.conditions), or set probe: tcp"

func (p Planner) anonymousOff() *rule.Decision {
	if !p.Cluster.AnonymousOff || p.Want.Settings.Accepts(lb.StatusUnauthorized) {
		return nil
	}
	return rule.Decline(lb.AnonymousDenied, 0, "the control plane's spec sets anonymous-auth=false, which closes %s; %s", p.Want.Settings.Path, howToOpen)
}

// serverRefuses spares a preflight whose result the watch knows.
func (p Planner) serverRefuses() *rule.Decision {
	if refusal := p.refusalSeen(p.Want.Settings.Probe); refusal != "" {
		return rule.Decline(lb.AnonymousDenied, 0, "%s; %s", refusal, howToOpen)
	}
	return nil
}

func (p Planner) recentlyRejected() *rule.Decision {
	r := p.Record.Rejection
	if r == nil || r.Probe != p.Want.Settings.Probe {
		return nil
	}
	reason, what, left, awaits := r.Cause.Reason(), r.Cause.Describe(r.Probe), r.Until.Sub(p.Now), rule.Others
	if r.Cause == record.Interrupted {
		awaits = rule.NextTry
	}
	retryAsked := p.Options.Retry && !p.State.Tried || p.Cluster.Retry != "" && p.Cluster.Retry != r.Retry
	switch {
	case left <= 0 && p.State.reconcile.withdrew: // a reconcile has room for one trial
		return rule.Wait(awaits, reason, rule.PollAgain, "%s; trying again shortly", what)
	case left <= 0 || retryAsked:
		return nil
	case r.RetriesSoon():
		return rule.Wait(awaits, reason, left, "%s; trying again shortly", what)
	}
	return rule.Decline(reason, left, "%s; it is not tried again before %s, unless you give the Cluster's annotation lbhealth/retry a new value, "+
		"or without a controller run `lbhealth apply --retry`", what, lb.Timestamp(r.Until))
}

// clusterUnsteady waits while members come and go, and CAPO is writing. A swap would also undo a drain.
func (p Planner) clusterUnsteady() *rule.Decision {
	switch departing := slices.IndexFunc(p.Cluster.Machines, lb.Machine.Departing); {
	case p.Cluster.Provisioning:
		return rule.Wait(rule.Others, lb.ClusterProvisioning, rule.LookAgain, "the probe changes once the cluster has been provisioned")
	case p.Cluster.Rolling && p.Monitor.Working():
		return rule.Wait(rule.Others, lb.ControlPlaneRolling, rule.LookAgain, "the probe changes once the control plane has finished rolling")
	case departing >= 0 && p.Monitor.Working():
		m := p.Cluster.Machines[departing]
		return rule.Wait(rule.Others, lb.ControlPlaneRolling, rule.LookAgain, "the probe does not change while Machine %s %s", m.Name, m.DrainCause().Why)
	}
	return nil
}

func (p Planner) membersUnchecked() *rule.Decision {
	if since := p.State.uncheckedSince; !since.IsZero() && p.Since(since) <= 2*p.Options.Heartbeat+10*time.Second {
		return rule.Wait(rule.Statuses, lb.Changing, rule.PollAgain, "waiting for Octavia to report on every member")
	}
	enabled := p.Pool.Count(func(m lb.Member) bool { return !m.Disabled })
	if !p.Monitor.Working() || enabled == 0 || p.Pool.Count(lb.Member.Unchecked) < enabled {
		return nil
	}
	return rule.Decline(lb.NoScouts, 0, "Octavia reports on no member, so nothing would show whether they pass a new probe; "+
		"ask the cloud's operator whether the amphora's heartbeats reach the health manager")
}

// tooFewMembers asks for a member that the probe could move clients to.
func (p Planner) tooFewMembers() *rule.Decision {
	need, have := 2, p.Pool.Count(p.serves)
	if p.Want.Insist {
		need = 1
	}
	if have >= need {
		return nil
	}
	return cmp.Or(p.onlyOneMember(), rule.Decline(lb.TooFewMembers, 0, "%d of %d members are healthy, and the HTTPS probe is not tried with fewer than %d", have, len(p.Pool.Members), need))
}

func (p Planner) onlyOneMember() *rule.Decision {
	if len(p.Pool.Members) != 1 || p.Want.Insist {
		return nil
	}
	return rule.Decline(lb.TooFewMembers, 0, "the pool has one member, so an HTTPS probe would have nowhere to send clients when it fails")
}

func (p Planner) noSlot() *rule.Decision {
	switch p.Slot {
	case rule.Queued, rule.Unasked:
		return rule.Wait(rule.TrialSlot, lb.Changing, 0, "waiting for other trials on this cloud to end")
	case rule.Halted:
		return rule.Decline(lb.RolloutHalted, rule.HaltPoll, "the roll-out on this cloud is halted, as probes were withdrawn or changes failed on several of its load balancers")
	}
	return nil
}
