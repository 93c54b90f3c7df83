package simcloud_test

import (
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

func TestServeProbesAndProxies(t *testing.T) {
	spec := simcloud.Spec{Monitor: https(1, 1)}
	var servers member.Group
	for _, mode := range []member.Mode{member.Ready, member.NotReady, member.Unauthorized, member.Frozen, member.Stopped} {
		server, err := member.Start("127.0.0.1:0")
		must(t, err)
		t.Cleanup(server.Close)
		must(t, server.Set(mode))
		servers = append(servers, server)
		spec.Members = append(spec.Members, simcloud.MemberSpec{Address: "127.0.0.1", Port: int(netip.MustParseAddrPort(server.Address).Port())})
	}
	l := simcloud.New(simcloud.Options{}).AddLoadBalancer(spec)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { l.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)

	must(t, cloudapi.Poll(t.Context(), "the bad members' ejection", func() (bool, error) {
		return len(l.State().Pool().InRotation()) == 1, nil
	}))
	for range servers {
		if result := traffic.Once(t.Context(), traffic.Options{Address: listener.Addr().String()}); result.Failed() {
			t.Errorf("request failed: %s", result)
		}
	}
	if got := servers[0].Served(); got != int64(len(servers)) {
		t.Errorf("the ready member served %d of %d requests", got, len(servers))
	}
}
