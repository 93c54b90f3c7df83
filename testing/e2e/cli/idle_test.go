//go:build e2e

package cli

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

func TestIdleTimeoutKeepsAQuietConnectionOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	connect := func() net.Conn {
		conn, err := net.Dial("tcp", s.Address())
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	before := connect()
	config := writeFile(t, "idle.yaml", "defaults: {probe: tcp, idleTimeout: 1h}")
	s.expectNoFailures("apply", func() { s.apply(0, "Tuned InSync", "--config", config) })
	after, deadline := connect(), time.Now().Add(55*time.Second)

	staysOpen := func(conn net.Conn) bool {
		must(t, conn.SetReadDeadline(deadline))
		_, err := conn.Read(make([]byte, 1))
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
	if staysOpen(before) || !staysOpen(after) {
		t.Error("of the quiet connections from before and after the change, only the second should outlast Octavia's 50 s")
	}

	s.expectRestore()
	listeners, err := s.lab.API.Listeners(t.Context(), s.ID)
	must(t, err)
	if l := listeners[0]; l.TimeoutClientData != 50000 || l.TimeoutMemberData != 50000 {
		t.Errorf("after the restore the listener is %+v", l)
	}
}
