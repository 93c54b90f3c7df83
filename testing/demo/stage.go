package main

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// stage is the simulated cloud, with one cluster's load balancer and API servers.
type stage struct {
	servers         member.Group
	balancer        *simcloud.LoadBalancer
	endpoint        string
	dir, cloudsFile string
	cleanups        []func()
}

func newStage(ctx context.Context) (*stage, error) {
	s := &stage{}
	if err := s.build(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) build(ctx context.Context) error {
	spec := simcloud.Spec{Name: "demo"}
	for i := range 3 {
		// The one loopback address that every system has.
		server, err := member.Start("127.0.0.1:0")
		if err != nil {
			return err
		}
		s.servers, s.cleanups = append(s.servers, server), append(s.cleanups, server.Close)
		node := fmt.Sprintf("demo-control-plane-%d", i)
		if err := server.Identify(node); err != nil {
			return err
		}
		address := netip.MustParseAddrPort(server.Address)
		spec.Members = append(spec.Members, simcloud.MemberSpec{Machine: node, Address: address.Addr().String(), Port: int(address.Port())})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.endpoint, spec.Port = listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port

	cloud := simcloud.New(simcloud.Options{Heartbeat: heartbeat, ChangeTime: changeTime, NoRecording: true})
	s.balancer = cloud.AddLoadBalancer(spec)
	ctx, stopServing := context.WithCancel(ctx)
	go s.balancer.Serve(ctx, listener)
	api := httptest.NewServer(cloud)
	s.cleanups = append(s.cleanups, stopServing, api.Close)

	if s.dir, err = os.MkdirTemp("", "lbhealth-demo"); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { os.RemoveAll(s.dir) })
	s.cloudsFile, err = s.writeFile("clouds.yaml", cloud.CloudsYAML(api.URL, simcloud.DefaultProject))
	return err
}

func (s *stage) writeFile(name string, text []byte) (path string, err error) {
	path = filepath.Join(s.dir, name)
	return path, os.WriteFile(path, text, 0o600)
}

func (s *stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *stage) command(args ...string) binary.Command {
	return binary.Command{
		Args: append(args, "--os-cloud", "sim", "--load-balancer", "demo", "--heartbeat", heartbeat.String()),
		Env:  []string{"OS_CLIENT_CONFIG_FILE=" + s.cloudsFile},
	}
}

func (s *stage) startTraffic(ctx context.Context) *traffic.Stream {
	return traffic.Start(ctx, traffic.Options{Address: s.endpoint, Rate: requestRate})
}
