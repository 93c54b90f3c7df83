package monitor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestReconcile(t *testing.T) {
	Check(t, []Row{
		{"in sync", Given(Tuned), "settled InSync"},
		{"in sync, by somebody else's work", Given(Probe(Readyz)), "settled InSync"},
		{"a cluster that is being deleted", Given(Tuned, AllFail, IsDeleting), "paused ClusterDeleting"},
		{"a pause", Given(Timing(CAPOTiming), IsPaused), "paused ClusterPaused"},
		{"a change under way", Given(Pending), "wait Changing"},
		{"a change that never ends", Given(Pending, After(5*time.Minute)), "blocked LoadBalancerStuck"},
		{"a load balancer in ERROR", Given(BalancerError), "blocked LoadBalancerStuck"},
		{"tags of a later release", Given(Timing(CAPOTiming), LaterTag), "blocked InvalidConfig"},
		{"a pool in ERROR", Given(Tuned, PoolError), "act Changing: update-pool ROUND_ROBIN"},
		{"a pool that stays in ERROR", Given(Tuned, PoolError, InVain(3, nil)), "blocked LoadBalancerStuck"},

		{"the original comes before the first change", Given(WantTCP, Timing(CAPOTiming)), "act Changing: update-pool [original]"},
		{"timings", Given(WantTCP, Timing(CAPOTiming), Recorded), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"timings, where the API has no tags", Given(Timing(CAPOTiming), API(4)), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"timings keep the probe", Given(Tuned, Timing(CAPOTiming)), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"a disabled monitor", Given(Recorded, MonitorOff), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"a disabled HTTPS monitor needs a trial", Given(Tuned, MonitorOff), "act Changing: preflight"},
		{"a monitor in ERROR", Given(Recorded, MonitorError), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"is repaired as it is, before the pool is written", Given(Timing(CAPOTiming), MonitorError), "act Changing: update-monitor check TCP 10/5/3/5"},
		{"or with timings that HAProxy takes", Given(Probe(Readyz), Timing(lb.Timing{}), MonitorError, WantLeastConnected), "act Changing: update-monitor check HTTPS /readyz 10/5/3/5"},
		{"unless the pool has locked it", Given(Timing(lb.Timing{}), MonitorError, PoolError), "blocked LoadBalancerStuck"},
		{"a monitor that stays in ERROR", Given(Recorded, MonitorError, InVain(3, nil)), "blocked LoadBalancerStuck"},
		{"the algorithm", Given(Tuned, WantLeastConnected), "act Changing: update-pool LEAST_CONNECTIONS [monitor original passed]"},

		{"no monitor is an original too", Given(NoMonitor), "act Changing: update-pool [original]"},
		{"no monitor", Given(NoMonitor, Step), "act Changing: create-monitor api TCP 5/4/2/2"},
		{"no monitor, in a pause", Given(NoMonitor, IsPaused), "paused ClusterPaused"},
		{"no monitor, in a pause after a swap", Given(Tuned, NoMonitor, IsPaused), "paused ClusterPaused"},
		{"no monitor, with the safety rules alone", Given(Tuned, NoMonitor, SafetyOnly), "wait Changing"},
		{"timings, with the safety rules alone", Given(Timing(CAPOTiming), SafetyOnly), "wait Changing"},
		{"timings, on a cloud where changes fail", Given(Timing(CAPOTiming), IsSuspended), "blocked RolloutHalted"},
		{"the algorithm, there", Given(Tuned, WantLeastConnected, IsSuspended), "blocked RolloutHalted"},
		{"no monitor yet", Given(NoMonitor, IsProvisioning), "wait ClusterProvisioning"},
		{"no monitor, in ERROR", Given(NoMonitor, BalancerError), "blocked LoadBalancerStuck"},

		{"probe: tcp checks the quota", Given(Tuned, WantTCP), "act Changing: preflight"},
		{"probe: tcp keeps a monitor that it could not replace", Given(Tuned, WantTCP, Preflighted(), NoQuota), "blocked QuotaExceeded"},
		{"probe: tcp deletes", Given(Tuned, WantTCP, Preflighted(), Step), "act Changing: delete-monitor"},
		{"probe: tcp creates", Given(Tuned, WantTCP, Preflighted(), Step, Step), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"OVN is in sync on TCP", Given(OVN), "settled InSync"},
		{"OVN loses no monitor", Given(OVN, Probe(lb.Probe{Type: "UDP-CONNECT"})), "blocked ProviderLacksHTTPS"},
	})
}

