// Package member is a stand-in for a Kubernetes API server behind a load
// balancer. It serves HTTP/1.1 over TLS on loopback, keeps connections open between
// requests, and can be broken and mended as it runs.
package member

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Mode is how a server behaves.
type Mode string

// The modes.
const (
	Ready Mode = "ready"
	// NotReady has lost etcd: it answers 500 to clients, and on /readyz once its check has timed out.
	NotReady Mode = "not ready"
	// ShuttingDown is in its shutdown delay: 500 on /readyz, but clients are served.
	ShuttingDown Mode = "shutting down"
	// LostKMS cannot reach its KMS plugin: 500 on /readyz, but clients that need no new key are served.
	LostKMS Mode = "lost kms"
	// Unauthorized has anonymous access off: 401 unless a request has an Authorization header.
	Unauthorized Mode = "unauthorized"
	// Forbidden has lost the role binding that opens the health paths: 403 unless a request has that header.
	Forbidden Mode = "forbidden"
	// Incompatible serves Go clients, lbhealth's probe among them, but refuses the
	// handshake of HAProxy's check. It stands for any fault that no preflight can see.
	Incompatible Mode = "incompatible"
	// Frozen accepts connections, and says nothing on them, or on those already open, until its mode changes.
	Frozen Mode = "frozen"
	// Stopped has its port closed.
	Stopped Mode = "stopped"
)

// Server is one stand-in API server.
type Server struct {
	// Address is HOST:PORT.
	Address string

	certificate atomic.Pointer[tls.Certificate]
	served      atomic.Int64

	mu      sync.Mutex
	mode    Mode
	since   time.Time
	changed chan struct{}
	http    *http.Server // nil while stopped
	socket  net.Listener
}

// Start starts a ready server at a loopback HOST:PORT; port 0 picks a free one.
func Start(address string) (*Server, error) {
	certificate, err := selfSigned([]string{"kubernetes"}, nil)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: address, changed: make(chan struct{})}
	s.certificate.Store(&certificate)
	return s, s.Set(Ready)
}

// Group is a control plane.
type Group []*Server

// startGroup starts n servers, on free ports of 127.0.0.11 and the addresses after it.
func startGroup(n int) (Group, error) {
	var group Group
	for i := range n {
		s, err := Start(fmt.Sprintf("127.0.0.%d:0", 11+i))
		if err != nil {
			group.Close()
			return nil, err
		}
		group = append(group, s)
	}
	return group, nil
}

// MustStartGroup is startGroup for a test, whose end stops the servers.
func MustStartGroup(t testing.TB, n int) Group {
	t.Helper()
	group, err := startGroup(n)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(group.Close)
	return group
}

// Addresses returns each server's HOST:PORT.
func (g Group) Addresses() (addresses []string) {
	for _, s := range g {
		addresses = append(addresses, s.Address)
	}
	return addresses
}

// Set puts every server in a mode.
func (g Group) Set(mode Mode) error {
	for _, s := range g {
		if err := s.Set(mode); err != nil {
			return err
		}
	}
	return nil
}

// Close stops every server.
func (g Group) Close() {
	for _, s := range g {
		s.Close()
	}
}

// Close stops the server.
func (s *Server) Close() { _ = s.Set(Stopped) } // only listening can fail

// Served counts the requests for anything but a health path.
func (s *Server) Served() int64 { return s.served.Load() }

// Set changes the server's mode. It can fail only on leaving Stopped, if the port has been taken.
func (s *Server) Set(mode Mode) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case mode == Stopped && s.http != nil:
		s.socket.Close() // in case Serve has yet to start
		s.http.Close()
		s.http = nil
	case mode != Stopped && s.http == nil:
		if err := s.listen(); err != nil {
			return err
		}
	}
	close(s.changed)
	s.mode, s.since, s.changed = mode, time.Now(), make(chan struct{})
	return nil
}

func (s *Server) listen() (err error) {
	if s.socket, err = net.Listen("tcp", s.Address); err != nil {
		return err
	}
	if s.mode == "" {
		s.Address = s.socket.Addr().String()
	}
	// Every TCP probe would be logged as a failed handshake.
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute}
	go s.http.Serve(tls.NewListener(s.socket, &tls.Config{GetConfigForClient: s.handshake})) //nolint:errcheck // it ends by Close
	return nil
}

// thawed waits until the server is not frozen, and returns its mode.
func (s *Server) thawed(ctx context.Context) Mode {
	for {
		s.mu.Lock()
		mode, changed := s.mode, s.changed
		s.mu.Unlock()
		if mode != Frozen {
			return mode
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Frozen
		}
	}
}

func (s *Server) handshake(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	const encryptThenMAC = 22 // an extension that OpenSSL offers, and Go does not
	if s.thawed(hello.Context()) == Incompatible && slices.Contains(hello.Extensions, encryptThenMAC) {
		return nil, errors.New("this server refuses OpenSSL clients")
	}
	return &tls.Config{Certificates: []tls.Certificate{*s.certificate.Load()}}, nil
}
