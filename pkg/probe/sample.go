package probe

import (
	"context"
	"sync"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	inFlight = 6
	// giveUpAfter is how many requests must all go unanswered before the
	// endpoint is taken for dead. With one member in three dead, chance does
	// that once in 500,000 samples.
	giveUpAfter = 12
)

// Sample makes n requests, a few at a time, so that a load balancer spreads them
// over its members. It returns fewer answers if ctx ends, or if the endpoint
// answers none of the first dozen.
func Sample(ctx context.Context, address, path string, n int) []lb.Answer {
	var (
		mu       sync.Mutex
		answers  []lb.Answer
		started  int
		answered bool
	)
	claim := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if started >= n || started >= giveUpAfter && !answered {
			return false
		}
		started++
		return true
	}
	work := func() {
		for claim() {
			answer := once(ctx, address, path)
			if ctx.Err() != nil {
				return
			}
			mu.Lock()
			answers = append(answers, answer)
			answered = answered || answer.Status != 0
			mu.Unlock()
		}
	}
	var workers sync.WaitGroup
	for range min(n, inFlight) {
		workers.Go(work)
	}
	workers.Wait()
	return answers
}
