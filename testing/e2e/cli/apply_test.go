//go:build e2e

package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
)

// It also shows that the shipped access rules are enough.
func TestAmphoraFromCAPOToHTTPSAndBack(t *testing.T) {
	t.Parallel()
	const otherPort = 9345
	s := newSite(t, lab.MustOpen(t), lab.Spec{AdditionalPorts: []int{otherPort}}, member.Ready)
	s.expectMissingRuleIsNamed()
	s.restrict()

	s.expectNoWrites("plan, observe mode, status or check", func() {
		expectText(t, s.run(2, "plan", "--exit-code").Stdout, capoDefault, tunedHTTPS)
		s.apply(0, "Observing ChangesNeeded", "--config", writeFile(t, "config.yaml", "defaults: {mode: observe}"))
		expectText(t, s.run(0, "status").Stdout, "10/5/3/5")
		expectText(t, s.run(2, "check").Stdout, "MonitorInSync")
	})

	s.expectNoFailures("apply", func() { s.apply(0, "Tuned InSync") })
	monitor := s.expectMonitor(tunedHTTPS)
	config, err := s.HAProxyConfig()
	must(t, err)
	expectText(t, config, "option httpchk GET /readyz", "timeout check 4s", "check-ssl", "inter 5s fall 2 rise 2")
	other, err := s.lab.API.Monitor(t.Context(), s.PoolIDs[otherPort])
	must(t, err)
	if other.String() != capoDefault {
		t.Errorf("the other port's monitor became %s", other)
	}

	s.expectNoWrites("a second apply, plan, status or check", func() {
		s.apply(0, "Tuned InSync")
		s.run(0, "plan", "--exit-code")
		expectText(t, s.run(0, "status").Stdout, "Tuned", "/readyz", "5/4/2/2")
		s.run(0, "check", "--strict")
	})

	s.expectEjection(monitor)
	must(t, s.WaitForMembers(t.Context(), 1, "ERROR"))
	s.run(0, "check") // a minority down must not block the upgrade that would repair it
	expectText(t, s.run(2, "check", "--strict").Stdout, "AllMembersOnline", "control-plane-0")
	must(t, s.servers[0].Set(member.Ready))
	s.run(0, "check", "--strict", "--wait", "--stable-for", "3s", "--timeout", "2m")

	s.expectNoFailures("restore", s.expectRestore)
	s.expectNoWrites("a second restore", s.expectRestore)
}

// expectEjection makes the first member not ready, and holds HAProxy to the prediction.
func (s *site) expectEjection(m *cloudapi.Monitor) {
	s.t.Helper()
	live := lb.Settings{
		Probe:  lb.Probe{Type: lb.ProbeType(m.Type), Path: m.Path, ExpectedCodes: m.ExpectedCodes},
		Timing: lb.Timing{Delay: m.Delay, Timeout: m.Timeout, MaxRetries: m.MaxRetries, MaxRetriesDown: m.MaxRetriesDown},
	}
	predicted := tuning.Predict(lb.Amphora, live, 0).Detect[tuning.Unready]
	const schedulingNoise = 2 * time.Second

	must(s.t, s.servers[0].Set(member.NotReady))
	for broken := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		// Taken before the question, so that a pause in this process cannot fail the test.
		elapsed := time.Since(broken)
		status, err := s.HAProxyStatus()
		must(s.t, err)
		if strings.HasPrefix(status[s.MemberIDs[0]], "DOWN") {
			s.t.Logf("ejected after %s; predicted at most %s", elapsed.Round(100*time.Millisecond), predicted)
			return
		}
		if elapsed > predicted+schedulingNoise {
			s.t.Fatalf("still in rotation after %s; predicted at most %s", elapsed, predicted)
		}
	}
}