func TestNeverFight(t *testing.T) {
	ours, git := Several(Applied(WantedTiming), Spec(lb.Spec{Timing: WantedTiming, Ours: true})), Spec(lb.Spec{Timing: CAPOTiming, Owner: "flux"})
	otherPortLags := func(in *World) { in.Snapshot.OtherTimings = []lb.Timing{CAPOTiming} }
	undone := Several(ScoutsSent, ScoutsPass, Step, Step, Step, Step, Step, Probe(TCP), NewReconcile, Preflighted(200))
	failedOpen := Several(Preflighted(200), Step, Step, Step, AllFail, Step, Step, Step, Step, NewReconcile, After(24*time.Minute), Retry, func(in *World) {
		Members(lb.Online, lb.Online, lb.Online)(in)
		in.State.Monitor.Tried = false
	})
	Check(t, []Row{
		{"timings go to the spec", Given(WantTCP, Recorded, Applied(WantedTiming), Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming})), "act Changing: apply-spec"},
		{"CAPO carries them out", Given(Timing(CAPOTiming), ours), "wait Changing"},
		{"on every port", Given(ours, otherPortLags), "wait Changing"},
		{"or is reported", Given(Timing(CAPOTiming), ours, After(2*time.Minute)), "blocked WriteFailed"},
		{"another manager's stand", Given(Tuned, Timing(CAPOTiming), git), "settled TimingsOwned"},
		{"a gap is filled with the spec's", Given(Recorded, NoMonitor, git), "act Changing: create-monitor api TCP 10/5/3/5"},

		{"OVN gets all four after CAPO", Given(OVN, Recorded, ours), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"which is recorded", Given(OVN, Recorded, ours, Step), "act InSync: update-pool [applied original resent]"},
		{"and done once", Given(OVN, Recorded, ours, Step, Step), "settled InSync"},
		{"unless CAPO wrote since", Given(OVN, Recorded, ours, Step, Timing(CAPOTiming), After(0), Timing(WantedTiming)), "act Changing: update-monitor check TCP 5/4/2/2"},

		{"an update that is undone", Given(WantTCP, Recorded, Timing(CAPOTiming), InVain(3, nil)), "blocked WriteFight"},
		{"is tried again after an hour", Given(WantTCP, Recorded, Timing(CAPOTiming), InVain(3, nil), After(time.Hour)), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"conflicts are no fight", Given(WantTCP, Recorded, Timing(CAPOTiming), InVain(9, lb.ErrConflict)), "act Changing: update-monitor check TCP 5/4/2/2"},
		{"a spec that is wiped", Given(WantTCP, Recorded, Applied(WantedTiming), Spec(lb.Spec{Timing: CAPOTiming}), InVain(3, nil)), "blocked WriteFight"},
		{"tags that do not take", Given(Preflighted(200), InVain(3, nil)), "blocked WriteFight"},
		{"a probe that is replaced", Given(undone, undone, undone), "blocked WriteFight"},
		{"trials that we ended ourselves are no fight", Given(failedOpen, failedOpen, failedOpen, Preflighted(200)), "act Changing: update-pool [monitor original rejected trial]"},
	})
}

