package verdict

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// unwatched is a pool on which the watch has no verdicts, so that Episodes goes by Octavia.
type unwatched struct {
	episodes Episodes
	now      time.Time
	pool     lb.Pool
	cluster  lb.Cluster
	told     []string
}

func newUnwatched() *unwatched {
	u := &unwatched{now: time.Unix(1e9, 0)}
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
		for _, e := range u.episodes.Observe(&Report{At: u.now}, u.pool, u.cluster).Events {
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
