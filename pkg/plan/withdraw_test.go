package plan

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func opens(reason lb.Reason) string {
	return "act " + string(reason) + ": update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=" + string(reason) + "] !"
}

func TestFailOpen(t *testing.T) {
	const records, deletes = "act FailedOpen: update-pool [monitor original passed rejected] !", "act FailedOpen: delete-monitor !"
	failsOpen := opens(lb.FailedOpen)
	tagged := func(in *Input) { in.Snapshot.Pool.Monitor.Tags = []string{"team"} }
	check(t, []row{
		{"service comes first", given(allFail), failsOpen},
		{"then the record", given(allFail, step), records},
		{"then the delete", given(allFail, step, step), deletes},
		{"then TCP, with the owner's tags alone", given(tagged, allFail, step, step, step), "act MonitorMissing: create-monitor check TCP 5/4/2/2 [team] !"},
		{"then the retry delay", given(allFail, step, step, step, step), "declined FailedOpen"},
		{"a crash after the first write", given(allFail, step, members(lb.NoMonitor, lb.NoMonitor, lb.NoMonitor), restarted), records},
		{"a crash after the record", given(rejected(lb.FailedOpen, "m1", 1)), deletes},
		{"a first write that is lost holds nothing up", given(allFail, vainly(1, errLost)), deletes},
		{"nor one that ends in ERROR", given(allFail, step, monitorError, restarted), deletes},
		{"nor a record that fails", given(allFail, step, vainly(1, errLost)), deletes},
		{"which is made up for", given(allFail, step, vainly(1, errLost), step, step), "act FailedOpen: update-pool [monitor original passed rejected]"},
		{"an API without tags has nothing to record", given(allFail, api(4)), deletes},

		{"not held up by a pause", given(allFail, isPaused), failsOpen},
		{"not even in a later pass", given(allFail, isPaused, step, step, step, newPass), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"or a halted roll-out", given(allFail, turn(Halted), isSuspended, isRolling), failsOpen},
		{"or an invalid policy", given(allFail, guardOnly), failsOpen},
		{"or a lost lease", given(allFail, safetyOnly), failsOpen},
		{"or a member that is pending", given(allFail, memberPending), failsOpen},
		{"or later tags, which stay", given(allFail, laterTag, step), deletes},
		{"or the count of tries", given(allFail, step, step, vainly(9, nil)), deletes},
		{"or an interrupted trial", given(stored(func(m *memory) { m.trial = &trial{probe: healthz} }), allFail), failsOpen},
		{"or a pool in ERROR", given(allFail, poolError), "act PoolInError: update-pool ROUND_ROBIN !"},
		{"a load balancer in ERROR takes no write", given(allFail, balancerError), "blocked LoadBalancerInError"},
		{"statuses that are still coming in", given(members(lb.Down, lb.NoMonitor, lb.NoMonitor)), "settled InSync"},
		{"dead servers under TCP", given(probe(tcp), allFail), "declined TooFewMembers"},
		{"an invalid policy changes nothing else", given(timing(capo), guardOnly), "settled Restored"},

		{"stale statuses, and an endpoint that keeps closing", given(lasting(4, endpoint(closed))), failsOpen},
		{"but not for a moment", given(lasting(3, endpoint(closed))), "settled InSync"},
		{"nor with a break", given(lasting(3, endpoint(closed)), endpoint(from("a", 200)), lasting(3, endpoint(closed))), "settled InSync"},
		{"nor now and then", given(endpoint(closed), after(time.Minute), endpoint(closed)), "settled InSync"},
		{"nor only some connections", given(lasting(60, endpoint(closed, from("a", 500)))), "settled InSync"},
		{"nor by a proxy", given(lasting(60, endpoint(closedBy("198.51.100.7")))), "settled InSync"},
		{"the floating IP is no proxy", given(func(in *Input) { in.Cluster.FloatingIP = "198.51.100.7" }, observe, lasting(4, endpoint(closedBy("198.51.100.7")))), failsOpen},
		{"connections that hang while a member is ejected", given(members(lb.Down), hangsAt(vip)), failsOpen},
		{"but not with nobody to let back in", given(hangsAt(vip)), "settled InSync"},
		{"nor at a proxy", given(members(lb.Down), hangsAt("198.51.100.7")), "settled InSync"},
		{"nor a while ago", given(members(lb.Down), hangsAt(vip), after(11*time.Second)), "settled InSync"},
		{"and never on other timeouts", given(lasting(60, endpoint(timedOut))), "settled InSync"},
		{"the probe stays while the endpoint answers 200", given(allFail, endpoint(from("a", 200), closed)), "settled InSync"},
		{"but an old answer does not count", given(allFail, endpoint(from("a", 200)), after(10*time.Second)), failsOpen},
		{"nor one from something in front", given(allFail, endpoint(from("", 401))), failsOpen},
	}, tuned, observe)
}

func TestLeavingHTTPSAtLeisure(t *testing.T) {
	one := func(in *Input) { in.Snapshot.Pool.Members = in.Snapshot.Pool.Members[:1] }
	check(t, []row{
		{"the spec turns anonymous access off", given(isHardened, only200, isRolling, preflighted(), step), "act AnonymousDenied: delete-monitor"},
		{"another's timings turn twitchy", given(spec(lb.Spec{Timing: twitchy, Owner: "flux"}), preflighted(), step), "act TimingsUnsafe: delete-monitor"},
		{"scaled down to one", given(one, preflighted(), step), "act TooFewMembers: delete-monitor"},
		{"where it stays", given(one, preflighted(), step, step, step, members(lb.Online)), "declined TooFewMembers"},
		{"unless by probe: https", given(one, insist), "settled InSync"},
		{"one healthy member of three keeps the probe", given(members(lb.Down, lb.Down)), "settled InSync"},
	}, tuned)
}

