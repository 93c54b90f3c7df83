package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var (
	patient  = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 10, MaxRetries: 2}
	tlsHello = lb.Probe{Type: "TLS-HELLO"}

	// probePlaced has created the patient monitor, and scouting3 has sent a scout for each member too.
	probePlaced = several(armed, step, step, members(lb.Online, lb.Online, lb.Online))
	scouting3   = several(probePlaced, step, observe)
	scoutsPass  = scouts(lb.Draining, lb.Draining, lb.Draining)
	scoutsFail  = scouts(lb.Down, lb.Down, lb.Down)
)

// scouts sets the health of the first scouts.
func scouts(health ...lb.Health) edit {
	return func(in *Input) {
		in.Snapshot.Pool.Scouts = slices.Clone(in.Snapshot.Pool.Scouts)
		for i, h := range health {
			in.Snapshot.Pool.Scouts[i].Health = h
		}
	}
}

func strayScout(in *Input) {
	in.Snapshot.Pool.Scouts = []lb.Member{{ID: "s", Name: "lbhealth-scout-a", Provisioning: lb.Active, Health: lb.Draining}}
}

func opensPatient(reason lb.Reason) string {
	return strings.Replace(opens(reason), "5/4/2/2", "5/4/10/2", 1)
}

func TestScouts(t *testing.T) {
	const passes, removes = "act TrialPassed: update-pool [monitor original passed]", "act Scouting: remove-scout"
	fails, interrupted := opensPatient(lb.TrialFailed), opensPatient(lb.SwapInterrupted)
	oneUnseen := several(reaching(200, "a", "b"), step, step, step, step, observe)
	tags := func(in *Input) { in.Snapshot.Pool.Tags = append(slices.Clone(in.Snapshot.Pool.Tags), "new") }
	check(t, []row{
		{"follow the probe", given(probePlaced), "act Scouting: add-scouts"},
		{"ONLINE is no verdict", given(scouting3, after(20*time.Second)), "wait OnTrial"},
		{"nor are two of three", given(scouting3, scouts(lb.Draining, lb.Draining)), "wait OnTrial"},
		{"all pass", given(scouting3, scoutsPass), passes},
		{"then come the timings", given(scouting3, scoutsPass, step), "act Scouting: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"also on a cloud that is halted", given(scouting3, scoutsPass, step, isSuspended), "act Scouting: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"and they go", given(scouting3, scoutsPass, step, step), removes},
		{"each of them", given(scouting3, scoutsPass, step, step, step, step, step), "settled InSync"},
		{"all fail", given(scouting3, scoutsFail), fails},
		{"one fails", given(scouting3, scouts(lb.Down)), fails},
		{"one whose member the preflight missed", given(oneUnseen, scouts(lb.Draining, lb.Draining, lb.Down)), passes},
		{"but not two", given(oneUnseen, scouts(lb.Draining, lb.Down, lb.Down)), fails},
		{"no verdict in time", given(scouting3, scouts(lb.Draining, lb.Draining), after(26*time.Second)), fails},
		{"after a failure they go too", given(scouting3, scoutsFail, step, step, step, step), removes},

		{"a reload spoils a pass", given(scouting3, func(in *Input) { in.Snapshot.ListenerRevision = "later" }, scoutsPass), interrupted},
		{"so does one of another port", given(scouting3, func(in *Input) { in.Snapshot.OthersRevision = "later" }, scoutsPass), interrupted},
		{"or of the load balancer", given(scouting3, func(in *Input) { in.Snapshot.Revision = "later" }, scoutsPass), interrupted},
		{"whose health is no reload", given(scouting3, func(in *Input) { in.Snapshot.Revision, in.Snapshot.Health = "later", lb.Degraded }, scoutsPass), passes},
		{"a change that is only seen under way", given(scouting3, pending, observe, func(in *Input) { in.Snapshot.Provisioning = lb.Active }, scoutsPass), interrupted},
		{"one straight after ours", given(probePlaced, step, tags, scoutsPass), interrupted},
		{"but none after the verdict", given(scouting3, scoutsPass, observe, tags), passes},
		{"nor a failure", given(scouting3, tags, scoutsFail), fails},
		{"CAPO undoes the timings", given(probePlaced, timing(wanted)), opens(lb.SwapInterrupted)},
		{"which is not left to end first", given(scouting3, timing(wanted), pending), opens(lb.SwapInterrupted)},
		{"though any other change is", given(scouting3, pending), "wait LoadBalancerBusy"},
		{"a request that is lost is not repeated", given(probePlaced, vainly(1, errLost)), interrupted},
		{"one that conflicts is", given(probePlaced, vainly(1, lb.ErrConflict)), "act Scouting: add-scouts"},
		{"one of an earlier trial lands late", given(probePlaced, strayScout), interrupted},
		{"a drain does not wait for them", given(scouting3, wantDrain, machineDeleting(0)), drainsA},

		{"a new process trusts no pass", given(scouting3, scoutsPass, restarted), interrupted},
		{"but a failure", given(scouting3, scoutsFail, restarted), fails},
		{"and sends none", given(probePlaced, restarted), interrupted},
		{"without the lease it leaves them", given(scouting3, restarted, safetyOnly), "wait SafetyOnly"},
		{"unless they fail", given(scouting3, scoutsFail, restarted, safetyOnly), fails},
		{"a process that stops leaves no unproven probe", given(scouting3, func(in *Input) { in.Leaving = true }), interrupted},
		{"nor does a restore", given(scouting3, restoring), interrupted},
		{"which removes them", given(strayScout, restoring), removes},
		{"as does the next swap, first", given(strayScout), removes},
		{"members that their failed creation left in ERROR", given(strayScout, memberError, func(in *Input) { in.Snapshot.Pool.Scouts[0].Provisioning = lb.Failed }),
			"act Scouting: update-member a backup=false disabled=false []"},
	})
}

