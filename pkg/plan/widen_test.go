package plan

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

var (
	allUnready = seen(verdict.Failing, verdict.Failing, verdict.Failing)
	widened    = several(allUnready, step, newPass, observe)
)

func expecting(codes string) edit {
	return func(in *Input) { in.Snapshot.Pool.Monitor.ExpectedCodes = codes }
}

// verdictOf changes what the watch says of one member.
func verdictOf(i int, change func(*verdict.Member)) edit {
	return func(in *Input) { change(&in.Verdicts.Members[i]) }
}

func TestASharedFaultWidensTheCodes(t *testing.T) {
	const widens = "act ProbeWidened: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 [lbhealth/v1/widened?codes=200%2C401] !"
	const narrows, stays = "act ProbeNarrowed: update-monitor check HTTPS /readyz 5/4/2/2", "declined ProbeWidened"
	firstBadAnswer := func(v *verdict.Member) { v.State = verdict.Unsure }
	silent := func(v *verdict.Member) { v.Silent = true }
	onlyFirstWellFor := func(d time.Duration) edit {
		return several(seen(verdict.Well, verdict.Failing, verdict.Failing), func(in *Input) { in.Verdicts.Members[0].Since = in.Now.Add(-d) })
	}
	ownProbe := was(original{settings: lb.Settings{Probe: readyz, Timing: wanted}})
	check(t, []row{
		{"every server fails", given(allUnready), widens},
		{"also in a pause", given(allUnready, isPaused), widens},
		{"or without the lease", given(allUnready, safetyOnly), widens},
		{"beside a dead one", given(members(lb.Down), seen(verdict.Unseen, verdict.Failing, verdict.Failing)), widens},
		{"the last at its first bad answer", given(allUnready, verdictOf(2, firstBadAnswer)), widens},
		{"but not for a blip of all", given(allUnready, verdictOf(0, firstBadAnswer), verdictOf(1, firstBadAnswer), verdictOf(2, firstBadAnswer)), atRest},
		{"nor while one is well", given(seen(verdict.Failing, verdict.Failing)), atRest},
		{"or may be", given(seen(verdict.Failing, verdict.Failing, verdict.Unseen)), atRest},
		{"nor if none answers", given(allUnready, verdictOf(0, silent), verdictOf(1, silent), verdictOf(2, silent)), atRest},
		{"a silent server counts", given(seen(verdict.Failing, verdict.Failing), verdictOf(2, silent)), widens},
		{"unless the amphora may have died", given(seen(verdict.Failing, verdict.Failing), verdictOf(2, silent), func(in *Input) { in.Verdicts.Silent = true }), atRest},
		{"a lost write is repeated at once", given(allUnready, vainly(1, errLost)), widens},
		{"and then with back-off", given(allUnready, vainly(2, nil)), atRest},
		{"an empty pool is too late", given(allUnready, allFail), opens(lb.FailedOpen)},

		{"it stays while they fail", given(widened, after(time.Hour), allUnready), stays},
		{"and ends once one is well", given(widened, onlyFirstWellFor(10*time.Second)), narrows},
		{"for long enough", given(widened, onlyFirstWellFor(9*time.Second)), stays},
		{"which doubles", given(widened, seen(), step, observe, widened, onlyFirstWellFor(19*time.Second)), stays},
		{"and is forgotten", given(widened, seen(), step, after(time.Hour), widened, onlyFirstWellFor(10*time.Second)), narrows},
		{"one that is ejected would not do", given(widened, members(lb.Down), onlyFirstWellFor(20*time.Second)), stays},
		{"and if it stays so, the probe is withdrawn", given(widened, members(lb.Down), after(21*time.Second), onlyFirstWellFor(21*time.Second)),
			"act FailedOpen: update-monitor check HTTPS /readyz expecting 200-599 5/4/2/2 (disabled) [lbhealth/v1/widened?codes=200%2C401 lbhealth/v1/opened?reason=FailedOpen] !"},
		{"with no trial", given(widened, seen(), step), atRest},
		{"a new process narrows it", given(widened, restarted, seen()), narrows},
		{"and so does a command, by a sample", given(widened, oneShot, endpoint(from("a", 200))), narrows},
		{"unless that fails", given(widened, oneShot, endpoint(from("a", 500))), stays},
		{"statuses from before it are refuted", given(widened, allFail, endpoint(from("a", 500))), stays},

		{"a withdrawal leaves no tag", given(widened, allFail, step, step, step), "act MonitorMissing: create-monitor check TCP 5/4/2/2 !"},
		{"and rejects the probe as it was", given(widened, allFail, step, step, step, step), "declined FailedOpen"},
		{"nor does a restore", given(widened, oneShot, restoring, preflighted(), step, step), "act MonitorMissing: create-monitor check TCP 10/5/3/5 !"},
		{"which does not narrow the owner's probe while servers fail", given(ownProbe, widened, oneShot, restoring), "blocked ProbeWidened"},
		{"but afterwards", given(ownProbe, widened, oneShot, restoring, endpoint(from("a", 200))), narrows},
	}, tuned)
}

func TestMoreCodesNeedNoTrial(t *testing.T) {
	const updates = "act MonitorDrifted: update-monitor check HTTPS /readyz 5/4/2/2"
	released := several(tuned, expecting("200"), stored(func(m *memory) { m.passes.probe.ExpectedCodes = "200" }))
	theirs := several(probe(readyz), expecting("200"))
	check(t, []row{
		{"a pool of the last release", given(released), updates},
		{"keeps its record of passes", given(released, step, restarted, members(lb.Down), allReady, after(time.Hour)), atRest},
		{"somebody else's probe is recorded first", given(theirs), "act MonitorDrifted: update-pool [original]"},
		{"and restored", given(theirs, step, step, restoring), "act Restoring: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"unless that would eject hardened servers", given(theirs, step, step, restoring, endpoint(from("a", 401))), "act Restored: update-pool []"},
		{"fewer codes need one", given(tuned, only200), "act WrongProbe: preflight"},
	})
	if d := Decide(input(released)); d.Step.Monitor.ExpectedCodes != "200,401" {
		t.Errorf("the update has the codes %q", d.Step.Monitor.ExpectedCodes)
	}
}
