package recovery

import (
	"math"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Each fault lasts from second 103 to second 163 of 300. Requests are 10 s apart, and 0.4 s from a failure until second 180.
func TestTheMeterCountsTimeAndNotRequests(t *testing.T) {
	start := time.Unix(0, 0)
	from, until := start.Add(103*time.Second), start.Add(163*time.Second)
	pool := lb.Pool{Members: []lb.Member{{ID: "a"}, {ID: "b"}, {ID: "c"}}}
	for _, c := range []struct {
		name string
		// sick servers are in rotation, and the watch sees as many of them as watched.
		sick, watched int
		want, within  float64
	}{
		{"nothing fails", 0, 0, 0, 0},
		{"one of three", 1, 1, 20, 0.1},
		{"all", 3, 3, 60, 0.1},
		{"all, while the watch sees one", 3, 1, 60, 6},
		{"all, unwatched", 3, 0, 60, 5},
		{"one of three, unwatched", 1, 0, 20, 7},
	} {
		m, sum, pause := NewMeter(10*time.Second), Loss{}, 10*time.Second
		for now, turn := start, 0; now.Before(start.Add(300 * time.Second)); now, turn = now.Add(pause), turn+1 {
			verdicts := &verdict.Report{}
			for _, member := range pool.Members[:c.watched] { // the watch is 4 s behind
				v := verdict.Member{ID: member.ID}
				if now.Sub(from) > 4*time.Second {
					v.Rotation.From = from
				}
				if now.Sub(until) > 4*time.Second {
					v.Rotation.Until = until
				}
				verdicts.Members = append(verdicts.Members, v)
			}
			failed := now.After(from) && now.Before(until) && turn%3 < c.sick
			if failed {
				pause = 400 * time.Millisecond
			} else if now.After(start.Add(180 * time.Second)) {
				pause = 10 * time.Second
			}
			loss := m.Observe(now, !failed, verdicts, pool)
			sum.Observed, sum.Failed = sum.Observed+loss.Observed, sum.Failed+loss.Failed
		}
		if math.Abs(sum.Failed.Seconds()-c.want) > c.within || sum.Observed < 275*time.Second {
			t.Errorf("%s: %s of %s were lost, want %v s", c.name, sum.Failed, sum.Observed, c.want)
		}
	}
}

func TestTimeWithoutRequestsIsNotObserved(t *testing.T) {
	m, now, observed := NewMeter(10*time.Second), time.Unix(0, 0), time.Duration(0)
	for i, pause := range []time.Duration{0, 10, 3600, 10, 10, 10, 10, 10} {
		if now = now.Add(pause * time.Second); i == 5 {
			m.Blind()
		}
		observed += m.Observe(now, true, nil, lb.Pool{}).Observed
	}
	if observed != 30*time.Second {
		t.Errorf("%s were observed", observed)
	}
}
