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
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Routed is the lab as its routed subnet sees it. An OVN load balancer that is
// created through it carries real traffic between hosts, and probes its members.
type Routed struct {
	*Lab
	Hosts []Host
}

// Host is a network namespace on the routed subnet, and a stand-in for a VM. It lasts as long as the lab.
type Host struct {
	IP string
	// namespace is the path of its network namespace.
	namespace string
}

// MustRoute plugs n new hosts into OVN's data plane, which the lab's first call starts.
func (l *Lab) MustRoute(t testing.TB, n int) *Routed {
	t.Helper()
	r := &Routed{Lab: new(*l)}
	if err := l.inTurn(func() error { return r.plug(t.Context(), n) }); err != nil {
		t.Fatalf("plug in %d hosts: %v", n, err)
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

// Inside runs f on the host. A socket that f itself opens stays there, whichever goroutine uses it later.
func (h Host) Inside(f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	err = h.enter()
	if err == nil {
		err = f()
	}
	if stuck := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); stuck != nil {
		// The thread stays locked, so that no other goroutine runs on the host.
		return errors.Join(err, fmt.Errorf("leave host %s: %w", h.IP, stuck))
	}
	runtime.UnlockOSThread()
	return err
}

func (h Host) enter() error {
	namespace, err := os.Open(h.namespace)
	if err == nil {
		defer namespace.Close()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		return fmt.Errorf("enter host %s: %w", h.IP, err)
	}
	return nil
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
	var server net.Conn
	err := h.Inside(func() (err error) {
		server, err = (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp", address)
		return err
	})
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
