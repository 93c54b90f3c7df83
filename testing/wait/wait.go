// Package wait is how the tests and benchmarks wait for something to happen.
package wait

import (
	"context"
	"fmt"
	"time"
)

// Sleep returns early, with the error of ctx, only if that ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Pace says how often to ask, and for how long.
type Pace struct {
	Pause time.Duration
	// SlowingTo, if set, lets the pause grow up to it, for questions that cost the machine something.
	SlowingTo time.Duration
	Limit     time.Duration
}

// Until asks until done says yes or fails, ctx ends, or the limit is reached.
func (p Pace) Until(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, p.Limit)
	defer cancel()
	for pause := p.Pause; ; pause = min(pause*3/2, max(p.Pause, p.SlowingTo)) {
		ok, err := done()
		if err == nil && !ok {
			err = Sleep(ctx, pause)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		if ok {
			return nil
		}
	}
}
