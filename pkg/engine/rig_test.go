package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

const (
	onCAPODefault = "TCP 10/5/3/5"
	onTCP         = "TCP 5/4/2/6"
	onHTTPS       = "HTTPS /readyz 5/4/2/2"
	onScouting    = "HTTPS /readyz 5/4/10/2"
)

var errBadPolicy = errors.New("annotation lbhealth/probe: not a probe")

// rig is a session and the real Octavia client, on the simulated cloud and in simulated time.
type rig struct {
	*testing.T
	cloud    simworld.World
	balancer *simworld.Cluster
	session  *engine.Session
	target   engine.Target
	// mode overrides the policy's, and policyErr breaks the policy.
	mode      lb.Mode
	policyErr error
}

func simulate(t *testing.T, spec simcloud.Spec, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, cloud: simworld.New(simcloud.Options{Latency: 50 * time.Millisecond, ChangeTime: time.Second})}
		r.balancer = r.cloud.AddCluster("demo", spec)
		client, err := r.cloud.Client(octavia.Options{RequestsPerSecond: 100, Transport: r.cloud})
		if err != nil {
			t.Fatal(err)
		}
		r.target = engine.Target{Cloud: client, LoadBalancerID: r.balancer.ID, Policy: r.policy}
		r.restart()
		test(r)
	})
}

func (r *rig) policy(provider string) (lb.Policy, error) {
	if r.policyErr != nil {
		return lb.Policy{}, r.policyErr
	}
	policy, err := config.Default().Policy(config.Selection{Provider: provider})
	policy.DetectionChosen = true // so that TCP gets timings of its own too, and their writes can be told apart
	if r.mode != "" {
		policy.Mode = r.mode
	}
	return policy, err
}

func (r *rig) restart() {
	r.session = &engine.Session{
		Options: rule.Options{Heartbeat: 10 * time.Second, RequalifyAfter: 10 * time.Minute},
		Sample: func(ctx context.Context, _, path string, n int) []lb.Answer {
			return simworld.Sample(ctx, path, n, r.balancer.Ask)
		},
	}
}

func (r *rig) pass() engine.Report { return r.session.Reconcile(r.Context(), r.target, lb.Routine) }

// converge runs passes until there is nothing to wait for.
func (r *rig) converge() engine.Report {
	r.Helper()
	for range 200 {
		o := r.pass()
		if o.State != lb.Progressing {
			return o
		}
		time.Sleep(o.After)
	}
	r.Fatal("the passes never end")
	return engine.Report{}
}

// tune converges on HTTPS, and forgets the requests that it took.
func (r *rig) tune() {
	r.Helper()
	r.expect(r.converge(), lb.Tuned, lb.InSync, onHTTPS)
	r.cloud.ForgetRequests()
}

// forbid makes every member answer 403, and waits for Octavia to show it.
func (r *rig) forbid() {
	r.balancer.SetAnswer(simcloud.Forbidden)
	time.Sleep(30 * time.Second)
}

// testAmphora sends the scout that goes before a session's first swap, and waits for it to pass. The next pass removes it, and swaps.
func (r *rig) testAmphora() {
	r.Helper()
	r.pass()
	r.wrote("scouts")
	time.Sleep(30 * time.Second)
}

// on has the writes that brief describes so meet a fault.
func (r *rig) on(write string, fault func() simcloud.Fault) {
	r.cloud.SetHook(func(request simcloud.Request) simcloud.Fault {
		if request.IsWrite() && brief(request) == write {
			return fault()
		}
		return simcloud.Fault{}
	})
}

func status(code int) func() simcloud.Fault {
	return func() simcloud.Fault { return simcloud.Fault{Status: code} }
}

func brief(r simcloud.Request) string {
	switch {
	case r.Method == http.MethodPost:
		var body struct{ HealthMonitor struct{ Type string } }
		_ = json.Unmarshal([]byte(r.Body), &body) // a bad body shows as a create of no type
		return "create " + body.HealthMonitor.Type
	case r.Route == "PUT pools/ID/members":
		return "scouts"
	case r.Route == "DELETE pools/ID/members/ID":
		return "unscout"
	case r.Method == http.MethodDelete:
		return "delete"
	case strings.Contains(r.Path, "members"):
		return "member"
	case strings.HasPrefix(r.Path, "pools"):
		return "pool"
	case strings.Contains(r.Body, `"admin_state_up":false`):
		return "disable"
	}
	return "update"
}

func (r *rig) expect(o engine.Report, state lb.State, reason lb.Reason, monitor string) {
	r.Helper()
	if got := r.balancer.State().Pool().Monitor.String(); o.State != state || o.Reason != reason || got != monitor {
		r.Fatalf("got %s, %s (%s) with %s; want %s, %s with %s", o.State, o.Reason, o.Message, got, state, reason, monitor)
	}
}

// wrote checks the writes since it was last called.
func (r *rig) wrote(want ...string) {
	r.Helper()
	var got []string
	for _, request := range r.cloud.Writes() {
		got = append(got, brief(request))
	}
	if r.cloud.ForgetRequests(); !slices.Equal(got, want) {
		r.Fatalf("wrote %q, want %q", got, want)
	}
}

func (r *rig) setQuota(monitors int) {
	r.cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.MonitorQuota = monitors })
}

func (r *rig) setMemberQuota(members int) {
	r.cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.MemberQuota = members })
}
