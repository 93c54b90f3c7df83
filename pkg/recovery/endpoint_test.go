package recovery

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const rest = 10 * time.Second

var served, refused = lb.Answer{Status: 200}, lb.Answer{Problem: "connection refused"}

// prober probes at the pace that its tracker asks for.
type prober struct {
	*Endpoint
	now     time.Time
	members int
	found   []Recovery
}

func newProber(members int) *prober {
	return &prober{Endpoint: NewEndpoint(rest), now: epoch, members: members}
}

func (p *prober) run(d time.Duration, answer func() lb.Answer) (probes int) {
	for end := p.now.Add(d); p.now.Before(end); p.now = p.now.Add(p.Delay(p.now)) {
		if r, ok := p.Observe(p.now, answer(), p.members); ok {
			p.found = append(p.found, r)
		}
		probes++
	}
	return probes
}

func always(a lb.Answer) func() lb.Answer { return func() lb.Answer { return a } }

func TestOutage(t *testing.T) {
	p := newProber(3)
	p.run(time.Minute, always(lb.Answer{Status: 401}))
	if p.State() != Up {
		t.Fatalf("a 401 leaves the endpoint %s", p.State())
	}
	p.run(20*time.Second, always(lb.Answer{Status: 500}))
	if p.State() != Failing {
		t.Fatalf("a 500 leaves the endpoint %s", p.State())
	}
	p.run(time.Minute, always(served))
	if len(p.found) != 1 || p.found[0].Duration() != 20*time.Second || p.State() != Up || p.Delay(p.now) != rest {
		t.Errorf("found %+v, then %s with a delay of %s", p.found, p.State(), p.Delay(p.now))
	}
}

func TestOneBadMemberIsOneEpisode(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := newProber(2 + int(seed%4))
		balanced := func() lb.Answer {
			if random.IntN(p.members) == 0 {
				return refused
			}
			return served
		}
		p.run(time.Minute, always(served))
		p.run(time.Millisecond, always(refused))
		p.run(time.Minute, balanced)
		p.run(time.Minute, always(served))
		if len(p.found) != 1 || (p.found[0].Duration()-time.Minute).Abs() > 15*time.Second {
			t.Errorf("seed %d, %d members: found %+v", seed, p.members, p.found)
		}
	}
}

func TestNeverReachedIsNoOutage(t *testing.T) {
	p := newProber(3)
	p.MembersFailing(p.now, 3)
	if probes := p.run(10*rest, always(refused)); probes != 10 || p.State() != Unknown {
		t.Errorf("%d probes, state %s", probes, p.State())
	}
	p.run(time.Minute, always(served))
	if len(p.found) != 0 || p.State() != Up {
		t.Errorf("found %+v, state %s", p.found, p.State())
	}
}

func TestGapIsNoRecovery(t *testing.T) {
	for _, answers := range [][2]lb.Answer{{served, refused}, {refused, refused}, {refused, served}} {
		p := newProber(3)
		p.run(time.Minute, always(served))
		p.run(rest, always(answers[0]))
		p.now = p.now.Add(time.Hour)
		p.run(rest, always(answers[1]))
		p.run(time.Minute, always(served))
		if len(p.found) != 0 || p.State() != Up {
			t.Errorf("%+v: found %+v, state %s", answers, p.found, p.State())
		}
	}
}

func TestPaceEasesInALongOutage(t *testing.T) {
	p := newProber(3)
	p.run(rest, always(served))
	for _, want := range []time.Duration{quick, brisk, brisk, rest} {
		p.run(map[time.Duration]time.Duration{quick: time.Minute, brisk: 4 * time.Minute, rest: time.Hour}[want], always(refused))
		if got := p.Delay(p.now); got != want {
			t.Errorf("after %s: delay %s, want %s", p.now.Sub(epoch), got, want)
		}
	}
	p.run(30*time.Second, always(served))
	if len(p.found) != 1 {
		t.Errorf("30s of successes found %+v", p.found)
	}
}

func TestFailingMemberQuickensProbesForAWhile(t *testing.T) {
	e := NewEndpoint(rest)
	e.Observe(epoch, served, 3)
	for _, step := range []struct {
		at      time.Duration
		failing int
		want    time.Duration
	}{{0, 0, rest}, {rest, 1, brisk}, {2 * rest, 1, brisk}, {5 * rest, 1, rest}, {6 * rest, 2, brisk}} {
		e.MembersFailing(epoch.Add(step.at), step.failing)
		if got := e.Delay(epoch.Add(step.at)); got != step.want {
			t.Errorf("%+v: delay %s", step, got)
		}
	}
}

func TestTheMemberWatchTimesAFaultThatOurRequestsMiss(t *testing.T) {
	for name, tc := range map[string]struct {
		// failingAfter is how long our own requests fail after the member has left the rotation.
		failingAfter, want time.Duration
	}{
		"only that member fails":   {0, time.Minute},
		"something else fails too": {20 * time.Second, 80 * time.Second},
	} {
		p := newProber(3)
		p.run(time.Minute, always(served))
		from := p.now
		p.Harmed(from, time.Time{})
		p.run(time.Minute, always(served))
		if p.State() != Failing {
			t.Errorf("%s: the endpoint is %s", name, p.State())
		}
		p.Harmed(from, p.now)
		p.run(tc.failingAfter, always(refused))
		p.run(time.Minute, always(served))
		p.Harmed(from, from.Add(time.Minute)) // old news
		if len(p.found) != 1 || p.found[0].Duration() != tc.want || p.State() != Up {
			t.Errorf("%s: found %v, and the endpoint is %s", name, p.found, p.State())
		}
	}
}

func TestATotalFailureTellsOfTheLastSuccess(t *testing.T) {
	p := newProber(3)
	p.run(time.Minute, always(served))
	p.run(2*time.Second, always(refused))
	p.run(5*time.Second, always(served))
	total := p.now
	p.run(10*time.Second, always(refused))
	if r := p.Requests(false); r.Share != lb.AllFail || total.Sub(r.ServedAt) != quick || total.Sub(r.Since) < 7*time.Second {
		t.Errorf("all have failed since %s, and got %+v", total, r)
	}
}
