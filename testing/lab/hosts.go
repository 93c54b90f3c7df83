package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Routed is the lab as its routed subnet sees it. An OVN load balancer that is
// created through it carries real traffic between hosts, and probes its members.
type Routed struct {
	*Lab
	Hosts []Host
}

// Host is a network namespace on the routed subnet, and a stand-in for a VM. It lasts
// as long as the lab. The zero Host is the caller's own network.
type Host struct {
	IP string
	// namespace is the path of its network namespace.
	namespace string
}

// Route plugs n new hosts into OVN's data plane, which the lab's first call starts.
func (l *Lab) Route(ctx context.Context, n int) (*Routed, error) {
	r := &Routed{Lab: new(*l)}
	if err := l.inTurn(func() error { return r.plug(ctx, n) }); err != nil {
		return nil, fmt.Errorf("plug in %d hosts: %w", n, err)
	}
	return r, nil
}

// MustRoute is Route for a test.
func (l *Lab) MustRoute(t testing.TB, n int) *Routed {
	t.Helper()
	r, err := l.Route(t.Context(), n)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *Routed) plug(ctx context.Context, n int) error {
	taken, err := filepath.Glob(filepath.Join(r.Dir, "pids", "host-*"))
	if err != nil {
		return err
	}
	var addresses []string
	for i := range n {
		addresses = append(addresses, fmt.Sprint("198.18.0.", 10+len(taken)+i))
	}
	if err := r.script(ctx, append([]string{"hosts", r.Dir}, addresses...)...); err != nil {
		return err
	}
	for _, ip := range addresses {
		pid, err := r.pid("host-" + ip)
		if err != nil {
			return err
		}
		r.Hosts = append(r.Hosts, Host{IP: ip, namespace: "/proc/" + pid + "/ns/net"})
	}
	ids, err := os.ReadFile(filepath.Join(r.Dir, "routed.json"))
	if err != nil {
		return err
	}
	return json.Unmarshal(ids, &r.facts)
}

// script runs openstack-lab among the files that the lab runs in, which may be another Debian's.
func (l *Lab) script(ctx context.Context, args ...string) error {
	pid, err := l.pid("ovn-northd")
	if err != nil {
		return err
	}
	argv := append([]string{"--target", pid, "--mount", "--root", "--wd", l.facts.Script}, args...)
	if out, err := exec.CommandContext(ctx, "nsenter", argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("openstack-lab %s: %w: %s", args[0], err, out)
	}
	return nil
}

// pid returns the id of one of the lab's processes.
func (l *Lab) pid(name string) (string, error) {
	record, err := os.ReadFile(filepath.Join(l.Dir, "pids", name))
	pid, _, _ := strings.Cut(string(record), " ")
	return pid, err
}

// Inside runs f on the host. A socket that f itself opens stays there, whichever goroutine
// uses it later, and so does a process that it starts.
func (h Host) Inside(f func() error) error {
	if h.namespace == "" {
		return f()
	}
	return h.visit(f)
}

// DialContext connects from the host to an IP:PORT.
func (h Host) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Inside(func() (err error) {
		conn, err = (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Nft runs an nftables script on the host.
func (h Host) Nft(script string) error {
	cmd := exec.Command("nft", "-f", "-")
	cmd.Stdin = strings.NewReader(script + "\n")
	return h.Inside(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("nft: %w: %s", err, out)
		}
		return nil
	})
}

// Isolate drops the packets between the host and an address or a prefix. If that leaves out OVN's probes, it is
// a stand-in for a dead hypervisor: the lab has one chassis, and the real one's member also stays online.
func (h Host) Isolate(from string) (undo func() error, err error) {
	if h.namespace == "" {
		return nil, errors.New("only one of the lab's hosts can be isolated")
	}
	err = h.Nft(fmt.Sprintf(`table ip isolation {
  chain input { type filter hook input priority 0; iifname eth0 ip saddr %s drop; }
  chain output { type filter hook output priority 0; oifname eth0 ip daddr %[1]s drop; }
}`, from))
	return func() error { return h.Nft("delete table ip isolation") }, err
}

// MustRelay returns a loopback address whose connections the host passes on to IP:PORT, until the test ends.
// Where the host's own connection is refused or times out, the caller's is accepted and then closed.
func (h Host) MustRelay(t testing.TB, address string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { h.relay(t.Context(), client, address) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func (h Host) relay(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := h.DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	// The end of either direction ends both.
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	pass := func(to, from net.Conn) {
		defer ended()
		_, _ = io.Copy(to, from) // the client sees any error as a closed connection
	}
	go pass(server, client)
	go pass(client, server)
	<-ctx.Done()
}
