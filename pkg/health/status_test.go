package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

var noon = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

// tuned returns three healthy members, which Octavia lists in another order than their Machines'.
func tuned(edits ...func(*Reading)) Reading {
	var r Reading
	r.Cluster.Namespace, r.Cluster.Name, r.Cluster.LoadBalancerID = "ns", "demo", "lb"
	r.State, r.Reason, r.Message, r.Policy.Model = lb.Tuned, lb.InSync, "all is well", lb.Amphora
	r.Snapshot.LoadBalancer = lb.LoadBalancer{ID: "lb", Provisioning: lb.Active}
	r.Snapshot.Pool = lb.Pool{Name: "pool", Provisioning: lb.Active, Monitor: &lb.Monitor{Settings: lb.CAPODefault()}}
	for _, id := range []string{"c", "a", "b"} {
		r.Snapshot.Pool.Members = append(r.Snapshot.Pool.Members, lb.Member{ID: id, Name: "pool-" + id, Provisioning: lb.Active, Health: lb.Online})
		r.Cluster.Machines = append(r.Cluster.Machines, lb.Machine{Name: "machine-" + id, InfraName: id})
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func in(state lb.State, reason lb.Reason) func(*Reading) {
	return func(r *Reading) { r.State, r.Reason = state, reason }
}

func unread(r *Reading) { r.Snapshot = lb.Snapshot{} }

func withoutEtcd(ids ...string) func(*Reading) {
	return func(r *Reading) {
		r.Verdicts = &verdict.Report{}
		for _, id := range ids {
			r.Verdicts.Members = append(r.Verdicts.Members, verdict.Member{ID: id, State: verdict.Failing, Checks: "etcd", Since: noon.Add(time.Minute)})
		}
	}
}

func TestConditions(t *testing.T) {
	for name, tc := range map[string]struct {
		Reading
		want string
	}{
		"tuned":              {tuned(), "Ready MembersReady"},
		"observed":           {tuned(in(lb.Observing, lb.ChangesNeeded)), "Ready MembersReady"},
		"on trial":           {tuned(in(lb.Progressing, lb.Changing)), "Reconciling MembersReady"},
		"behind a roll-out":  {tuned(in(lb.Progressing, lb.ControlPlaneRolling)), "Ready MembersReady"},
		"in a fight":         {tuned(in(lb.Blocked, lb.WriteFight)), "Stalled MembersReady"},
		"unread":             {tuned(in(lb.Unknown, lb.CloudUnreachable), unread), "Ready? MembersReady? ProbeUnguarded?"},
		"disabled":           {tuned(in(lb.Disabled, lb.Restored), unread), "Ready MembersReady?"},
		"a minority down":    {tuned(withoutEtcd("a")), "Ready"},
		"a majority down":    {tuned(withoutEtcd("a", "b")), ""},
		"a failing endpoint": {tuned(func(r *Reading) { r.Endpoint = recovery.Failing }), "Ready"},
		"a failing check":    {tuned(func(r *Reading) { r.Snapshot.Pool.Members = r.Snapshot.Pool.Members[:2] }), "MembersReady"},
	} {
		var got []string
		for _, c := range Describe(tc.Reading).conditions() {
			if c.Status != metav1.ConditionFalse {
				got = append(got, c.Type+map[bool]string{true: "?"}[c.Status == metav1.ConditionUnknown])
			}
			if c.Reason == "" {
				t.Errorf("%s: %s has no reason", name, c.Type)
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestANewProcessKeepsTheTimes(t *testing.T) {
	first := Describe(tuned())
	first.Recoveries = []Recovery{{Kind: "pool", EndedAt: metav1.NewTime(noon), Seconds: 12}}
	stored := first.following(Status{}, noon)
	if diff := cmp.Diff(stored, Describe(tuned()).following(stored, noon.Add(time.Hour))); diff != "" {
		t.Errorf("an hour later, with nothing changed:\n%s", diff)
	}
	var got []string
	for _, m := range Describe(tuned(withoutEtcd("b"))).following(stored, noon.Add(time.Hour)).Members {
		got = append(got, fmt.Sprint(m.Machine, " ", m.Ready, " ", m.Since.Format(time.Kitchen), m.Problem))
	}
	if want := []string{"machine-a true 12:00PM", "machine-b false 12:01PMetcd", "machine-c true 12:00PM"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheLastRecoveriesAreKept(t *testing.T) {
	var all []Recovery
	for i := range 16 {
		all = append(all, Recovery{EndedAt: metav1.NewTime(noon.Add(time.Duration(i/2) * time.Minute)), Seconds: float64(i / 2)})
	}
	var got []float64
	for _, r := range latest(all) {
		got = append(got, r.Seconds)
	}
	if !slices.Equal(got, []float64{7, 6, 5, 4, 3}) {
		t.Errorf("got %v", got)
	}
}

// The command line must find from a status what the gate finds from the load balancer itself.
func TestAStatusGivesTheGatesOwnReport(t *testing.T) {
	r := tuned(func(r *Reading) { r.Snapshot.Pool.Members[0].Backup = true })
	answers := []lb.Answer{{Status: 200, Names: "a"}, {Status: 200, Names: "b"}, {Status: 500, Names: "c"}}
	want := gate.Evaluate(gate.Input{Snapshot: r.Snapshot, Cluster: r.Cluster.Cluster, Answers: answers})
	if diff := cmp.Diff(want, Describe(r).Report(answers)); diff != "" || want.Passed() {
		t.Errorf("want a stray member to fail both alike (-gate +status):\n%s", diff)
	}
}

func TestStoredTextIsMadePrintable(t *testing.T) {
	got := parse(&unstructured.Unstructured{Object: map[string]any{"status": map[string]any{
		"message": "a\x1b[2J\nb", "specYAML": "a:\n  b\x1b\n", "members": []any{map[string]any{"machine": "\a"}},
	}}}).Status
	want := Status{Message: "a\ufffd[2J b", SpecYAML: "a:\n  b\ufffd\n", Members: []Member{{Machine: "\ufffd"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestANeedThatIsNotKnownYetKeepsItsStatus(t *testing.T) {
	served := func(r *Reading) { r.Endpoint = recovery.Up }
	first := Describe(tuned()).following(Status{}, noon)
	known := Describe(tuned(served)).following(first, noon)
	restarted := Describe(tuned()).following(known.stopped(noon), noon)
	got := []lb.Presence{first.need(needs.Route).Status, known.need(needs.Route).Status, restarted.need(needs.Route).Status}
	if want := []lb.Presence{lb.Unseen, lb.Present, lb.Present}; !slices.Equal(got, want) {
		t.Errorf("the route is %q, want %q", got, want)
	}
}

func TestWithoutOctaviaTheLastMonitorIsShownWithItsAge(t *testing.T) {
	readAt, later := time.Unix(1000, 0), time.Unix(5000, 0)
	gone := func(r *Reading) {
		r.State, r.Reason, r.ReadAt, r.Snapshot.At = lb.Unknown, lb.CloudUnreachable, readAt, readAt
	}
	s := Describe(tuned(gone, withoutEtcd("a"))).following(Status{}, later)
	if s.API.State != gate.Degraded || s.Monitor == nil || !s.LastRead.Time.Equal(readAt) || len(s.Checks) > 0 {
		t.Errorf("got %+v", s)
	}
	next := Describe(tuned(gone, unread)).following(s.stopped(later), later)
	if next.API.State != gate.APIUnknown || next.Probe != s.Probe || !next.LastRead.Time.Equal(readAt) {
		t.Errorf("a new process has %+v", next)
	}
	if back := Describe(tuned()).following(next, later); !back.LastRead.IsZero() || back.API.State != gate.Up {
		t.Errorf("with Octavia back: %+v", back)
	}
}
