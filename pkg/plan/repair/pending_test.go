package repair_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestAChangeThatStalls(t *testing.T) {
	const stuck, repairs = "blocked LoadBalancerStuck", "act Changing: update-pool ROUND_ROBIN"
	failover := Several(Pending, After(3*time.Minute), After(0), Active)
	Check(t, []Row{
		{"a quick failure is repaired", Given(Stalls(time.Minute)), repairs},
		{"a slow one is not", Given(Stalls(2 * time.Minute)), stuck},
		{"even if a reading straddles its end", Given(Pending, After(3*time.Minute), After(0), PoolError, After(0), Active), stuck},
		{"for hours", Given(Stalls(10*time.Minute), After(239*time.Minute)), stuck},
		{"and then it is", Given(Stalls(10*time.Minute), After(4*time.Hour)), repairs},
		{"or after a failover", Given(Stalls(10*time.Minute), After(time.Minute), failover), repairs},
		{"a slow change that succeeds is no stall", Given(Timing(CAPOTiming), failover), "act Changing: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"nor is one beside an old ERROR", Given(PoolError, failover), repairs},
		{"nor a short one seen late", Given(Pending, After(time.Hour), Active, PoolError), repairs},
		{"a change that is first seen after a gap may be anyone's", Given(Timing(CAPOTiming), InVain(1, ErrLost), UnseenFor(6*time.Minute), Pending), "wait Changing"},
		{"so may one with another revision", Given(Pending, After(6*time.Minute), func(in *World) { in.Snapshot.Revision = "later" }), "wait Changing"},
		{"a drain waits", Given(Stalls(10*time.Minute), WantDrain, MachineDeleting(0)), stuck},
		{"and a restore", Given(Stalls(10*time.Minute), Restoring), stuck},
		{"an empty pool gets one try", Given(Stalls(10*time.Minute), AllFail), repairs + " !"},
		{"but no second", Given(Stalls(10*time.Minute), AllFail, InVain(1, nil), Stalls(10*time.Minute)), stuck},
	}, Tuned)
}

func TestNoOptionalWriteWhileAnyPartIsPending(t *testing.T) {
	listenerPending := func(in *World) { in.Snapshot.OthersPending = true }
	Check(t, []Row{
		{"a member", Given(MemberPending), "wait Changing"},
		{"a listener", Given(listenerPending), "wait Changing"},
		{"for long", Given(listenerPending, After(5*time.Minute)), "blocked LoadBalancerStuck"},
		{"but OVN's stay so for good", Given(listenerPending, OVN), "act Changing: update-pool [original]"},
	}, Timing(CAPOTiming))
}

func TestTheCloudsOperatorGetsAllTheFacts(t *testing.T) {
	facts := func(in *World) {
		in.Snapshot.LoadBalancer = lb.LoadBalancer{ID: "lb-1", Name: "kubeapi", ProjectID: "p-7", Provider: "amphora", Provisioning: lb.Active}
		in.Snapshot.Region = "north"
		Step(in)
		in.State.History.Writes.Last.RequestID = "req-42"
	}
	for name, trouble := range map[string]Edit{
		"stalled":        Stalls(10 * time.Minute),
		"stuck":          Several(Pending, After(5*time.Minute)),
		"in ERROR":       BalancerError,
		"failed repairs": Several(PoolError, InVain(3, nil), func(in *World) { in.State.History.Writes.Last.RequestID = "req-42" }),
	} {
		message := Decide(NewWorld(WantTCP, Timing(CAPOTiming), facts, trouble)).Message
		for _, fact := range []string{"lb-1", "kubeapi", "project p-7", "region north", "amphora", "pool pool is", "update-pool at 2030-03-04T12:00:00Z", "req-42"} {
			if !strings.Contains(message, fact) {
				t.Errorf("%s: %q is not in: %s", name, fact, message)
			}
		}
		if name == "stalled" && !strings.Contains(message, "openstack loadbalancer failover lb-1") {
			t.Errorf("no advice in: %s", message)
		}
	}
}
