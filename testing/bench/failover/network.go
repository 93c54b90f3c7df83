package main

import (
	"context"
	"fmt"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// network is where the machines, the clients and the controller are.
type network interface {
	// addHost returns a place for the nth machine, and the address for its server.
	addHost(ctx context.Context, n int) (lab.Host, string, error)
	// memberAddress is the machine's address in the pool of the nth contender.
	memberAddress(m *machine, n int) string
	// vanish drops all of a machine's packets.
	vanish(m *machine) (undo func() error, err error)
	// clients returns the host of the clients and the controller.
	clients() lab.Host
	// expose lets the clients' host reach a loopback address of ours, and fetch does the reverse.
	expose(address string) error
	fetch(address string) error
	close()
}

// loopback is the network for amphora, whose HAProxy runs on this machine.
type loopback struct{}

func (loopback) addHost(_ context.Context, n int) (lab.Host, string, error) {
	address, err := kube.FreeAddress(fmt.Sprintf("127.0.0.%d", 70+n%30))
	return lab.Host{}, address, err
}

func (loopback) memberAddress(m *machine, _ int) string { return m.Address }
func (loopback) clients() lab.Host                      { return lab.Host{} }
func (loopback) expose(string) error                    { return nil }
func (loopback) fetch(string) error                     { return nil }
func (loopback) close()                                 {}

func (loopback) vanish(m *machine) (func() error, error) { return lab.Vanish(m.Address) }

// routed is the network for OVN: each machine is a host behind its data plane, and so are the clients.
type routed struct {
	*lab.Routed
	links []*link
}

// OVN probes an address and port once, however many pools have it. So each contender
// has a port of its own from firstMemberPort on, which the host redirects to its server.
const serverPort, firstMemberPort = 6443, 7000

func (r *routed) addHost(ctx context.Context, _ int) (lab.Host, string, error) {
	more, err := r.Route(ctx, 1)
	if err != nil {
		return lab.Host{}, "", err
	}
	host := more.Hosts[0]
	return host, fmt.Sprint(host.IP, ":", serverPort), host.Nft(fmt.Sprintf(`table ip members {
  chain prerouting { type nat hook prerouting priority dstnat; tcp dport %d-%d redirect to %d; }
}`, firstMemberPort, firstMemberPort+99, serverPort))
}

func (*routed) memberAddress(m *machine, n int) string {
	return fmt.Sprint(m.host.IP, ":", firstMemberPort+n)
}

func (*routed) vanish(m *machine) (func() error, error) { return m.host.Isolate("0.0.0.0/0") }

func (r *routed) clients() lab.Host { return r.Hosts[0] }

func (r *routed) expose(address string) error {
	return r.add(&link{address: address, target: address, near: r.clients()})
}

func (r *routed) fetch(address string) error {
	return r.add(&link{address: address, target: address, far: r.clients()})
}

func (r *routed) add(l *link) error {
	err := l.connect()
	if err == nil {
		r.links = append(r.links, l)
	}
	return err
}

func (r *routed) close() {
	for _, l := range r.links {
		l.cut()
	}
}
