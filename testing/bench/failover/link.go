package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/lbhealth/lbhealth/testing/lab"
)

// link is a TCP proxy that can be cut: its connections then end, and new ones are refused.
type link struct {
	// It listens at the address on the near host, and connects to the target from the far one.
	address, target string
	near, far       lab.Host
	cut             func()
	delayed         atomic.Pointer[delayedRequests]
}

// delayedRequests are those that contain the text. They wait until released is closed.
type delayedRequests struct {
	text     []byte
	released chan struct{}
}

// delay holds up each connection on which the near side sends the text, until release is called.
func (l *link) delay(text string) (release func()) {
	d := &delayedRequests{text: []byte(text), released: make(chan struct{})}
	l.delayed.Store(d)
	return sync.OnceFunc(func() { close(d.released) })
}

// delayingReader reads what the near side sends.
type delayingReader struct {
	near io.Reader
	link *link
}

func (r delayingReader) Read(data []byte) (int, error) {
	n, err := r.near.Read(data)
	if d := r.link.delayed.Load(); d != nil && bytes.Contains(data[:n], d.text) {
		<-d.released
	}
	return n, err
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
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // either side's end is the connection's
		end()
	}
	go pump(near, far)
	go pump(far, delayingReader{near, l})
	<-ctx.Done()
}
