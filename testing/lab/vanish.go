package lab

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
)

// ConnectTimeout is how long HAProxy waits for a vanished member before it tries another. It is Octavia's default.
const ConnectTimeout = 5 * time.Second

// Vanish drops every packet to and from a loopback HOST:PORT that the caller owns, until undo is
// called. It is a stand-in for a host that has lost power: a member's, or an amphora's.
func Vanish(address string) (undo func() error, err error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil || !at.Addr().Is4() || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback HOST:PORT", address)
	}
	table := fmt.Sprintf("ip lbhealth_test_%d_%s_%d", os.Getpid(), strings.ReplaceAll(at.Addr().String(), ".", "_"), at.Port())
	err = Host{}.Nft(fmt.Sprintf(`table %s {
  chain input {
    type filter hook input priority 0; policy accept;
    ip daddr %s tcp dport %d drop
    ip saddr %[2]s tcp sport %[3]d drop
  }
}`, table, at.Addr(), at.Port()))
	return func() error { return Host{}.Nft("delete table " + table) }, err
}

// MustVanish is Vanish until the test ends.
func MustVanish(t testing.TB, address string) {
	t.Helper()
	undo, err := Vanish(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := undo(); err != nil {
			t.Error(err)
		}
	})
}
