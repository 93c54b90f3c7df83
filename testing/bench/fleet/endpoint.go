package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// endpoint is the stand-in for one cluster's API endpoint. It has a loopback port of its own, and
// hands each connection to the server that the cluster's simulated load balancer would at that moment.
type endpoint struct {
	listener net.Listener
	// servers are by member id.
	servers map[string]*server
	// lastProbed is when the latest connection was handed on or closed, in Unix nanoseconds.
	lastProbed atomic.Int64
}

func newEndpoint() (*endpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("each cluster's endpoint needs a port and an open file: %w", err)
	}
	return &endpoint{listener: listener, servers: map[string]*server{}}, nil
}

func (e *endpoint) port() int { return e.listener.Addr().(*net.TCPAddr).Port }

func (e *endpoint) close() { e.listener.Close() }

// follow makes a server for each of the load balancer's members, and takes connections until close.
func (e *endpoint) follow(ctx context.Context, balancer *simcloud.LoadBalancer) (err error) {
	for i, m := range balancer.State().Pool().Members {
		if e.servers[m.ID], err = newServer(balancer, i); err != nil {
			return err
		}
	}
	go e.accept(ctx, balancer)
	return nil
}

func (e *endpoint) accept(ctx context.Context, balancer *simcloud.LoadBalancer) {
	for turn := 0; ; turn++ {
		conn, err := e.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			log.Printf("the endpoint of %s is out of order, which spoils the figures: %v", balancer.Name, err)
			time.Sleep(time.Second)
		default:
			go e.handOn(ctx, conn, balancer.State().Pool(), turn)
		}
	}
}

// handOn closes the connection if no member takes it, as HAProxy does.
func (e *endpoint) handOn(ctx context.Context, conn net.Conn, pool *simcloud.Pool, turn int) {
	defer conn.Close()
	m := connect(ctx, pool, turn)
	e.lastProbed.Store(time.Now().UnixNano())
	if m != nil {
		e.servers[m.ID].serve(ctx, conn)
	}
}

// connect tries the members in rotation, from the one whose turn it is, and returns the first that accepts, or nil.
func connect(ctx context.Context, pool *simcloud.Pool, turn int) *simcloud.Member {
	members := pool.InRotation()
	for i := range members {
		switch m := members[(turn+i)%len(members)]; m.Answer {
		case simcloud.Refused:
		case simcloud.Dropped:
			if wait.Sleep(ctx, pool.Listener.ConnectTimeout) != nil {
				return nil
			}
		default:
			return m
		}
	}
	return nil
}
