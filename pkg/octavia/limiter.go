package octavia

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// limiter spaces one cloud's requests, and serves those that wait by priority.
type limiter struct {
	mu     sync.Mutex
	bucket *rate.Limiter
	// admissions paces the backlog, which starts only when a token is spare.
	// Being admitted sends nothing, so it does not spend the token.
	admissions *rate.Limiter
	lastSecond window
	// lines hold those who wait. Each gets the time from which its request counts in lastSecond.
	lines [lb.Urgent + 1][]chan *time.Time
	// overtakes counts the turns in a row that lb.Unmonitored has had.
	overtakes int
	// timer calls serve when the next in line can have its token.
	timer *time.Timer
}

// mostOvertakes leaves routine requests a quarter of the turns, while pools wait for a monitor.
const mostOvertakes = 3

func newLimiter(perSecond float64) *limiter {
	// A twentieth of a second's worth absorbs timer jitter without allowing a real burst.
	limit, burst := rate.Limit(perSecond), 1+int(perSecond/20)
	return &limiter{bucket: rate.NewLimiter(limit, burst), admissions: rate.NewLimiter(limit, 1), lastSecond: window{most: int(perSecond) + burst}}
}

// wait returns at the caller's turn. A request calls sent once it has been written.
func (l *limiter) wait(ctx context.Context, p lb.Priority) (sent func(), err error) {
	turn := make(chan *time.Time, 1)
	l.mu.Lock()
	l.lines[p] = append(l.lines[p], turn)
	l.serve()
	l.mu.Unlock()
	select {
	case at := <-turn:
		return func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			*at = time.Now()
		}, nil
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lines[p] = slices.DeleteFunc(l.lines[p], func(c chan *time.Time) bool { return c == turn })
		return nil, ctx.Err()
	}
}

// serve hands out the tokens there are, and comes back for the next. l.mu is held.
func (l *limiter) serve() {
	for p, waiting := l.next(); waiting; p, waiting = l.next() {
		if full := l.lastSecond.fullFor(time.Now()); full > 0 {
			l.serveIn(full)
			return
		}
		payer, needed := l.bucket, l.tokensNeeded(p)
		if p == lb.Backlog && payer.Tokens() >= needed {
			payer, needed = l.admissions, 1
		}
		if missing := needed - payer.Tokens(); missing > 0 || !payer.Allow() {
			l.serveIn(time.Duration(missing / float64(payer.Limit()) * float64(time.Second)))
			return
		}
		now := time.Now()
		if p != lb.Backlog {
			l.lastSecond.add(&now)
		}
		l.lines[p][0] <- &now
		l.lines[p] = l.lines[p][1:]
		switch p {
		case lb.Unmonitored:
			l.overtakes++
		case lb.Routine:
			l.overtakes = 0
		}
	}
}

// next returns the line whose turn it is, or false if nobody waits.
func (l *limiter) next() (lb.Priority, bool) {
	for p := lb.Urgent; p >= lb.Backlog; p-- {
		givesWay := p == lb.Unmonitored && l.overtakes >= mostOvertakes && len(l.lines[lb.Routine]) > 0
		if len(l.lines[p]) > 0 && !givesWay {
			return p, true
		}
	}
	return 0, false
}

// tokensNeeded has routine work leave half of the bucket's slack unused. An urgent reconcile sends one request
// after another, and would otherwise find the bucket just emptied each time.
func (l *limiter) tokensNeeded(p lb.Priority) float64 {
	if p > lb.Routine {
		return 1
	}
	return 1 + float64(l.bucket.Burst()-1)/2
}

func (l *limiter) serveIn(d time.Duration) {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(d+time.Microsecond, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.serve()
	})
}
