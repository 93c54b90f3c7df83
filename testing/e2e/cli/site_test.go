//go:build e2e

package cli

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

const (
	capoDefault   = "TCP 10/5/3/5"
	tunedHTTPS    = "HTTPS /readyz 5/4/2/2"
	hardenedHTTPS = "HTTPS /readyz 10/5/3/5"
	tunedOVN      = "TCP 2/1/2/10"

	// Someone else's tags, which every command must leave in place.
	poolTag    = "owner=platform"
	monitorTag = "ticket=42"
)

// site is one cluster: a load balancer as CAPO makes it, its three API servers,
// and a clouds.yaml that reaches Octavia through a tap.
type site struct {
	*lab.LoadBalancer
	t       *testing.T
	lab     *lab.Lab
	servers member.Group
	tap     *tap.Tap
	clouds  string
	// clients make the requests during a step.
	clients traffic.Options
}

func newSite(t *testing.T, l *lab.Lab, spec lab.Spec, mode member.Mode) *site {
	t.Helper()
	s := &site{t: t, lab: l, servers: member.MustStartGroup(t, 3)}
	var err error
	s.tap, err = tap.Start(l.Auth.URL, l.API.Endpoint)
	must(t, err)
	t.Cleanup(s.tap.Close)
	must(t, s.servers.Set(mode))
	monitor := cloudapi.Object{"tags": []string{monitorTag}}
	maps.Copy(monitor, spec.Monitor)
	spec.Members, spec.Tags, spec.Monitor = s.servers.Addresses(), []string{poolTag}, monitor
	s.LoadBalancer = l.MustCreate(t, spec)
	s.clients.Address = s.Address()
	s.clouds = writeFile(t, "clouds.yaml", string(s.tap.Through(l.CloudsYAML(""))))
	if spec.Provider != "ovn" {
		must(t, s.WaitForMembers(t.Context(), 3, "ONLINE"))
	}
	return s
}

func (s *site) command(args ...string) binary.Command {
	return binary.Command{
		Args: append(args, "--os-cloud", lab.Cloud, "--load-balancer", s.ID, "--port", strconv.Itoa(s.Port)),
		Env:  []string{"OS_CLIENT_CONFIG_FILE=" + s.clouds},
	}
}

// run runs a command on the load balancer, and insists on its exit code.
func (s *site) run(code int, args ...string) binary.Result {
	s.t.Helper()
	return s.command(args...).MustRun(s.t, code)
}

// outcome is one entry of what plan, apply and restore print as JSON.
type outcome struct {
	LoadBalancer           struct{ ID string }
	State, Reason, Message string
}

func outcomes(t *testing.T, result binary.Result) []outcome {
	t.Helper()
	var report struct{ Results []outcome }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Results) == 0 {
		t.Fatalf("no results (%v) in %s", err, result)
	}
	return report.Results
}

// apply insists on an exit code, a state and a reason, and returns the message.
func (s *site) apply(code int, stateAndReason string, args ...string) string {
	s.t.Helper()
	result := s.run(code, append([]string{"apply", "-o", "json"}, args...)...)
	got := outcomes(s.t, result)[0]
	if got.State+" "+got.Reason != stateAndReason {
		s.t.Fatalf("apply: want %s, got %s", stateAndReason, result)
	}
	return got.Message
}

// expectMonitor checks the monitor's settings, and that all else is as it was.
func (s *site) expectMonitor(want string) *cloudapi.Monitor {
	s.t.Helper()
	m, err := s.Monitor(s.t.Context())
	must(s.t, err)
	if m.String() != want {
		s.t.Fatalf("monitor: got %s, want %s", m, want)
	}
	name := s.Name + "-" + strconv.Itoa(s.Port)
	if m.Name != name || m.Provisioning != "ACTIVE" || !m.AdminStateUp || !slices.Contains(m.Tags, monitorTag) {
		s.t.Errorf("monitor: got %+v, want it ACTIVE, up, named %s and tagged %s", m.Resource, name, monitorTag)
	}
	if tags := s.poolTags(); !slices.Contains(tags, poolTag) {
		s.t.Errorf("pool tags: %q lack %s", tags, poolTag)
	}
	if members, err := s.lab.API.Members(s.t.Context(), s.PoolID); err != nil || len(members) != len(s.servers) {
		s.t.Errorf("scouts are left among %+v (%v)", members, err)
	}
	return m
}

// accepted returns the writes that Octavia has granted so far.
func (s *site) accepted() (routes []string) {
	for _, r := range s.tap.Requests(func(r tap.Request) bool { return r.IsWrite() && r.Accepted() }) {
		routes = append(routes, r.Route)
	}
	return routes
}

func (s *site) poolTags() []string {
	s.t.Helper()
	pool, err := s.lab.API.Pool(s.t.Context(), s.PoolID)
	must(s.t, err)
	return pool.Tags
}

// expectRestore runs restore, and checks that it leaves no trace of lbhealth.
func (s *site) expectRestore() {
	s.t.Helper()
	s.run(0, "restore")
	if tags := slices.Concat(s.expectMonitor(capoDefault).Tags, s.poolTags()); !slices.Equal(tags, []string{monitorTag, poolTag}) {
		s.t.Errorf("tags after restore: %q", tags)
	}
}

// expectNoWrites checks that Octavia is asked for no change during a step.
func (s *site) expectNoWrites(what string, step func()) {
	s.t.Helper()
	before := len(s.tap.Writes())
	step()
	if writes := s.tap.Writes()[before:]; len(writes) > 0 {
		s.t.Errorf("%s wrote: %q", what, writes)
	}
}

// during returns the requests that clients made during a step.
func (s *site) during(step func()) traffic.Timeline {
	return traffic.During(s.t.Context(), s.clients, step)
}

// expectNoFailures checks that no client's request fails during a step.
func (s *site) expectNoFailures(what string, step func()) {
	s.t.Helper()
	all := s.during(step)
	if failed := all.Failures(); len(all) == 0 || len(failed) > 0 {
		s.t.Errorf("%s failed %d of %d requests: %v", what, len(failed), len(all), failed)
	}
	s.t.Logf("%s: %d of %d requests failed", what, len(all.Failures()), len(all))
}

// expectServing checks that every member is healthy and gets requests.
func (s *site) expectServing() {
	s.t.Helper()
	must(s.t, s.WaitForMembers(s.t.Context(), 3, "ONLINE"))
	for range 2 * len(s.servers) {
		if result := traffic.Once(s.t.Context(), traffic.Options{Address: s.Address()}); result.Failed() {
			s.t.Fatalf("request failed: %s", result)
		}
	}
	for _, server := range s.servers {
		if server.Served() == 0 {
			s.t.Errorf("member %s got no request", server.Address)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