func TestOVNStaysOnTCP(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{Provider: "ovn"}, member.Ready)
	original := s.expectMonitor(capoDefault)
	expectNorthbound := func(want string) {
		t.Helper()
		o, err := s.OVNCheck(t.Context())
		must(t, err)
		if got := fmt.Sprintf("TCP %s/%s/%s/%s", o["interval"], o["timeout"], o["failure_count"], o["success_count"]); got != want {
			t.Errorf("northbound database: got %s, want %s", got, want)
		}
	}

	s.expectNoWrites("probe: https", func() {
		result, err := s.command("apply", "--config", writeFile(t, "config.yaml", "defaults: {probe: https}")).Run(t.Context())
		must(t, err)
		if result.Code == 0 {
			t.Errorf("probe: https was not refused: %s", result)
		}
		expectText(t, strings.ToLower(result.Stdout+result.Stderr), "ovn", "https")
	})

	s.apply(0, "Tuned InSync")
	s.expectMonitor(tunedOVN)
	expectNorthbound(tunedOVN)
	s.expectNoWrites("a second apply", func() { s.apply(0, "Tuned InSync") })

	s.expectRestore()
	expectNorthbound(capoDefault)
	if s.expectMonitor(capoDefault).ID != original.ID {
		t.Errorf("the monitor was replaced: %q", s.tap.Writes())
	}
}

// The race that leaves a pool pending cannot be called up at will. This OVN provider
// does the same when a monitor is deleted, as it reports on the wrong one of two pools.
func TestAPoolThatOVNLeftPendingIsReleased(t *testing.T) {
	t.Parallel()
	second, err := lab.FreePort()
	must(t, err)
	s := newSite(t, lab.MustOpen(t), lab.Spec{Provider: "ovn", AdditionalPorts: []int{second}}, member.Ready)
	status := func() string {
		pool, err := s.lab.API.Pool(t.Context(), s.PoolID)
		must(t, err)
		return pool.Provisioning
	}
	for s.Port, s.PoolID = range s.PoolIDs {
		m, err := s.Monitor(t.Context())
		must(t, err)
		must(t, s.lab.API.Change(t.Context(), s.ID, http.MethodDelete, "healthmonitors/"+m.ID, nil, nil))
		if status() != "PENDING_UPDATE" {
			continue
		}
		s.apply(0, "Tuned InSync")
		m, err = s.Monitor(t.Context())
		must(t, err)
		if status() != "ACTIVE" || m.String() != tunedOVN {
			t.Errorf("the pool is %s, with %s", status(), m)
		}
		return
	}
	t.Skip("neither pool was left pending: a report on a member can clear that")
}

func TestForbiddenStaysOnTCP(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Forbidden)
	original := s.expectMonitor(capoDefault)

	s.expectNoFailures("apply", func() {
		expectText(t, s.apply(0, "Fallback AnonymousDenied"), "403", "AuthenticationConfiguration")
	})
	if s.expectMonitor(capoDefault).ID != original.ID {
		t.Errorf("the monitor was replaced: %q", s.tap.Writes())
	}
	s.expectNoWrites("a second apply", func() { s.apply(0, "Fallback AnonymousDenied") })

	// /readyz is now open where clients go, but one member is checked on a port that only accepts connections.
	must(t, s.servers.Set(member.Ready))
	plain := httptest.NewServer(nil)
	defer plain.Close()
	elsewhere := cloudapi.Object{"monitor_address": "127.0.0.1", "monitor_port": plain.Listener.Addr().(*net.TCPAddr).Port}
	must(t, s.lab.API.Change(t.Context(), s.ID, http.MethodPut, "pools/"+s.PoolID+"/members/"+s.MemberIDs[0], cloudapi.Object{"member": elsewhere}, nil))
	s.expectNoWrites("apply with a monitor port", func() { expectText(t, s.apply(0, "Fallback NoScouts"), "monitor_port") })
}

func TestProbeThatFailsInHAProxyCostsNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Incompatible)

	s.expectNoFailures("a wrong probe", func() { expectText(t, s.apply(2, "Fallback TrialFailed"), "scouts") })
	if accepted := s.accepted(); !slices.Equal(accepted, rollback) {
		t.Errorf("wrote %q, want %q", accepted, rollback)
	}
	s.expectMonitor(capoDefault)
	s.expectServing()
	s.expectNoWrites("the next apply", func() { s.apply(2, "Fallback TrialFailed") })

	must(t, s.servers.Set(member.Ready))
	s.apply(0, "Tuned InSync", "--retry")
	s.expectMonitor(tunedHTTPS)
}