func TestSwapObstacles(t *testing.T) {
	const goes, starts = "act Changing: preflight", "act Changing: update-pool [monitor original trial]"
	Check(t, []Row{
		{"nothing in the way", nil, goes},
		{"an API from before scouts worked", Given(API(24)), "declined NoScouts"},
		{"also by probe: https", Given(API(24), Insist), "declined NoScouts"},
		{"another's twitchy timings", Given(Timing(Twitchy), Spec(lb.Spec{Timing: Twitchy, Owner: "flux"})), "declined TimingsOwned"},
		{"anonymous access off", Given(IsHardened), goes},
		{"with a probe that does not accept 401", Given(IsHardened, Only200), "declined AnonymousDenied"},
		{"a failed trial rests", Given(Rejected(record.TrialFailed, "m0", 1), After(59*time.Minute)), "declined TrialFailed"},
		{"for an hour", Given(Rejected(record.TrialFailed, "m0", 1), After(time.Hour)), goes},
		{"or until --retry", Given(Rejected(record.TrialFailed, "m0", 1), Retry), goes},
		{"which is good for one trial", Given(Rejected(record.TrialFailed, "m0", 1), Retry, func(in *World) { in.State.Monitor.Tried = true }), "declined TrialFailed"},
		{"or until the annotation changes", Given(Rejected(record.TrialFailed, "m0", 1), RetryAsked("one")), goes},
		{"which also is good for one trial, by any process", Given(Rejected(record.TrialFailed, "m0", 1), RetryAsked("one"), FailedTrial, Restarted), "declined TrialFailed"},
		{"and then has to change again", Given(Rejected(record.TrialFailed, "m0", 1), RetryAsked("one"), FailedTrial, RetryAsked("two")), goes},
		{"but not to go", Given(RetryAsked("one"), FailedTrial, RetryAsked("")), "declined TrialFailed"},
		{"another probe need not wait", Given(Rejected(record.TrialFailed, "m0", 1), func(in *World) { in.Want.Settings.Probe = Healthz }), goes},
		{"a lost gap is retried", Given(Rejected(record.Interrupted, "", 2)), "wait SwapInterrupted"},
		{"twice", Given(Rejected(record.Interrupted, "", 3)), "declined SwapInterrupted"},
		{"in a row", Given(Rejected(record.Interrupted, "", 2), Rejected(record.TrialFailed, "", 1), Rejected(record.Interrupted, "", 1)), "wait SwapInterrupted"},
		{"provisioning", Given(IsProvisioning), "wait ClusterProvisioning"},
		{"rolling", Given(IsRolling), "wait ControlPlaneRolling"},
		{"a Machine that has a cause for a drain", Given(MachineDeleting(0)), "wait ControlPlaneRolling"},
		{"a member not yet judged", Given(Members(lb.NoMonitor)), "wait Changing"},
		{"is not waited for for ever", Given(Members(lb.Offline), After(time.Minute)), goes},
		{"one dead member of three", Given(Members(lb.Down)), goes},
		{"one healthy member", Given(Members(lb.Down, lb.Down)), "declined TooFewMembers"},
		{"one healthy member, by probe: https", Given(Members(lb.Down, lb.Down), Insist), goes},
		{"other trials", Given(Slot(rule.Queued)), "wait Changing"},
		{"a halted roll-out", Given(Slot(rule.Halted)), "declined RolloutHalted"},
		{"over quota", Given(Preflighted(200), NoQuota), "declined QuotaExceeded"},
		{"a majority of 200s", Given(Preflighted(200, 500, 200)), starts},
		{"half", Given(Preflighted(200, 500)), "declined TooFewMembers"},
		{"one 401 that is not expected", Given(Only200, Preflighted(200, 200, 401)), "declined AnonymousDenied"},
		{"one 403", Given(Preflighted(200, 200, 403)), "declined AnonymousDenied"},
		{"one 404", Given(Preflighted(200, 200, 404)), "declined AnonymousDenied"},
		{"401 from every server", Given(Preflighted(401)), starts},
		{"no answer", Given(Preflighted(0, 0)), "declined EndpointUnreachable"},
		{"no address", Given(Preflighted()), "declined EndpointUnreachable"},
		{"a handshake sees more than TCP, and stays", Given(Probe(lb.Probe{Type: "TLS-HELLO"}), Preflighted(403)), "declined AnonymousDenied"},
		{"also when the spec closes /readyz", Given(Probe(lb.Probe{Type: "TLS-HELLO"}), IsHardened, Only200), "declined AnonymousDenied"},
		{"a member with a monitor port", Given(func(in *World) { in.Snapshot.Pool.Members[1].CheckedElsewhere = true }, Insist), "declined NoScouts"},
		{"a cloud with no heartbeats", Given(Members(lb.Offline, lb.Offline, lb.Offline), After(time.Minute)), "declined NoScouts"},
		{"a third type gives way to TCP", Given(Probe(lb.Probe{Type: "PING"}), Preflighted(403)), "act Changing: update-pool [monitor original]"},
	})
}

