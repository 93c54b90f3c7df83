package monitor_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

var blind = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 6}

func TestTimingsFollowTheServers(t *testing.T) {
	const updates = "act Changing: update-monitor check "
	choices := func(in *World) { in.Want.BlindTiming, in.Want.LoneTiming = blind, CAPOTiming }
	watched := func(in *World) { in.State.History.Endpoint.RecordVerdicts(in.Verdicts) }
	oneHardened := Several(Seen(verdict.Refusing), VerdictOf(0, func(v *verdict.Member) { v.Status = 401 }), watched)
	first := func(n int) Edit {
		return func(in *World) { in.Snapshot.Pool.Members = in.Snapshot.Pool.Members[:n] }
	}
	Check(t, []Row{
		{"TCP cannot see readiness", Given(Recorded, WantTCP), updates + "TCP 5/4/2/6"},
		{"nor after a withdrawal", Given(Tuned, AllFail, Step, Step, Step), "act Changing: create-monitor check TCP 5/4/2/6 !"},
		{"HTTPS can", Given(Tuned), AtRest},
		{"until the spec hardens the servers", Given(Tuned, IsHardened), updates + "HTTPS /readyz 5/4/2/6"},
		{"or the watch sees a 401", Given(Tuned, oneHardened), updates + "HTTPS /readyz 5/4/2/6"},
		{"or a sample does", Given(Tuned, Endpoint(From("a", 200), From("b", 401))), updates + "HTTPS /readyz 5/4/2/6"},
		{"that server's restart changes nothing", Given(Tuned, oneHardened, Step, Seen(verdict.Gone), watched), AtRest},
		{"nor does a sample that misses it", Given(Tuned, oneHardened, Step, Endpoint(From("b", 200), From("c", 200))), AtRest},
		{"nor a new process that has yet to ask", Given(Tuned, oneHardened, Step, OneShot), AtRest},
		{"until every server answers 200", Given(Tuned, oneHardened, Step, Seen(), watched), updates + "HTTPS /readyz 5/4/2/2"},
		{"a widening changes no timings", Given(Tuned, Widened), "declined ProbeWidened"},

		{"a lone server keeps CAPO's", Given(first(1), Timing(CAPOTiming)), "declined TooFewMembers"},
		{"or gets them back", Given(first(1), Recorded), updates + "TCP 10/5/3/5"},
		{"on OVN too", Given(OVN, first(1), Recorded), updates + "TCP 10/5/3/5"},
		{"and keeps them while it is replaced", Given(first(2), Timing(CAPOTiming), IsRolling), "wait ControlPlaneRolling"},
		{"one of three that is replaced does not get them", Given(Tuned, first(2), IsRolling), AtRest},
	}, choices)
}
