package traffic

import (
	"sync"
	"time"
)

// Pulse follows something that should succeed again and again. It is safe for concurrent use.
type Pulse struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

// Beat records a success.
func (p *Pulse) Beat(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.last.IsZero() {
		p.longest = max(p.longest, now.Sub(p.last))
	}
	p.last = now
}

// BeatSince reports whether there has been a success after t.
func (p *Pulse) BeatSince(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last.After(t)
}

// LongestGap includes the one that is still open at end.
func (p *Pulse) LongestGap(end time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.longest, end.Sub(p.last))
}
