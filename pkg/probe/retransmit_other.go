//go:build !linux

package probe

import "net"

func retransmitOften(net.Conn) {}
