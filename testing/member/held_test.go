package member_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/member"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *member.Server {
	t.Helper()
	server, err := member.Start("127.0.0.1:0")
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func dial(t *testing.T, server *member.Server) probe.Dialled {
	t.Helper()
	dialled := probe.Dial(t.Context(), server.Address, 3*time.Second)
	if dialled.Held == nil {
		t.Fatal(dialled.Failure.Problem)
	}
	t.Cleanup(dialled.Held.Close)
	return dialled
}

func TestOnlyAnIdentifiedServerNamesItsNode(t *testing.T) {
	server := start(t)
	if c := dial(t, server).Certificate; len(c.Addresses) > 0 || !slices.Equal(c.Names, []string{"kubernetes"}) {
		t.Errorf("at first the certificate is %+v, want one that names no node", c)
	}
	must(t, server.Identify("node-a"))
	if c := dial(t, server).Certificate; !slices.Equal(c.Addresses, []string{"127.0.0.1"}) || !slices.Contains(c.Names, "node-a") {
		t.Errorf("the certificate is %+v, want it to name 127.0.0.1 and node-a", c)
	}
}

func TestAnOpenConnectionFollowsTheMode(t *testing.T) {
	server := start(t)
	held := dial(t, server).Held
	for mode, status := range map[member.Mode]int{member.Ready: 200, member.NotReady: 500, member.Unauthorized: 401} {
		must(t, server.Set(mode))
		if got := held.Ask("/readyz"); got.Status != status {
			t.Errorf("%s: got %+v, want status %d", mode, got, status)
		}
	}

	must(t, server.Set(member.Frozen))
	answers := make(chan lb.Answer, 1)
	go func() { answers <- held.Ask("/readyz") }()
	select {
	case got := <-answers:
		t.Fatalf("a frozen server answered %+v", got)
	case <-time.After(100 * time.Millisecond):
	}
	must(t, server.Set(member.Ready))
	if got := <-answers; got.Status != 200 {
		t.Errorf("after the thaw: got %+v, want status 200", got)
	}

	server.Close()
	if got := held.Ask("/readyz"); got.Status != 0 {
		t.Errorf("a stopped server answered %+v", got)
	}
}
