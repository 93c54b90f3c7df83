package monitor_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestASharedFaultWidensTheCodes(t *testing.T) {
	const widens = "act ProbeWidened: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 [lbhealth/v1/widened?codes=200%2C401] !"
	const narrows, stays = "act Changing: update-monitor check HTTPS /readyz 5/4/2/2", "declined ProbeWidened"
	firstBadAnswer := func(v *verdict.Member) { v.State = verdict.Unsure }
	silent := func(v *verdict.Member) { v.Silent = true }
	onlyFirstWellFor := func(d time.Duration) Edit {
		return Several(Seen(verdict.Well, verdict.Failing, verdict.Failing), func(in *World) { in.Verdicts.Members[0].Since = in.Now.Add(-d) })
	}
	ownProbe := Was(record.Original{Settings: lb.Settings{Probe: Readyz, Timing: WantedTiming}})
	Check(t, []Row{
		{"every server fails", Given(AllUnready), widens},
		{"also in a pause", Given(AllUnready, IsPaused), widens},
		{"or without the lease", Given(AllUnready, SafetyOnly), widens},
		{"beside a dead one", Given(Members(lb.Down), Seen(verdict.Unseen, verdict.Failing, verdict.Failing)), widens},
		{"the last at its first bad answer", Given(AllUnready, VerdictOf(2, firstBadAnswer)), widens},
		{"but not for a blip of all", Given(AllUnready, VerdictOf(0, firstBadAnswer), VerdictOf(1, firstBadAnswer), VerdictOf(2, firstBadAnswer)), AtRest},
		{"nor while one is well", Given(Seen(verdict.Failing, verdict.Failing)), AtRest},
		{"or may be", Given(Seen(verdict.Failing, verdict.Failing, verdict.Unseen)), AtRest},
		{"nor if none answers", Given(AllUnready, VerdictOf(0, silent), VerdictOf(1, silent), VerdictOf(2, silent)), AtRest},
		{"a silent server counts", Given(Seen(verdict.Failing, verdict.Failing), VerdictOf(2, silent)), widens},
		{"unless the amphora may have died", Given(Seen(verdict.Failing, verdict.Failing), VerdictOf(2, silent), func(in *World) { in.Verdicts.Silent = true }), AtRest},
		{"a lost write is repeated at once", Given(AllUnready, InVain(1, ErrLost)), widens},
		{"and then with back-off", Given(AllUnready, InVain(2, nil)), AtRest},
		{"an empty pool is too late", Given(AllUnready, AllFail), Opens(lb.FailedOpen)},

		{"it stays while they fail", Given(Widened, After(time.Hour), AllUnready), stays},
		{"and ends once one is well", Given(Widened, onlyFirstWellFor(10*time.Second)), narrows},
		{"for long enough", Given(Widened, onlyFirstWellFor(9*time.Second)), stays},
		{"which doubles", Given(Widened, Seen(), Step, Observe, Widened, onlyFirstWellFor(19*time.Second)), stays},
		{"and is forgotten", Given(Widened, Seen(), Step, After(time.Hour), Widened, onlyFirstWellFor(10*time.Second)), narrows},
		{"one that is ejected would not do", Given(Widened, Members(lb.Down), onlyFirstWellFor(20*time.Second)), stays},
		{"and if it stays so, the probe is withdrawn", Given(Widened, Members(lb.Down), After(21*time.Second), onlyFirstWellFor(21*time.Second)),
			"act FailedOpen: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 (disabled) [lbhealth/v1/widened?codes=200%2C401 lbhealth/v1/opened?reason=FailedOpen] !"},
		{"with no trial", Given(Widened, Seen(), Step), AtRest},
		{"a new process narrows it", Given(Widened, Restarted, Seen()), narrows},
		{"and so does a command, by a sample", Given(Widened, OneShot, Endpoint(From("a", 200))), narrows},
		{"unless that fails", Given(Widened, OneShot, Endpoint(From("a", 500))), stays},
		{"statuses from before it are refuted", Given(Widened, AllFail, Endpoint(From("a", 500))), stays},

		{"a withdrawal leaves no tag", Given(Widened, AllFail, Step, Step, Step), "act Changing: create-monitor check TCP 5/4/2/2 !"},
		{"and rejects the probe as it was", Given(Widened, AllFail, Step, Step, Step, Step), "declined FailedOpen"},
		{"nor does a restore", Given(Widened, OneShot, Restoring, Preflighted(), Step, Step), "act Changing: create-monitor check TCP 10/5/3/5 !"},
		{"which does not narrow the owner's probe while servers fail", Given(ownProbe, Widened, OneShot, Restoring), "blocked ProbeWidened"},
		{"but afterwards", Given(ownProbe, Widened, OneShot, Restoring, Endpoint(From("a", 200))), narrows},
	}, Tuned)
}

func TestMoreCodesNeedNoTrial(t *testing.T) {
	const updates = "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"
	released := Several(Tuned, Expecting("200"), Stored(func(m *record.Record) { m.Passes.Probe.ExpectedCodes = "200" }))
	theirs := Several(Probe(Readyz), Expecting("200"))
	Check(t, []Row{
		{"a pool of the last release", Given(released), updates},
		{"keeps its record of passes", Given(released, Step, Restarted, Members(lb.Down), AllReady, After(time.Hour)), AtRest},
		{"somebody else's probe is recorded first", Given(theirs), "act Changing: update-pool [original]"},
		{"and restored", Given(theirs, Step, Step, Restoring), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"unless that would eject hardened servers", Given(theirs, Step, Step, Restoring, Endpoint(From("a", 401))), "act Restored: update-pool []"},
		{"fewer codes need one", Given(Tuned, Only200), "act Changing: preflight"},
	})
	if d := Decide(NewWorld(released)); d.Step.Monitor.ExpectedCodes != "200,401" {
		t.Errorf("the update has the codes %q", d.Step.Monitor.ExpectedCodes)
	}
}
