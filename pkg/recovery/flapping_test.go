package recovery

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// flapper is a pool of three whose member c fails now and then. It joins a Judge to an Endpoint as the controller does.
type flapper struct {
	judge    verdict.Judge
	endpoint *Endpoint
	now      time.Time
	// reached are the members that new connections get to.
	reached []string
	// outages and failingFor are what the endpoint's tracker made of it. Each of its own requests is served.
	outages    int
	failingFor time.Duration
}

func newFlapper() *flapper {
	return &flapper{endpoint: NewEndpoint(time.Second), now: time.Unix(1e9, 0)}
}

func (f *flapper) setPool(edit func(c *lb.Member), reached ...string) {
	pool := lb.Pool{Monitor: &lb.Monitor{Settings: lb.CAPODefault()}}
	for _, id := range []string{"a", "b", "c"} {
		pool.Members = append(pool.Members, lb.Member{ID: id, Health: lb.Online, Provisioning: lb.Active})
	}
	edit(&pool.Members[2])
	f.judge.SetPool(pool)
	f.reached = slices.Concat(reached, reached, reached)
}

// answer has c give this status for so many seconds.
func (f *flapper) answer(status, seconds int) {
	for range seconds {
		f.now = f.now.Add(time.Second)
		for id, status := range map[string]int{"a": lb.StatusOK, "b": lb.StatusOK, "c": status} {
			f.judge.Asked(id, f.now)
			f.judge.Answered(id, f.now, f.now, lb.Answer{Status: status})
		}
		if f.judge.NeedsRound() {
			f.judge.Dialled(verdict.Round{At: f.now, Reached: f.reached})
		}
		report := f.judge.Report(f.now)
		f.endpoint.Harmed(report.Harm())
		if _, ended := f.endpoint.Observe(f.now, lb.Answer{Status: lb.StatusOK}, 3); ended {
			f.outages++
		}
		if f.endpoint.State() == Failing {
			f.failingFor += time.Second
		}
	}
}

func backup(c *lb.Member) { c.Backup, c.Tags = true, []string{lb.SetAsideTag} }

func TestOnlyAFailureInRotationIsAnOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		edit    func(*lb.Member)
		reached []string
		want    int
	}{
		"in rotation":                     {func(*lb.Member) {}, []string{"a", "b", "c"}, 3},
		"set aside":                       {backup, []string{"a", "b"}, 0},
		"disabled":                        {func(c *lb.Member) { c.Disabled = true }, []string{"a", "b"}, 0},
		"ejected":                         {func(c *lb.Member) { c.Health = lb.Down }, []string{"a", "b"}, 0},
		"set aside, and reached":          {backup, []string{"a", "b", "c"}, 3},
		"readmitted before Octavia knows": {func(c *lb.Member) { c.Health = lb.Down }, []string{"a", "b", "c"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlapper()
			f.setPool(tc.edit, tc.reached...)
			f.answer(lb.StatusOK, 10)
			for range 3 {
				f.answer(lb.StatusServerError, 10)
				f.answer(lb.StatusOK, 60)
			}
			if f.outages != tc.want || tc.want == 0 && f.failingFor > 0 {
				t.Errorf("got %d outages and %s of failing, want %d outages", f.outages, f.failingFor, tc.want)
			}
		})
	}
}

func TestPuttingBackAFailingMemberIsAnOutage(t *testing.T) {
	f := newFlapper()
	f.setPool(backup, "a", "b")
	f.answer(lb.StatusOK, 10)
	f.answer(lb.StatusServerError, 60)
	f.setPool(func(*lb.Member) {}, "a", "b", "c")
	f.answer(lb.StatusServerError, 10)
	f.answer(lb.StatusOK, 60)
	if f.outages != 1 {
		t.Errorf("got %d outages, want 1", f.outages)
	}
}

func TestAFailureJustBeforeTheMemberGoesOutIsAnOutage(t *testing.T) {
	f := newFlapper()
	f.setPool(func(*lb.Member) {}, "a", "b", "c")
	f.answer(lb.StatusOK, 10)
	f.answer(lb.StatusServerError, 2)
	f.setPool(backup, "a", "b")
	f.answer(lb.StatusServerError, 60)
	if f.outages != 1 {
		t.Errorf("got %d outages, want 1", f.outages)
	}
}

func TestANewWatchFindsNoOutageInAMemberThatIsAside(t *testing.T) {
	f := newFlapper()
	f.setPool(backup, "a", "b")
	f.answer(lb.StatusServerError, 60)
	if f.failingFor > 0 {
		t.Errorf("the endpoint was failing for %s", f.failingFor)
	}
}
