package monitor_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func opensPatient(reason lb.Reason) string {
	return strings.Replace(Opens(reason), "5/4/2/2", "5/4/10/2", 1)
}

func TestScouts(t *testing.T) {
	const passes, removes = "act Changing: update-pool [monitor original passed]", "act Changing: remove-scout"
	fails, interrupted := opensPatient(lb.TrialFailed), opensPatient(lb.SwapInterrupted)
	oneUnseen := Several(Reaching(200, "a", "b"), Step, Step, Step, Step, Observe)
	tags := func(in *World) { in.Snapshot.Pool.Tags = append(slices.Clone(in.Snapshot.Pool.Tags), "new") }
	Check(t, []Row{
		{"follow the probe", Given(ProbePlaced), "act Changing: add-scouts"},
		{"ONLINE is no verdict", Given(ScoutsSent, After(20*time.Second)), "wait Changing"},
		{"nor are two of three", Given(ScoutsSent, Scouts(lb.Draining, lb.Draining)), "wait Changing"},
		{"all pass", Given(ScoutsSent, ScoutsPass), passes},
		{"then come the timings", Given(ScoutsSent, ScoutsPass, Step), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"also on a cloud that is halted", Given(ScoutsSent, ScoutsPass, Step, IsSuspended), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"and they go", Given(ScoutsSent, ScoutsPass, Step, Step), removes},
		{"each of them", Given(ScoutsSent, ScoutsPass, Step, Step, Step, Step, Step), "settled InSync"},
		{"all fail", Given(ScoutsSent, ScoutsFail), fails},
		{"one fails", Given(ScoutsSent, Scouts(lb.Down)), fails},
		{"one whose member the preflight missed", Given(oneUnseen, Scouts(lb.Draining, lb.Draining, lb.Down)), passes},
		{"but not two", Given(oneUnseen, Scouts(lb.Draining, lb.Down, lb.Down)), fails},
		{"no verdict in time", Given(ScoutsSent, Scouts(lb.Draining, lb.Draining), After(26*time.Second)), fails},
		{"after a failure they go too", Given(ScoutsSent, ScoutsFail, Step, Step, Step, Step), removes},

		{"a reload spoils a pass", Given(ScoutsSent, func(in *World) { in.Snapshot.ListenerRevision = "later" }, ScoutsPass), interrupted},
		{"so does one of another port", Given(ScoutsSent, func(in *World) { in.Snapshot.OthersRevision = "later" }, ScoutsPass), interrupted},
		{"or of the load balancer", Given(ScoutsSent, func(in *World) { in.Snapshot.Revision = "later" }, ScoutsPass), interrupted},
		{"whose health is no reload", Given(ScoutsSent, func(in *World) { in.Snapshot.Revision, in.Snapshot.Health = "later", lb.Degraded }, ScoutsPass), passes},
		{"a change that is only seen under way", Given(ScoutsSent, Pending, Observe, func(in *World) { in.Snapshot.Provisioning = lb.Active }, ScoutsPass), interrupted},
		{"one straight after ours", Given(ProbePlaced, Step, tags, ScoutsPass), interrupted},
		{"but none after the verdict", Given(ScoutsSent, ScoutsPass, Observe, tags), passes},
		{"nor a failure", Given(ScoutsSent, tags, ScoutsFail), fails},
		{"CAPO undoes the timings", Given(ProbePlaced, Timing(WantedTiming)), Opens(lb.SwapInterrupted)},
		{"which is not left to end first", Given(ScoutsSent, Timing(WantedTiming), Pending), Opens(lb.SwapInterrupted)},
		{"though any other change is", Given(ScoutsSent, Pending), "wait Changing"},
		{"a request that is lost is not repeated", Given(ProbePlaced, InVain(1, ErrLost)), interrupted},
		{"one that conflicts is", Given(ProbePlaced, InVain(1, lb.ErrConflict)), "act Changing: add-scouts"},
		{"one of an earlier trial lands late", Given(ProbePlaced, StrayScout), interrupted},
		{"a drain does not wait for them", Given(ScoutsSent, WantDrain, MachineDeleting(0)), DrainsA},

		{"a new process trusts no pass", Given(ScoutsSent, ScoutsPass, Restarted), interrupted},
		{"but a failure", Given(ScoutsSent, ScoutsFail, Restarted), fails},
		{"and sends none", Given(ProbePlaced, Restarted), interrupted},
		{"without the lease it leaves them", Given(ScoutsSent, Restarted, SafetyOnly), "wait Changing"},
		{"unless they fail", Given(ScoutsSent, ScoutsFail, Restarted, SafetyOnly), fails},
		{"a process that stops leaves no unproven probe", Given(ScoutsSent, func(in *World) { in.Leaving = true }), interrupted},
		{"nor does a restore", Given(ScoutsSent, Restoring), interrupted},
		{"which removes them", Given(StrayScout, Restoring), removes},
		{"as does the next swap, first", Given(StrayScout), removes},
		{"members that their failed creation left in ERROR", Given(StrayScout, MemberError, func(in *World) { in.Snapshot.Pool.Scouts[0].Provisioning = lb.Failed }),
			"act Changing: update-member a backup=false disabled=false []"},
	})
}