// pausingDialer waits a second after it connects, so that HAProxy finds a live member before the client sends anything.
// HAProxy 3.0 can lose a connection that it retries after the client has sent something.
type pausingDialer struct{}

func (pausingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	time.Sleep(time.Second)
	return conn, err
}

func TestOneDeadMemberAndAMonitorInErrorBlockNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	must(t, s.servers[2].Set(member.Stopped))
	// Octavia accepts this delay, and HAProxy does not.
	body := cloudapi.Object{"healthmonitor": cloudapi.Object{"delay": 0}}
	must(t, s.lab.API.Change(t.Context(), s.ID, http.MethodPut, "healthmonitors/"+s.expectMonitor(capoDefault).ID, body, nil))

	if s.lab.LosesRetries() {
		s.clients.From = pausingDialer{}
	}
	s.expectNoFailures("apply", func() { s.apply(0, "Tuned InSync") })
	s.expectMonitor(tunedHTTPS)
}

// The members die too late for Octavia to have noticed, however slow the machine.
func TestMembersThatDieJustBeforeThePreflight(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		dead              int
		sharedCertificate bool
		outcome, monitor  string
		writes            []string
		// memberUpdates keep a dead member out during the swap, and release it whenever the new monitor has judged it.
		memberUpdates int
	}{
		"one, with a shared certificate": {1, true, "Tuned InSync", tunedHTTPS, swap[:len(swap)-1], 2},
		"two":                            {2, false, "Fallback TooFewMembers", capoDefault, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
			if tc.sharedCertificate {
				s.servers.ShareCertificate()
			}
			s.tap.Before(func(r tap.Request) bool {
				if r.Route == "GET quotas/ID" { // a preflight starts with that
					s.servers[:tc.dead].Close()
				}
				return true
			})

			s.apply(0, tc.outcome)
			s.expectMonitor(tc.monitor)
			accepted := s.accepted()
			others := slices.DeleteFunc(slices.Clone(accepted), func(route string) bool { return route == updateMember })
			if !slices.Equal(others, tc.writes) || len(accepted)-len(others) != tc.memberUpdates {
				t.Errorf("wrote %q, want %q and %d updates of a member", accepted, tc.writes, tc.memberUpdates)
			}
		})
	}
}

func TestAllGoesOnPastABlockedLoadBalancer(t *testing.T) {
	t.Parallel()
	project := lab.MustOpen(t).MustProject(t)
	// CAPO gives the clusters a-b/c and a/b-c one name.
	blocked := newSite(t, project.Lab, lab.Spec{Cluster: "a-b/c"}, member.Forbidden)
	good := newSite(t, project.Lab, lab.Spec{Cluster: "a/b-c"}, member.Forbidden)
	tags := []string{poolTag, "lbhealth/v9/from-a-later-release"}
	body := cloudapi.Object{"pool": cloudapi.Object{"tags": tags}}
	must(t, project.API.Change(t.Context(), blocked.ID, http.MethodPut, "pools/"+blocked.PoolID, body, nil))
	run := func(code int, args ...string) binary.Result {
		t.Helper()
		return binary.Command{Args: append(args, "--os-cloud", lab.Cloud), Env: project.Env()}.MustRun(t, code)
	}

	expectText(t, run(1, "apply", "--load-balancer", good.Name).Stderr, blocked.ID, good.ID)

	reasons := map[string]string{}
	for _, o := range outcomes(t, run(2, "apply", "--all", "-o", "json")) {
		reasons[o.LoadBalancer.ID] = o.Reason
	}
	if len(reasons) != 2 || reasons[blocked.ID] != "InvalidConfig" || reasons[good.ID] != "AnonymousDenied" {
		t.Errorf("reasons by id: %v", reasons)
	}
	blocked.expectMonitor(capoDefault)
	good.expectMonitor(capoDefault)
}
