//go:build e2e

// Package agent_test runs `lbhealth agent` on real sockets, in network namespaces of its own, and with only the
// capability that its pod has. The API server is a stand-in that accepts connections, and etcd's log is a file.
package agent_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const removal = `2026-01-01T00:00:00Z stderr F {"level":"warn","msg":"server error","error":"the member has been permanently removed from the cluster"}` + "\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A node has a control-plane host, another that is wired to it, and the directory of its pods' logs.
type node struct {
	t           *testing.T
	self, other lab.Host
	podLogs     string
}

func newNode(t *testing.T) (n node) {
	var err error
	n.t, n.podLogs = t, t.TempDir()
	n.self, err = lab.NewHost(t.Context(), "192.0.2.1")
	must(t, err)
	n.other, err = lab.NewHost(t.Context(), "192.0.2.2")
	must(t, err)
	must(t, n.self.Configure("link add eth0 up type veth peer name eth0 netns "+n.other.Namespace(), "addr add 192.0.2.1/24 dev eth0", "addr add 2001:db8::1/64 dev eth0 nodad"))
	must(t, n.other.Configure("link set eth0 up", "addr add 192.0.2.2/24 dev eth0", "addr add 2001:db8::2/64 dev eth0 nodad"))
	n.log("0.log", "")
	return n
}

func (n node) log(name, text string) {
	dir := filepath.Join(n.podLogs, "kube-system_etcd-cp1_0123", "etcd")
	must(n.t, os.MkdirAll(dir, 0o750))
	must(n.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// echo serves a port until the test ends.
func (n node) echo(network, address string) {
	var listener net.Listener
	must(n.t, n.self.Inside(func() (err error) {
		listener, err = net.Listen(network, address)
		return err
	}))
	n.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // the client sees how it ends
			}()
		}
	}()
}

func (n node) connect(from lab.Host, address string) net.Conn {
	conn, err := from.DialContext(n.t.Context(), "tcp", address)
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	must(n.t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return conn
}

func (n node) agent(capabilities string, args ...string) (p *binary.Process) {
	program, err := binary.Path()
	must(n.t, err)
	args = append([]string{"--bounding-set=" + capabilities, "--no-new-privs", program, "agent", "--pod-logs", n.podLogs}, args...)
	must(n.t, n.self.Inside(func() (err error) {
		p, err = binary.Command{Path: "setpriv", Args: args}.Start(n.t.Context())
		return err
	}))
	return p
}

func works(conn net.Conn) error {
	if _, err := conn.Write([]byte("?")); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestARemovalResetsOnlyOtherHostsConnectionsToTheServer(t *testing.T) {
	// kube-apiserver listens on both families, unless it is given an address.
	for network, addresses := range map[string][]string{"tcp": {"192.0.2.1:6443", "[2001:db8::1]:6443"}, "tcp4": {"192.0.2.1:6443"}} {
		t.Run(network, func(t *testing.T) {
			n := newNode(t)
			n.echo(network, ":6443")
			n.echo(network, ":2380")
			spared := []net.Conn{n.connect(n.other, "192.0.2.1:2380"), n.connect(n.self, "127.0.0.1:6443")}
			var clients []net.Conn
			for _, address := range addresses {
				clients, spared = append(clients, n.connect(n.other, address)), append(spared, n.connect(n.self, address))
			}
			agent := n.agent("-all,+net_admin")
			must(t, wait.Pace{Pause: 50 * time.Millisecond, Limit: time.Minute}.Until(t.Context(), "the agent to start", func() (bool, error) {
				return strings.Contains(agent.Logs(), "watching") || strings.Contains(agent.Logs(), "Error"), nil
			}))
			for _, conn := range clients {
				must(t, works(conn))
			}

			n.log("0.log", removal)
			expectReset := func(conn net.Conn) {
				if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
					t.Fatalf("the connection to %s: %v; the agent says:\n%s", conn.RemoteAddr(), err, agent.Logs())
				}
			}
			for _, conn := range clients {
				expectReset(conn)
			}
			expectReset(n.connect(n.other, addresses[0])) // one that the load balancer sends back
			for _, conn := range spared {
				must(t, works(conn))
			}

			agent.Kill()
			must(t, works(n.connect(n.other, addresses[0])))
		})
	}
}

func TestAnAgentThatCannotWorkSaysWhy(t *testing.T) {
	n := newNode(t)
	n.echo("tcp", ":6443")
	for mention, agent := range map[string]*binary.Process{
		"NET_ADMIN":                    n.agent("-all"),
		"nothing listens on port 7443": n.agent("-all,+net_admin", "--endpoint=192.0.2.9:7443"),
		"give --endpoint":              n.agent("-all,+net_admin", "--pod-logs", t.TempDir()),
		"read the pods' logs":          n.agent("-all,+net_admin", "--pod-logs", filepath.Join(n.podLogs, "absent")),
	} {
		if result := agent.Wait(); result.Code != 1 || !strings.Contains(result.Stderr, mention) {
			t.Errorf("want %q, got %s", mention, result)
		}
	}
}
