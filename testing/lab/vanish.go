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

// MustVanish drops every packet to and from a loopback HOST:PORT that the test owns, until the test
// ends. It is a stand-in for a host that has lost power: a member's, or an amphora's.
func MustVanish(t testing.TB, address string) {
	t.Helper()
	at, err := netip.ParseAddrPort(address)
	if err != nil || !at.Addr().Is4() || !at.Addr().IsLoopback() {
		t.Fatalf("%q is not a loopback HOST:PORT", address)
	}
	table := fmt.Sprintf("ip lbhealth_test_%d_%s_%d", os.Getpid(), strings.ReplaceAll(at.Addr().String(), ".", "_"), at.Port())
	err = Host{}.Nft(fmt.Sprintf(`table %s {
  chain input {
    type filter hook input priority 0; policy accept;
    ip daddr %s tcp dport %d drop
    ip saddr %[2]s tcp sport %[3]d drop
  }
}`, table, at.Addr(), at.Port()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := (Host{}).Nft("delete table " + table); err != nil {
			t.Error(err)
		}
	})
}
