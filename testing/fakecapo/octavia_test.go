package fakecapo_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestReconcile(t *testing.T) {
	tuned := lb.Settings{
		Probe:  lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200"},
		Timing: lb.Timing{Delay: 5, Timeout: 5, MaxRetries: 2, MaxRetriesDown: 3},
	}
	for name, tc := range map[string]struct {
		edit   func(*simcloud.Pool)
		block  *lb.Timing
		want   string
		writes int
		body   string
		status int
	}{
		"create-only leaves a monitor alone": {want: "HTTPS /readyz 5/5/3/2"},
		"a matching block needs no write":    {block: &tuned.Timing, want: "HTTPS /readyz 5/5/3/2"},
		"an empty block reverts the numbers that differ, on every port": {
			block: &lb.Timing{}, want: "HTTPS /readyz 10/5/3/5", writes: 2, body: `{"healthmonitor":{"delay":10,"max_retries":5}}`,
		},
		"create-only fills a gap with the defaults": {
			edit: func(p *simcloud.Pool) { p.Monitor = nil }, want: "TCP 10/5/3/5", writes: 1,
		},
		"reverting fills a gap from the block": {
			edit: func(p *simcloud.Pool) { p.Monitor = nil }, block: &tuned.Timing, want: "TCP 5/5/3/2", writes: 1,
		},
		"a renamed monitor fails the pass before the next port": {
			edit: func(p *simcloud.Pool) { p.Monitor.Name = "other" }, block: &lb.Timing{},
			want: "HTTPS /readyz 5/5/3/2", writes: 1, status: http.StatusConflict,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := simcloud.New(simcloud.Options{})
			balancer := cloud.AddLoadBalancer(simcloud.Spec{Monitor: &tuned, AdditionalPorts: []int{9345}})
			if tc.edit != nil {
				balancer.Edit(func(s *simcloud.State) { tc.edit(s.Pool()) })
			}
			auth, err := cloudapi.ReadAuth(cloud.CloudsYAML("http://sim.test", simcloud.DefaultProject), "sim")
			if err != nil {
				t.Fatal(err)
			}
			api, err := cloudapi.Login(t.Context(), auth, cloud)
			if err != nil {
				t.Fatal(err)
			}
			r := &fakecapo.Reconciler{API: api, Name: balancer.Name, Ports: []int{balancer.Port, 9345}}

			err = r.Reconcile(t.Context(), tc.block)

			if cloudapi.Status(err) != tc.status || err != nil && tc.status == 0 {
				t.Errorf("got %v, want status %d", err, tc.status)
			}
			if got := balancer.State().Pool().Monitor.String(); got != tc.want {
				t.Errorf("the monitor is %s, want %s", got, tc.want)
			}
			writes := cloud.Writes()
			if len(writes) != tc.writes || r.Writes() != tc.writes {
				t.Fatalf("made %d writes and counted %d, want %d", len(writes), r.Writes(), tc.writes)
			}
			if tc.body != "" && strings.TrimSpace(writes[0].Body) != tc.body {
				t.Errorf("sent %s, want %s", writes[0].Body, tc.body)
			}
		})
	}
}
