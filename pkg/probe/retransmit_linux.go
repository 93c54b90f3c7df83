package probe

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tcpRTOMaxMS is the socket option TCP_RTO_MAX_MS, of Linux 6.15.
	tcpRTOMaxMS         = 44
	longestRetransmitIn = 3 * time.Second
)

// retransmitOften lets a held connection notice soon that a vanished server is back. OVN is no
// proxy, so our own kernel repeats the lost request, by default up to two minutes apart.
func retransmitOften(conn net.Conn) {
	direct, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	raw, err := direct.SyscallConn()
	if err != nil {
		return
	}
	// An older kernel refuses the first option, and keeps its default.
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, tcpRTOMaxMS, int(longestRetransmitIn.Milliseconds()))
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(patience.Milliseconds()))
	})
}