func TestMembersThatThePreflightMissed(t *testing.T) {
	const waits, starts = "wait Changing", "act Changing: update-pool [monitor original trial]"
	shared := Reaching(200, "a", "a", "a")
	replaced := func(in *World) { in.Snapshot.Pool.Monitor.ID = "capo" }
	Check(t, []Row{
		{"none", Given(Reaching(200, "a", "b", "c")), starts},
		{"one that has its own certificate is left to its scout", Given(Reaching(200, "a", "b", "a")), starts},
		{"servers that look alike", Given(shared), waits},
		{"need no more preflights or slots meanwhile", Given(shared, After(29*time.Second), NewReconcile, Slot(rule.Queued)), waits},
		{"until a dead one has had the time to be shown", Given(shared, After(30*time.Second)), starts},
		{"which a new monitor starts again", Given(shared, After(30*time.Second), replaced), waits},
		{"and new timings do", Given(Timing(CAPOTiming), shared, After(time.Minute), Timing(WantedTiming)), waits},
		{"and slower ones lengthen", Given(Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming, Owner: "flux"}), shared, After(54*time.Second)), waits},
		{"but patient ones do not", Given(shared, After(30*time.Second), Timing(TrialTiming)), starts},
		{"servers that refuse the probe are told so at once", Given(Reaching(403, "a", "a", "a")), "declined AnonymousDenied"},
		{"a monitor that would not tell is not waited for", Given(Probe(lb.Probe{Type: "PING"}), shared), starts},
		{"nor is a sticky pool", Given(Sticky, shared), starts},
	})
}

func TestHowManyMembersMayFailATrial(t *testing.T) {
	for name, tc := range map[string]struct {
		preflight Edit
		want      int
	}{
		"all passed":                      {Reaching(200, "a", "b", "c"), 0},
		"one did not answer":              {Reaching(200, "a", "b", "a"), 1},
		"one was unready":                 {Answered([]lb.Answer{From("a", 200), From("b", 200), From("c", 500)}), 1},
		"never a majority":                {Answered([]lb.Answer{From("a", 200), From("a", 200), From("c", 500)}), 1},
		"they look alike, and all passed": {Reaching(200, "a", "a", "a"), 0},
		"they look alike, and some not":   {Preflighted(200, 200, 500), 1},
		"a sticky pool":                   {Several(Sticky, Reaching(200, "a", "a", "a")), 1},
		"no route":                        {Preflighted(0, 0), 1},
	} {
		if got := record.Read(Decide(NewWorld(Insist, tc.preflight, After(time.Minute))).Step.Tags).Trial.Spare; got != tc.want {
			t.Errorf("%s: %d may fail, want %d", name, got, tc.want)
		}
	}
}

