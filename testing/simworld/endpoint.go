package simworld

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// These are the limits of probe.Sample.
const inFlight, giveUpAfter, answerDeadline = 6, 12, 3 * time.Second

// Sample stands in for probe.Sample, and takes as long as that would. ask gives each request's answer.
// Held connections come from a Cluster's Dial.
func Sample(ctx context.Context, path string, n int, ask func(path string) lb.Answer) (answers []lb.Answer) {
	var mu sync.Mutex
	started, answered := 0, false
	next := func() (lb.Answer, bool) {
		mu.Lock()
		defer mu.Unlock()
		if started >= n || started >= giveUpAfter && !answered {
			return lb.Answer{}, false
		}
		started++
		return ask(path), true
	}
	var workers sync.WaitGroup
	for range min(n, inFlight) {
		workers.Go(func() {
			for answer, ok := next(); ok && wait.Sleep(ctx, timeTaken(answer)) == nil; answer, ok = next() {
				mu.Lock()
				answers, answered = append(answers, answer), answered || answer.Status != 0
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return answers
}

func timeTaken(answer lb.Answer) time.Duration {
	switch {
	case answer.TimedOut():
		return answerDeadline
	case answer.Status == http.StatusInternalServerError:
		return 2 * time.Second // /readyz waits this long for a lost etcd
	}
	return 10 * time.Millisecond
}
