package plan_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// In each case two rules have something to say, and the one that comes first decides.
func TestOrder(t *testing.T) {
	leftPool := func(in *World) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }
	departing := Several(WantDrain, MachineDeleting(0))
	owing := Several(Tuned, Members(lb.Down), func(in *World) {
		owed := record.Read(in.Snapshot.Pool.Tags).Reject(record.Rejection{Probe: Readyz, Cause: record.PoolEmptied, Monitor: "m0"}, Noon, time.Minute, Readyz)
		in.State.History.Unstored = &owed
	})
	ours := Spec(lb.Spec{Timing: WantedTiming, Ours: true})
	Check(t, []Row{
		{"unsticking before waiting for Octavia", Given(OVN, leftPool), "wait Changing"},
		{"aborting a retimed trial before waiting for Octavia", Given(ScoutsSent, Timing(WantedTiming), Pending), "act SwapInterrupted: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=SwapInterrupted] !"},
		{"waiting for Octavia before a missing monitor", Given(Pending, NoMonitor), "wait Changing"},
		{"a missing monitor before timings", Given(NoMonitor), "act Changing: update-pool [original]"},
		{"ending an unsafe drain before a trial", Given(Trying, Drained(false), MachineDeleting(1), MachineDeleting(2)), "act MemberPutBack: update-member a backup=false disabled=false [] !"},
		{"putting an outlier back before a trial", Given(Tuned, KeptAside, Trying, Seen()), "act MemberPutBack: update-member a backup=false disabled=false []"},
		{"a trial before failing open", Given(Trying, AllFail), "act TrialFailed: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=TrialFailed] !"},
		{"a refused probe before failing open", Given(Tuned, AllFail, Seen(verdict.Refusing)), "act AnonymousDenied: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=AnonymousDenied] !"},
		{"a drain before setting aside", Given(Tuned, departing, Outlier), "act MemberDrained: update-member a backup=true disabled=false [lbhealth/v1/drained]"},
		{"setting aside before timings", Given(Tuned, Outlier, Timing(CAPOTiming), ours), "act MemberSetAside: update-member a backup=true disabled=false [lbhealth/v1/set-aside]"},
		{"failing open before a withdrawal's record", Given(owing, AllFail), "act FailedOpen: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=FailedOpen] !"},
		{"failing open before a pause", Given(Tuned, AllFail, IsPaused), "act FailedOpen: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=FailedOpen] !"},
		{"a pause before ending a drain", Given(Tuned, Drained(false), IsPaused), "paused ClusterPaused"},
		{"a load balancer in ERROR before ending a drain", Given(Tuned, Drained(false), BalancerError), "blocked LoadBalancerStuck"},
		{"a stall before the pool's repair", Given(Tuned, Stalls(time.Hour)), "blocked LoadBalancerStuck"},
		{"a drain before unknown tags", Given(Tuned, departing, LaterTag), "act MemberDrained: update-member a backup=true disabled=false [lbhealth/v1/drained]"},
		{"a drain before timings", Given(Tuned, departing, Timing(CAPOTiming), ours), "act MemberDrained: update-member a backup=true disabled=false [lbhealth/v1/drained]"},
		{"unknown tags before the pool's repair", Given(Tuned, LaterTag, PoolError), "blocked InvalidConfig"},
		{"leaving an unsafe probe before timings", Given(Tuned, IsHardened, Only200, Timing(CAPOTiming), ours), "act AnonymousDenied: preflight"},
		{"removing scouts before a swap that can start", Given(StrayScout), "act Changing: remove-scout"},
		{"a swap that can start before timings", Given(Timing(CAPOTiming)), "act Changing: preflight"},
		{"timings before the probe", Given(Timing(CAPOTiming), ours), "wait Changing"},
		{"the algorithm before the probe", Given(WantLeastConnected, IsHardened, Only200), "act Changing: update-pool LEAST_CONNECTIONS [original]"},
		{"widening before putting an outlier back", Given(Tuned, KeptAside, AllUnready), "act ProbeWidened: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 [lbhealth/v1/widened?codes=200%2C401] !"},
		{"a trial's leftovers before a pause", Given(ScoutsSent, ScoutsPass, Step, IsPaused), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"more codes before timings", Given(Tuned, Expecting("200"), Timing(CAPOTiming), ours), "act Changing: update-monitor check HTTPS /readyz 10/5/3/5"},
		{"the test scout before removing scouts", Given(OneScoutSent), "wait Changing"},
		{"a member that is kept out before the probe", Given(KeptOut, NewReconcile, API(24)), "wait Changing"},
		{"a widened probe before restoring the timings", Given(Was(record.Original{Settings: lb.Settings{Probe: Readyz, Timing: WantedTiming}}), Probe(Readyz), Widened, Restoring), "blocked ProbeWidened"},
		{"nothing of ours before failing open", Given(Restoring, Probe(Readyz), AllFail), "settled Restored"},
		{"abandoning a trial before removing scouts", Given(ScoutsSent, Restoring), "act SwapInterrupted: update-monitor check HTTPS /readyz 5/4/10/2 (disabled) [lbhealth/v1/opened?reason=SwapInterrupted] !"},
		{"removing scouts before restoring the probe", Given(Restoring, Tuned, StrayScout), "act Changing: remove-scout"},
		{"restoring the probe before restoring the timings", Given(Restoring, Tuned, ours), "act Changing: preflight"},
		{"restoring the timings before removing our tags", Given(Restoring, Recorded), "act Changing: update-monitor check TCP 10/5/3/5"},
		{"copying tags before removing our tags", Given(Restoring, Recorded, Timing(CAPOTiming), Carried("team")), "act Changing: update-monitor check TCP 10/5/3/5 [team]"},
		{"a refusal before a retry delay", Given(Rejected(record.PoolEmptied, "m0", 1), Seen(verdict.Refusing)), "declined AnonymousDenied"},
		{"unchecked members before too few members", Given(Members(lb.NoMonitor, lb.NoMonitor)), "wait Changing"},
		{"too few members before a slot", Given(Members(lb.Down, lb.Down), Slot(rule.Queued)), "declined TooFewMembers"},
		{"members that look alike before a slot", Given(Reaching(200, "a"), Slot(rule.Queued)), "wait Changing"},
		{"a slot before the preflight", Given(Slot(rule.Queued)), "wait Changing"},
		{"the preflight before the quota", nil, "act Changing: preflight"},
	})
}