func TestAPassCountsOnlyOnceALaterObservationShowsNoChange(t *testing.T) {
	in := NewWorld(ScoutsSent)
	ScoutsPass(in)
	in.Snapshot.Began, in.Snapshot.At = Noon.Add(time.Second), Noon.Add(9*time.Second)
	in.State.RecordObservation(in.Snapshot.At, in.Snapshot, in.Cluster)
	if d := Decide(in); d.Kind != rule.Waiting || d.After != 100*time.Millisecond {
		t.Errorf("with revisions that are older than the statuses: %s, after %s", Brief(d), d.After)
	}
	in.Now = in.Snapshot.At
	if d := Next(in); d.Reason != lb.Changing {
		t.Errorf("at the next observation: %s", Brief(d))
	}
}

func TestNoScoutsNoTrial(t *testing.T) {
	const starts, givesUp = "act Changing: update-pool [monitor original trial]", "act NoScouts: update-pool [rejected]"
	const sendsOne, removes = "act Changing: add-scouts", "act Changing: remove-scout"
	silence := Several(OneScoutSent, After(time.Minute))
	Check(t, []Row{
		{"no quota", Given(Preflighted(200), Room(0)), "declined NoScouts"},
		{"quota for some", Given(Preflighted(200), Room(2)), "declined NoScouts"},
		{"quota for all", Given(Preflighted(200), Room(3)), starts},
		{"the timings are set all the same", Given(Recorded, Timing(CAPOTiming), Preflighted(200), Room(0)), "act Changing: update-monitor check TCP 5/4/2/2"},

		{"the amphora is tested first", Given(Untested, Preflighted(200)), sendsOne},
		{"ONLINE proves nothing", Given(OneScoutSent, After(20*time.Second)), "wait Changing"},
		{"a pass does", Given(OneScoutSent, Scouts(lb.Draining)), removes},
		{"and the swap starts", Given(OneScoutSent, Scouts(lb.Draining), Step), starts},
		{"an amphora that never reports one", Given(silence), givesUp},
		{"loses its scout", Given(silence, Step), removes},
		{"and keeps its monitor", Given(silence, Step, Step, After(59*time.Minute)), "declined NoScouts"},
		{"until it may have been failed over", Given(silence, Step, Step, After(time.Hour), Preflighted(200)), sendsOne},
		{"a scout whose server has died is sent again", Given(OneScoutSent, Scouts(lb.Down), Step), sendsOne},
		{"a refusal", Given(Untested, Preflighted(200), InVain(1, lb.ErrDenied)), givesUp},
		{"one that comes late", Given(ProbePlaced, InVain(1, lb.ErrQuota)), opensPatient(lb.SwapInterrupted)},
		{"has the amphora tested again", Given(ProbePlaced, InVain(1, lb.ErrQuota), Step, Step, Step, Step, Members(lb.Online, lb.Online, lb.Online),
			After(time.Minute), NewReconcile, Preflighted(200)), sendsOne},
		{"a monitor that is not in force gives way to TCP", Given(Untested, Probe(Readyz), MonitorOff, Preflighted(200), Step), "act Changing: delete-monitor"},

		{"scouts alone qualify by probe: https", Given(Insist, Preflighted(0, 0)), starts},
		{"one unready server does not speak for a sticky pool", Given(Sticky, Reaching(500, "a", "a")), starts},
		{"one that refuses does", Given(Sticky, Reaching(403, "a", "a")), "declined AnonymousDenied"},
	})
}

