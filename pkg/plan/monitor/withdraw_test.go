package monitor_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestLeavingHTTPSBeforeThePoolEmpties(t *testing.T) {
	opens := func(reason string) string {
		return "act " + reason + ": update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=" + reason + "] !"
	}
	answers401 := Several(Seen(verdict.Refusing), func(in *World) { in.Verdicts.Members[0].Status = 401 })
	Check(t, []Row{
		{"a server answers 403", Given(Seen(verdict.Refusing)), opens("AnonymousDenied")},
		{"or 401, which the probe accepts", Given(answers401), AtRest},
		{"or which is leaving", Given(Seen(verdict.Refusing), MachineDeleting(0)), AtRest},
		{"two that have stopped stay out", Given(Members(lb.Down, lb.Down), Seen(verdict.Gone, verdict.Gone)), AtRest},
		{"and sick ones stay out", Given(Members(lb.Down, lb.Down), Seen(verdict.Failing, verdict.Gone)), AtRest},
		{"no swap starts while a server refuses", Given(Probe(TCP), Seen(verdict.Refusing)), "declined AnonymousDenied"},
	}, Tuned)
}

func TestFailOpen(t *testing.T) {
	const records, deletes = "act FailedOpen: update-pool [monitor original passed rejected] !", "act FailedOpen: delete-monitor !"
	failsOpen := Opens(lb.FailedOpen)
	tagged := func(in *World) { in.Snapshot.Pool.Monitor.Tags = []string{"team"} }
	Check(t, []Row{
		{"service comes first", Given(AllFail), failsOpen},
		{"then the record", Given(AllFail, Step), records},
		{"then the delete", Given(AllFail, Step, Step), deletes},
		{"then TCP, with the owner's tags alone", Given(tagged, AllFail, Step, Step, Step), "act Changing: create-monitor check TCP 5/4/2/2 [team] !"},
		{"then the retry delay", Given(AllFail, Step, Step, Step, Step), "declined FailedOpen"},
		{"a crash after the first write", Given(AllFail, Step, Members(lb.NoMonitor, lb.NoMonitor, lb.NoMonitor), Restarted), records},
		{"a crash after the record", Given(Rejected(record.PoolEmptied, "m1", 1)), deletes},
		{"a first write that is lost holds nothing up", Given(AllFail, InVain(1, ErrLost)), deletes},
		{"nor one that ends in ERROR", Given(AllFail, Step, MonitorError, Restarted), deletes},
		{"nor a record that fails", Given(AllFail, Step, InVain(1, ErrLost)), deletes},
		{"which is made up for", Given(AllFail, Step, InVain(1, ErrLost), Step, Step), "act FailedOpen: update-pool [monitor original passed rejected]"},
		{"an API without tags has nothing to record", Given(AllFail, API(4)), deletes},

		{"not held up by a pause", Given(AllFail, IsPaused), failsOpen},
		{"not even in a later pass", Given(AllFail, IsPaused, Step, Step, Step, NewReconcile), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"or a halted roll-out", Given(AllFail, Slot(rule.Halted), IsSuspended, IsRolling), failsOpen},
		{"or an invalid policy", Given(AllFail, GuardOnly), failsOpen},
		{"or a lost lease", Given(AllFail, SafetyOnly), failsOpen},
		{"or a member that is pending", Given(AllFail, MemberPending), failsOpen},
		{"or later tags, which stay", Given(AllFail, LaterTag, Step), deletes},
		{"or the count of tries", Given(AllFail, Step, Step, InVain(9, nil)), deletes},
		{"or an interrupted trial", Given(Stored(func(m *record.Record) { m.Trial = &record.Trial{Probe: Healthz} }), AllFail), failsOpen},
		{"or a pool in ERROR", Given(AllFail, PoolError), "act Changing: update-pool ROUND_ROBIN !"},
		{"a load balancer in ERROR takes no write", Given(AllFail, BalancerError), "blocked LoadBalancerStuck"},
		{"statuses that are still coming in", Given(Members(lb.Down, lb.NoMonitor, lb.NoMonitor)), "settled InSync"},
		{"dead servers under TCP", Given(Probe(TCP), AllFail), "declined TooFewMembers"},
		{"an invalid policy changes nothing else", Given(Timing(CAPOTiming), GuardOnly), "settled Restored"},

		{"stale statuses, and an endpoint that keeps closing", Given(Lasting(4, Endpoint(Closed))), failsOpen},
		{"but not for a moment", Given(Lasting(3, Endpoint(Closed))), "settled InSync"},
		{"nor with a break", Given(Lasting(3, Endpoint(Closed)), Endpoint(From("a", 200)), Lasting(3, Endpoint(Closed))), "settled InSync"},
		{"nor now and then", Given(Endpoint(Closed), After(time.Minute), Endpoint(Closed)), "settled InSync"},
		{"nor only some connections", Given(Lasting(60, Endpoint(Closed, From("a", 500)))), "settled InSync"},
		{"nor by a proxy", Given(Lasting(60, Endpoint(closedBy("198.51.100.7")))), "settled InSync"},
		{"the floating IP is no proxy", Given(func(in *World) { in.Cluster.FloatingIPs = []string{"198.51.100.7"} }, Observe, Lasting(4, Endpoint(closedBy("198.51.100.7")))), failsOpen},
		{"connections that hang while a member is ejected", Given(Members(lb.Down), hangsAt(VIP)), failsOpen},
		{"but not with nobody to let back in", Given(hangsAt(VIP)), "settled InSync"},
		{"nor at a proxy", Given(Members(lb.Down), hangsAt("198.51.100.7")), "settled InSync"},
		{"nor a while ago", Given(Members(lb.Down), hangsAt(VIP), After(11*time.Second)), "settled InSync"},
		{"and never on other timeouts", Given(Lasting(60, Endpoint(TimedOut))), "settled InSync"},
		{"the probe stays while the endpoint answers 200", Given(AllFail, Endpoint(From("a", 200), Closed)), "settled InSync"},
		{"but an old answer does not count", Given(AllFail, Endpoint(From("a", 200)), After(10*time.Second)), failsOpen},
		{"nor one from something in front", Given(AllFail, Endpoint(From("", 401))), failsOpen},
	}, Tuned, Observe)
}

