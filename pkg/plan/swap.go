package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// swapObstacles each name a reason not to put the HTTPS probe on trial now.
var swapObstacles = []rule{
	octaviaTooOld,         // its amphorae are too old for scouts
	timingsUnsafe,         // someone else's timings would make the probe twitchy
	checkedElsewhere,      // the preflight would ask another port than the monitor
	anonymousOff,          // the spec says that the probe would be refused
	refusalSeen,           // before probeRecentlyRejected, whose advice would not help
	probeRecentlyRejected, // its retry delay is not over
	clusterUnsteady,       // members come and go, and CAPO is writing
	membersUnjudged,       // before tooFewMembers, which would count them out
	membersUnreported,     // likewise
	membersUnreached,      // before notOurTurn, so that its wait holds no slot
	tooFewMembers,         // a probe needs a member to move clients to
	notOurTurn,            // after all the above, so that a cluster that cannot start takes no slot
	preflightNotRun,       // after notOurTurn, so that its result is fresh when the swap starts
	overQuota,             // from here on the preflight has a result
	preflightFailed,       // the endpoint does not pass the probe
	noRoomForScouts,       // no scouts, no trial
	scoutsUntested,        // last, as it writes
}

// wrongProbe moves to the wanted probe where that is safe.
func wrongProbe(s *situation) *Decision {
	want := s.Want.Settings.Probe
	switch {
	case s.probeInPlace():
		return nil
	case want.Type == lb.TCP:
		return s.replace(lb.WrongProbe)
	}
	for _, obstacle := range swapObstacles {
		d := obstacle(s)
		if d == nil {
			continue
		}
		if d.Verdict == Declined && seesLessThanTCP(s.monitor) {
			return s.replace(lb.WrongProbe)
		}
		return d
	}
	return s.startTrial()
}

// probeInPlace reports whether the monitor needs no swap. It may still need more codes.
func (s *situation) probeInPlace() bool {
	return s.Want.Settings.Covers(s.probe()) && s.monitor.Working()
}

// startTrial records the trial, and with it commits the pass to the swap.
func (s *situation) startTrial() *Decision {
	if d := s.patientSpecFirst(); d != nil {
		return d
	}
	if d := s.ejectedInRotationSoon(); d != nil && s.monitor.Type != s.Want.Settings.Type {
		d.scouted = true
		return d
	}
	m := s.memory.carrying(s.monitor).fallingBackOn(s.monitor)
	m.trial = s.newTrial()
	if m.rejection != nil {
		lifted := *m.rejection
		lifted.monitor, lifted.retry = "", s.Cluster.Retry
		m.rejection = &lifted
	}
	d := s.remember(m, lb.WrongProbe, "record the trial of %s", m.trial.probe).committing()
	d.scouted, d.scouting = true, scouting{planned: len(m.trial.serving), timing: s.patientTiming()}
	return d
}

// seesLessThanTCP reports whether the monitor is not in force, or does not even connect to the port.
func seesLessThanTCP(m *lb.Monitor) bool {
	return !m.Working() || !slices.Contains([]lb.ProbeType{lb.TCP, lb.HTTPS, "HTTP", "TLS-HELLO"}, m.Type)
}

// replace deletes the monitor at leisure, for monitorMissing to make the next.
func (s *situation) replace(reason lb.Reason) *Decision {
	if s.Want.Model == lb.OVN {
		return block(lb.ProviderLacksHTTPS, 0, "the monitor is %s, and deleting one on OVN can leave the pool pending for good; replace it by hand", s.monitor)
	}
	if s.Progress.pass.preflight == nil {
		return act(reason, lb.Step{Action: lb.Preflight}, "check the quota")
	}
	if d := overQuota(s); d != nil {
		d.Verdict = Blocked
		return d
	}
	if d := s.ejectedInRotationSoon(); d != nil {
		return d
	}
	m := s.memory.carrying(s.monitor)
	m.trial = nil
	if m.fallback != nil && (m.fallback.Path != "" || s.Want.Settings.Type != lb.HTTPS) {
		m.fallback = nil // it would do the same harm, or TCP has been asked for
	}
	if d := s.remember(m, reason, "record the monitor's name and tags"); d != nil {
		return d
	}
	return s.remove(reason)
}

func (s *situation) newTrial() *trial {
	t := &trial{probe: s.Want.Settings.Probe}
	for _, m := range s.pool.Members {
		if s.serves(m) {
			t.serving = append(t.serving, shortID(m.ID))
		}
	}
	t.spare = s.spare(len(t.serving))
	return t
}

// spare returns how many of the members that serve may fail the probe: those
// that the preflight did not see pass, whose ejection is the point, but never half.
func (s *situation) spare(serving int) int {
	result, minority := s.Progress.pass.preflight, max(0, serving-1)/2
	passing := result.passing(s.Want.Settings.Probe)
	switch {
	case servers(result.Answers) > 1:
		return min(max(0, serving-servers(passing)), minority)
	case len(passing) == 0 || len(passing) < len(result.Answers) || s.pool.Sticky():
		return minority
	}
	return 0
}

// serves reports whether the member gets traffic, as far as Octavia can tell.
func (s *situation) serves(m lb.Member) bool {
	return !m.SetAside() && !m.KeptOut() && (m.Healthy() || !s.monitor.Working() && !m.Disabled && !m.Failing())
}

func octaviaTooOld(s *situation) *Decision {
	if s.Snapshot.APIMinor >= scoutsSince {
		return nil
	}
	return decline(lb.OctaviaTooOld, 0, "the Octavia API is 2.%d, and the scouts that prove a new probe need 2.%d", s.Snapshot.APIMinor, scoutsSince)
}

