package plan

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A row's want is the verdict, the reason and the step. An update of the pool
// lists the records that it stores, and "!" marks an urgent step.
type row struct {
	name  string
	given []edit
	want  string
}

func given(edits ...edit) []edit { return edits }

func check(t *testing.T, rows []row, common ...edit) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			d := Decide(input(slices.Concat(common, r.given)...))
			if got := brief(d); got != r.want {
				t.Errorf("got  %s (%s)\nwant %s", got, d.Message, r.want)
			}
			if d.Step.Tags != nil && !slices.Contains(d.Step.Tags, "theirs") {
				t.Errorf("the foreign tag is not among %q", d.Step.Tags)
			}
		})
	}
}

var errLost = errors.New("the reply is lost")

func TestReconcile(t *testing.T) {
	check(t, []row{
		{"in sync", given(tuned), "settled InSync"},
		{"in sync, by somebody else's work", given(probe(readyz)), "settled InSync"},
		{"a cluster that is being deleted", given(tuned, allFail, isDeleting), "settled ClusterDeleting"},
		{"a pause", given(timing(capo), isPaused), "settled ClusterPaused"},
		{"a change under way", given(pending), "wait LoadBalancerBusy"},
		{"a change that never ends", given(pending, after(5*time.Minute)), "blocked LoadBalancerStuck"},
		{"a load balancer in ERROR", given(balancerError), "blocked LoadBalancerInError"},
		{"tags of a later release", given(timing(capo), laterTag), "blocked UnknownTags"},
		{"a pool in ERROR", given(tuned, poolError), "act PoolInError: update-pool ROUND_ROBIN"},
		{"a pool that stays in ERROR", given(tuned, poolError, vainly(3, nil)), "blocked PoolInError"},

		{"the original comes before the first change", given(wantTCP, timing(capo)), "act MonitorDrifted: update-pool [original]"},
		{"timings", given(wantTCP, timing(capo), recorded), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"timings, where the API has no tags", given(timing(capo), api(4)), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"timings keep the probe", given(tuned, timing(capo)), "act MonitorDrifted: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"a disabled monitor", given(recorded, monitorOff), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"a disabled HTTPS monitor needs a trial", given(tuned, monitorOff), "act WrongProbe: preflight"},
		{"a monitor in ERROR", given(recorded, monitorError), "act MonitorInError: update-monitor check TCP 5/4/2/2"},
		{"is repaired as it is, before the pool is written", given(timing(capo), monitorError), "act MonitorInError: update-monitor check TCP 10/5/3/5"},
		{"or with timings that HAProxy takes", given(probe(readyz), timing(lb.Timing{}), monitorError, wantLeastConnected), "act MonitorInError: update-monitor check HTTPS /readyz 10/5/3/5"},
		{"unless the pool has locked it", given(timing(lb.Timing{}), monitorError, poolError), "blocked PoolInError"},
		{"a monitor that stays in ERROR", given(recorded, monitorError, vainly(3, nil)), "blocked MonitorInError"},
		{"the algorithm", given(tuned, wantLeastConnected), "act AlgorithmDrifted: update-pool LEAST_CONNECTIONS [monitor original passed]"},

		{"no monitor is an original too", given(noMonitor), "act MonitorMissing: update-pool [original]"},
		{"no monitor", given(noMonitor, step), "act MonitorMissing: create-monitor api TCP 5/4/2/2"},
		{"no monitor, in a pause", given(noMonitor, isPaused), "settled ClusterPaused"},
		{"no monitor, in a pause after a swap", given(tuned, noMonitor, isPaused), "settled ClusterPaused"},
		{"no monitor, with the safety rules alone", given(tuned, noMonitor, safetyOnly), "wait SafetyOnly"},
		{"timings, with the safety rules alone", given(timing(capo), safetyOnly), "wait SafetyOnly"},
		{"timings, on a cloud where changes fail", given(timing(capo), isSuspended), "blocked RolloutHalted"},
		{"the algorithm, there", given(tuned, wantLeastConnected, isSuspended), "blocked RolloutHalted"},
		{"no monitor yet", given(noMonitor, isProvisioning), "wait ClusterProvisioning"},
		{"no monitor, in ERROR", given(noMonitor, balancerError), "blocked LoadBalancerInError"},

		{"probe: tcp checks the quota", given(tuned, wantTCP), "act WrongProbe: preflight"},
		{"probe: tcp keeps a monitor that it could not replace", given(tuned, wantTCP, preflighted(), noQuota), "blocked QuotaExceeded"},
		{"probe: tcp deletes", given(tuned, wantTCP, preflighted(), step), "act WrongProbe: delete-monitor"},
		{"probe: tcp creates", given(tuned, wantTCP, preflighted(), step, step), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"OVN is in sync on TCP", given(ovn), "settled InSync"},
		{"OVN loses no monitor", given(ovn, probe(lb.Probe{Type: "UDP-CONNECT"})), "blocked ProviderLacksHTTPS"},
	})
}

func TestNeverFight(t *testing.T) {
	ours, git := several(applied(wanted), spec(lb.Spec{Timing: wanted, Ours: true})), spec(lb.Spec{Timing: capo, Owner: "flux"})
	otherPortLags := func(in *Input) { in.Snapshot.OtherTimings = []lb.Timing{capo} }
	undone := several(scouting3, scoutsPass, step, step, step, step, step, probe(tcp), newPass, preflighted(200))
	failedOpen := several(preflighted(200), step, step, step, allFail, step, step, step, step, newPass, after(24*time.Minute), retry, func(in *Input) {
		members(lb.Online, lb.Online, lb.Online)(in)
		in.Progress.tried = false
	})
	check(t, []row{
		{"timings go to the spec", given(wantTCP, recorded, applied(wanted), timing(capo), spec(lb.Spec{Timing: capo})), "act MonitorDrifted: apply-spec"},
		{"CAPO carries them out", given(timing(capo), ours), "wait WaitingForCAPO"},
		{"on every port", given(ours, otherPortLags), "wait WaitingForCAPO"},
		{"or is reported", given(timing(capo), ours, after(2*time.Minute)), "blocked WaitingForCAPO"},
		{"another manager's stand", given(tuned, timing(capo), git), "settled TimingsOwned"},
		{"a gap is filled with the spec's", given(recorded, noMonitor, git), "act MonitorMissing: create-monitor api TCP 10/5/3/5"},

		{"OVN gets all four after CAPO", given(ovn, recorded, ours), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"which is recorded", given(ovn, recorded, ours, step), "act InSync: update-pool [applied original resent]"},
		{"and done once", given(ovn, recorded, ours, step, step), "settled InSync"},
		{"unless CAPO wrote since", given(ovn, recorded, ours, step, timing(capo), after(0), timing(wanted)), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},

		{"an update that is undone", given(wantTCP, recorded, timing(capo), vainly(3, nil)), "blocked WriteFight"},
		{"is tried again after an hour", given(wantTCP, recorded, timing(capo), vainly(3, nil), after(time.Hour)), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"conflicts are no fight", given(wantTCP, recorded, timing(capo), vainly(9, lb.ErrConflict)), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},
		{"a spec that is wiped", given(wantTCP, recorded, applied(wanted), spec(lb.Spec{Timing: capo}), vainly(3, nil)), "blocked WriteFight"},
		{"tags that do not take", given(preflighted(200), vainly(3, nil)), "blocked WriteFight"},
		{"a probe that is replaced", given(undone, undone, undone), "blocked WriteFight"},
		{"trials that we ended ourselves are no fight", given(failedOpen, failedOpen, failedOpen, preflighted(200)), "act WrongProbe: update-pool [monitor original rejected trial]"},
	})
}

func TestSwapObstacles(t *testing.T) {
	const goes, starts = "act WrongProbe: preflight", "act WrongProbe: update-pool [monitor original trial]"
	check(t, []row{
		{"nothing in the way", nil, goes},
		{"an API from before scouts worked", given(api(24)), "declined OctaviaTooOld"},
		{"also by probe: https", given(api(24), insist), "declined OctaviaTooOld"},
		{"another's twitchy timings", given(timing(twitchy), spec(lb.Spec{Timing: twitchy, Owner: "flux"})), "declined TimingsUnsafe"},
		{"anonymous access off", given(isHardened), goes},
		{"with a probe that does not accept 401", given(isHardened, only200), "declined AnonymousDenied"},
		{"a failed trial rests", given(rejected(lb.TrialFailed, "m0", 1), after(59*time.Minute)), "declined TrialFailed"},
		{"for an hour", given(rejected(lb.TrialFailed, "m0", 1), after(time.Hour)), goes},
		{"or until --retry", given(rejected(lb.TrialFailed, "m0", 1), retry), goes},
		{"which is good for one trial", given(rejected(lb.TrialFailed, "m0", 1), retry, func(in *Input) { in.Progress.tried = true }), "declined TrialFailed"},
		{"or until the annotation changes", given(rejected(lb.TrialFailed, "m0", 1), retryAsked("one")), goes},
		{"which also is good for one trial, by any process", given(rejected(lb.TrialFailed, "m0", 1), retryAsked("one"), failedTrial, restarted), "declined TrialFailed"},
		{"and then has to change again", given(rejected(lb.TrialFailed, "m0", 1), retryAsked("one"), failedTrial, retryAsked("two")), goes},
		{"but not to go", given(retryAsked("one"), failedTrial, retryAsked("")), "declined TrialFailed"},
		{"another probe need not wait", given(rejected(lb.TrialFailed, "m0", 1), func(in *Input) { in.Want.Settings.Probe = healthz }), goes},
		{"a lost gap is retried", given(rejected(lb.SwapInterrupted, "", 2)), "wait SwapInterrupted"},
		{"twice", given(rejected(lb.SwapInterrupted, "", 3)), "declined SwapInterrupted"},
		{"in a row", given(rejected(lb.SwapInterrupted, "", 2), rejected(lb.TrialFailed, "", 1), rejected(lb.SwapInterrupted, "", 1)), "wait SwapInterrupted"},
		{"provisioning", given(isProvisioning), "wait ClusterProvisioning"},
		{"rolling", given(isRolling), "wait ControlPlaneRolling"},
		{"a member not yet judged", given(members(lb.NoMonitor)), "wait WaitingForMembers"},
		{"is not waited for for ever", given(members(lb.Offline), after(time.Minute)), goes},
		{"one dead member of three", given(members(lb.Down)), goes},
		{"one healthy member", given(members(lb.Down, lb.Down)), "declined TooFewMembers"},
		{"one healthy member, by probe: https", given(members(lb.Down, lb.Down), insist), goes},
		{"other trials", given(turn(Queued)), "wait WaitingForTurn"},
		{"a halted roll-out", given(turn(Halted)), "declined RolloutHalted"},
		{"over quota", given(preflighted(200), noQuota), "declined QuotaExceeded"},
		{"a majority of 200s", given(preflighted(200, 500, 200)), starts},
		{"half", given(preflighted(200, 500)), "declined EndpointNotReady"},
		{"one 401 that is not expected", given(only200, preflighted(200, 200, 401)), "declined AnonymousDenied"},
		{"one 403", given(preflighted(200, 200, 403)), "declined AnonymousDenied"},
		{"one 404", given(preflighted(200, 200, 404)), "declined AnonymousDenied"},
		{"401 from every server", given(preflighted(401)), starts},
		{"no answer", given(preflighted(0, 0)), "declined EndpointUnreachable"},
		{"no address", given(preflighted()), "declined EndpointUnreachable"},
		{"a handshake sees more than TCP, and stays", given(probe(lb.Probe{Type: "TLS-HELLO"}), preflighted(403)), "declined AnonymousDenied"},
		{"also when the spec closes /readyz", given(probe(lb.Probe{Type: "TLS-HELLO"}), isHardened, only200), "declined AnonymousDenied"},
		{"a member with a monitor port", given(func(in *Input) { in.Snapshot.Pool.Members[1].CheckedElsewhere = true }, insist), "declined MembersCheckedElsewhere"},
		{"a cloud with no heartbeats", given(members(lb.Offline, lb.Offline, lb.Offline), after(time.Minute)), "declined MembersUnreported"},
		{"a third type gives way to TCP", given(probe(lb.Probe{Type: "PING"}), preflighted(403)), "act WrongProbe: update-pool [monitor original]"},
	})
}

func TestMembersThatThePreflightMissed(t *testing.T) {
	const waits, starts = "wait WaitingForMembers", "act WrongProbe: update-pool [monitor original trial]"
	shared := reaching(200, "a", "a", "a")
	replaced := func(in *Input) { in.Snapshot.Pool.Monitor.ID = "capo" }
	check(t, []row{
		{"none", given(reaching(200, "a", "b", "c")), starts},
		{"one that has its own certificate is left to its scout", given(reaching(200, "a", "b", "a")), starts},
		{"servers that look alike", given(shared), waits},
		{"need no more preflights or slots meanwhile", given(shared, after(29*time.Second), newPass, turn(Queued)), waits},
		{"until a dead one has had the time to be shown", given(shared, after(30*time.Second)), starts},
		{"which a new monitor starts again", given(shared, after(30*time.Second), replaced), waits},
		{"and new timings do", given(timing(capo), shared, after(time.Minute), timing(wanted)), waits},
		{"and slower ones lengthen", given(timing(capo), spec(lb.Spec{Timing: capo, Owner: "flux"}), shared, after(54*time.Second)), waits},
		{"but patient ones do not", given(shared, after(30*time.Second), timing(patient)), starts},
		{"servers that refuse the probe are told so at once", given(reaching(403, "a", "a", "a")), "declined AnonymousDenied"},
		{"a monitor that would not tell is not waited for", given(probe(lb.Probe{Type: "PING"}), shared), starts},
		{"nor is a sticky pool", given(sticky, shared), starts},
	})
}

func TestHowManyMembersMayFailATrial(t *testing.T) {
	for name, tc := range map[string]struct {
		preflight edit
		want      int
	}{
		"all passed":                      {reaching(200, "a", "b", "c"), 0},
		"one did not answer":              {reaching(200, "a", "b", "a"), 1},
		"one was unready":                 {answered([]lb.Answer{from("a", 200), from("b", 200), from("c", 500)}), 1},
		"never a majority":                {answered([]lb.Answer{from("a", 200), from("a", 200), from("c", 500)}), 1},
		"they look alike, and all passed": {reaching(200, "a", "a", "a"), 0},
		"they look alike, and some not":   {preflighted(200, 200, 500), 1},
		"a sticky pool":                   {several(sticky, reaching(200, "a", "a", "a")), 1},
		"no route":                        {preflighted(0, 0), 1},
	} {
		if got := newSituation(input(tc.preflight)).newTrial().spare; got != tc.want {
			t.Errorf("%s: %d may fail, want %d", name, got, tc.want)
		}
	}
}

func TestTrial(t *testing.T) {
	const passes, interrupted = "act TrialPassed: update-pool [monitor original passed]", "act SwapInterrupted: update-pool [monitor original rejected]"
	fails := opensPatient(lb.TrialFailed)
	oneUnready := several(preflighted(200, 200, 500), step, step, step, members(lb.Online, lb.Online, lb.Online), step)
	tagged := func(in *Input) { in.Snapshot.Pool.Monitor.Tags = []string{"team"} }
	refilled := func(in *Input) {
		in.Snapshot.Pool.Monitor = input().Snapshot.Pool.Monitor
		in.Snapshot.Pool.Monitor.ID = "capo"
	}
	check(t, []row{
		{"deletes", given(armed), "act WrongProbe: delete-monitor"},
		{"creates with the old name and tags", given(tagged, armed, step), "act WrongProbe: create-monitor check HTTPS /readyz 5/4/10/2 [team] !"},
		{"changes a path in place", given(probe(healthz), armed), "act WrongProbe: update-monitor check HTTPS /readyz 5/4/10/2"},
		{"repairs the pool to get on", given(armed, step, poolError), "act PoolInError: update-pool ROUND_ROBIN !"},
		{"another pass fills the gap with TCP", given(tagged, armed, step, newPass), "act MonitorMissing: create-monitor check TCP 5/4/2/2 [team] !"},
		{"even in a pause", given(armed, step, newPass, isPaused), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"so does a pass that is stopping", given(armed, step, func(in *Input) { in.Progress.Disarm() }), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"and one that got a 501", given(armed, step, vainly(1, lb.ErrRefused)), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"which is remembered", given(armed, step, vainly(1, lb.ErrRefused), step), "act ProviderLacksHTTPS: update-pool [monitor original rejected]"},
		{"another pass deletes nothing", given(armed, newPass), interrupted},
		{"CAPO wins the gap", given(armed, step, refilled), interrupted},
		{"its monitor gets the tags", given(tagged, armed, step, refilled, step), "act MonitorDrifted: update-monitor check TCP 5/4/2/2 [team]"},
		{"also if another trial is recorded first, and called off", given(carried("team"), armed, newPass, step), "act MonitorDrifted: update-monitor check TCP 5/4/2/2 [team]"},
		{"the tags are then forgotten", given(tagged, armed, step, refilled, step, step), "act InSync: update-pool [monitor original rejected]"},

		{"forgets lost gaps", given(rejected(lb.SwapInterrupted, "", 1), after(time.Minute), scouting3, scoutsPass), passes},
		{"keeps count of failures", given(rejected(lb.FailedOpen, "", 1), after(time.Hour), scouting3, scoutsPass), "act TrialPassed: update-pool [monitor original passed rejected]"},
		{"a member that served fails", given(scouting3, members(lb.Down)), fails},
		{"one that the preflight showed unready", given(oneUnready, members(lb.Down)), "wait OnTrial"},
		{"and one more", given(oneUnready, members(lb.Down, lb.Down)), fails},
		{"one that is leaving", given(scouting3, members(lb.Down), machineDeleting(0)), "wait OnTrial"},
		{"statuses that the endpoint refutes", given(scouting3, allFail, endpoint(from("a", 200))), "wait OnTrial"},
		{"probe: tcp lets it end", given(scouting3, scoutsPass, wantTCP), passes},
		{"stale statuses do not pass it", given(scouting3, scoutsPass, lasting(4, endpoint(closed))), fails},
		{"one that an earlier release began without scouts", given(trying, after(time.Hour)), opens(lb.SwapInterrupted)},
		{"a monitor in ERROR", given(probePlaced, monitorError), "act MonitorInError: update-monitor check HTTPS /readyz 5/4/10/2"},
		{"that stays so", given(probePlaced, monitorError, vainly(3, nil)), fails},
		{"or whose repair would spoil the scouts' verdict", given(scouting3, monitorError), opensPatient(lb.SwapInterrupted)},
	})
}

func TestRestore(t *testing.T) {
	const untags = "act Restored: update-pool []"
	ownProbe := was(original{settings: lb.Settings{Probe: healthz, Timing: wanted}})
	check(t, []row{
		{"nothing of ours", given(probe(healthz), allFail), "settled Restored"},
		{"nothing of ours, and no monitor", given(noMonitor), "settled Restored"},
		{"the probe comes first", given(tuned, spec(lb.Spec{Timing: wanted, Ours: true}), preflighted(), step), "act Restoring: delete-monitor"},
		{"with the original timings", given(tuned, preflighted(), step, step), "act MonitorMissing: create-monitor check TCP 10/5/3/5 !"},
		{"timings", given(recorded), "act Restoring: update-monitor check TCP 10/5/3/5"},
		{"timings that never worked", given(was(original{settings: lb.Settings{Probe: tcp}})), "act Restoring: update-monitor check TCP 10/5/3/5"},
		{"the spec", given(recorded, applied(wanted), spec(lb.Spec{Timing: wanted, Ours: true})), "act Restoring: release-spec"},
		{"which CAPO carries out", given(recorded, applied(wanted), spec(lb.Spec{Timing: wanted, Ours: true}), step), "wait WaitingForCAPO"},
		{"a disabled monitor", given(was(original{settings: lb.CAPODefault(), disabled: true})), "act Restoring: update-monitor check TCP 10/5/3/5 (disabled)"},
		{"a path", given(ownProbe, probe(readyz)), "act Restoring: update-monitor check HTTPS /healthz 5/4/2/2"},
		{"not a type that was withdrawn", given(ownProbe, rejected(lb.FailedOpen, "m0", 1)), untags},
		{"unless it has passed since", given(ownProbe, rejected(lb.FailedOpen, "", 1), probe(readyz)), "act Restoring: update-monitor check HTTPS /healthz 5/4/2/2"},
		{"no monitor", given(was(original{}), preflighted(), step, step, step), "settled Restored"},
		{"no monitor, on OVN", given(func(in *Input) { in.Want.Model = lb.OVN }, was(original{})), untags},
		{"where the one that stays is in ERROR", given(func(in *Input) { in.Want.Model, in.Snapshot.Pool.Monitor.Provisioning = lb.OVN, lb.Failed }, was(original{})),
			"act MonitorInError: update-monitor check TCP 10/5/3/5"},
		{"where CAPO's update blanks timings", given(func(in *Input) { in.Want.Model = lb.OVN }, was(original{}), timing(capo), spec(lb.Spec{Timing: capo})),
			"act MonitorDrifted: update-monitor check TCP 10/5/3/5"},
		{"the algorithm", given(timing(capo), was(original{settings: lb.CAPODefault(), algorithm: "SOURCE_IP"})), "act AlgorithmDrifted: update-pool SOURCE_IP"},
		{"a drained member", given(drained(false), allReady), "act Restoring: update-member a backup=false disabled=false []"},
		{"the tags come last", given(recorded, timing(capo)), untags},
		{"and are seen to go", given(func(in *Input) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }), "wait LoadBalancerBusy"},
		{"without locking CAPO out", given(noMonitor, poolError), "act PoolInError: update-pool ROUND_ROBIN"},
		{"a pause", given(tuned, isPaused), "settled ClusterPaused"},
		{"a pause, on trial", given(trying, isPaused), opens(lb.SwapInterrupted)},
		{"a pause, in an outage", given(tuned, allFail, isPaused), opens(lb.FailedOpen)},
		{"a pause, with a monitor that somebody deleted", given(tuned, noMonitor, isPaused), "settled ClusterPaused"},
		{"a monitor that we disabled was not the owner's doing", given(probe(readyz), recorded, stored(func(m *memory) { m.original = nil }), carried(), allFail, step, step, step, step),
			"act Restored: update-pool []"},
		{"later tags", given(tuned, laterTag), "blocked UnknownTags"},
	}, restoring)
}