func TestLeavingHTTPSAtLeisure(t *testing.T) {
	one := func(in *World) { in.Snapshot.Pool.Members = in.Snapshot.Pool.Members[:1] }
	Check(t, []Row{
		{"the spec turns anonymous access off", Given(IsHardened, Only200, IsRolling, Preflighted(), Step), "act AnonymousDenied: delete-monitor"},
		{"another's timings turn twitchy", Given(Spec(lb.Spec{Timing: Twitchy, Owner: "flux"}), Preflighted(), Step), "act TimingsOwned: delete-monitor"},
		{"scaled down to one", Given(one, Preflighted(), Step), "act TooFewMembers: delete-monitor"},
		{"where it stays", Given(one, Preflighted(), Step, Step, Step, Members(lb.Online)), "declined TooFewMembers"},
		{"unless by probe: https", Given(one, Insist), "settled InSync"},
		{"one healthy member of three keeps the probe", Given(Members(lb.Down, lb.Down)), "settled InSync"},
	}, Tuned)
}

func TestASickMemberStaysOutAndOnlyANewOneBlamesTheProbe(t *testing.T) {
	const withdraws, records = "act ReadyMemberFailing: update-pool [monitor original passed rejected] !", "act InSync: update-pool [monitor original passed]"
	fails, online := Members(lb.Down), Members(lb.Online)
	// The first member is new, and Octavia has yet to report on it.
	joins := Several(Passed("b", "c"), Members(lb.Offline), After(time.Minute))
	fellSick := VerdictOf(0, func(v *verdict.Member) { v.SeenWell = true })
	wellFor := func(d time.Duration) Edit {
		return Several(Seen(), VerdictOf(0, func(v *verdict.Member) { v.Since = v.Since.Add(time.Minute - d) }))
	}
	const staysWidened = "declined ProbeWidened"
	Check(t, []Row{
		{"one that has passed", Given(fails, After(time.Hour)), "settled InSync"},
		{"even as the last good one leaves", Given(Members(lb.Down, lb.Down), MachineDeleting(2)), "settled InSync"},
		{"a new one, briefly", Given(joins, fails, After(119*time.Second)), "settled InSync"},
		{"a new one, for long", Given(joins, fails, After(2*time.Minute)), withdraws},
		{"also after a restart", Given(joins, fails, Restarted, After(2*time.Minute)), withdraws},
		{"or as the last good one leaves", Given(joins, Members(lb.Down, lb.Down), MachineDeleting(2)), withdraws},
		{"a new one whose Machine is not ready", Given(joins, fails, func(in *World) { in.Cluster.Machines[0].Ready = false }, After(time.Hour)), "settled InSync"},
		{"an early ONLINE is no pass", Given(joins, online, After(29*time.Second), After(0), fails, After(2*time.Minute)), withdraws},
		{"one that lasts is recorded", Given(joins, online, After(30*time.Second)), records},
		{"and outlives a restart", Given(joins, online, After(30*time.Second), Step, fails, Restarted, After(time.Hour)), "settled InSync"},
		{"a new one that was seen to fall sick", Given(joins, fails, After(time.Hour), Seen(verdict.Failing), fellSick), AtRest},
		{"has its two minutes once it is well", Given(joins, fails, After(time.Hour), wellFor(119*time.Second)), AtRest},
		{"and no more", Given(joins, fails, After(time.Hour), wellFor(2*time.Minute)), withdraws},
		{"a new one has time to pass widened codes", Given(joins, fails, Widened, After(19*time.Second)), staysWidened},
		{"and then may be the only one that is well", Given(joins, fails, Widened, After(20*time.Second)),
			"act ReadyMemberFailing: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 (disabled) " +
				"[lbhealth/v1/widened?codes=200%2C401 lbhealth/v1/opened?reason=ReadyMemberFailing] !"},
		{"unless it is seen to be sick", Given(joins, fails, Widened, After(time.Hour), AllUnready, fellSick), staysWidened},
		{"a pass of another probe is none", Given(Stored(func(m *record.Record) { m.Passes.Probe = Healthz }), fails, After(2*time.Minute)), withdraws},

		{"without a record, nothing is written at first sight", Given(Passed()), "settled InSync"},
		{"but soon after", Given(Passed(), After(30*time.Second)), records},
		{"and at once if a member fails", Given(Passed(), After(time.Second), fails), records},
		{"not in a pause", Given(Passed(), IsPaused, After(time.Hour)), "paused ClusterPaused"},
		{"one replacement after another is no fight", Given(Passed(), After(time.Minute), Step, replacing("d"), replacing("e"), replacing("f"), replacing("g")), "settled InSync"},
	}, Tuned, AllReady)
}

