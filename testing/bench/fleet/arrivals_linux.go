package main

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// lastReceived returns when data last came in on the connection, to a tick of the kernel's clock. For a closed one it returns now.
func lastReceived(conn *net.TCPConn) time.Time {
	var ago time.Duration
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				ago = time.Duration(info.Last_data_recv) * time.Millisecond
			}
		})
	}
	return time.Now().Add(-ago)
}
