package simcloud_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// These tests cover the simulator's own controls. testing/contract covers its likeness to Octavia.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func login(t *testing.T, cloud *simcloud.Cloud, baseURL string, transport http.RoundTripper) *cloudapi.Client {
	t.Helper()
	auth, err := cloudapi.ReadAuth(cloud.CloudsYAML(baseURL, simcloud.DefaultProject), "sim")
	must(t, err)
	api, err := cloudapi.Login(t.Context(), auth, transport)
	must(t, err)
	return api
}

func setDelay(ctx context.Context, api *cloudapi.Client, l *simcloud.LoadBalancer) error {
	body := cloudapi.Object{"healthmonitor": cloudapi.Object{"delay": 7}}
	return api.Do(ctx, http.MethodPut, "healthmonitors/"+l.State().Pool().Monitor.ID, body, nil)
}

func TestFaults(t *testing.T) {
	type outcome struct {
		failed         bool
		status         int
		changed        bool
		shown, applied int
		provisioning   lb.Provisioning
	}
	for name, test := range map[string]struct {
		fault simcloud.Fault
		want  outcome
	}{
		"none":             {simcloud.Fault{}, outcome{false, 200, true, 7, 7, lb.Active}},
		"throttled":        {simcloud.Fault{Status: 429, RetryAfter: "1"}, outcome{true, 429, false, 10, 10, lb.Active}},
		"error afterwards": {simcloud.Fault{Status: 502, AfterEffect: true}, outcome{true, 502, true, 7, 7, lb.Active}},
		"lost request":     {simcloud.Fault{Drop: true}, outcome{true, 0, false, 10, 10, lb.Active}},
		"lost reply":       {simcloud.Fault{Drop: true, AfterEffect: true}, outcome{true, 0, true, 7, 7, lb.Active}},
		"no effect":        {simcloud.Fault{NoEffect: true}, outcome{false, 200, false, 10, 10, lb.Active}},
		"failed change":    {simcloud.Fault{FailChange: true}, outcome{false, 200, true, 7, 10, lb.Failed}},
		"stuck":            {simcloud.Fault{Stall: simcloud.Forever}, outcome{false, 200, true, 7, 10, "PENDING_UPDATE"}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := simcloud.New(simcloud.Options{})
			server := httptest.NewServer(cloud)
			defer server.Close()
			l, api := cloud.AddLoadBalancer(simcloud.Spec{}), login(t, cloud, server.URL, nil)
			cloud.SetHook(func(simcloud.Request) simcloud.Fault { return test.fault })

			err := setDelay(t.Context(), api, l)
			write, pool := cloud.Writes()[0], l.State().Pool()
			got := outcome{err != nil, write.Status, write.Changed, pool.Monitor.Delay, pool.Applied.Delay, pool.Monitor.Provisioning}
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestLatencyHangAndTokenExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simcloud.New(simcloud.Options{Latency: 50 * time.Millisecond, TokenTTL: time.Minute, NoRecording: true})
		l, start := cloud.AddLoadBalancer(simcloud.Spec{}), time.Now()
		api := login(t, cloud, "http://cloud.test", cloud)
		if took := time.Since(start); took != 50*time.Millisecond {
			t.Errorf("a request took %s", took)
		}
		time.Sleep(time.Minute)
		_, err := api.LoadBalancer(t.Context(), l.ID)
		must(t, err)
		if counts := cloud.Counts(); counts[simcloud.RouteToken] != 2 || counts["GET loadbalancers/ID"] != 2 || cloud.Requests() != nil {
			t.Errorf("counts %v, requests %v", counts, cloud.Requests())
		}

		cloud.SetHook(func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Delay: simcloud.Forever} })
		if err := setDelay(t.Context(), api, l); err == nil || l.State().Pool().Monitor.Delay != 10 {
			t.Errorf("a hung write gave %v and %s", err, l.State().Pool().Monitor)
		}
	})
}

func TestRegionsAreApart(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{Regions: []string{"east", "west"}})
	l, api := cloud.AddLoadBalancer(simcloud.Spec{Region: "west"}), login(t, cloud, "http://cloud.test", cloud)
	if _, err := api.LoadBalancer(t.Context(), l.ID); cloudapi.Status(err) != http.StatusNotFound {
		t.Errorf("in the east: %v", err)
	}
	api.Endpoint = strings.Replace(api.Endpoint, "east", "west", 1)
	_, err := api.LoadBalancer(t.Context(), l.ID)
	must(t, err)
}

func https(delay, timeout int) *lb.Settings {
	return &lb.Settings{
		Probe:  lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200"},
		Timing: lb.Timing{Delay: delay, Timeout: timeout, MaxRetries: 2, MaxRetriesDown: 2},
	}
}

// The bounds are those measured on HAProxy 2.6.
func TestEjectionTimes(t *testing.T) {
	const never = 120
	for _, test := range []struct {
		monitor     *lb.Settings
		answer      simcloud.Answer
		best, worst int
	}{
		{https(5, 4), simcloud.NotReady, 5, 10},
		{https(5, 4), simcloud.Incompatible, 5, 10},
		{https(5, 4), simcloud.Frozen, 15, 20},
		{nil, simcloud.Refused, 20, 30},
		{nil, simcloud.Dropped, 35, 45},
		{nil, simcloud.Frozen, never, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := simcloud.New(simcloud.Options{}).AddLoadBalancer(simcloud.Spec{Monitor: test.monitor})
			time.Sleep(time.Minute)
			l.SetAnswer(test.answer, 1)
			took := 0
			for ; took < never && l.State().Pool().Members[1].Up; took++ {
				time.Sleep(time.Second)
			}
			if took < test.best || took > test.worst {
				t.Errorf("%s under %v: ejected after %d s, want %d to %d", test.answer, test.monitor, took, test.best, test.worst)
			}
		})
	}
}

func TestStatusTrailsTheDataPlane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := simcloud.New(simcloud.Options{}).AddLoadBalancer(simcloud.Spec{Monitor: https(1, 1)})
		l.SetAnswer(simcloud.NotReady, 0)
		if !slices.Contains([]int{l.Ask("/readyz").Status, l.Ask("/readyz").Status, l.Ask("/readyz").Status}, 500) {
			t.Error("the bad member got no request before its ejection")
		}
		expect := func(after time.Duration, want lb.Health) {
			t.Helper()
			time.Sleep(after)
			if m := l.State().Pool().Members[0]; m.Up || m.Health != want {
				t.Errorf("up %t and %s, want down and %s", m.Up, m.Health, want)
			}
		}
		expect(9*time.Second, lb.Online)
		l.LoseHeartbeats(true)
		expect(time.Minute, lb.Online)
		l.LoseHeartbeats(false)
		expect(10*time.Second, lb.Down)
	})
}
