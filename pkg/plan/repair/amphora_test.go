package repair_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestNoOptionalWriteToAnAmphoraThatMayBeDead(t *testing.T) {
	const waits, tunes = "wait Changing", "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"
	silence := func(in *World) { in.Verdicts.Silent = true }
	accepting := func(in *World) { in.Verdicts.Accepting = true }
	allLost := func(ago time.Duration) Edit { return func(in *World) { in.Verdicts.AllLostAt = in.Now.Add(-ago) } }
	mute := func(v *verdict.Member) { v.Status, v.Silent, v.Listens = 200, true, false }
	vanished := Several(Outlier, VerdictOf(0, mute))
	othersMute := Several(Seen(verdict.Unseen, verdict.Unsure, verdict.Unsure), VerdictOf(1, mute), VerdictOf(2, mute), silence)
	Check(t, []Row{
		{"while no member answers", Given(Timing(CAPOTiming), Seen(), silence), waits},
		{"nor just after all connections have ended", Given(Timing(CAPOTiming), Seen(), allLost(89*time.Second)), waits},
		{"but later", Given(Timing(CAPOTiming), Seen(), allLost(90*time.Second)), tunes},
		{"no drain", Given(WantDrain, MachineDeleting(0), Seen(), allLost(0)), waits},
		{"no member is set aside", Given(Outlier, allLost(0)), waits},
		{"or put back", Given(KeptAside, Seen(), allLost(0)), AtRest},
		{"not even for the others' silence", Given(KeptAside, othersMute), AtRest},
		{"unless the load balancer accepts connections", Given(KeptAside, othersMute, accepting), PutBack + " !"},
		{"nor by a process that stops", Given(KeptAside, Seen(), silence, Leaving), waits},
		{"an empty pool still fails open", Given(AllFail, Seen(), allLost(0)), Opens(lb.FailedOpen)},
		{"OVN has no amphora", Given(OVN, Probe(TCP), Timing(CAPOTiming), Seen(), silence), "act Changing: update-monitor check TCP 5/4/2/2"},

		{"a vanished host is left to the monitor", Given(vanished), AtRest},
		{"a frozen server is not", Given(Outlier, VerdictOf(0, func(v *verdict.Member) { v.Silent = true })), SetsAAside},
		{"its rack may have had the standby", Given(Timing(CAPOTiming), vanished), waits},
		{"a slow error is no vanished host", Given(Timing(CAPOTiming), vanished, VerdictOf(0, func(v *verdict.Member) { v.Status = 500 })), tunes},
		{"the wait ends when a standby would have been failed over", Given(Timing(CAPOTiming), vanished, VerdictOf(0, func(v *verdict.Member) { v.Since = Noon.Add(-90 * time.Second) })), tunes},
		{"and it calls for no put-back", Given(KeptAside, Seen(verdict.Failing, verdict.Failing), VerdictOf(1, mute)), AtRest},
	}, Tuned)
}
