package main

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"
)

// pollInterval is the resolution of every measured time.
const pollInterval = 100 * time.Millisecond

// view is HAProxy's status of each member, by id, from a time on.
type view struct {
	since  time.Time
	status map[string]string
}

// history has a view for each change.
type history []view

// watcher follows one HAProxy through its stats socket.
type watcher struct {
	mu    sync.Mutex
	views history
}

func (w *watcher) run(ctx context.Context, l *balancer) {
	for sleep(ctx, pollInterval) == nil {
		// The socket fails for a moment during a reload.
		if status, err := l.HAProxyStatus(); err == nil && !maps.Equal(status, w.latest()) {
			w.mu.Lock()
			w.views = append(w.views, view{time.Now(), status})
			w.mu.Unlock()
		}
	}
}

func (w *watcher) latest() map[string]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.views) == 0 {
		return nil
	}
	return w.views[len(w.views)-1].status
}

// ejected includes "DOWN 1/2", a member that is on its way back.
func ejected(status string) bool { return strings.HasPrefix(status, "DOWN") }

// changes returns when a member was ejected, or with out false readmitted.
func (h history) changes(id string, out bool) (times []time.Time) {
	was := false
	for _, v := range h {
		if status, present := v.status[id]; present && ejected(status) != was {
			if was = !was; was == out {
				times = append(times, v.since)
			}
		}
	}
	return times
}

// empty returns for how long, up to end, every member was out.
func (h history) empty(end time.Time) (total time.Duration) {
	for i := len(h) - 1; i >= 0; i-- {
		serving := false
		for _, status := range h[i].status {
			serving = serving || !ejected(status)
		}
		if !serving {
			total += end.Sub(h[i].since)
		}
		end = h[i].since
	}
	return total
}
