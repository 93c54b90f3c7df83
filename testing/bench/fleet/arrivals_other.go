//go:build !linux

package main

import (
	"net"
	"time"
)

// lastReceived only lets the package build where the benchmark cannot run.
func lastReceived(*net.TCPConn) time.Time { return time.Now() }
