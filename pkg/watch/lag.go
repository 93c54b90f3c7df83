package watch

import (
	"sync/atomic"
	"time"
)

// A tick that waits behindBy for the CPU shows that the watches are behind, long before any is late.
// They count as behind for a few more beats.
const behindBy, behindFor = 50 * time.Millisecond, 5 * Grid

// Lag says whether the watches of a process are falling behind. Go has no priorities, so work
// that can wait asks, and leaves the CPU to them. Its zero value is ready, and safe for concurrent use.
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