// replacing gives the first member a successor, which passes and is recorded.
func replacing(id string) Edit {
	return Several(func(in *World) { in.Snapshot.Pool.Members[0].ID = id }, After(time.Minute), Step)
}

func TestPhases(t *testing.T) {
	swap := []Edit{TrialRecorded, Step, Step, Step, ScoutsPass, Step}
	for name, tc := range map[string]struct {
		edits []Edit
		want  []record.Phase
	}{
		"a swap":      {swap, []record.Phase{record.Recorded, record.Unmonitored, record.OnTrial, record.OnTrial, record.OnTrial, record.Steady}},
		"a fail-open": {[]Edit{Several(Tuned, AllFail), Step, Step, Step, Step}, []record.Phase{record.Steady, record.Opened, record.Opened, record.Unmonitored, record.Steady}},
		"a suspect":   {[]Edit{Several(Tuned, Passed("b", "c"), Members(lb.Down), AllReady, After(time.Hour)), Step, Step, Step}, []record.Phase{record.Steady, record.Rejected, record.Unmonitored, record.Steady}},
	} {
		in := NewWorld()
		for i, e := range tc.edits {
			if e(in); record.PhaseOf(in.Snapshot.Pool) != tc.want[i] {
				t.Errorf("%s, after %d: got %s, want %s", name, i+1, record.PhaseOf(in.Snapshot.Pool), tc.want[i])
			}
		}
	}
}

func closedBy(address string) lb.Answer {
	return lb.Answer{Failure: lb.ConnectionClosed, Peer: address}
}

func hangsAt(address string) Edit {
	return Several(After(time.Second), func(in *World) { in.Hang = &rule.Hang{At: in.Now, Peer: address} })
}
