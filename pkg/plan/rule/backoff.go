package rule

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// How soon to ask again.
const (
	// PollAgain is for what takes seconds.
	PollAgain = 2 * time.Second
	// AskEndpointAgain is for what depends on the endpoint's answers.
	AskEndpointAgain = 10 * time.Second
	// LookAgain is for what takes minutes, or needs a person.
	LookAgain = time.Minute
	// LongestRetry is the longest pause before a write that has not helped is repeated.
	LongestRetry = 5 * time.Minute
)

// Backoff spaces out the tries of one kind of write. Its zero value allows a try at once.
type Backoff struct {
	Tries int
	Next  time.Time
}

// Due reports whether the pause is over.
func (b Backoff) Due(now time.Time) bool { return !now.Before(b.Next) }

// Tried counts a try. The pause after the first is first, and each later one is twice as long, up to LongestRetry.
func (b *Backoff) Tried(now time.Time, first time.Duration) {
	b.Next = now.Add(lb.Doubled(first, b.Tries, LongestRetry))
	b.Tries++
}

// Soonest returns the shortest of the times that are above zero, or zero if none is.
func Soonest(times ...time.Duration) (soonest time.Duration) {
	for _, t := range times {
		if t > 0 && (soonest == 0 || t < soonest) {
			soonest = t
		}
	}
	return soonest
}