func TestWhatOnlyTimeWillTellIsLookedAtAgain(t *testing.T) {
	suspect := Several(Tuned, Passed("b", "c"), Members(lb.Down), FirstIsReady)
	for name, tc := range map[string]struct {
		given Edit
		want  time.Duration
	}{
		"nothing":                      {Tuned, 0},
		"a sick member":                {Several(Tuned, Members(lb.Down), FirstIsReady), 0},
		"a suspect":                    {suspect, 10 * time.Second},
		"a suspect, with owned timing": {Several(suspect, Timing(CAPOTiming), Spec(lb.Spec{Timing: CAPOTiming, Owner: "flux"})), 10 * time.Second},
		"a member yet to pass":         {Several(Tuned, Passed("b", "c")), 30 * time.Second},
		"refuted statuses":             {Several(Tuned, AllFail, Endpoint(From("a", 200))), 10 * time.Second},
		"a drain that waits":           {Several(Tuned, WantDrain, MachineDeleting(0), Members(lb.Online, lb.Down, lb.Down)), 10 * time.Second},
		"a drain under the probe":      {Several(Tuned, WantDrain, MachineDeleting(0), Drained(false)), 0},
		"a drain under TCP":            {Several(WantTCP, WantDrain, MachineDeleting(0), Drained(false), AllReady), 10 * time.Second},
	} {
		if d := Decide(NewWorld(tc.given)); d.After != tc.want || d.Kind == rule.Acting {
			t.Errorf("%s: %s asks again after %s, want %s", name, Brief(d), d.After, tc.want)
		}
	}
}
