package watch

import (
	"sync/atomic"
	"time"
)

// The watches are behind if a tick has waited behindBy for the CPU, which is far less than makes it late.
// They then count as behind for behindFor.
const behindBy, behindFor = 50 * time.Millisecond, 5 * Grid

// Lag says whether the watches of a process are falling behind. Goroutines have no priorities, so less urgent
// work checks it, and waits while they are. Its zero value is ready, and safe for concurrent use.
type Lag struct {
	behindAt atomic.Pointer[time.Time]
}

// Ticked notes how long a tick has waited for the CPU.
func (l *Lag) Ticked(waited time.Duration) {
	if waited >= behindBy {
		l.behindAt.Store(new(time.Now()))
	}
}

// Behind reports whether a tick has just had to wait.
func (l *Lag) Behind() bool {
	at := l.behindAt.Load()
	return at != nil && time.Since(*at) < behindFor
}

// GiveWay returns once the watches are not behind, or the deadline has passed.
func (l *Lag) GiveWay(deadline time.Time) {
	for l.Behind() && time.Now().Before(deadline) {
		time.Sleep(Grid)
	}
}