func TestAPassCountsOnlyOnceALaterObservationShowsNoChange(t *testing.T) {
	in := input(scouting3, scoutsPass, after(0))
	in.Progress.scouting.passedAt = nil
	in.Snapshot.Began, in.Snapshot.At = noon.Add(time.Second), noon.Add(9*time.Second)
	in.Progress.Saw(in.Snapshot.At, in.Snapshot, in.Cluster)
	if d := Decide(in); d.Verdict != Wait || d.After != confirmAfter {
		t.Errorf("with revisions that are older than the statuses: %s, after %s", brief(d), d.After)
	}
	in.Now = in.Snapshot.At
	if d := next(&in); d.Reason != lb.TrialPassed {
		t.Errorf("at the next observation: %s", brief(d))
	}
}

func untested(in *Input) { in.Progress.canary = canary{} }

// canarySent has sent the one scout that tests the amphora.
var canarySent = several(untested, preflighted(200), step, observe)

func TestNoScoutsNoTrial(t *testing.T) {
	const starts, givesUp = "act WrongProbe: update-pool [monitor original trial]", "act NoScouts: update-pool [rejected]"
	const sendsOne, removes = "act Scouting: add-scouts", "act Scouting: remove-scout"
	silence := several(canarySent, after(time.Minute))
	check(t, []row{
		{"no quota", given(preflighted(200), room(0)), "declined NoScouts"},
		{"quota for some", given(preflighted(200), room(2)), "declined NoScouts"},
		{"quota for all", given(preflighted(200), room(3)), starts},
		{"the timings are set all the same", given(recorded, timing(capo), preflighted(200), room(0)), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},

		{"the amphora is tested first", given(untested, preflighted(200)), sendsOne},
		{"ONLINE proves nothing", given(canarySent, after(20*time.Second)), "wait WaitingForMembers"},
		{"a pass does", given(canarySent, scouts(lb.Draining)), removes},
		{"and the swap starts", given(canarySent, scouts(lb.Draining), step), starts},
		{"an amphora that never reports one", given(silence), givesUp},
		{"loses its scout", given(silence, step), removes},
		{"and keeps its monitor", given(silence, step, step, after(59*time.Minute)), "declined NoScouts"},
		{"until it may have been failed over", given(silence, step, step, after(time.Hour), preflighted(200)), sendsOne},
		{"a scout whose server has died is sent again", given(canarySent, scouts(lb.Down), step), sendsOne},
		{"a refusal", given(untested, preflighted(200), vainly(1, lb.ErrDenied)), givesUp},
		{"one that comes late", given(probePlaced, vainly(1, lb.ErrQuota)), opensPatient(lb.SwapInterrupted)},
		{"has the amphora tested again", given(probePlaced, vainly(1, lb.ErrQuota), step, step, step, step, members(lb.Online, lb.Online, lb.Online),
			after(time.Minute), newPass, preflighted(200)), sendsOne},
		{"a monitor that is not in force gives way to TCP", given(untested, probe(readyz), monitorOff, preflighted(200), step), "act WrongProbe: delete-monitor"},

		{"scouts alone qualify by probe: https", given(insist, preflighted(0, 0)), starts},
		{"one unready server does not speak for a sticky pool", given(sticky, reaching(500, "a", "a")), starts},
		{"one that refuses does", given(sticky, reaching(403, "a", "a")), "declined AnonymousDenied"},
	})
}

