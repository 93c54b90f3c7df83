package octavia

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// These tests run on synctest's clock, so their times are exact.

// queueRoutine puts so many routine requests in line.
func queueRoutine(t *testing.T, l *limiter, requests int) *sync.WaitGroup {
	t.Helper()
	var waiting sync.WaitGroup
	for range requests {
		waiting.Go(func() { _, _ = l.wait(t.Context(), lb.Routine) })
	}
	return &waiting
}

func TestLimiterServesRollbacksFirstAndHoldsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(10), time.Now()
		waiting := queueRoutine(t, l, 102)
		time.Sleep(time.Second)
		asked := time.Now()
		if _, err := l.wait(t.Context(), lb.Urgent); err != nil || time.Since(asked) > 101*time.Millisecond {
			t.Errorf("an urgent request waited %s (%v); want the very next token", time.Since(asked), err)
		}
		waiting.Wait()
		// 103 requests, of which the bucket held 1.
		if took := time.Since(start).Round(100 * time.Millisecond); took != 10200*time.Millisecond {
			t.Errorf("103 requests took %s at 10 a second", took)
		}
	})
}

func TestLimiterSpendsNothingOnOneThatGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(1), time.Now()
		_, _ = l.wait(t.Context(), lb.Routine)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := l.wait(ctx, lb.Urgent); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		_, _ = l.wait(t.Context(), lb.Routine)
		if took := time.Since(start).Round(time.Millisecond); took != time.Second {
			t.Errorf("the second token came after %s", took)
		}
	})
}

func TestAdmissionCostsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, started := newLimiter(20), time.Now()
		var passes sync.WaitGroup
		for range 100 {
			passes.Go(func() {
				_, _ = l.wait(t.Context(), lb.Backlog)
				admitted := time.Now()
				for range 5 {
					_, _ = l.wait(t.Context(), lb.Routine)
					time.Sleep(50 * time.Millisecond)
				}
				if took := time.Since(admitted); took > 2*time.Second {
					t.Errorf("an admitted pass took %s, so too many were let in", took)
				}
			})
		}
		passes.Wait()
		if took := time.Since(started); took < 24*time.Second || took > 26*time.Second {
			t.Errorf("500 requests at 20 a second took %s", took)
		}
	})
}

func TestOpenPoolsGoFirstButLeaveRoutineWorkAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, served := newLimiter(1), make(chan string, 12)
		_, _ = l.wait(t.Context(), lb.Urgent)
		for range 6 {
			for name, p := range map[string]lb.Priority{"r": lb.Routine, "u": lb.Unmonitored} {
				go func() {
					_, _ = l.wait(t.Context(), p)
					served <- name
				}()
			}
		}
		order := ""
		for range 12 {
			order += <-served
		}
		if order != "uuuruuurrrrr" {
			t.Errorf("served in the order %s", order)
		}
	})
}

func TestRoutineWorkDoesNotSlowARunOfUrgentRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests, latency = 20, 55 * time.Millisecond
		l, start := newLimiter(20), time.Now()
		waiting := queueRoutine(t, l, 100)
		time.Sleep(time.Second)
		began := time.Now()
		for range requests {
			_, _ = l.wait(t.Context(), lb.Urgent)
			time.Sleep(latency)
		}
		if waited := time.Since(began) - requests*latency; waited > 100*time.Millisecond {
			t.Errorf("the urgent requests waited for %s in all", waited)
		}
		waiting.Wait()
		if took := time.Since(start).Round(100 * time.Millisecond); took != 5900*time.Millisecond {
			t.Errorf("120 requests took %s at 20 a second", took)
		}
	})
}

func TestRequestsThatAreHeldUpMakeNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(20), time.Now()
		sentAt := make([]time.Duration, 100)
		var requests sync.WaitGroup
		for i := range sentAt {
			requests.Go(func() {
				sent, _ := l.wait(t.Context(), lb.Urgent)
				time.Sleep(400*time.Millisecond - time.Since(start)) // the first ones wait for a connection
				sent()
				sentAt[i] = time.Since(start)
			})
		}
		requests.Wait()
		slices.Sort(sentAt)
		for i, at := range sentAt[22:] {
			if at-sentAt[i] < time.Second {
				t.Fatalf("23 requests were sent between %s and %s", sentAt[i], at)
			}
		}
		if last := sentAt[99]; last > 5400*time.Millisecond {
			t.Errorf("100 requests took %s at 20 a second", last)
		}
	})
}
