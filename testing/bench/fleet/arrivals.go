package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// arrivals holds when each request to one cloud's Octavia arrived. The times are the kernel's: this
// process also plays thousands of API servers, so it can wake late and then take several requests together.
type arrivals struct {
	mu    sync.Mutex
	times []time.Time
}

type connKey struct{}

// serve starts a server for the cloud, and notes each arrival at it.
func (a *arrivals) serve(cloud http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/identity") {
			at := lastReceived(r.Context().Value(connKey{}).(*net.TCPConn))
			a.mu.Lock()
			a.times = append(a.times, at)
			a.mu.Unlock()
		}
		cloud.ServeHTTP(w, r)
	}))
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.Start()
	return server
}

// busiestSecond returns the most requests that arrived within any second since a time.
func (a *arrivals) busiestSecond(since time.Time) (most int) {
	a.mu.Lock()
	times := slices.DeleteFunc(slices.Clone(a.times), since.After)
	a.mu.Unlock()
	slices.SortFunc(times, time.Time.Compare)
	first := 0
	for i, at := range times {
		for at.Sub(times[first]) >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}