func timingsUnsafe(s *situation) *Decision {
	spec := s.Cluster.Spec
	if spec == nil || spec.Owner == "" || spec.Timing == s.Want.Settings.Timing || !tuning.Fragile(spec.Timing) {
		return nil
	}
	return decline(lb.TimingsUnsafe, 0, "%s sets the timings to %s, at which a short etcd stall would eject every member from an HTTPS probe; lbhealth recommends %s",
		spec.Owner, spec.Timing, s.Want.Settings.Timing)
}

func checkedElsewhere(s *situation) *Decision {
	i := slices.IndexFunc(s.pool.Members, func(m lb.Member) bool { return m.CheckedElsewhere })
	if i < 0 {
		return nil
	}
	return decline(lb.MembersCheckedElsewhere, 0, "member %s has a monitor_port or monitor_address of its own, where %s may not be served; remove them to get the HTTPS probe",
		cmp.Or(s.pool.Members[i].Name, s.pool.Members[i].ID), s.Want.Settings.Path)
}

const howToOpen = "allow anonymous requests to that path alone with an AuthenticationConfiguration (anonymous.conditions), or set probe: tcp"

func anonymousOff(s *situation) *Decision {
	if !s.Cluster.AnonymousOff || s.Want.Settings.Accepts(statusUnauthorized) {
		return nil
	}
	return decline(lb.AnonymousDenied, 0, "the control plane's spec sets anonymous-auth=false, which closes %s; %s", s.Want.Settings.Path, howToOpen)
}

// rejections says what happened, for each reason that a rejection may store.
var rejections = map[lb.Reason]string{
	lb.TrialFailed:        "was rolled back, as members that served before failed it, or their scouts did not prove it",
	lb.FailedOpen:         "was withdrawn, as every member failed it",
	lb.ReadyMemberFailing: "was withdrawn, as a member whose Machine is ready never passed it",
	lb.AnonymousDenied:    "was withdrawn, as a server refused anonymous requests",
	lb.TooFewMembers:      "was withdrawn, as all servers but one had stopped and not passed it since",
	lb.NoScouts:           "was not tried, as Octavia refused a scout or did not report on it (an amphora from before Octavia 9.1 needs a failover to a newer image)",
	lb.ProviderLacksHTTPS: "was refused by Octavia",
	lb.SwapInterrupted:    "was not proved, as CAPO or somebody else changed the load balancer meanwhile, or lbhealth stopped",
}

func probeRecentlyRejected(s *situation) *Decision {
	r := s.memory.rejection
	if r == nil || r.probe != s.Want.Settings.Probe {
		return nil
	}
	if !s.Now.Before(r.until) {
		if s.Progress.pass.withdrew { // a pass has room for one trial
			return wait(r.reason, pollAgain, "%s %s; trying again shortly", r.probe, rejections[r.reason])
		}
		return nil
	}
	if s.Options.Retry && !s.Progress.tried || s.Cluster.Retry != "" && s.Cluster.Retry != r.retry {
		return nil
	}
	left := r.until.Sub(s.Now)
	if r.reason == lb.SwapInterrupted && r.interruptions <= quickRetries {
		return wait(r.reason, left, "%s %s; trying again shortly", r.probe, rejections[r.reason])
	}
	return decline(r.reason, left, "%s %s; it is not tried again before %s, unless you give the Cluster's annotation lbhealth/retry a new value, "+
		"or without a controller run `lbhealth apply --retry`", r.probe, rejections[r.reason], r.until.Format(time.RFC3339))
}

func clusterUnsteady(s *situation) *Decision {
	switch {
	case s.Cluster.Provisioning:
		return wait(lb.ClusterProvisioning, lookAgain, "the probe changes once the cluster has been provisioned")
	case s.Cluster.Rolling && s.monitor.Working():
		return wait(lb.ControlPlaneRolling, lookAgain, "the probe changes once the control plane has finished rolling")
	}
	return nil
}

func membersUnjudged(s *situation) *Decision {
	since := s.Progress.unjudgedSince
	if since.IsZero() || s.elapsed(since) > 2*s.Options.Heartbeat+10*time.Second {
		return nil
	}
	return wait(lb.WaitingForMembers, pollAgain, "waiting for Octavia to report on every member")
}

func membersUnreported(s *situation) *Decision {
	enabled := s.pool.Count(func(m lb.Member) bool { return !m.Disabled })
	if !s.monitor.Working() || enabled == 0 || s.pool.Count(unjudged) < enabled {
		return nil
	}
	return decline(lb.MembersUnreported, 0, "Octavia reports on no member, so nothing would show whether they pass a new probe; "+
		"ask the cloud's operator whether the amphora's heartbeats reach the health manager")
}

func tooFewMembers(s *situation) *Decision {
	need, have := 2, s.pool.Count(s.serves)
	if s.Want.Insist {
		need = 1
	}
	if have >= need {
		return nil
	}
	if d := onlyOneMember(s); d != nil {
		return d
	}
	return decline(lb.TooFewMembers, 0, "%d of %d members are healthy, and the HTTPS probe is not tried with fewer than %d", have, len(s.pool.Members), need)
}

func notOurTurn(s *situation) *Decision {
	switch s.Turn {
	case Queued, Unasked:
		return wait(lb.WaitingForTurn, 0, "waiting for other trials on this cloud to end")
	case Halted:
		return decline(lb.RolloutHalted, haltPoll, "the roll-out on this cloud is halted, as probes were withdrawn or changes failed on several of its load balancers")
	}
	return nil
}

const haltPoll = 5 * time.Minute

// suspended holds back a change of policy on a cloud where changes fail.
func suspended() *Decision {
	return block(lb.RolloutHalted, haltPoll, "the roll-out on this cloud is halted, as changes failed or stayed pending on several of its load balancers")
}
