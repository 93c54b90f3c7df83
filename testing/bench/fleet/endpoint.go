package main

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// connectionLimit ends a connection whose client has stalled.
const connectionLimit = 30 * time.Second

// endpoint is the stand-in for one cluster's API endpoint. It has a loopback port of its own, and
// treats each connection as the cluster's simulated load balancer would at that moment.
type endpoint struct {
	listener net.Listener
	tls      *tls.Config
	// lastProbed is when the latest connection got its verdict, in Unix nanoseconds.
	lastProbed atomic.Int64
}

func newEndpoint(config *tls.Config) (*endpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("each cluster's endpoint needs a port and an open file (see ulimit -Hn): %w", err)
	}
	return &endpoint{listener: listener, tls: config}, nil
}

func (e *endpoint) port() int { return e.listener.Addr().(*net.TCPAddr).Port }

func (e *endpoint) close() { e.listener.Close() }

// serve follows the load balancer until close.
func (e *endpoint) serve(ctx context.Context, balancer *simcloud.LoadBalancer) {
	for turn := 0; ; turn++ {
		conn, err := e.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			log.Printf("the endpoint of %s is out of order, which spoils the figures: %v", balancer.Name, err)
			time.Sleep(time.Second)
		default:
			go e.answer(ctx, conn, balancer, turn)
		}
	}
}

func (e *endpoint) answer(ctx context.Context, conn net.Conn, balancer *simcloud.LoadBalancer, turn int) {
	defer conn.Close()
	if sleep(ctx, connectDelay(balancer.State().Pool(), turn)) != nil {
		return
	}
	// HAProxy picks a member before it has seen the request, so the path is taken to be the default probe's.
	status := balancer.Ask("/readyz").Status
	e.lastProbed.Store(time.Now().UnixNano())
	if status == 0 {
		return // with no member to take a connection, HAProxy accepts it and closes it
	}
	secure := tls.Server(conn, e.tls)
	defer secure.Close()
	_ = secure.SetDeadline(time.Now().Add(connectionLimit)) // the read reports a dead connection
	if _, err := http.ReadRequest(bufio.NewReader(secure)); err == nil {
		fmt.Fprintf(secure, "HTTP/1.0 %d %s\r\nContent-Length: 0\r\n\r\n", status, http.StatusText(status))
	}
}

// connectDelay is how long HAProxy waits for the member whose turn it is, if that has vanished
// and is still in rotation. Ask leaves the wait out, and goes straight to the next member.
func connectDelay(pool *simcloud.Pool, turn int) time.Duration {
	members := pool.InRotation()
	if len(members) > 0 && members[turn%len(members)].Answer == simcloud.Dropped {
		return pool.Listener.ConnectTimeout
	}
	return 0
}

// sharedCertificate makes the one certificate that every member of every cluster shows.
// lbhealth then cannot tell members apart, and takes the slower way to each trial.
func sharedCertificate() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{"kubernetes"}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, nil
}
