package verdict

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestWhenAFailureBegan(t *testing.T) {
	for name, tc := range map[string]struct {
		checks       string
		takes, began time.Duration
	}{
		"an etcd check of our own": {"etcd", 2 * time.Second, 8500 * time.Millisecond},
		"a cached one":             {"etcd-readiness", 0, 7500 * time.Millisecond},
		"another check":            {"informer-sync", 0, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var j Judge
			j.SetPool(lb.Pool{Members: []lb.Member{{ID: "a"}}})
			start := time.Unix(1e9, 0)
			var got Member
			for now := start; got.State != Failing; now = now.Add(time.Second) {
				sent, answer := now, lb.Answer{Status: statusOK}
				if now.Sub(start) >= 10*time.Second {
					now, answer = now.Add(tc.takes), lb.Answer{Status: statusServerError, Checks: tc.checks}
				}
				j.Asked("a", sent)
				j.Answered("a", sent, now, answer)
				got = j.Report(now).Members[0]
				if got.State == Failing && now.Sub(start) < 10*time.Second+proof || now.Sub(start) > time.Minute {
					t.Fatalf("its state is %d after %s", got.State, now.Sub(start))
				}
			}
			if got.Since.Sub(start) != tc.began || got.Rotation.From != got.Since {
				t.Errorf("it fails since %s, in rotation from %s; want %s", got.Since.Sub(start), got.Rotation.From.Sub(start), tc.began)
			}
		})
	}
}

func TestAHostThatReturnsIsNotTakenForFrozen(t *testing.T) {
	var j Judge
	j.SetPool(lb.Pool{Members: []lb.Member{{ID: "a"}, {ID: "b"}, {ID: "c"}}})
	now := time.Unix(1e9, 0)
	j.Asked("c", now) // never answered
	listensAfter := func(round Round) bool {
		now = now.Add(time.Second)
		for _, id := range []string{"a", "b"} {
			j.Asked(id, now)
			j.Answered(id, now, now, lb.Answer{Status: statusOK})
		}
		round.At = now
		j.Dialled(round)
		return j.Report(now).Members[2].Listens
	}
	for range 10 {
		if listensAfter(Round{Reached: []string{"a", "b"}, Hung: true, PassedOn: true}) {
			t.Fatal("a vanished host listens")
		}
	}
	for second := 1; second <= 10; second++ {
		if got, want := listensAfter(Round{Reached: []string{"a", "b", "c"}}), second >= 8; got != want {
			t.Errorf("%d s after its return, and still silent: listens = %t, want %t", second, got, want)
		}
	}
}

func TestAVanishedHostIsNotBackBecauseItsNeighbourFroze(t *testing.T) {
	for name, neighbourFrozen := range map[string]bool{"the hang may be its neighbour's": true, "it can only be its own": false} {
		t.Run(name, func(t *testing.T) {
			var j Judge
			j.SetPool(lb.Pool{Members: []lb.Member{{ID: "a"}, {ID: "b"}, {ID: "c"}}})
			now := time.Unix(1e9, 0)
			play := func(seconds int, round Round, answering ...string) {
				for range seconds {
					now = now.Add(time.Second)
					for _, id := range []string{"a", "b", "c"} {
						j.Asked(id, now)
					}
					for _, id := range answering {
						j.Answered(id, now, now, lb.Answer{Status: statusOK})
					}
					round.At, round.Reached = now, answering
					j.Dialled(round)
					j.Report(now)
				}
			}
			play(10, Round{Hung: true, PassedOn: true}, "a", "b")
			if neighbourFrozen {
				play(10, Round{Hung: true}, "a")
			} else {
				play(10, Round{Hung: true}, "a", "b")
			}
			if listens := j.Report(now).Members[2].Listens; listens == neighbourFrozen {
				t.Errorf("listens = %t", listens)
			}
		})
	}
}
