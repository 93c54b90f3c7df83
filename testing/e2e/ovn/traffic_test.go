//go:build e2e

// Package ovn_test runs the real binary against the real Octavia and OVN, with
// traffic through OVN's data plane. The members are stand-ins for API servers.
package ovn_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// site is an OVN load balancer as CAPO makes it, with a server on each of three hosts and clients on a fourth.
type site struct {
	*lab.LoadBalancer
	t       *testing.T
	lab     *lab.Routed
	servers member.Group
	// endpoint is a loopback address that leads to the load balancer.
	endpoint string
}

// newSite is for a test that runs beside others.
func newSite(t *testing.T, spec lab.Spec) *site {
	t.Parallel()
	return makeSite(t, spec)
}

func makeSite(t *testing.T, spec lab.Spec) *site {
	s := &site{t: t, lab: lab.MustOpen(t).MustRoute(t, 4)}
	for i, host := range s.lab.Hosts[:3] {
		spec.Machines = append(spec.Machines, fmt.Sprint("m", i))
		must(t, host.Inside(func() error {
			server, err := member.Start(host.IP + ":6443")
			if err == nil {
				s.servers = append(s.servers, server)
				t.Cleanup(server.Close)
			}
			return err
		}))
		must(t, s.servers[i].Identify(spec.Machines[i]))
	}
	spec.Provider, spec.Port, spec.Members = "ovn", 6443, s.servers.Addresses()
	// Like its hosts, it stays until the lab is down. Deleting it could stall the provider's agent for every test; see the lab's README.
	var err error
	s.LoadBalancer, err = s.lab.Create(t.Context(), spec)
	must(t, err)
	s.endpoint = s.lab.Hosts[3].MustRelay(t, s.Address())
	// OVN can lose a subnet's first probes and eject every member, which is not lbhealth's doing. See the lab's README.
	must(t, s.lab.WaitForOVNProbes(t.Context(), s.lab.Hosts[:3]...))
	for i := range s.servers {
		s.awaitRequestAt(i)
	}
	return s
}

func (s *site) command(name string, flags ...string) binary.Command {
	args := []string{name, "--os-cloud", lab.Cloud, "--load-balancer", s.ID, "--port", strconv.Itoa(s.Port), "--endpoint", s.endpoint}
	return binary.Command{Args: append(args, flags...), Env: s.lab.Env()}
}

func (s *site) set(i int, mode member.Mode) {
	s.t.Helper()
	must(s.t, s.lab.Hosts[i].Inside(func() error { return s.servers[i].Set(mode) }))
}

// awaitRequestAt sends requests until one reaches the server.
func (s *site) awaitRequestAt(i int) {
	s.t.Helper()
	before := s.servers[i].Served()
	must(s.t, cloudapi.Poll(s.t.Context(), fmt.Sprint("a request to reach ", s.servers[i].Address), func() (bool, error) {
		traffic.Once(s.t.Context(), traffic.Options{Address: s.endpoint})
		return s.servers[i].Served() > before, nil
	}))
}

// under returns the requests that were made during a step.
func (s *site) under(step func(*traffic.Stream)) traffic.Timeline {
	stream := traffic.Start(s.t.Context(), traffic.Options{Address: s.endpoint})
	defer stream.Stop()
	step(stream)
	return stream.Stop()
}

// untilServing waits for so many good requests in a row that no member in rotation can be failing.
func (s *site) untilServing(stream *traffic.Stream) {
	s.t.Helper()
	const run = 40 // a member with a third of the traffic is missed once in ten million
	before := len(stream.Timeline())
	must(s.t, cloudapi.Poll(s.t.Context(), "requests to stop failing", func() (bool, error) {
		all := stream.Timeline()
		return len(all) >= before+run && !slices.ContainsFunc(all[len(all)-run:], traffic.Result.Failed), nil
	}))
}

func (s *site) expectNoFailures(command string) {
	s.t.Helper()
	all := s.under(func(stream *traffic.Stream) {
		s.command(command).MustRun(s.t, 0)
		s.untilServing(stream)
	})
	if failed := all.Failures(); len(failed) > 0 {
		s.t.Errorf("%s failed %d of %d requests: %v", command, len(failed), len(all), failed)
	}
}

func TestOurTimingsEjectAClosedPort(t *testing.T) {
	s := newSite(t, lab.Spec{})
	s.expectNoFailures("apply")

	closed := time.Now()
	s.set(0, member.Stopped)
	failed := s.under(s.untilServing).Failures()
	// OVN tries no other member, so requests fail until the ejection.
	if len(failed) == 0 {
		t.Fatal("no request reached the closed port")
	}
	// CAPO's monitor needs three probes, 10 s apart.
	ejected := failed[len(failed)-1].Start.Sub(closed)
	if ejected >= 20*time.Second {
		t.Errorf("requests failed for %s, as they would under CAPO's timings", ejected)
	}
	t.Logf("%d requests failed in %s", len(failed), ejected.Round(100*time.Millisecond))
	must(t, s.WaitForMembers(t.Context(), 1, "ERROR"))

	s.set(0, member.Ready)
	s.awaitRequestAt(0)
	s.expectNoFailures("restore")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
