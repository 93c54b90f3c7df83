package plan

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

var blind = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 6}

func TestTimingsFollowTheServers(t *testing.T) {
	const updates = "act MonitorDrifted: update-monitor check "
	choices := func(in *Input) { in.Want.BlindTiming, in.Want.LoneTiming = blind, capo }
	watched := func(in *Input) { in.Progress.Watched(in.Verdicts) }
	oneHardened := several(seen(verdict.Refusing), verdictOf(0, func(v *verdict.Member) { v.Status = 401 }), watched)
	first := func(n int) edit {
		return func(in *Input) { in.Snapshot.Pool.Members = in.Snapshot.Pool.Members[:n] }
	}
	check(t, []row{
		{"TCP cannot see readiness", given(recorded, wantTCP), updates + "TCP 5/4/2/6"},
		{"nor after a withdrawal", given(tuned, allFail, step, step, step), "act MonitorMissing: create-monitor check TCP 5/4/2/6 !"},
		{"HTTPS can", given(tuned), atRest},
		{"until the spec hardens the servers", given(tuned, isHardened), updates + "HTTPS /readyz 5/4/2/6"},
		{"or the watch sees a 401", given(tuned, oneHardened), updates + "HTTPS /readyz 5/4/2/6"},
		{"or a sample does", given(tuned, endpoint(from("a", 200), from("b", 401))), updates + "HTTPS /readyz 5/4/2/6"},
		{"that server's restart changes nothing", given(tuned, oneHardened, step, seen(verdict.Gone), watched), atRest},
		{"nor does a sample that misses it", given(tuned, oneHardened, step, endpoint(from("b", 200), from("c", 200))), atRest},
		{"nor a new process that has yet to ask", given(tuned, oneHardened, step, oneShot), atRest},
		{"until every server answers 200", given(tuned, oneHardened, step, seen(), watched), updates + "HTTPS /readyz 5/4/2/2"},
		{"a widening changes no timings", given(tuned, widened), "declined ProbeWidened"},

		{"a lone server keeps CAPO's", given(first(1), timing(capo)), "declined TooFewMembers"},
		{"or gets them back", given(first(1), recorded), updates + "TCP 10/5/3/5"},
		{"on OVN too", given(ovn, first(1), recorded), updates + "TCP 10/5/3/5"},
		{"and keeps them while it is replaced", given(first(2), timing(capo), isRolling), "wait ControlPlaneRolling"},
		{"one of three that is replaced does not get them", given(tuned, first(2), isRolling), atRest},
	}, choices)
}
