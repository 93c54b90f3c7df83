package recovery

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var epoch = time.Unix(1_800_000_000, 0)

// replay feeds a tracker one reading every 10 s, and describes what it finds.
//
// A reading is "=" (unchanged), "?" (lost), or a monitor's ID (0 for none) and a
// letter for each member: U online, x failing, N unmonitored, d drained and
// failing, D drained and online, and "." for no member. The monitor is 5/4/2/2,
// so statuses are believed 30 s after a swap or a join.
func replay(script string) string {
	tracker := NewTracker(25*time.Second, 10*time.Second)
	var found []string
	for i, reading := range strings.Fields(script) {
		at := epoch.Add(time.Duration(i) * 10 * time.Second)
		var ended []Recovery
		switch reading {
		case "?":
		case "=":
			ended = tracker.StatusesUnchanged(at).Recoveries
		default:
			ended = tracker.ObserveStatuses(snapshot(at, reading), lb.Cluster{}).Recoveries
		}
		for _, r := range ended {
			found = append(found, fmt.Sprintf("%s%s %.0f", r.Kind, r.Member, r.Duration().Seconds()))
		}
	}
	return strings.Join(found, ", ")
}

func snapshot(at time.Time, reading string) lb.Snapshot {
	s := lb.Snapshot{At: at}
	if id := reading[:1]; id != "0" {
		s.Pool.Monitor = &lb.Monitor{ID: id, Provisioning: lb.Active}
		s.Pool.Monitor.Timing = lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}
	}
	health := map[rune]lb.Health{'U': lb.Online, 'x': lb.Down, 'N': lb.NoMonitor, 'd': lb.Down, 'D': lb.Online}
	for i, letter := range reading[1:] {
		m := lb.Member{ID: fmt.Sprint(i), Name: fmt.Sprint(i), Health: health[letter]}
		if letter == 'd' || letter == 'D' {
			m.Tags = []string{lb.DrainedTag}
		}
		if letter != '.' {
			s.Pool.Members = append(s.Pool.Members, m)
		}
	}
	return s
}

func TestTracker(t *testing.T) {
	for _, test := range []struct{ name, script, want string }{
		{"one member", "1UUU 1UxU 1UxU 1UxU 1UUU 1UUU", "member1 30"},
		{"twice", "1UU 1xU 1UU 1xU = 1UU", "member0 10, member0 20"},
		{"whole pool", "1UU 1xU 1xx 1xx 1xU 1UU", "member1 20, pool 20, member0 40"},
		{"after a long rest", "1UU = = = = = 1xU 1UU", "member0 10"},

		{"failing when first seen", "1xx 1xx 1UU", ""},
		{"joining", "1UU. 1UUx 1UUx 1UUx 1UUx 1UUU", ""},
		{"joining, shown online before its first check", "1UU. 1UUU 1UUx 1UUx 1UUx 1UUU", ""},
		{"joined, then fails", "1UU. 1UUU = = = 1UUx 1UUU", "member2 10"},
		{"first member of a new cluster", "1. 1U 1x 1x 1x 1U", ""},
		{"removed", "1UUU 1UUx 1UU. 1UU.", ""},
		{"replaced", "1U. 1x. 1.. 1.U = = =", ""},
		{"drained", "1UUU 1UUD 1UUd 1UUD", ""},
		{"drained while failing", "1UUU 1UUx 1UUd 1UUD", ""},
		{"a drained member still fills the pool", "1UD 1xD 1UD", "member0 10"},
		{"the only member leaves before its successor serves", "1U. 1Dx 1dx 1.x 1.x 1.U", "pool 30"},

		{"gap inside an outage", "1UU 1xx ? ? 1xx 1UU", ""},
		{"gap over its end", "1UU 1xx ? ? 1UU", ""},
		{"gap over its start", "1UU ? ? 1xx 1UU", ""},
		{"one lost poll is no gap", "1UU 1xU ? 1UU", "member0 20"},
		{"measures again after a gap", "1UU ? ? 1UU 1xU 1UU", "member0 10"},
		{"long without a monitor", "1UU 1xx 0NN = = = 2UU = = =", ""},

		{"swap hides a failing member", "1UU 1xU 0NN 2UU = = = =", ""},
		{"swap between two polls", "1UU 1xU 2UU = = = =", ""},
		{"stale status just after a swap", "1UU 1xU 2xU 2UU = = =", ""},
		{"statuses that outlive the monitor", "1UU 1xU 0UU 0UU", ""},
		{"outage outlasts a swap", "1UU 1xU 2UU 2UU 2xU 2xU 2UU", "member0 50"},
		{"hidden outage does not lengthen the next", "1UU 1xU 2UU = = = 2xU 2UU", "member0 10"},

		{"fail-open ends a pool outage", "1UU 1xx 1xx 2UU = = =", "pool 20"},
		{"but only once it has held", "1UU 1xx 1xx 2UU = =", ""},
		{"fail-open over dead servers", "1UU 1xx 2UU 2xx 2xx 2xx 2xU", "member1 50, pool 50"},
	} {
		if got := replay(test.script); got != test.want {
			t.Errorf("%s (%s): got %q, want %q", test.name, test.script, got, test.want)
		}
	}
}

func TestLateSnapshotGivesNoNegativeDuration(t *testing.T) {
	tracker := NewTracker(time.Minute, 0)
	tracker.ObserveStatuses(snapshot(epoch, "1UU"), lb.Cluster{})
	tracker.ObserveStatuses(snapshot(epoch.Add(10*time.Second), "1xU"), lb.Cluster{})
	tracker.StatusesUnchanged(epoch.Add(20 * time.Second))
	got := tracker.ObserveStatuses(snapshot(epoch.Add(5*time.Second), "1UU"), lb.Cluster{}).Recoveries
	if len(got) != 1 || got[0].Duration() != 10*time.Second {
		t.Errorf("got %+v, want one recovery of 10s", got)
	}
}
