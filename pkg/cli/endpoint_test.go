package cli

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// hanging is a connection to a server that froze after the handshake.
type hanging struct {
	once   sync.Once
	closed chan struct{}
}

func (h *hanging) Ask(string) lb.Answer {
	<-h.closed
	return lb.ConnectionClosed.Answer()
}

func (h *hanging) Close() { h.once.Do(func() { close(h.closed) }) }

func TestAHangingServerIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := ask(t.Context(), &hanging{closed: make(chan struct{})}); got.Problem != "no answer within 5s" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestStatusNamesMachinesAndMismatches(t *testing.T) {
	v := health.Reading{Cluster: capo.Cluster{Cluster: lb.Cluster{Machines: []lb.Machine{{Name: "machine-a", InfraName: "a"}, {Name: "machine-b", InfraName: "b"}}}}}
	v.Snapshot = lb.Snapshot{LoadBalancer: lb.LoadBalancer{ID: "id", Provisioning: lb.Active}, Pool: lb.Pool{
		Name: "pool", Provisioning: lb.Active, Monitor: &lb.Monitor{Settings: lb.CAPODefault()},
		Members: []lb.Member{
			{ID: "a", Name: "pool-a", Provisioning: lb.Active, Health: lb.Online},
			{ID: "b", Name: "pool-\x1b[2J", Provisioning: lb.Active, Health: lb.Down},
		},
	}}
	var out strings.Builder
	if err := new(statusCommand).examine(t.Context(), reading{Status: health.Describe(v)}).printDetail(&out); err != nil {
		t.Fatal(err)
	}
	for want, count := range map[string]int{"machine-a": 1, "Machine machine-b has no member": 1, "has no Machine": 1, "1 of 2 members are healthy": 1, "\x1b": 0} {
		if got := strings.Count(out.String(), want); got != count {
			t.Errorf("%q is there %d times, want %d:\n%s", want, got, count, &out)
		}
	}
}
