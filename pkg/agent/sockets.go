package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/mdlayher/netlink"
)

// This file speaks sock_diag(7), as `ss --kill` does. The numbers are Linux's, whatever the platform that builds this.
const (
	netlinkSockDiag       = 4
	listSockets, destroy  = 20, 21
	ipv4, ipv6, tcp       = 2, 10, 6
	established, listener = 1 << 1, 1 << 10
)

// socketID is struct inet_diag_sockid. Its cookie keeps a later socket with the same addresses from being taken for this one.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// request is struct inet_diag_req_v2.
type request struct {
	Family, Protocol uint8
	_                [2]uint8
	States           uint32
	ID               socketID
}

// socket is the start of struct inet_diag_msg.
type socket struct {
	Family uint8
	_      [3]uint8
	ID     socketID
}

// address unmaps an IPv4 client of a server that listens on both families, as kube-apiserver does.
func (s socket) address(raw [16]byte) netip.Addr {
	if s.Family == ipv4 {
		return netip.AddrFrom4([4]byte(raw[:4]))
	}
	return netip.AddrFrom16(raw).Unmap()
}

// fromOtherHost spares the node's own programs, which would only come back to the same server.
func (s socket) fromOtherHost() bool {
	remote := s.address(s.ID.Remote)
	return !remote.IsLoopback() && remote != s.address(s.ID.Local)
}

// resetConnections resets those that other hosts hold to a port, and returns their number.
func resetConnections(port uint16) (int, error) { return resetMatching(port, socket.fromOtherHost) }

func resetMatching(port uint16, matches func(socket) bool) (n int, err error) {
	sockets, err := list(port, established)
	for _, s := range sockets {
		if !matches(s) {
			continue
		}
		_, err := execute(destroy, netlink.Acknowledge, request{Family: s.Family, Protocol: tcp, ID: s.ID})
		switch {
		case err == nil:
			n++
		case !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ESTALE): // these two: it has closed meanwhile
			return n, fmt.Errorf("reset a connection: %w", err)
		}
	}
	return n, err
}

func isListening(port uint16) (bool, error) {
	sockets, err := list(port, listener)
	return len(sockets) > 0, err
}

// list returns the TCP sockets with this local port. The kernel does the filtering.
func list(port uint16, states uint32) (sockets []socket, err error) {
	for _, family := range []uint8{ipv4, ipv6} {
		r := request{Family: family, Protocol: tcp, States: states}
		binary.BigEndian.PutUint16(r.ID.LocalPort[:], port)
		replies, err := execute(listSockets, netlink.Dump, r)
		if err != nil {
			return nil, fmt.Errorf("list the node's sockets, which needs CONFIG_INET_DIAG in its kernel: %w", err)
		}
		for _, reply := range replies {
			var s socket
			if _, err := binary.Decode(reply.Data, binary.NativeEndian, &s); err == nil && s.ID.LocalPort == r.ID.LocalPort {
				sockets = append(sockets, s)
			}
		}
	}
	return sockets, nil
}

func execute(kind netlink.HeaderType, flags netlink.HeaderFlags, r request) ([]netlink.Message, error) {
	conn, err := netlink.Dial(netlinkSockDiag, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	data, _ := binary.Append(nil, binary.NativeEndian, r) // it has a fixed size
	return conn.Execute(netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request | flags}, Data: data})
}

// checkReset resets a connection of our own, so that a node where that cannot be done is found out before an upgrade.
func checkReset() error {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := net.DialTCP("tcp", nil, server.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	defer client.Close()
	accepted, err := server.Accept()
	if err != nil {
		return err
	}
	defer accepted.Close()
	n, err := resetMatching(server.Addr().(*net.TCPAddr).AddrPort().Port(), func(socket) bool { return true })
	return explainReset(n, err)
}

func explainReset(n int, err error) error {
	switch {
	case errors.Is(err, syscall.EOPNOTSUPP):
		return errors.New("this node's kernel cannot reset connections; use an image whose kernel has CONFIG_INET_DIAG_DESTROY")
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		return errors.New("the agent may not reset connections; it must run as user 0, with the capability NET_ADMIN")
	case err == nil && n == 0:
		return errors.New("this node's kernel does not list TCP connections; use an image whose kernel has CONFIG_INET_TCP_DIAG")
	}
	return err
}