func TestASickMemberStaysOutAndOnlyANewOneBlamesTheProbe(t *testing.T) {
	const withdraws, records = "act ReadyMemberFailing: update-pool [monitor original passed rejected] !", "act InSync: update-pool [monitor original passed]"
	fails, online := members(lb.Down), members(lb.Online)
	// The first member is new, and Octavia has yet to report on it.
	joins := several(passed("b", "c"), members(lb.Offline), after(time.Minute))
	check(t, []row{
		{"one that has passed", given(fails, after(time.Hour)), "settled InSync"},
		{"even as the last good one leaves", given(members(lb.Down, lb.Down), machineDeleting(2)), "settled InSync"},
		{"a new one, briefly", given(joins, fails, after(119*time.Second)), "settled InSync"},
		{"a new one, for long", given(joins, fails, after(2*time.Minute)), withdraws},
		{"also after a restart", given(joins, fails, restarted, after(2*time.Minute)), withdraws},
		{"or as the last good one leaves", given(joins, members(lb.Down, lb.Down), machineDeleting(2)), withdraws},
		{"a new one whose Machine is not ready", given(joins, fails, func(in *Input) { in.Cluster.Machines[0].Ready = false }, after(time.Hour)), "settled InSync"},
		{"an early ONLINE is no pass", given(joins, online, after(29*time.Second), after(0), fails, after(2*time.Minute)), withdraws},
		{"one that lasts is recorded", given(joins, online, after(30*time.Second)), records},
		{"and outlives a restart", given(joins, online, after(30*time.Second), step, fails, restarted, after(time.Hour)), "settled InSync"},
		{"a pass of another probe is none", given(stored(func(m *memory) { m.passes.probe = healthz }), fails, after(2*time.Minute)), withdraws},

		{"without a record, nothing is written at first sight", given(passed()), "settled InSync"},
		{"but soon after", given(passed(), after(30*time.Second)), records},
		{"and at once if a member fails", given(passed(), after(time.Second), fails), records},
		{"not in a pause", given(passed(), isPaused, after(time.Hour)), "settled ClusterPaused"},
		{"one replacement after another is no fight", given(passed(), after(time.Minute), step, replacing("d"), replacing("e"), replacing("f"), replacing("g")), "settled InSync"},
	}, tuned, allReady)
}

// replacing gives the first member a successor, which passes and is recorded.
func replacing(id string) edit {
	return several(func(in *Input) { in.Snapshot.Pool.Members[0].ID = id }, after(time.Minute), step)
}

func TestWhatOnlyTimeWillTellIsLookedAtAgain(t *testing.T) {
	suspect := several(tuned, passed("b", "c"), members(lb.Down), firstIsReady)
	for name, tc := range map[string]struct {
		given edit
		want  time.Duration
	}{
		"nothing":                      {tuned, 0},
		"a sick member":                {several(tuned, members(lb.Down), firstIsReady), 0},
		"a suspect":                    {suspect, 10 * time.Second},
		"a suspect, with owned timing": {several(suspect, timing(capo), spec(lb.Spec{Timing: capo, Owner: "flux"})), 10 * time.Second},
		"a member yet to pass":         {several(tuned, passed("b", "c")), 30 * time.Second},
		"refuted statuses":             {several(tuned, allFail, endpoint(from("a", 200))), 10 * time.Second},
		"a drain that waits":           {several(tuned, wantDrain, machineDeleting(0), members(lb.Online, lb.Down, lb.Down)), 10 * time.Second},
		"a drain under the probe":      {several(tuned, wantDrain, machineDeleting(0), drained(false)), 0},
		"a drain under TCP":            {several(wantTCP, wantDrain, machineDeleting(0), drained(false), allReady), 10 * time.Second},
	} {
		if d := Decide(input(tc.given)); d.After != tc.want || d.Verdict == Act {
			t.Errorf("%s: %s asks again after %s, want %s", name, brief(d), d.After, tc.want)
		}
	}
}

func TestPhases(t *testing.T) {
	swap := []edit{armed, step, step, step, scoutsPass, step}
	for name, tc := range map[string]struct {
		edits []edit
		want  []Phase
	}{
		"a swap":      {swap, []Phase{Recorded, Unmonitored, OnTrial, OnTrial, OnTrial, Steady}},
		"a fail-open": {[]edit{several(tuned, allFail), step, step, step, step}, []Phase{Steady, Opened, Opened, Unmonitored, Steady}},
		"a suspect":   {[]edit{several(tuned, passed("b", "c"), members(lb.Down), allReady, after(time.Hour)), step, step, step}, []Phase{Steady, Rejected, Unmonitored, Steady}},
	} {
		in := input()
		for i, e := range tc.edits {
			if e(&in); PhaseOf(in.Snapshot.Pool) != tc.want[i] {
				t.Errorf("%s, after %d: got %s, want %s", name, i+1, PhaseOf(in.Snapshot.Pool), tc.want[i])
			}
		}
	}
}

func closedBy(address string) lb.Answer {
	return lb.Answer{Failure: lb.ConnectionClosed, Peer: address}
}

func hangsAt(address string) edit {
	return several(after(time.Second), func(in *Input) { in.Hang = &Hang{At: in.Now, Peer: address} })
}
