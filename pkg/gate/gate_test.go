package gate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func healthyInput() Input {
	in := Input{Answers: slices.Repeat([]lb.Answer{{Status: 200}}, Samples)}
	in.Snapshot.LoadBalancer = lb.LoadBalancer{Name: "kubeapi", Provisioning: lb.Active}
	in.Snapshot.Pool = lb.Pool{Name: "pool", Provisioning: lb.Active, Monitor: &lb.Monitor{Settings: lb.CAPODefault()}}
	for _, name := range []string{"a", "b", "c"} {
		in.Snapshot.Pool.Members = append(in.Snapshot.Pool.Members,
			lb.Member{ID: name, Name: "pool-" + name, Address: "192.0.2.1", Provisioning: lb.Active, Health: lb.Online})
		in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{Name: "machine-" + name, InfraName: name})
	}
	return in
}

type change func(*Input)

func member(i int, edit func(*lb.Member)) change {
	return func(in *Input) { edit(&in.Snapshot.Pool.Members[i]) }
}

func down(i int) change { return member(i, func(m *lb.Member) { m.Health = lb.Down }) }

func answering(n int, answer lb.Answer) change {
	return func(in *Input) { copy(in.Answers, slices.Repeat([]lb.Answer{answer}, n)) }
}

// servedBy has these members take turns at the requests. An empty name is a request that got no answer.
func servedBy(names ...string) change {
	return func(in *Input) {
		for i := range in.Answers {
			in.Answers[i] = lb.Answer{Status: 200, Names: names[i%len(names)]}
			if in.Answers[i].Names == "" {
				in.Answers[i] = lb.NoAnswer.Answer()
			}
		}
	}
}

func TestChecks(t *testing.T) {
	const noQuorum = "MemberQuorum=fail AllMembersOnline=warn"
	disabled := member(0, func(m *lb.Member) { m.Disabled = true })
	const strays = "AllMembersOnline=warn NoStrayTraffic=fail"
	for _, test := range []struct {
		name    string
		changes []change
		// want lists the checks that do not pass, and the first one's message holds mention.
		want, mention string
	}{
		{"healthy", nil, "", ""},
		{"pending", []change{func(in *Input) { in.Snapshot.Provisioning = "PENDING_UPDATE" }}, "LoadBalancerActive=fail", "kubeapi is PENDING_UPDATE"},
		{"pool in error", []change{func(in *Input) { in.Snapshot.Pool.Provisioning = lb.Failed }}, "LoadBalancerActive=fail", "pool is ERROR"},
		{"out of sync", []change{func(in *Input) { in.OutOfSync = "want\nHTTPS" }}, "MonitorInSync=fail", "pool pool: want HTTPS"},
		{"member pending", []change{member(1, func(m *lb.Member) { m.Provisioning = "PENDING_CREATE" })}, "MembersProvisioned=fail", "pool-b"},
		{"machine without member", []change{func(in *Input) { in.Cluster.Machines[2].InfraName = "d" }}, "MembersProvisioned=fail", "machine-c"},
		{"departing machine without member", []change{func(in *Input) {
			in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{InfraName: "d", Deleting: true})
		}}, "", ""},
		{"member without machine", []change{func(in *Input) { in.Cluster.Machines = in.Cluster.Machines[:2] }}, "MembersProvisioned=warn", "pool-c (192.0.2.1) has no Machine"},
		{"member added by hand", []change{member(2, func(m *lb.Member) { m.Name = "own" }), func(in *Input) { in.Cluster.Machines = in.Cluster.Machines[:2] }}, "", ""},
		{"set aside, though online", []change{member(0, func(m *lb.Member) { m.Tags = []string{lb.SetAsideTag} })}, "AllMembersOnline=warn", "2 of 3 members are healthy; machine-a (192.0.2.1) is set aside"},
		{"disabled, and out", []change{disabled, servedBy("b", "c")}, "AllMembersOnline=warn", ""},
		{"disabled, and still serving", []change{disabled, servedBy("a", "b", "c")}, strays, ""},
		{"a backup that serves beside the others", []change{member(0, func(m *lb.Member) { m.Backup = true }), servedBy("a", "b", "c")}, "NoStrayTraffic=fail", "although it is a backup"},
		{"ejected, and still failing requests", []change{down(0), servedBy("", "b", "c")}, "EndpointReady=warn " + strays, ""},
		{"readmitted before Octavia has heard", []change{down(0), servedBy("a", "b", "c")}, "AllMembersOnline=warn", ""},
		{"one certificate for all", []change{disabled, servedBy("a")}, "AllMembersOnline=warn", ""},
		{"returning", []change{member(0, func(m *lb.Member) { m.Tags = []string{lb.ReturningTag} })}, "AllMembersOnline=warn", "no traffic has been seen"},
		{"no members", []change{func(in *Input) { in.Snapshot.Pool.Members = nil }}, "MembersProvisioned=fail " + noQuorum, "no members"},
		{"minority down", []change{down(0)}, "AllMembersOnline=warn", "machine-a (192.0.2.1) is ERROR"},
		{"majority down", []change{down(0), down(2)}, noQuorum, "machine-c"},
		{"half is no majority", []change{down(0), func(in *Input) {
			in.Cluster, in.Snapshot.Pool.Members = lb.Cluster{}, in.Snapshot.Pool.Members[:2]
		}}, noQuorum, "1 of 2"},
		{"disabled member", []change{member(0, func(m *lb.Member) { m.Disabled = true })}, "AllMembersOnline=warn", "is disabled"},
		{"drained member", []change{down(0), member(0, func(m *lb.Member) { m.Tags = []string{lb.DrainedTag} })}, "", ""},
		{"online with no monitor", []change{func(in *Input) { in.Snapshot.Pool.Monitor = nil }}, noQuorum, "not monitored"},
		{"anonymous access off", []change{answering(Samples, lb.Answer{Status: 401})}, "EndpointReady=warn", "60 got HTTP 401, so readiness is unseen"},
		{"one hardened server", []change{answering(Samples/3, lb.Answer{Status: 401})}, "EndpointReady=warn", "20 got HTTP 401"},
		{"a widened probe", []change{func(in *Input) { in.Snapshot.Pool.Monitor.ExpectedCodes = lb.WideCodes }}, "MemberQuorum=warn", "readiness is unseen"},
		{"a third of requests fail", []change{answering(Samples/3, lb.Answer{Status: 500})}, "EndpointReady=warn", "20 failed: HTTP 500"},
		{"two thirds fail", []change{answering(2*Samples/3, lb.Answer{Problem: "no answer"})}, "EndpointReady=fail", "40 failed: no answer"},
		{"the only request fails", []change{func(in *Input) { in.Answers = []lb.Answer{{Status: 503}} }}, "EndpointReady=fail", "0 of 1"},
		{"not probed", []change{func(in *Input) { in.Answers = nil }}, "EndpointReady=fail", "no request"},
	} {
		t.Run(test.name, func(t *testing.T) {
			in := healthyInput()
			for _, change := range test.changes {
				change(&in)
			}
			report := Evaluate(in)
			var got []string
			for _, r := range report {
				if r.Status == Pass {
					continue
				}
				if got = append(got, r.Name+"="+string(r.Status)); len(got) == 1 && !strings.Contains(r.Message, test.mention) {
					t.Errorf("message %q lacks %q", r.Message, test.mention)
				}
			}
			if strings.Join(got, " ") != test.want || report.Passed() == strings.Contains(test.want, "=fail") {
				t.Errorf("got %q, passed %t; want %q", got, report.Passed(), test.want)
			}
		})
	}
}