func TestATrialUnderAnothersTimingsNeedsQuickChanges(t *testing.T) {
	const starts, sendsOne, declines = "act Changing: update-pool [monitor original trial]", "act Changing: add-scouts", "declined TimingsOwned"
	const quick, slow = 2 * time.Second, 12 * time.Second
	git := func(timing lb.Timing) Edit {
		return Several(Timing(timing), Spec(lb.Spec{Timing: timing, Owner: "flux"}))
	}
	testScout := func(takes time.Duration) Edit {
		return Several(Preflighted(200), StepTaking(takes), Scouts(lb.Draining), StepTaking(takes))
	}
	Check(t, []Row{
		{"quick changes", Given(git(WantedTiming), testScout(quick)), starts},
		{"slow ones", Given(git(WantedTiming), testScout(slow)), declines},
		{"which are timed again later", Given(git(WantedTiming), testScout(slow), After(4*time.Hour)), sendsOne},
		{"and are still slow", Given(git(WantedTiming), testScout(slow), After(4*time.Hour), testScout(slow)), declines},
		{"or are quick by then", Given(git(WantedTiming), testScout(slow), After(4*time.Hour), testScout(quick)), starts},
		{"timings that leave time", Given(git(CAPOTiming), testScout(slow)), starts},
		{"timings that are ours to set", Given(testScout(slow)), starts},
	}, Untested)
}

func TestTrialTimingsAndCAPO(t *testing.T) {
	const preflight, starts = "act Changing: preflight", "act Changing: update-pool [applied monitor original trial]"
	unset := Several(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming}))
	git := Several(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming, Owner: "flux"}))
	prepared := Several(unset, Preflighted(200), Step, Step, NewReconcile)
	proved := Several(prepared, Timing(TrialTiming), ScoutsSent, ScoutsPass, Step)
	Check(t, []Row{
		{"the preflight comes before any timings", Given(unset), preflight},
		{"once a slot has been asked for", Given(unset, Slot(rule.Unasked)), "wait Changing"},
		{"a cluster that has to queue gets its timings", Given(unset, Slot(rule.Queued)), "act Changing: update-pool [applied original]"},
		{"they are recorded", Given(unset, Preflighted(200)), "act Changing: update-pool [applied original]"},
		{"and go to the spec", Given(unset, Preflighted(200), Step), "act Changing: apply-spec"},
		{"CAPO carries them out", Given(prepared), "wait Changing"},
		{"or is reported", Given(prepared, After(2*time.Minute)), "blocked WriteFailed"},
		{"the preflight is run again", Given(prepared, Timing(TrialTiming)), preflight},
		{"and the swap starts", Given(prepared, Timing(TrialTiming), Preflighted(200)), starts},
		{"or the timings go back", Given(prepared, Timing(TrialTiming), Preflighted(403)), "act Changing: apply-spec"},
		{"as they do after the trial, with no other record", Given(proved), "act Changing: apply-spec"},
		{"CAPO's write goes before the scouts' removal", Given(proved, Step), "wait Changing"},
		{"unless it never comes", Given(proved, Step, After(2*time.Minute)), "act Changing: remove-scout"},

		{"another manager's spec is left alone", Given(git, TrialRecorded, Step), "act Changing: create-monitor check HTTPS /readyz 10/5/10/5 !"},
		{"and its timings are sent afterwards", Given(git, ScoutsSent, ScoutsPass, Step), "act Changing: update-monitor check HTTPS /readyz 10/5/3/5"},
	})
}

