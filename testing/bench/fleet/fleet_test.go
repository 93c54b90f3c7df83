package main

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func tunedBalancer() *simcloud.LoadBalancer {
	return simcloud.New(simcloud.Options{}).AddLoadBalancer(simcloud.Spec{Monitor: &tuned})
}

func disableMonitor(s *simcloud.State) { s.Pool().Monitor.Disabled = true }

func startEndpoint(t *testing.T) (*endpoint, *simcloud.LoadBalancer) {
	t.Helper()
	e, err := newEndpoint()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.close)
	balancer := tunedBalancer()
	if err := e.follow(t.Context(), balancer); err != nil {
		t.Fatal(err)
	}
	return e, balancer
}

func TestAHeldConnectionStaysWithTheMemberThatItsCertificateNames(t *testing.T) {
	e, balancer := startEndpoint(t)
	members := balancer.State().Pool().Members
	var connections []probe.Held
	for _, m := range members {
		dialled := probe.Dial(t.Context(), e.listener.Addr().String(), 3*time.Second)
		if !slices.Equal(dialled.Certificate.Addresses, []string{m.Address}) {
			t.Fatalf("got %+v, want the certificate of %s", dialled, m.Address)
		}
		defer dialled.Held.Close()
		connections = append(connections, dialled.Held)
	}
	balancer.SetAnswer(simcloud.NotReady, 1)
	for range 2 {
		for i, want := range []int{http.StatusOK, http.StatusInternalServerError, http.StatusOK} {
			if got := connections[i].Ask("/readyz"); got.Status != want {
				t.Errorf("member %d: got %+v, want status %d", i, got, want)
			}
		}
		balancer.Edit(func(s *simcloud.State) { s.Pool().Members[1].Up = false })
	}
	probe.Sample(t.Context(), e.listener.Addr().String(), "/readyz", 1)
	if w := (world{clusters: []*cluster{{endpoint: e}}}); w.polls() != 6 {
		t.Errorf("counted %d polls, want the 6 on held connections", w.polls())
	}
}

func TestEndpointFollowsItsLoadBalancer(t *testing.T) {
	e, balancer := startEndpoint(t)
	expect := func(when string, status int) {
		t.Helper()
		if got := probe.Sample(t.Context(), e.listener.Addr().String(), "/readyz", 1)[0]; got.Status != status {
			t.Errorf("%s: got %+v, want status %d", when, got, status)
		}
	}
	expect("healthy", http.StatusOK)
	balancer.SetAnswer(simcloud.Forbidden)
	expect("not yet ejected", http.StatusForbidden)
	failure{&cluster{balancer: balancer}, make(chan time.Time, 1)}.show(3, lb.Down)
	expect("empty", 0)
	balancer.Edit(disableMonitor)
	expect("unmonitored", http.StatusOK)
}

func TestHistoryTimesAPoolFromItsFirstEmptying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		balancer, h := tunedBalancer(), poolHistory{failed: time.Now()}
		after := func(seconds time.Duration, empty, untilTCP span) {
			t.Helper()
			time.Sleep(seconds * time.Second)
			h.observe(time.Now(), balancer.State().Pool())
			if h.empty != empty || h.untilTCP != untilTCP {
				t.Errorf("empty for %s and on TCP after %s; want %s and %s", h.empty, h.untilTCP, empty, untilTCP)
			}
		}
		balancer.SetAnswer(simcloud.Forbidden)
		after(1, span{}, span{1, true})
		after(19, span{0, true}, span{20, true})
		balancer.Edit(disableMonitor)
		after(10, span{10, false}, span{30, true})
		after(10, span{10, false}, span{40, true})
		balancer.Edit(func(s *simcloud.State) { s.Pool().Monitor.Disabled = false })
		after(20, span{40, true}, span{60, true})
		balancer.Edit(func(s *simcloud.State) { s.Pool().Monitor.Settings = lb.CAPODefault() })
		after(60, span{100, false}, span{120, false})
		after(10, span{100, false}, span{120, false})
	})
}

func TestTheChartHasRoomForTheBudgets(t *testing.T) {
	chart, err := readChartResources()
	if err != nil {
		t.Fatal(err)
	}
	if small := budgetFor(smallFleet, true); !small.within(chart.requests) {
		t.Errorf("the chart requests %s, and %d clusters may use %s", chart.requests, smallFleet, small)
	}
	if large := budgetFor(3000, true); large.memoryMiB > chart.limitMiB {
		t.Errorf("the chart's limit is %g MiB, and 3000 clusters may use %s", chart.limitMiB, large)
	}
}

func TestVerdict(t *testing.T) {
	for worst, met := range map[span]bool{{60, false}: true, {60.1, false}: false, {10, true}: false} {
		var r report
		r.addOutage(outageFigures{TargetSeconds: 60, LongestEmpty: worst})
		if err := r.verdict(); (err == nil) != met {
			t.Errorf("empty for %s, against 60 s: got %v", worst, err)
		}
	}
}
