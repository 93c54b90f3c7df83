package simcloud

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// Serve gives the API port a real data plane until ctx ends: it probes the
// members at their addresses as HAProxy would, and passes each connection that
// the listener accepts to one of them. The members' Answers are ignored meanwhile.
func (l *LoadBalancer) Serve(ctx context.Context, listener net.Listener) {
	l.locked(func(s *State) { s.real = true })
	defer l.locked(func(s *State) { s.real = false })
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })

	running.Go(func() {
		for wait.Sleep(ctx, 20*time.Millisecond) == nil {
			l.startChecks(ctx, &running)
		}
	})
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		running.Go(func() { l.proxy(ctx, client) })
	}
}

func (m *Member) hostPort() string { return net.JoinHostPort(m.Address, strconv.Itoa(m.Port)) }

func (l *LoadBalancer) startChecks(ctx context.Context, running *sync.WaitGroup) {
	l.locked(func(s *State) {
		p := s.Pool()
		for _, m := range p.Members {
			if p.Applied == nil || !m.applied.present || m.checker.inFlight || time.Now().Before(m.checker.due) {
				continue
			}
			m.checker.inFlight = true
			settings, address, connect := *p.Applied, p.checkedAs(m).hostPort(), p.Listener.ConnectTimeout
			running.Go(func() {
				passed := probe(ctx, address, settings, min(seconds(settings.Delay), connect))
				l.locked(func(*State) {
					if p.Applied != nil && *p.Applied == settings { // otherwise a reload has cut the check short
						m.count(passed, settings.Timing)
						m.checker.inFlight, m.checker.due = false, time.Now().Add(seconds(settings.Delay))
					}
				})
			})
		}
	})
}

// probe makes one check. The connect timeout covers the TLS handshake too.
func probe(ctx context.Context, address string, s lb.Settings, connect time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, connect)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if s.Type == lb.HTTPS {
		dial = (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if !speaksHTTP(s.Type) {
		return true
	}
	request := fmt.Sprintf("%s %s HTTP/%s\r\n", cmp.Or(s.Method, http.MethodGet), s.Path, cmp.Or(s.HTTPVersion, "1.0"))
	if s.DomainName != "" {
		request += "Host: " + s.DomainName + "\r\n"
	}
	_ = conn.SetDeadline(time.Now().Add(max(connect, seconds(s.Timeout)))) // the write reports a dead connection
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return expects(s.Probe, response.StatusCode)
}

func (l *LoadBalancer) proxy(ctx context.Context, client net.Conn) {
	defer client.Close()
	var addresses []string
	var dialer net.Dialer
	l.locked(func(s *State) {
		dialer.Timeout = s.Pool().Listener.ConnectTimeout
		for i, m := range s.Pool().candidates() {
			if i == 0 || !s.isOVN() {
				addresses = append(addresses, m.hostPort())
			}
		}
	})
	for _, address := range addresses {
		if server, err := dialer.DialContext(ctx, "tcp", address); err == nil {
			splice(ctx, client, server)
			return
		}
	}
}

// splice copies both ways until either side is done.
func splice(ctx context.Context, client, server net.Conn) {
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var copies sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		copies.Go(func() {
			_, _ = io.Copy(ends[0], ends[1]) // an error ends the connection just as EOF does
			hangUp()
		})
	}
	copies.Wait()
}
