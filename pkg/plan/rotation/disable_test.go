package rotation_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// onOVN is a tuned pool on OVN, with a controller that sees every server well.
var onOVN = Several(OVN, Probe(TCP), Seen())

// reached has the watch's connections reach the first member each second, for so many seconds.
func reached(seconds int) Edit {
	return func(in *World) {
		Observe(in)
		reach := &in.Verdicts.Members[0].Reach
		reach.Follow(in.Snapshot.Pool.Members[0], in.Snapshot.Pool, in.Now)
		for range seconds {
			in.Now = in.Now.Add(time.Second)
			reach.Note(in.Now, true)
		}
		in.Verdicts.SteadyAt = in.Now
	}
}

// missed has several rounds of the watch's connections miss the first member.
func missed(in *World) {
	reach := &in.Verdicts.Members[0].Reach
	reach.Follow(in.Snapshot.Pool.Members[0], in.Snapshot.Pool, in.Now)
	for range 3 {
		reach.Note(in.Now, false)
	}
}

const (
	disablesA = "act MemberSetAside: update-member a backup=false disabled=true [lbhealth/v1/set-aside]"
	enablesA  = ": update-member a backup=false disabled=false [lbhealth/v1/returning]"
)

func TestAMemberIsDisabledOnlyWhileThatIsSafe(t *testing.T) {
	again := Several(NewReconcile, After(time.Hour), Outlier)
	notRestoring := func(in *World) { in.Want.Restore = false }
	Check(t, []Row{
		{"an outlier is", Given(Outlier), disablesA},
		{"a command disables nobody", Given(OneShot, WantDrain, AllReady, MachineDeleting(0)), AtRest},
		{"not while it shows OFFLINE", Given(Outlier, Members(lb.Offline)), AtRest},
		{"one at a time", Given(KeptAside, Outlier, WantDrain, AllReady, MachineDeleting(1)), AtRest},
		{"none after a refusal", Given(Outlier, InVain(1, lb.ErrRefused), again), AtRest},
		{"a lost request is undone, and not repeated", Given(Outlier, InVain(1, ErrLost)), "act MemberPutBack" + enablesA + " !"},
		{"it is enabled when another fails", Given(KeptAside, Seen(verdict.Failing, verdict.Failing)), "act MemberPutBack" + enablesA + " !"},
		{"or a restore has tried in vain, and is called off", Given(KeptAside, Restoring, InVain(1, ErrLost), notRestoring, NewReconcile, After(time.Minute), Seen()), "act MemberPutBack" + enablesA},
		{"or the process stops", Given(KeptAside, Leaving), "act MemberPutBack" + enablesA + " !"},
		{"or the provider ignores the disable", Given(KeptAside, reached(9)), "act WriteFailed" + enablesA + " !"},
		{"which is not so if OVN has dropped it meanwhile", Given(KeptAside, Members(lb.Down), reached(9)), "act StrayTraffic" + enablesA + " !"},
		{"a provider that ignores one gets no more", Given(KeptAside, reached(9), Step, reached(1), Step, again), AtRest},
	}, onOVN)
}

func TestAReturn(t *testing.T) {
	const refreshes, waits = "act Changing: update-listener !", "wait Changing"
	offline := Members(lb.Offline)
	Check(t, []Row{
		{"the listener is updated", nil, refreshes},
		{"also by a new process", Given(Restarted), refreshes},
		{"and traffic awaited", Given(Step), waits},
		{"a second time", Given(Step, After(5*time.Second)), refreshes},
		{"but not a third", Given(Step, After(5*time.Second), Step, After(time.Minute), Seen()), waits},
		{"unless it is seen to stay out", Given(Step, After(5*time.Second), Step, After(time.Minute), Seen(), missed), "act Changing" + enablesA + " !"},
		{"an update that fails is soon repeated", Given(InVain(1, ErrLost), After(5*time.Second), InVain(1, ErrLost), After(5*time.Second)), refreshes},
		{"a member that shows OFFLINE is enabled again", Given(offline), "act Changing" + enablesA + " !"},
		{"before each update", Given(offline, Step, offline), refreshes},
		{"traffic ends it", Given(Step, reached(1)), "act MemberPutBack" + PutsABack},
		{"and so does a server that is down", Given(Step, After(5*time.Second), Step, After(time.Minute), Seen(verdict.Gone), Members(lb.Down)), "act Changing" + PutsABack},
	}, onOVN, KeptAside, Seen(), Step, NewReconcile)
}
