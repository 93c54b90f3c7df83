package main

import (
	"context"
	"maps"
	"sync"
	"time"
)

// pollInterval is the resolution of every time that is read from HAProxy.
const pollInterval = 100 * time.Millisecond

// recorder writes down one HAProxy's history, from its stats socket.
type recorder struct {
	mu    sync.Mutex
	views history
}

func (r *recorder) run(ctx context.Context, l *balancer) {
	for sleep(ctx, pollInterval) == nil {
		// The socket fails for a moment during a reload. The last view stands until the new process answers.
		servers, err := l.HAProxyServers()
		if err == nil && !maps.Equal(servers, r.latest()) {
			r.mu.Lock()
			r.views = append(r.views, view{time.Now(), servers})
			r.mu.Unlock()
		}
	}
}

func (r *recorder) latest() pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.views) == 0 {
		return nil
	}
	return r.views[len(r.views)-1].pool
}
