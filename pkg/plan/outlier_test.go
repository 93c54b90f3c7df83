package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// seen has the watch report these states of the first members, a minute old. The rest are well.
func seen(states ...verdict.State) edit {
	return func(in *Input) {
		in.Want.EjectOutliers, in.Verdicts = true, &verdict.Report{SteadyAt: in.Now, Path: "/readyz"}
		for i, m := range in.Snapshot.Pool.Members {
			v := verdict.Member{ID: m.ID, State: verdict.Well, Status: 200, Listens: true, Since: in.Now.Add(-time.Minute)}
			if i < len(states) {
				v.State = states[i]
			}
			switch v.State {
			case verdict.Refusing:
				v.Status = 403
			case verdict.Failing:
				v.Status = 500
			case verdict.Gone:
				v.Status, v.LostAt = 0, v.Since
			case verdict.Unseen:
				v.Status = 0
			}
			in.Verdicts.Members = append(in.Verdicts.Members, v)
		}
	}
}

var outlier = several(seen(verdict.Failing), func(in *Input) { in.Verdicts.Outlier = "a" })

// keptAside has this process set the first member aside.
var keptAside = several(outlier, step, newPass)

func wellFor(d time.Duration) edit {
	return several(seen(), func(in *Input) { in.Verdicts.Members[0].Since = in.Now.Add(-d) })
}

func oneShot(in *Input) { in.Progress, in.Verdicts = Progress{}, nil }

const (
	setsAAside = "act MemberSetAside: update-member a backup=true disabled=false [lbhealth/v1/set-aside]"
	putBack    = "act MemberPutBack" + putsABack
	atRest     = "settled InSync"
)

func TestWhenAnOutlierIsSetAside(t *testing.T) {
	backup := func(i int) edit { return func(in *Input) { in.Snapshot.Pool.Members[i].Backup = true } }
	check(t, []row{
		{"it is", given(outlier), setsAAside},
		{"not on a stale verdict", given(outlier, after(2*time.Second)), atRest},
		{"nor once the monitor has ejected it", given(outlier, members(lb.Down)), atRest},
		{"nor somebody else's backup", given(outlier, backup(0)), atRest},
		{"nor if the others are out of rotation", given(outlier, backup(1), members(lb.Online, lb.Online, lb.Down)), atRest},
		{"nor beside a member that the watch has not seen", given(outlier, func(in *Input) { in.Verdicts.Members = in.Verdicts.Members[:2] }), atRest},
		{"nor if they are leaving", given(outlier, machineDeleting(1), machineDeleting(2)), atRest},
		{"nor where changes fail", given(outlier, isSuspended), atRest},
		{"nor without tags to record it", given(outlier, api(4)), atRest},
		{"nor beside another", given(keptAside, after(time.Minute), outlier, func(in *Input) { in.Verdicts.Outlier = "b" }), atRest},
		{"a write that ended in ERROR is repeated", given(keptAside, memberError, after(time.Minute), outlier), setsAAside},
		{"a refused one waits", given(outlier, vainly(1, lb.ErrRefused), newPass, after(59*time.Minute), outlier), atRest},
	}, tuned)
}

func TestWhenAnOutlierIsPutBack(t *testing.T) {
	const opens = "act FailedOpen: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=FailedOpen] !"
	check(t, []row{
		{"not while it fails", given(after(time.Hour), outlier), atRest},
		{"when it is well", given(seen()), putBack},
		{"not while the monitor is readmitting it", given(members(lb.Down), wellFor(9*time.Second)), atRest},
		{"but once it has had the time", given(members(lb.Down), wellFor(10*time.Second)), putBack},
		{"or has done so", given(wellFor(5 * time.Second)), putBack},
		{"even in a pause", given(seen(), isPaused), putBack},
		{"at once when another fails", given(seen(verdict.Failing, verdict.Failing)), putBack + " !"},
		{"or Octavia has ejected all others", given(members(lb.Online, lb.Down, lb.Down)), putBack + " !"},
		{"or none answers", given(seen(verdict.Failing, verdict.Gone, verdict.Unseen)), putBack + " !"},
		{"soon again, however often Octavia turns that away", given(seen(), vainly(1, errLost), several(slices.Repeat([]edit{newPass, after(3 * time.Second), vainly(1, errLost)}, 9)...), newPass, after(3*time.Second)), putBack},
		{"not when another merely restarts", given(seen(verdict.Failing, verdict.Gone)), atRest},
		{"not for a late tick", given(after(10 * time.Second)), atRest},
		{"but when we stay starved", given(after(30 * time.Second)), putBack},
		{"again, if that ended in ERROR", given(seen(), step, memberError, newPass, after(time.Minute)), putBack},
		{"not by a one-shot command", given(oneShot), atRest},
		{"unless it is the last", given(oneShot, members(lb.Online, lb.Down, lb.Down)), putBack + " !"},
		{"or the command is restore", given(oneShot, restoring), "act Restoring" + putsABack},
		{"before failing open", given(allFail, seen(verdict.Failing, verdict.Unseen, verdict.Unseen)), putBack + " !"},
		{"which comes first if the others answer us", given(allFail), opens},
	}, tuned, keptAside)
}

func TestLeavingHTTPSBeforeThePoolEmpties(t *testing.T) {
	opens := func(reason string) string {
		return "act " + reason + ": update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=" + reason + "] !"
	}
	answers401 := several(seen(verdict.Refusing), func(in *Input) { in.Verdicts.Members[0].Status = 401 })
	check(t, []row{
		{"a server answers 403", given(seen(verdict.Refusing)), opens("AnonymousDenied")},
		{"or 401, which the probe accepts", given(answers401), atRest},
		{"or which is leaving", given(seen(verdict.Refusing), machineDeleting(0)), atRest},
		{"two that have stopped stay out", given(members(lb.Down, lb.Down), seen(verdict.Gone, verdict.Gone)), atRest},
		{"and sick ones stay out", given(members(lb.Down, lb.Down), seen(verdict.Failing, verdict.Gone)), atRest},
		{"no swap starts while a server refuses", given(probe(tcp), seen(verdict.Refusing)), "declined AnonymousDenied"},
	}, tuned)
}
