package traffic

import (
	"testing"
	"time"
)

func TestLongestGapIncludesOneThatIsStillOpen(t *testing.T) {
	var p Pulse
	for _, second := range []int64{100, 110, 155, 165} {
		p.Beat(time.Unix(second, 0))
	}
	if got := p.LongestGap(time.Unix(170, 0)); got != 45*time.Second {
		t.Errorf("got %s, want 45s", got)
	}
	if got := p.LongestGap(time.Unix(225, 0)); got != time.Minute {
		t.Errorf("got %s, want 1m", got)
	}
}
