package main

import (
	"sync"
	"time"
)

// pulse follows something that should succeed again and again.
type pulse struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

func (p *pulse) beat(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.last.IsZero() {
		p.longest = max(p.longest, now.Sub(p.last))
	}
	p.last = now
}

func (p *pulse) beatSince(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last.After(t)
}

// longestGap includes the one that is still open at end.
func (p *pulse) longestGap(end time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.longest, end.Sub(p.last))
}
