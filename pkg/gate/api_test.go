package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestAPI(t *testing.T) {
	var (
		ready, justReady = OwnAnswer{Readiness: Ready, SeenWell: true, WellFor: time.Hour}, OwnAnswer{Readiness: Ready, SeenWell: true, WellFor: time.Second}
		noEtcd, starting = OwnAnswer{Readiness: NotReady, Problem: "etcd", SeenWell: true}, OwnAnswer{Readiness: NotReady, Problem: "informer-sync"}
		served           = lb.Requests{Share: lb.NoneFail}
		some500, all500  = lb.Requests{Share: lb.SomeFail, Cause: "etcd", FromServer: true}, lb.Requests{Share: lb.AllFail, Cause: "etcd", FromServer: true}
		allClosed        = lb.Requests{Share: lb.AllFail, Cause: lb.ConnectionClosed.String()}
	)
	for _, c := range []struct {
		name     string
		ejected  int
		own      []OwnAnswer
		requests lb.Requests
		edit     func(*Input)
		want     string
	}{
		{"all is well", 0, []OwnAnswer{ready, ready, ready}, served, nil, "up 3"},
		{"with no route, by Octavia", 0, nil, lb.Requests{}, nil, "up 3"},
		{"with neither", 0, nil, lb.Requests{}, func(in *Input) { in.Stale = true }, "unknown 0"},
		{"without Octavia, by our own requests", 3, nil, served, func(in *Input) { in.Stale = true }, "up 0"},
		{"one fails, and is out", 1, []OwnAnswer{noEtcd, ready, ready}, served, nil, "degraded 2 etcd [m0]"},
		{"one fails, and is not", 0, []OwnAnswer{noEtcd, ready, ready}, some500, nil, "degraded 2 etcd [m0] clients fail"},
		{"one fails that cannot be named", 0, nil, some500, nil, "degraded 2 etcd clients fail"},
		{"all fail", 0, []OwnAnswer{noEtcd, noEtcd, noEtcd}, some500, nil, "down 0 etcd [m0 m1 m2] clients fail"},
		{"all fail, without Octavia", 0, []OwnAnswer{noEtcd, noEtcd, noEtcd}, all500, func(in *Input) { in.Stale = true }, "down 0 etcd [m0 m1 m2] clients fail"},
		{"all fail, unnamed and under TCP", 0, nil, all500, nil, "down 0 etcd clients fail"},
		{"the pool is empty, and we have no route", 3, nil, lb.Requests{}, nil, "down 0 ejected by the monitor [m0 m1 m2] clients fail"},
		{"they answer us, but not the load balancer", 3, []OwnAnswer{ready, ready, ready}, allClosed, nil, "down 3 " + Unreachable + " [m0 m1 m2] clients fail"},
		{"one does", 1, []OwnAnswer{ready, ready, ready}, served, nil, "degraded 3 " + Unreachable + " [m0]"},
		{"one has yet to be readmitted", 1, []OwnAnswer{justReady, ready, ready}, served, nil, "up 3"},
		{"one is joining", 1, []OwnAnswer{starting, ready, ready}, served, func(in *Input) { in.Cluster.Rolling = true }, "up 2"},
		{"one fails during a roll-out", 1, []OwnAnswer{noEtcd, ready, ready}, served, func(in *Input) { in.Cluster.Rolling = true }, "degraded 2 etcd [m0]"},
		{"one is leaving", 1, []OwnAnswer{noEtcd, ready, ready}, served, func(in *Input) { in.Cluster.Machines[0].Deleting = true }, "up 2"},
	} {
		in := Input{Own: map[string]OwnAnswer{}, Requests: c.requests}
		in.Snapshot.Pool = lb.Pool{Name: "api", Monitor: &lb.Monitor{}}
		for i := range 3 {
			name := fmt.Sprint("m", i)
			m := lb.Member{ID: name, Name: "api-" + name, Health: lb.Online}
			if i < c.ejected {
				m.Health = lb.Down
			}
			if c.own != nil {
				in.Own[name] = c.own[i]
			}
			in.Snapshot.Pool.Members, in.Cluster.Machines = append(in.Snapshot.Pool.Members, m), append(in.Cluster.Machines, lb.Machine{Name: name, InfraName: name})
		}
		if c.edit != nil {
			c.edit(&in)
		}
		a := in.API()
		got := strings.TrimSpace(fmt.Sprint(a.State, " ", a.Ready, " ", a.Cause))
		if len(a.Failing) > 0 {
			got += fmt.Sprint(" ", a.Failing)
		}
		if a.ClientsFail {
			got += " clients fail"
		}
		if got != c.want || a.State.Troubled() == (a.Message == "") {
			t.Errorf("%s: got %q, want %q; the message is %q", c.name, got, c.want, a.Message)
		}
	}
}

func TestTheAPIWasNotDownWhileItStillServed(t *testing.T) {
	start := time.Unix(1e9, 0)
	servedAt := start.Add(time.Minute)
	api := Input{Requests: lb.Requests{Share: lb.AllFail, Since: start, ServedAt: servedAt}}.API()
	if api.State != Down || !api.Since.Equal(start) || !api.DownSince.Equal(servedAt) {
		t.Errorf("got %+v, want it down from the last request that was served", api)
	}
}