func TestRetryDelaysGrow(t *testing.T) {
	for reason, want := range map[lb.Reason]string{
		lb.FailedOpen:      "10m0s 20m0s 40m0s 1h20m0s",
		lb.TrialFailed:     "1h0m0s 2h0m0s 4h0m0s 8h0m0s",
		lb.SwapInterrupted: "5s 10s 1h0m0s 2h0m0s",
	} {
		var rests []string
		for times := 1; times <= 4; times++ {
			rests = append(rests, Decide(input(rejected(reason, "m0", times))).After.String())
		}
		if got := strings.Join(rests, " "); got != want {
			t.Errorf("%s rests for %s, want %s", reason, got, want)
		}
	}
	if got := Decide(input(rejected(lb.TrialFailed, "m0", 80))).After; got != 7*24*time.Hour {
		t.Errorf("the longest rest is %s, want a week", got)
	}
}

func TestMessagesHoldNoControlCharacters(t *testing.T) {
	d := Decide(input(probe(lb.Probe{Type: lb.HTTPS, Path: "/\x1b[2J\n"}), timing(capo), isHardened, insist, restoring, recorded, preflighted(), step))
	if strings.ContainsAny(d.Message, "\x1b\n") || !strings.Contains(d.Message, "[2J") {
		t.Errorf("got %q", d.Message)
	}
}
