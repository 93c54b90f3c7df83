package twin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// These are the limits of probe.Sample.
const (
	inFlight       = 6
	giveUpAfter    = 12
	answerDeadline = 3 * time.Second
)

// sample stands in for probe.Sample, and takes as long as that would.
func (w *world) sample(ctx context.Context, _, path string, n int) []lb.Answer {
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
	var workers sync.WaitGroup
	for range min(n, inFlight) {
		workers.Go(func() {
			for claim() {
				answer, takes := w.ask(path)
				if wait.Sleep(ctx, takes) != nil {
					return
				}
				mu.Lock()
				answers = append(answers, answer)
				answered = answered || answer.Status != 0
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return answers
}

// othersTakeTurns moves the round robin on, as other clients do. w.mu is held.
func (w *world) othersTakeTurns() {
	for range pick(w.dice, 0, 0, 0, 1, 2) {
		w.ours.Ask("/version")
	}
}

// ask makes one request through our load balancer, and says how long its answer takes.
func (w *world) ask(path string) (lb.Answer, time.Duration) {
	if path == "" {
		return lb.Answer{Problem: `"" is not a URL path`}, 0
	}
	var noRoute bool
	w.locked(func() {
		noRoute = w.noRoute
		w.othersTakeTurns()
	})
	if noRoute {
		return lb.NoConnection.Answer(), answerDeadline
	}
	answer := w.ours.Ask(path)
	switch {
	case answer.TimedOut():
		return answer, answerDeadline
	case answer.Status == http.StatusInternalServerError:
		return answer, 2 * time.Second // /readyz waits this long for a lost etcd
	}
	return answer, 10 * time.Millisecond
}
