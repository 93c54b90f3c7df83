package main

import (
	"context"
	"io"
	"net"

	"github.com/lbhealth/lbhealth/testing/lab"
)

// link is a TCP proxy that can be cut: its connections then end, and new ones are refused.
type link struct {
	// It listens at the address on the near host, and connects to the target from the far one.
	address, target string
	near, far       lab.Host
	cut             func()
}

func (l *link) connect() error {
	var listener net.Listener
	err := l.near.Inside(func() (err error) {
		listener, err = net.Listen("tcp", l.address)
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.cut = func() {
		_ = listener.Close()
		cancel()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(ctx, near)
		}
	}()
	return nil
}

func (l *link) relay(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := l.far.DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side's end is the connection's
		end()
	}
	go pump(near, far)
	go pump(far, near)
	<-ctx.Done()
}
