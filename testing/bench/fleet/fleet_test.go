package main

import (
	"net/http"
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

func TestEndpointFollowsItsLoadBalancer(t *testing.T) {
	certificate, err := sharedCertificate()
	if err != nil {
		t.Fatal(err)
	}
	e, err := newEndpoint(certificate)
	if err != nil {
		t.Fatal(err)
	}
	defer e.close()
	balancer := tunedBalancer()
	go e.serve(t.Context(), balancer)
	expect := func(when string, status int) {
		t.Helper()
		if got := probe.Once(t.Context(), e.listener.Addr().String(), "/readyz"); got.Status != status {
			t.Errorf("%s: got %+v, want status %d", when, got, status)
		}
	}
	expect("healthy", http.StatusOK)
	balancer.SetAnswer(simcloud.Unauthorized)
	expect("not yet ejected", http.StatusUnauthorized)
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
		balancer.SetAnswer(simcloud.Unauthorized)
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

func TestVerdict(t *testing.T) {
	for worst, met := range map[span]bool{{60, false}: true, {60.1, false}: false, {10, true}: false} {
		var r report
		r.addOutage(outageFigures{TargetSeconds: 60, LongestEmpty: worst})
		if err := r.verdict(); (err == nil) != met {
			t.Errorf("empty for %s, against 60 s: got %v", worst, err)
		}
	}
}
