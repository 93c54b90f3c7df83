package watch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOthersGiveWayOnlyWhileTicksWait(t *testing.T) {
	for name, tc := range map[string]struct{ waited, deadline, want time.Duration }{
		"a tick on time":    {10 * time.Millisecond, time.Second, 0},
		"one that waited":   {60 * time.Millisecond, time.Second, behindFor},
		"an early deadline": {60 * time.Millisecond, 2 * Grid, 2 * Grid},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var lag Lag
				began := time.Now()
				lag.Ticked(tc.waited)
				lag.GiveWay(began.Add(tc.deadline))
				if took := time.Since(began); took != tc.want {
					t.Errorf("gave way for %s, want %s", took, tc.want)
				}
			})
		})
	}
}

func TestAWatchSaysThatItIsBehindBeforeItIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, asItIs)
		behindWithin := func(d time.Duration) (behind bool) {
			for range d / Grid {
				time.Sleep(Grid)
				behind = behind || r.lag.Behind()
			}
			return behind
		}
		if behindWithin(5 * time.Second) {
			t.Error("it is behind at rest")
		}
		r.with(func() { r.starve = interval + 40*time.Millisecond })
		behind := behindWithin(5 * time.Second)
		r.stop()
		if !behind || r.late > 0 {
			t.Errorf("behind: %t, with %d late ticks", behind, r.late)
		}
	})
}
