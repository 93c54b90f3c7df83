//go:build e2e

package controller_test

import (
	"cmp"
	"context"
	"flag"
	"net"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/tap"
)

var labOnly = flag.Bool("lab-only", false, "use the lab also for the tests that use the simulated cloud by default")

// A site is a load balancer, and the way to its cloud.
type site struct {
	api        *cloudapi.Client
	auth       cloudapi.Auth
	cloudsYAML []byte
	cloudName  string

	id, name, poolID, vip string
	ports                 []int
	// real is nil in the simulated cloud.
	real *lab.LoadBalancer
}

func (s site) address() string { return net.JoinHostPort(s.vip, strconv.Itoa(s.ports[0])) }

func (s site) tap(t *testing.T) *tap.Tap {
	t.Helper()
	tapped, err := tap.Start(s.auth.URL, s.api.Endpoint)
	must(t, err)
	t.Cleanup(tapped.Close)
	return tapped
}

// A placement says what load balancer a test needs, and where.
type placement struct {
	// simulated is for a test whose subject is Kubernetes or the process rather than
	// Octavia. The lab is too slow to give every test a load balancer.
	simulated bool
	// tuned spares a test the conversion, where that is not its subject.
	tuned           bool
	provider        string
	additionalPorts []int
}

func (p placement) create(t *testing.T, cluster string, machines []string, servers member.Group) site {
	t.Helper()
	if p.simulated && !*labOnly {
		return p.simulate(t, cluster, machines, servers)
	}
	l := enterLab(t)
	// A controller lists its project at every poll, at a cost to Octavia for each load
	// balancer in it. OVN's members need Neutron ports, which only the lab's own project has.
	if p.provider != "ovn" {
		l = l.MustProject(t).Lab
	}
	spec := lab.Spec{Cluster: cluster, Provider: p.provider, AdditionalPorts: p.additionalPorts, Machines: machines, Members: servers.Addresses()}
	if p.tuned {
		spec.Monitor = cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "expected_codes": defaultCodes, "delay": 5, "timeout": 4, "max_retries": 2, "max_retries_down": 2}
	}
	b := l.MustCreate(t, spec)
	return site{
		api: l.API, auth: l.Auth, cloudsYAML: l.CloudsYAML(""), cloudName: lab.Cloud,
		id: b.ID, name: b.Name, poolID: b.PoolID, vip: b.VIP, ports: append([]int{b.Port}, p.additionalPorts...), real: b,
	}
}

func (p placement) simulate(t *testing.T, cluster string, machines []string, servers member.Group) site {
	t.Helper()
	cloud := simcloud.New(simcloud.Options{ChangeTime: 500 * time.Millisecond, Heartbeat: 2 * time.Second, NoRecording: true})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	spec := simcloud.Spec{Cluster: cluster, Provider: cmp.Or(p.provider, "amphora"), Port: listener.Addr().(*net.TCPAddr).Port, AdditionalPorts: p.additionalPorts}
	for i, address := range servers.Addresses() {
		at := netip.MustParseAddrPort(address)
		spec.Members = append(spec.Members, simcloud.MemberSpec{Machine: machines[i], Address: at.Addr().String(), Port: int(at.Port())})
	}
	if p.tuned {
		spec.Monitor = &lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: defaultCodes}, Timing: tuned}
	}
	b := cloud.AddLoadBalancer(spec)
	go b.Serve(t.Context(), listener)

	s := site{
		cloudsYAML: cloud.CloudsYAML(server.URL, simcloud.DefaultProject), cloudName: "sim",
		id: b.ID, name: b.Name, poolID: b.PoolID, vip: b.VIP, ports: append([]int{b.Port}, p.additionalPorts...),
	}
	s.auth, err = cloudapi.ReadAuth(s.cloudsYAML, s.cloudName)
	must(t, err)
	s.api, err = cloudapi.Login(t.Context(), s.auth, nil)
	must(t, err)
	return s
}

var (
	openLab = sync.OnceValues(func() (*lab.Lab, error) { return lab.Open(context.Background()) })
	// seats bound the tests that use the lab at once. Its Octavia is one Python
	// process, and with more its replies come later than lbhealth will wait.
	seats  = make(chan struct{}, 7)
	seated sync.Map
)

// enterLab waits for a seat, which the test keeps until it ends.
func enterLab(t *testing.T) *lab.Lab {
	t.Helper()
	if _, has := seated.LoadOrStore(t, true); !has {
		seats <- struct{}{}
		t.Cleanup(func() { <-seats })
	}
	l, err := openLab()
	must(t, err)
	return l
}
