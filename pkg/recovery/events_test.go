package recovery

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// unwatched is a pool on which the watch has no verdicts, so that the tracker goes by Octavia.
type unwatched struct {
	tracker *Tracker
	now     time.Time
	pool    lb.Pool
	cluster lb.Cluster
	told    []string
}

func newUnwatched() *unwatched {
	u := &unwatched{tracker: NewTracker(time.Minute, 10*time.Second), now: time.Unix(1e9, 0)}
	u.pool.Name, u.pool.Monitor = "pool", &lb.Monitor{Settings: lb.CAPODefault(), Provisioning: lb.Active}
	u.add("a")
	u.add("b")
	u.wait(time.Second)
	return u
}

func (u *unwatched) add(name string) {
	u.pool.Members = append(u.pool.Members, lb.Member{ID: name, Name: "pool-" + name, Health: lb.Online, Provisioning: lb.Active})
	u.cluster.Machines = append(u.cluster.Machines, lb.Machine{Name: name, InfraName: name})
}

func (u *unwatched) wait(d time.Duration) {
	for range d / time.Second {
		u.now = u.now.Add(time.Second)
		u.tracker.ObserveStatuses(lb.Snapshot{At: u.now, Pool: u.pool}, u.cluster)
		for _, e := range u.tracker.ObserveVerdicts(&verdict.Report{At: u.now}, u.pool, u.cluster).Events {
			u.told = append(u.told, string(e.Reason)+" "+e.Machine)
		}
	}
}

func TestWhichEjectionsAreTold(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*unwatched)
		want   []string
	}{
		"a member that was there from the start": {func(*unwatched) {}, []string{"MemberFailed b"}},
		"a new one that has served":              {func(u *unwatched) { u.add("c"); u.wait(2 * time.Minute) }, []string{"MemberFailed c"}},
		"not one that is booting":                {func(u *unwatched) { u.add("c"); u.wait(45 * time.Second) }, nil},
		"nor one that is returning":              {func(u *unwatched) { u.pool.Members[1].Tags = []string{lb.ReturningTag} }, nil},
		"nor one that outlasts its Machine": {func(u *unwatched) {
			u.cluster.Machines[1].Deleting = true
			u.wait(time.Second)
			u.cluster.Machines = u.cluster.Machines[:1]
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUnwatched()
			tc.before(u)
			u.pool.Members[len(u.pool.Members)-1].Health = lb.Down
			u.wait(time.Minute)
			if !slices.Equal(u.told, tc.want) {
				t.Errorf("told %q, want %q", u.told, tc.want)
			}
		})
	}
}

func TestAnOutageThatBothSourcesShowIsCountedOnce(t *testing.T) {
	u := newUnwatched()
	var found []Recovery
	second := func(state verdict.State, since time.Time, health lb.Health) {
		u.now = u.now.Add(time.Second)
		report := &verdict.Report{At: u.now}
		for i, m := range u.pool.Members {
			u.pool.Members[i].Health = health
			report.Members = append(report.Members, verdict.Member{ID: m.ID, State: state, Since: since, SeenWell: true})
		}
		found = append(found, u.tracker.ObserveVerdicts(report, u.pool, u.cluster).Recoveries...)
		found = append(found, u.tracker.ObserveStatuses(lb.Snapshot{At: u.now, Pool: u.pool}, u.cluster).Recoveries...)
	}
	failed := u.now
	well := failed.Add(40 * time.Second)
	// Octavia shows both the start and the end 20 s late.
	for i := range 120 {
		health := lb.Online
		if 20 <= i && i < 60 {
			health = lb.Down
		}
		if i < 40 {
			second(verdict.Failing, failed, health)
		} else {
			second(verdict.Well, well, health)
		}
	}
	want := []Recovery{{OfMember, "pool-a", failed, well}, {OfMember, "pool-b", failed, well}, {OfPool, "", failed, well}}
	if !slices.Equal(found, want) {
		t.Errorf("got %v, want %v", found, want)
	}
}

func TestAnOutageNeverEndsBeforeItBegan(t *testing.T) {
	u := newUnwatched()
	wellSince := u.now
	u.pool.Members[1].Health = lb.Down
	u.wait(time.Minute)
	report := &verdict.Report{At: u.now, Members: []verdict.Member{{ID: "b", State: verdict.Well, Since: wellSince}}}
	news := u.tracker.ObserveVerdicts(report, u.pool, u.cluster)
	if len(news.Events) != 1 || !strings.Contains(news.Events[0].Message, "after failing for 59s") {
		t.Errorf("told %v", news.Events)
	}
}

func TestAFailureFromBeforeARepairIsNotToldAfterIt(t *testing.T) {
	for name, tc := range map[string]struct {
		stillFailsFor time.Duration
		want          []string
	}{
		"the repair worked": {2 * time.Second, nil},
		"it did not": {time.Minute, []string{
			"has failed since 01:51:41 UTC or before", "recovered at 01:52:42 UTC",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUnwatched()
			var told []Event
			observe := func(v verdict.Member, d time.Duration) {
				for range d / time.Second {
					u.now = u.now.Add(time.Second)
					news := u.tracker.ObserveVerdicts(&verdict.Report{At: u.now, Members: []verdict.Member{v}}, u.pool, u.cluster)
					if told = append(told, news.Events...); len(news.Recoveries) > 0 {
						t.Errorf("timed %v, whose start nobody saw", news.Recoveries)
					}
				}
			}
			lost := verdict.Member{ID: "b", State: verdict.Failing, Since: u.now, SeenWell: true, LostAt: u.now}
			u.pool.Members[1].Disabled = true
			observe(lost, 5*time.Minute)
			u.pool.Members[1].Disabled = false
			observe(lost, tc.stillFailsFor)
			observe(verdict.Member{ID: "b", State: verdict.Well, Since: u.now.Add(time.Second), SeenWell: true}, time.Second)
			if !slices.EqualFunc(told, tc.want, func(e Event, want string) bool { return strings.Contains(e.Message, want) }) {
				t.Errorf("told %v, want %q", told, tc.want)
			}
		})
	}
}

func TestAReadmittedMemberThatFreezesIsNotSaidToBeOutOfRotation(t *testing.T) {
	u := newUnwatched()
	u.pool.Members[1].Health = lb.Down // Octavia has yet to hear that it is back
	var judge verdict.Judge
	judge.SetPool(u.pool)
	var told []string
	play := func(seconds int, answering ...string) {
		for range seconds {
			u.now = u.now.Add(time.Second)
			judge.Asked("a", u.now)
			judge.Asked("b", u.now)
			for _, id := range answering {
				judge.Answered(id, u.now, u.now, lb.Answer{Status: lb.StatusOK})
			}
			report := judge.Report(u.now)
			for _, e := range u.tracker.ObserveVerdicts(&report, u.pool, u.cluster).Events {
				told = append(told, e.Message)
			}
		}
	}
	play(10, "a", "b")
	play(7, "a")
	// A dial to a frozen server ends 5 s after it began, which is after the verdict.
	judge.Dialled(verdict.Round{At: u.now.Add(-5 * time.Second), Reached: []string{"a"}, Failed: true, Hung: true})
	play(3, "a")
	play(5, "a", "b")

	if len(told) != 2 || !strings.HasSuffix(told[0], "(no answer)") || !strings.Contains(told[1], "it got new connections for") {
		t.Errorf("told %q", told)
	}
}