func TestTrialTimingsOutlastAnyVerdict(t *testing.T) {
	for _, heartbeat := range []time.Duration{time.Second, 10 * time.Second, time.Minute} {
		for _, final := range []lb.Timing{WantedTiming, Twitchy, CAPOTiming} {
			in := NewWorld(Preflighted(200))
			in.Options.Heartbeat, in.Want.Settings.Timing, in.Snapshot.ConnectTimeout = heartbeat, final, 5*time.Second
			got := Decide(in).Step.Timing
			// The first check comes within a delay, may take both timeouts, and is heard of a heartbeat later.
			firstResult := time.Duration(got.Delay+min(got.Delay, 5)+got.Timeout+1)*time.Second + heartbeat
			if lasts := time.Duration((got.MaxRetriesDown-1)*got.Delay) * time.Second; lasts < firstResult+20*time.Second || got.Delay < final.Delay {
				t.Errorf("for %s and a heartbeat of %s, %s lets the pool last %s", final, heartbeat, got, lasts)
			}
		}
	}
}

func TestAFailedProbeGivesWayToTheOneBefore(t *testing.T) {
	const creates = "act Changing: create-monitor check "
	withdrawn := Several(Step, Step, Step)
	tunedAfterHello := Several(Probe(TLSHello), ScoutsSent, ScoutsPass, Step, Step, Step, Step, Step, NewReconcile)
	Check(t, []Row{
		{"a handshake", Given(Probe(TLSHello), ScoutsSent, ScoutsFail, withdrawn), creates + "TLS-HELLO 5/4/2/2 !"},
		{"also after a crash", Given(Probe(TLSHello), ScoutsSent, ScoutsFail, withdrawn, Restarted), creates + "TLS-HELLO 5/4/2/2"},
		{"and after a fail-open", Given(tunedAfterHello, AllFail, withdrawn), creates + "TLS-HELLO 5/4/2/2 !"},
		{"unless it has emptied the pool itself", Given(tunedAfterHello, AllFail, withdrawn, Step, func(in *World) { in.Snapshot.Pool.Monitor.ID = "next" }, AllFail, withdrawn),
			creates + "TCP 5/4/2/2 !"},
		{"or TCP is asked for", Given(tunedAfterHello, WantTCP, Preflighted(), Step, Step), creates + "TCP 5/4/2/2 !"},
		{"or Octavia refuses it", Given(Probe(TLSHello), ScoutsSent, ScoutsFail, withdrawn, InVain(1, lb.ErrRefused)), creates + "TCP 5/4/2/2 !"},
		{"another path", Given(Probe(Healthz), TrialRecorded, Step, Step, ScoutsFail, withdrawn), creates + "HTTPS /healthz 5/4/2/2 !"},
		{"whose own failure does not end the new one's rest", Given(Probe(Healthz), TrialRecorded, Step, Step, ScoutsFail, withdrawn, Step, Step, Step, Step,
			func(in *World) { in.Snapshot.Pool.Monitor.ID = "next" }, AllFail, withdrawn, Step, Members(lb.Online, lb.Online, lb.Online), NewReconcile), "declined TrialFailed"},
		{"that comes back only at once", Given(Probe(Healthz), TrialRecorded, Step, Step, ScoutsFail, withdrawn, Restarted), creates + "TCP 5/4/2/2"},
		{"and not once the new one has passed", Given(Probe(Healthz), TrialRecorded, Step, Step, ScoutsPass, Step, Step, AllFail, withdrawn), creates + "TCP 5/4/2/2 !"},
	})
}

func TestTheTestScoutMovesOnFromADeadServer(t *testing.T) {
	in := NewWorld(Untested, Preflighted(200))
	var asked []string
	for range 4 {
		d := Decide(in)
		if d.Step.Intent != lb.SendTestScout {
			t.Fatalf("after scouts for %q: %s", asked, Brief(d))
		}
		asked = append(asked, d.Step.Members[0].ID)
		Several(Step, Observe, Scouts(lb.Down), Step)(in)
	}
	if want := []string{"a", "b", "c", "a"}; !slices.Equal(asked, want) {
		t.Errorf("scouts went to %q, want %q", asked, want)
	}
}

func TestAFailedTestScoutIsRetriedAsTheSameStep(t *testing.T) {
	in := NewWorld(Untested, Preflighted(200))
	first := Decide(in)
	in.State.RecordWrite(in.Now, first, "", errors.New("HTTP 500"))
	Observe(in)
	if again := Decide(in); !in.State.History.Writes.JustFailed(again.Step) {
		t.Errorf("after %s failed, %s would go out with no back-off", Brief(first), Brief(again))
	}
}
