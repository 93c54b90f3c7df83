package member_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

func TestModes(t *testing.T) {
	server, err := member.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, test := range []struct {
		mode   member.Mode
		readyz lb.Answer
		client int
	}{
		{member.NotReady, lb.Answer{Status: 500, Checks: "etcd, etcd-readiness"}, 500},
		{member.ShuttingDown, lb.Answer{Status: 500, ShuttingDown: true, Checks: "shutdown"}, 200},
		{member.LostKMS, lb.Answer{Status: 500, Checks: "kms-providers"}, 200},
		{member.Unauthorized, lb.Answer{Status: 401}, 200},
		{member.Forbidden, lb.Answer{Status: 403}, 200},
		{member.Incompatible, lb.Answer{Status: 200}, 200},
		{member.Stopped, lb.Answer{}, 0},
		{member.Ready, lb.Answer{Status: 200}, 200},
	} {
		if err := server.Set(test.mode); err != nil {
			t.Fatal(err)
		}
		readyz := probe.Sample(t.Context(), server.Address, "/readyz", 1)[0]
		readyz.Problem, readyz.Server, readyz.Names = "", "", ""
		client := traffic.Once(t.Context(), traffic.Options{Address: server.Address})
		if readyz != test.readyz || client.Status != test.client {
			t.Errorf("%s: /readyz gave %+v and a client got %s; want %+v and %d", test.mode, readyz, client, test.readyz, test.client)
		}
	}

	if err := server.Set(member.Frozen); err != nil {
		t.Fatal(err)
	}
	requests := traffic.Start(t.Context(), traffic.Options{Address: server.Address, Timeout: 100 * time.Millisecond})
	for len(requests.Timeline()) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	if all := requests.Stop(); len(all.Failures()) != len(all) {
		t.Errorf("a frozen server answered: %v", all)
	}
}
