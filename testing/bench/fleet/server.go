package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// silenceStep is how often a silent server looks whether it has been mended.
const silenceStep = 250 * time.Millisecond

// server is the stand-in for one member's API server. It takes every request for /readyz, and
// answers as the simulated cloud says that the member does. It does without net/http's server,
// because thousands of these share the machine with the controller that is being measured.
type server struct {
	balancer *simcloud.LoadBalancer
	// index is the member's place in the pool.
	index int
	tls   *tls.Config
	// polls counts the answers on connections that stay open.
	polls atomic.Int64
}

func newServer(balancer *simcloud.LoadBalancer, index int) (*server, error) {
	pool := balancer.State().Pool()
	m := pool.Members[index]
	certificate, err := member.NodeCertificate(strings.TrimPrefix(m.Name, pool.Name+"-"), m.Address)
	if err != nil {
		return nil, err
	}
	return &server{balancer: balancer, index: index, tls: &tls.Config{Certificates: []tls.Certificate{certificate}}}, nil
}

// serve answers on one connection until the client is done. An ejection does not end it, as under HAProxy.
func (s *server) serve(ctx context.Context, conn net.Conn) {
	secure := tls.Server(conn, s.tls)
	defer secure.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if s.awaitReply(ctx) == nil { // a frozen server does not shake hands either
		return
	}
	for requests := bufio.NewReaderSize(secure, 256); ; {
		keepAlive, err := readRequest(requests)
		if err != nil {
			return
		}
		reply := s.awaitReply(ctx)
		if reply == nil {
			return
		}
		if keepAlive {
			s.polls.Add(1)
		}
		if _, err := secure.Write(reply); err != nil || !keepAlive {
			return
		}
	}
}

// awaitReply waits for as long as the member is silent. It returns nil if the member has stopped, or ctx ends.
func (s *server) awaitReply(ctx context.Context) []byte {
	for {
		answer := s.balancer.AnswerOf(s.index)
		if answer != simcloud.Frozen && answer != simcloud.Dropped {
			return replies[answer]
		}
		if wait.Sleep(ctx, silenceStep) != nil {
			return nil
		}
	}
}

// readRequest reads a request that has no body.
func readRequest(r *bufio.Reader) (keepAlive bool, err error) {
	line, err := r.ReadSlice('\n')
	keepAlive = bytes.HasSuffix(line, []byte("HTTP/1.1\r\n"))
	for err == nil && string(line) != "\r\n" {
		line, err = r.ReadSlice('\n')
	}
	return keepAlive, err
}

var replies = map[simcloud.Answer][]byte{
	simcloud.Ready:        render(http.StatusOK, "ok"),
	simcloud.Incompatible: render(http.StatusOK, "ok"),
	simcloud.NotReady:     render(http.StatusInternalServerError, "[-]etcd failed: reason withheld\nreadyz check failed\n"),
	simcloud.ShuttingDown: render(http.StatusInternalServerError, "[-]shutdown failed: reason withheld\nreadyz check failed\n"),
	simcloud.Unauthorized: render(http.StatusUnauthorized, "Unauthorized"),
	simcloud.Forbidden:    render(http.StatusForbidden, "Forbidden"),
}

// render writes a reply with the headers that kube-apiserver sends, since lbhealth pays for parsing each.
func render(status int, body string) []byte {
	const id = "00000000-0000-4000-8000-000000000000"
	return []byte(strings.Join([]string{
		fmt.Sprintf("HTTP/1.1 %d %s", status, http.StatusText(status)),
		"Audit-Id: " + id,
		"Cache-Control: no-cache, private",
		"Content-Type: text/plain; charset=utf-8",
		"X-Content-Type-Options: nosniff",
		"X-Kubernetes-Pf-Flowschema-Uid: " + id,
		"X-Kubernetes-Pf-Prioritylevel-Uid: " + id,
		"Date: " + time.Now().UTC().Format(http.TimeFormat),
		fmt.Sprintf("Content-Length: %d", len(body)),
		"", body,
	}, "\r\n"))
}
