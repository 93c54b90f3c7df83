package plan

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

func TestNoOptionalWriteToAnAmphoraThatMayBeDead(t *testing.T) {
	const waits, tunes = "wait WaitingForAmphora", "act MonitorDrifted: update-monitor check HTTPS /readyz 5/4/2/2"
	silence := func(in *Input) { in.Verdicts.Silent = true }
	accepting := func(in *Input) { in.Verdicts.Accepting = true }
	allLost := func(ago time.Duration) edit { return func(in *Input) { in.Verdicts.AllLostAt = in.Now.Add(-ago) } }
	mute := func(v *verdict.Member) { v.Status, v.Silent, v.Listens = 200, true, false }
	vanished := several(outlier, verdictOf(0, mute))
	othersMute := several(seen(verdict.Unseen, verdict.Unsure, verdict.Unsure), verdictOf(1, mute), verdictOf(2, mute), silence)
	check(t, []row{
		{"while no member answers", given(timing(capo), seen(), silence), waits},
		{"nor just after all connections have ended", given(timing(capo), seen(), allLost(89*time.Second)), waits},
		{"but later", given(timing(capo), seen(), allLost(90*time.Second)), tunes},
		{"no drain", given(wantDrain, machineDeleting(0), seen(), allLost(0)), waits},
		{"no member is set aside", given(outlier, allLost(0)), waits},
		{"or put back", given(keptAside, seen(), allLost(0)), atRest},
		{"not even for the others' silence", given(keptAside, othersMute), atRest},
		{"unless the load balancer accepts connections", given(keptAside, othersMute, accepting), putBack + " !"},
		{"nor by a process that stops", given(keptAside, seen(), silence, leaving), waits},
		{"an empty pool still fails open", given(allFail, seen(), allLost(0)), opens(lb.FailedOpen)},
		{"OVN has no amphora", given(ovn, probe(tcp), timing(capo), seen(), silence), "act MonitorDrifted: update-monitor check TCP 5/4/2/2"},

		{"a vanished host is left to the monitor", given(vanished), atRest},
		{"a frozen server is not", given(outlier, verdictOf(0, func(v *verdict.Member) { v.Silent = true })), setsAAside},
		{"its rack may have had the standby", given(timing(capo), vanished), waits},
		{"a slow error is no vanished host", given(timing(capo), vanished, verdictOf(0, func(v *verdict.Member) { v.Status = 500 })), tunes},
		{"the wait ends when a standby would have been failed over", given(timing(capo), vanished, verdictOf(0, func(v *verdict.Member) { v.Since = noon.Add(-90 * time.Second) })), tunes},
		{"and it calls for no put-back", given(keptAside, seen(verdict.Failing, verdict.Failing), verdictOf(1, mute)), atRest},
	}, tuned)
}

// changeTakes has this process make a change, which stays pending for so long.
func changeTakes(d time.Duration) edit {
	return several(timing(capo), step, unseenFor(d), func(in *Input) { in.Progress.StillPending(in.Now) }, observe)
}

func TestSettingAsideRestsOnAQuickUndo(t *testing.T) {
	check(t, []row{
		{"quick changes", given(changeTakes(9*time.Second), outlier), setsAAside},
		{"slow ones", given(changeTakes(10*time.Second), outlier), atRest},
		{"until one is quick", given(changeTakes(20*time.Second), changeTakes(time.Second), outlier), setsAAside},
		{"or hours have passed", given(changeTakes(20*time.Second), after(4*time.Hour), outlier), setsAAside},
		{"a late reading is no slow change", given(timing(capo), step, unseenFor(time.Minute), observe, outlier), setsAAside},

		{"nothing is queued ahead of a put-back", given(keptAside, timing(capo)), "wait WaitingForPutBack"},
		{"but a drain", given(keptAside, wantDrain, machineDeleting(1)), "act MachineDeleting: update-member b backup=true disabled=false [lbhealth/v1/drained]"},
		{"unless the put-back is due", given(keptAside, seen(), vainly(1, errLost), newPass, wantDrain, machineDeleting(1)), "wait WaitingForPutBack"},
	}, tuned)
}

func TestADrainsBackOffForgetsOldUndos(t *testing.T) {
	in := input(tuned, wantDrain, allReady)
	for range 8 {
		for _, updating := range []bool{true, false} {
			in.Cluster.Machines[0].Updating = updating
			several(newPass, step, after(2*time.Minute))(&in)
		}
		in.Now = in.Now.Add(7 * 24 * time.Hour)
	}
	for _, updating := range []bool{true, false} {
		in.Cluster.Machines[0].Updating = updating
		several(newPass, step, after(time.Minute))(&in)
	}
	several(newPass, machineDeleting(0))(&in)
	if d := next(&in); brief(d) != drainsA {
		t.Errorf("a minute after the ninth weekly update: %s", brief(d))
	}
}