func TestEndpointReadyUnderRandomBalancing(t *testing.T) {
	const rounds = 2000
	random := rand.New(rand.NewPCG(1, 2))
	for _, test := range []struct{ members, bad, atLeast, atMost int }{
		{3, 1, 0, rounds / 200}, {5, 2, 0, rounds / 200}, {3, 2, rounds * 98 / 100, rounds},
	} {
		in, failed := healthyInput(), 0
		in.Snapshot.Pool.Members = make([]lb.Member, test.members)
		for range rounds {
			for i := range in.Answers {
				if in.Answers[i].Status = 200; random.IntN(test.members) < test.bad {
					in.Answers[i].Status = 500
				}
			}
			if status, _ := endpointReady(in); status == Fail {
				failed++
			}
		}
		if failed < test.atLeast || failed > test.atMost {
			t.Errorf("%+v: failed in %d of %d rounds", test, failed, rounds)
		}
	}
}

func TestParseIgnore(t *testing.T) {
	got, err := ParseIgnore([]string{"memberquorum", " EndpointReady", ""})
	if err != nil || !slices.Equal(got, []string{"MemberQuorum", EndpointReady}) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := ParseIgnore([]string{"Quorum"}); err == nil || !strings.Contains(err.Error(), "MemberQuorum") {
		t.Errorf("error %v does not list the checks", err)
	}
}

func TestStreakStartsAgainAfterAFailure(t *testing.T) {
	var streak Streak
	var got []bool
	for i, passed := range []bool{true, true, false, true, true, true, false} {
		_, stable := streak.Observe(time.Unix(int64(10*i), 0), passed, 20*time.Second)
		got = append(got, stable)
	}
	if want := []bool{false, false, false, false, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStrictAndIgnore(t *testing.T) {
	in := healthyInput()
	down(0)(&in)
	in.Answers = nil
	got := map[string]Status{}
	for _, r := range Evaluate(in).Under([]string{EndpointReady}, true) {
		got[r.Name] = r.Status
	}
	if got["AllMembersOnline"] != Fail || got[EndpointReady] != Ignored || got["MemberQuorum"] != Pass {
		t.Errorf("got %v", got)
	}
}