func TestTrial(t *testing.T) {
	const passes, interrupted = "act Changing: update-pool [monitor original passed]", "act SwapInterrupted: update-pool [monitor original rejected]"
	fails := opensPatient(lb.TrialFailed)
	oneUnready := Several(Preflighted(200, 200, 500), Step, Step, Step, Members(lb.Online, lb.Online, lb.Online), Step)
	tagged := func(in *World) { in.Snapshot.Pool.Monitor.Tags = []string{"team"} }
	refilled := func(in *World) {
		in.Snapshot.Pool.Monitor = NewWorld().Snapshot.Pool.Monitor
		in.Snapshot.Pool.Monitor.ID = "capo"
	}
	Check(t, []Row{
		{"deletes", Given(TrialRecorded), "act Changing: delete-monitor"},
		{"creates with the old name and tags", Given(tagged, TrialRecorded, Step), "act Changing: create-monitor check HTTPS /readyz 5/4/10/2 [team] !"},
		{"changes a path in place", Given(Probe(Healthz), TrialRecorded), "act Changing: update-monitor check HTTPS /readyz 5/4/10/2"},
		{"repairs the pool to get on", Given(TrialRecorded, Step, PoolError), "act Changing: update-pool ROUND_ROBIN !"},
		{"another pass fills the gap with TCP", Given(tagged, TrialRecorded, Step, NewReconcile), "act Changing: create-monitor check TCP 5/4/2/2 [team] !"},
		{"even in a pause", Given(TrialRecorded, Step, NewReconcile, IsPaused), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"so does a pass that is stopping", Given(TrialRecorded, Step, func(in *World) { in.State.Monitor.CancelTrial() }), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"and one that got a 501", Given(TrialRecorded, Step, InVain(1, lb.ErrRefused)), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"which is remembered", Given(TrialRecorded, Step, InVain(1, lb.ErrRefused), Step), "act ProviderLacksHTTPS: update-pool [monitor original rejected]"},
		{"another pass deletes nothing", Given(TrialRecorded, NewReconcile), interrupted},
		{"CAPO wins the gap", Given(TrialRecorded, Step, refilled), interrupted},
		{"its monitor gets the tags", Given(tagged, TrialRecorded, Step, refilled, Step), "act Changing: update-monitor check TCP 5/4/2/2 [team]"},
		{"also if another trial is recorded first, and called off", Given(Carried("team"), TrialRecorded, NewReconcile, Step), "act Changing: update-monitor check TCP 5/4/2/2 [team]"},
		{"the tags are then forgotten", Given(tagged, TrialRecorded, Step, refilled, Step, Step), "act InSync: update-pool [monitor original rejected]"},

		{"forgets lost gaps", Given(Rejected(record.Interrupted, "", 1), After(time.Minute), ScoutsSent, ScoutsPass), passes},
		{"keeps count of failures", Given(Rejected(record.PoolEmptied, "", 1), After(time.Hour), ScoutsSent, ScoutsPass), "act Changing: update-pool [monitor original passed rejected]"},
		{"a member that served fails", Given(ScoutsSent, Members(lb.Down)), fails},
		{"one that the preflight showed unready", Given(oneUnready, Members(lb.Down)), "wait Changing"},
		{"and one more", Given(oneUnready, Members(lb.Down, lb.Down)), fails},
		{"one that is leaving", Given(ScoutsSent, Members(lb.Down), MachineDeleting(0)), "wait Changing"},
		{"statuses that the endpoint refutes", Given(ScoutsSent, AllFail, Endpoint(From("a", 200))), "wait Changing"},
		{"probe: tcp lets it end", Given(ScoutsSent, ScoutsPass, WantTCP), passes},
		{"stale statuses do not pass it", Given(ScoutsSent, ScoutsPass, Lasting(4, Endpoint(Closed))), fails},
		{"one that an earlier release began without scouts", Given(Trying, After(time.Hour)), Opens(lb.SwapInterrupted)},
		{"a monitor in ERROR", Given(ProbePlaced, MonitorError), "act Changing: update-monitor check HTTPS /readyz 5/4/10/2"},
		{"that stays so", Given(ProbePlaced, MonitorError, InVain(3, nil)), fails},
		{"or whose repair would spoil the scouts' verdict", Given(ScoutsSent, MonitorError), opensPatient(lb.SwapInterrupted)},
	})
}

