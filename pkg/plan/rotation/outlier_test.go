package rotation_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// changeTakes has this process make a change, which stays pending for so long.
func changeTakes(d time.Duration) Edit {
	return Several(Timing(CAPOTiming), StepTaking(d))
}

func TestSettingAsideRestsOnAQuickUndo(t *testing.T) {
	Check(t, []Row{
		{"quick changes", Given(changeTakes(9*time.Second), Outlier), SetsAAside},
		{"slow ones", Given(changeTakes(10*time.Second), Outlier), AtRest},
		{"until one is quick", Given(changeTakes(20*time.Second), changeTakes(time.Second), Outlier), SetsAAside},
		{"or hours have passed", Given(changeTakes(20*time.Second), After(4*time.Hour), Outlier), SetsAAside},
		{"a late reading is no slow change", Given(Timing(CAPOTiming), Step, UnseenFor(time.Minute), Observe, Outlier), SetsAAside},

		{"nothing is queued ahead of a put-back", Given(KeptAside, Timing(CAPOTiming)), "wait Changing"},
		{"but a drain", Given(KeptAside, WantDrain, MachineDeleting(1)), "act MemberDrained: update-member b backup=true disabled=false [lbhealth/v1/drained]"},
		{"unless the put-back is due", Given(KeptAside, Seen(), InVain(1, ErrLost), NewReconcile, WantDrain, MachineDeleting(1)), "wait Changing"},
	}, Tuned)
}

func wellFor(d time.Duration) Edit {
	return Several(Seen(), func(in *World) { in.Verdicts.Members[0].Since = in.Now.Add(-d) })
}

func TestWhenAnOutlierIsSetAside(t *testing.T) {
	backup := func(i int) Edit { return func(in *World) { in.Snapshot.Pool.Members[i].Backup = true } }
	Check(t, []Row{
		{"it is", Given(Outlier), SetsAAside},
		{"not on a stale verdict", Given(Outlier, After(2*time.Second)), AtRest},
		{"nor once the monitor has ejected it", Given(Outlier, Members(lb.Down)), AtRest},
		{"nor somebody else's backup", Given(Outlier, backup(0)), AtRest},
		{"nor if the others are out of rotation", Given(Outlier, backup(1), Members(lb.Online, lb.Online, lb.Down)), AtRest},
		{"nor beside a member that the watch has not seen", Given(Outlier, func(in *World) { in.Verdicts.Members = in.Verdicts.Members[:2] }), AtRest},
		{"nor if they are leaving", Given(Outlier, MachineDeleting(1), MachineDeleting(2)), AtRest},
		{"nor where changes fail", Given(Outlier, IsSuspended), AtRest},
		{"nor without tags to record it", Given(Outlier, API(4)), AtRest},
		{"nor beside another", Given(KeptAside, After(time.Minute), Outlier, func(in *World) { in.Verdicts.Outlier = "b" }), AtRest},
		{"a write that ended in ERROR is repeated", Given(KeptAside, MemberError, After(time.Minute), Outlier), SetsAAside},
		{"a refused one waits", Given(Outlier, InVain(1, lb.ErrRefused), NewReconcile, After(59*time.Minute), Outlier), AtRest},
	}, Tuned)
}

func TestWhenAnOutlierIsPutBack(t *testing.T) {
	const opens = "act FailedOpen: update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=FailedOpen] !"
	Check(t, []Row{
		{"not while it fails", Given(After(time.Hour), Outlier), AtRest},
		{"when it is well", Given(Seen()), PutBack},
		{"not while the monitor is readmitting it", Given(Members(lb.Down), wellFor(9*time.Second)), AtRest},
		{"but once it has had the time", Given(Members(lb.Down), wellFor(10*time.Second)), PutBack},
		{"or has done so", Given(wellFor(5 * time.Second)), PutBack},
		{"even in a pause", Given(Seen(), IsPaused), PutBack},
		{"at once when another fails", Given(Seen(verdict.Failing, verdict.Failing)), PutBack + " !"},
		{"or Octavia has ejected all others", Given(Members(lb.Online, lb.Down, lb.Down)), PutBack + " !"},
		{"or none answers", Given(Seen(verdict.Failing, verdict.Gone, verdict.Unseen)), PutBack + " !"},
		{"soon again, however often Octavia turns that away", Given(Seen(), InVain(1, ErrLost), Several(slices.Repeat([]Edit{NewReconcile, After(3 * time.Second), InVain(1, ErrLost)}, 9)...), NewReconcile, After(3*time.Second)), PutBack},
		{"not when another merely restarts", Given(Seen(verdict.Failing, verdict.Gone)), AtRest},
		{"not for a late tick", Given(After(10 * time.Second)), AtRest},
		{"but when we stay starved", Given(After(30 * time.Second)), PutBack},
		{"again, if that ended in ERROR", Given(Seen(), Step, MemberError, NewReconcile, After(time.Minute)), PutBack},
		{"not by a one-shot command", Given(OneShot), AtRest},
		{"unless it is the last", Given(OneShot, Members(lb.Online, lb.Down, lb.Down)), PutBack + " !"},
		{"or the command is restore", Given(OneShot, Restoring), "act MemberPutBack" + PutsABack},
		{"before failing open", Given(AllFail, Seen(verdict.Failing, verdict.Unseen, verdict.Unseen)), PutBack + " !"},
		{"which comes first if the others answer us", Given(AllFail), opens},
	}, Tuned, KeptAside)
}
