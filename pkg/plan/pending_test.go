package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func active(in *Input) { in.Snapshot.Provisioning = lb.Active }

// stalls has a change stay pending for so long, and leave the pool in ERROR.
func stalls(d time.Duration) edit {
	return several(func(in *Input) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }, pending, after(d), after(0), active, poolError, after(0))
}

func TestAChangeThatStalls(t *testing.T) {
	const stuck, repairs = "blocked LoadBalancerStuck", "act PoolInError: update-pool ROUND_ROBIN"
	failover := several(pending, after(3*time.Minute), after(0), active)
	check(t, []row{
		{"a quick failure is repaired", given(stalls(time.Minute)), repairs},
		{"a slow one is not", given(stalls(2 * time.Minute)), stuck},
		{"even if a reading straddles its end", given(pending, after(3*time.Minute), after(0), poolError, after(0), active), stuck},
		{"for hours", given(stalls(10*time.Minute), after(239*time.Minute)), stuck},
		{"and then it is", given(stalls(10*time.Minute), after(4*time.Hour)), repairs},
		{"or after a failover", given(stalls(10*time.Minute), after(time.Minute), failover), repairs},
		{"a slow change that succeeds is no stall", given(timing(capo), failover), "act MonitorDrifted: update-monitor check HTTPS /readyz 5/4/2/2"},
		{"nor is one beside an old ERROR", given(poolError, failover), repairs},
		{"nor a short one seen late", given(pending, after(time.Hour), active, poolError), repairs},
		{"a change that is first seen after a gap may be anyone's", given(timing(capo), vainly(1, errLost), unseenFor(6*time.Minute), pending), "wait LoadBalancerBusy"},
		{"so may one with another revision", given(pending, after(6*time.Minute), func(in *Input) { in.Snapshot.Revision = "later" }), "wait LoadBalancerBusy"},
		{"a drain waits", given(stalls(10*time.Minute), wantDrain, machineDeleting(0)), stuck},
		{"and a restore", given(stalls(10*time.Minute), restoring), stuck},
		{"an empty pool gets one try", given(stalls(10*time.Minute), allFail), repairs + " !"},
		{"but no second", given(stalls(10*time.Minute), allFail, vainly(1, nil), stalls(10*time.Minute)), stuck},
	}, tuned)
}

func TestNoOptionalWriteWhileAnyPartIsPending(t *testing.T) {
	listenerPending := func(in *Input) { in.Snapshot.OthersPending = true }
	check(t, []row{
		{"a member", given(memberPending), "wait LoadBalancerBusy"},
		{"a listener", given(listenerPending), "wait LoadBalancerBusy"},
		{"for long", given(listenerPending, after(5*time.Minute)), "blocked LoadBalancerStuck"},
		{"but OVN's stay so for good", given(listenerPending, ovn), "act MonitorDrifted: update-pool [original]"},
	}, timing(capo))
}

func TestTheCloudsOperatorGetsAllTheFacts(t *testing.T) {
	facts := func(in *Input) {
		in.Snapshot.LoadBalancer = lb.LoadBalancer{ID: "lb-1", Name: "kubeapi", ProjectID: "p-7", Provider: "amphora", Provisioning: lb.Active}
		in.Snapshot.Region = "north"
		step(in)
		in.Progress.Logged("req-42")
	}
	for name, trouble := range map[string]edit{
		"stalled":        stalls(10 * time.Minute),
		"stuck":          several(pending, after(5*time.Minute)),
		"in ERROR":       balancerError,
		"failed repairs": several(poolError, vainly(3, nil), func(in *Input) { in.Progress.Logged("req-42") }),
	} {
		message := Decide(input(wantTCP, timing(capo), facts, trouble)).Message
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

// unseenFor lets time pass in which Octavia cannot be read.
func unseenFor(d time.Duration) edit { return func(in *Input) { in.Now = in.Now.Add(d) } }