func TestRestore(t *testing.T) {
	const untags = "act Restored: update-pool []"
	ownProbe := Was(record.Original{Settings: lb.Settings{Probe: Healthz, Timing: WantedTiming}})
	Check(t, []Row{
		{"nothing of ours", Given(Probe(Healthz), AllFail), "settled Restored"},
		{"nothing of ours, and no monitor", Given(NoMonitor), "settled Restored"},
		{"the probe comes first", Given(Tuned, Spec(lb.Spec{Timing: WantedTiming, Ours: true}), Preflighted(), Step), "act Changing: delete-monitor"},
		{"with the original timings", Given(Tuned, Preflighted(), Step, Step), "act Changing: create-monitor check TCP 10/5/3/5 !"},
		{"timings", Given(Recorded), "act Changing: update-monitor check TCP 10/5/3/5"},
		{"timings that never worked", Given(Was(record.Original{Settings: lb.Settings{Probe: TCP}})), "act Changing: update-monitor check TCP 10/5/3/5"},
		{"the spec", Given(Recorded, Applied(WantedTiming), Spec(lb.Spec{Timing: WantedTiming, Ours: true})), "act Changing: release-spec"},
		{"which CAPO carries out", Given(Recorded, Applied(WantedTiming), Spec(lb.Spec{Timing: WantedTiming, Ours: true}), Step), "wait Changing"},
		{"a disabled monitor", Given(Was(record.Original{Settings: lb.CAPODefault(), Disabled: true})), "act Changing: update-monitor check TCP 10/5/3/5 (disabled)"},
		{"a path", Given(ownProbe, Probe(Readyz)), "act Changing: update-monitor check HTTPS /healthz 5/4/2/2"},
		{"not a type that was withdrawn", Given(ownProbe, Rejected(record.PoolEmptied, "m0", 1)), untags},
		{"unless it has passed since", Given(ownProbe, Rejected(record.PoolEmptied, "", 1), Probe(Readyz)), "act Changing: update-monitor check HTTPS /healthz 5/4/2/2"},
		{"no monitor", Given(Was(record.Original{}), Preflighted(), Step, Step, Step), "settled Restored"},
		{"no monitor, on OVN", Given(func(in *World) { in.Want.Model = lb.OVN }, Was(record.Original{})), untags},
		{"where the one that stays is in ERROR", Given(func(in *World) { in.Want.Model, in.Snapshot.Pool.Monitor.Provisioning = lb.OVN, lb.Failed }, Was(record.Original{})),
			"act Changing: update-monitor check TCP 10/5/3/5"},
		{"where CAPO's update blanks timings", Given(func(in *World) { in.Want.Model = lb.OVN }, Was(record.Original{}), Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming})),
			"act Changing: update-monitor check TCP 10/5/3/5"},
		{"the algorithm", Given(Timing(CAPOTiming), Was(record.Original{Settings: lb.CAPODefault(), Algorithm: "SOURCE_IP"})), "act Changing: update-pool SOURCE_IP"},
		{"a drained member", Given(Drained(false), AllReady), "act MemberPutBack: update-member a backup=false disabled=false []"},
		{"the tags come last", Given(Recorded, Timing(CAPOTiming)), untags},
		{"and are seen to go", Given(func(in *World) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }), "wait Changing"},
		{"without locking CAPO out", Given(NoMonitor, PoolError), "act Changing: update-pool ROUND_ROBIN"},
		{"a pause", Given(Tuned, IsPaused), "paused ClusterPaused"},
		{"a pause, on trial", Given(Trying, IsPaused), Opens(lb.SwapInterrupted)},
		{"a pause, in an outage", Given(Tuned, AllFail, IsPaused), Opens(lb.FailedOpen)},
		{"a pause, with a monitor that somebody deleted", Given(Tuned, NoMonitor, IsPaused), "paused ClusterPaused"},
		{"a monitor that we disabled was not the owner's doing", Given(Probe(Readyz), Recorded, Stored(func(m *record.Record) { m.Original = nil }), Carried(), AllFail, Step, Step, Step, Step),
			"act Restored: update-pool []"},
		{"later tags", Given(Tuned, LaterTag), "blocked InvalidConfig"},
	}, Restoring)
}

func TestRetryDelaysGrow(t *testing.T) {
	for reason, want := range map[record.Cause]string{
		record.PoolEmptied: "10m0s 20m0s 40m0s 1h20m0s",
		record.TrialFailed: "1h0m0s 2h0m0s 4h0m0s 8h0m0s",
		record.Interrupted: "5s 10s 1h0m0s 2h0m0s",
	} {
		var rests []string
		for times := 1; times <= 4; times++ {
			rests = append(rests, Decide(NewWorld(Rejected(reason, "m0", times))).After.String())
		}
		if got := strings.Join(rests, " "); got != want {
			t.Errorf("%s rests for %s, want %s", reason.Reason(), got, want)
		}
	}
	if got := Decide(NewWorld(Rejected(record.TrialFailed, "m0", 80))).After; got != 7*24*time.Hour {
		t.Errorf("the longest rest is %s, want a week", got)
	}
}

func TestMessagesHoldNoControlCharacters(t *testing.T) {
	d := Decide(NewWorld(Probe(lb.Probe{Type: lb.HTTPS, Path: "/\x1b[2J\n"}), Timing(CAPOTiming), IsHardened, Insist, Restoring, Recorded, Preflighted(), Step))
	if strings.ContainsAny(d.Message, "\x1b\n") || !strings.Contains(d.Message, "[2J") {
		t.Errorf("got %q", d.Message)
	}
}
