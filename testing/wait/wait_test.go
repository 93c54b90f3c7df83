package wait

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntil(t *testing.T) {
	broken := errors.New("broken")
	tests := map[string]struct {
		pace    Pace
		yesAt   int
		failure error
		asked   []time.Duration
		want    error
	}{
		"at once":  {pace: Pace{Pause: 4, Limit: 100}, yesAt: 1, asked: []time.Duration{0}},
		"steadily": {pace: Pace{Pause: 4, Limit: 100}, yesAt: 3, asked: []time.Duration{0, 4, 8}},
		"slowing":  {pace: Pace{Pause: 4, SlowingTo: 7, Limit: 100}, yesAt: 5, asked: []time.Duration{0, 4, 10, 17, 24}},
		"never":    {pace: Pace{Pause: 4, Limit: 10}, asked: []time.Duration{0, 4, 8}, want: context.DeadlineExceeded},
		"failing":  {pace: Pace{Pause: 4, Limit: 100}, failure: broken, asked: []time.Duration{0}, want: broken},
	}
	for name, test := range tests {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			var asked []time.Duration
			err := test.pace.Until(t.Context(), name, func() (bool, error) {
				asked = append(asked, time.Since(began))
				return len(asked) == test.yesAt, test.failure
			})
			if !errors.Is(err, test.want) || !slices.Equal(asked, test.asked) {
				t.Errorf("%s: asked at %v and gave %v; want %v and %v", name, asked, err, test.asked, test.want)
			}
		})
	}
}