func TestPatientTimingsAndCAPO(t *testing.T) {
	const preflight, starts = "act WrongProbe: preflight", "act WrongProbe: update-pool [applied monitor original trial]"
	unset := several(timing(capo), spec(lb.Spec{Timing: capo}))
	git := several(timing(capo), spec(lb.Spec{Timing: capo, Owner: "flux"}))
	prepared := several(unset, preflighted(200), step, step, newPass)
	proved := several(prepared, timing(patient), scouting3, scoutsPass, step)
	check(t, []row{
		{"the preflight comes before any timings", given(unset), preflight},
		{"once a slot has been asked for", given(unset, turn(Unasked)), "wait WaitingForTurn"},
		{"a cluster that has to queue gets its timings", given(unset, turn(Queued)), "act MonitorDrifted: update-pool [applied original]"},
		{"they are recorded", given(unset, preflighted(200)), "act Scouting: update-pool [applied original]"},
		{"and go to the spec", given(unset, preflighted(200), step), "act Scouting: apply-spec"},
		{"CAPO carries them out", given(prepared), "wait WaitingForCAPO"},
		{"or is reported", given(prepared, after(2*time.Minute)), "blocked WaitingForCAPO"},
		{"the preflight is run again", given(prepared, timing(patient)), preflight},
		{"and the swap starts", given(prepared, timing(patient), preflighted(200)), starts},
		{"or the timings go back", given(prepared, timing(patient), preflighted(403)), "act Scouting: apply-spec"},
		{"as they do after the trial, with no other record", given(proved), "act Scouting: apply-spec"},
		{"CAPO's write goes before the scouts' removal", given(proved, step), "wait WaitingForCAPO"},
		{"unless it never comes", given(proved, step, after(2*time.Minute)), "act Scouting: remove-scout"},

		{"another manager's spec is left alone", given(git, armed, step), "act WrongProbe: create-monitor check HTTPS /readyz 10/5/10/5 !"},
		{"and its timings are sent afterwards", given(git, scouting3, scoutsPass, step), "act Scouting: update-monitor check HTTPS /readyz 10/5/3/5"},
	})
}

func TestPatientTimingsOutlastAnyVerdict(t *testing.T) {
	for _, heartbeat := range []time.Duration{time.Second, 10 * time.Second, time.Minute} {
		for _, final := range []lb.Timing{wanted, twitchy, capo} {
			in := input()
			in.Options.Heartbeat, in.Want.Settings.Timing, in.Snapshot.ConnectTimeout = heartbeat, final, 5*time.Second
			s := newSituation(in)
			got := s.patientTiming()
			if lasts := seconds((got.MaxRetriesDown - 1) * got.Delay); lasts < s.verdictTakes(got)+withdrawalTakes || got.Delay < final.Delay {
				t.Errorf("for %s and a heartbeat of %s, %s lets the pool last %s", final, heartbeat, got, lasts)
			}
		}
	}
}

func TestAFailedProbeGivesWayToTheOneBefore(t *testing.T) {
	const creates = "act MonitorMissing: create-monitor check "
	withdrawn := several(step, step, step)
	tunedAfterHello := several(probe(tlsHello), scouting3, scoutsPass, step, step, step, step, step, newPass)
	check(t, []row{
		{"a handshake", given(probe(tlsHello), scouting3, scoutsFail, withdrawn), creates + "TLS-HELLO 5/4/2/2 !"},
		{"also after a crash", given(probe(tlsHello), scouting3, scoutsFail, withdrawn, restarted), creates + "TLS-HELLO 5/4/2/2"},
		{"and after a fail-open", given(tunedAfterHello, allFail, withdrawn), creates + "TLS-HELLO 5/4/2/2 !"},
		{"unless it has emptied the pool itself", given(tunedAfterHello, allFail, withdrawn, step, func(in *Input) { in.Snapshot.Pool.Monitor.ID = "next" }, allFail, withdrawn),
			creates + "TCP 5/4/2/2 !"},
		{"or TCP is asked for", given(tunedAfterHello, wantTCP, preflighted(), step, step), creates + "TCP 5/4/2/2 !"},
		{"or Octavia refuses it", given(probe(tlsHello), scouting3, scoutsFail, withdrawn, vainly(1, lb.ErrRefused)), creates + "TCP 5/4/2/2 !"},
		{"another path", given(probe(healthz), armed, step, step, scoutsFail, withdrawn), creates + "HTTPS /healthz 5/4/2/2 !"},
		{"whose own failure does not end the new one's rest", given(probe(healthz), armed, step, step, scoutsFail, withdrawn, step, step, step, step,
			func(in *Input) { in.Snapshot.Pool.Monitor.ID = "next" }, allFail, withdrawn, step, members(lb.Online, lb.Online, lb.Online), newPass), "declined TrialFailed"},
		{"that comes back only at once", given(probe(healthz), armed, step, step, scoutsFail, withdrawn, restarted), creates + "TCP 5/4/2/2"},
		{"and not once the new one has passed", given(probe(healthz), armed, step, step, scoutsPass, step, step, allFail, withdrawn), creates + "TCP 5/4/2/2 !"},
	})
}
