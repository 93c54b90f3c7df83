package writes

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var (
	noon    = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)
	errLost = errors.New("the reply is lost")
	drain   = lb.Step{Intent: lb.Drain, Subject: "a", Action: lb.UpdateMember, Member: lb.Member{ID: "a", Backup: true, Tags: []string{lb.DrainedTag}}}
)

// An event is a write or an observation, a second after the one before.
type event func(l *Ledger, now time.Time) []Result

func sent(err error) event {
	return func(l *Ledger, now time.Time) []Result {
		l.Add(Write{Step: drain, At: now, Err: err})
		return nil
	}
}

func seen(m lb.Member, status lb.Provisioning) event {
	return func(l *Ledger, now time.Time) []Result {
		return l.Check(now, lb.Snapshot{LoadBalancer: lb.LoadBalancer{Provisioning: status}, Pool: lb.Pool{Members: []lb.Member{m}}}, lb.Cluster{})
	}
}

func TestOnlyAnObservationShowsWhatCameOfAWrite(t *testing.T) {
	inError := drain.Member
	inError.Provisioning = lb.Failed
	done, notDone := seen(drain.Member, lb.Active), seen(lb.Member{ID: "a"}, lb.Active)
	for name, tc := range map[string]struct {
		events []event
		want   string
	}{
		"it is told once":                  {[]event{sent(nil), done, done}, "[done]"},
		"not while the change is pending":  {[]event{sent(nil), seen(drain.Member, "PENDING_UPDATE")}, "[]"},
		"nor if that ends in ERROR":        {[]event{sent(nil), seen(inError, lb.Active)}, "[miss 1]"},
		"a lost reply does not matter":     {[]event{sent(errLost), done}, "[done]"},
		"an effect can come late":          {[]event{sent(errLost), notDone, notDone, done}, "[miss 1 done]"},
		"misses in a row are counted":      {[]event{sent(nil), notDone, sent(errLost), notDone}, "[miss 1 miss 2]"},
		"a conflict is no write":           {[]event{sent(lb.ErrConflict), done}, "[]"},
		"a refused one is somebody else's": {[]event{sent(lb.ErrRefused), done}, "[miss 1]"},
		"unless an earlier try was lost":   {[]event{sent(errLost), notDone, sent(lb.ErrDenied), done}, "[miss 1 done]"},
	} {
		var l Ledger
		var got []string
		for i, e := range tc.events {
			for _, r := range e(&l, noon.Add(time.Duration(i)*time.Second)) {
				got = append(got, map[bool]string{true: "done", false: fmt.Sprint("miss ", r.Misses)}[r.Done])
			}
		}
		if fmt.Sprint(got) != tc.want {
			t.Errorf("%s: got %v, want %s", name, got, tc.want)
		}
	}
}

func TestAnHourAtRestEmptiesTheLedger(t *testing.T) {
	var l Ledger
	sent(nil)(&l, noon)
	l.BeginReconcile()
	seen(drain.Member, lb.Active)(&l, noon.Add(time.Minute))
	if got := l.Accepted(drain, noon.Add(time.Minute)); len(got) != 1 {
		t.Errorf("after a minute it counts %v", got)
	}
	if seen(drain.Member, lb.Active)(&l, noon.Add(Kept)); l.entries != nil {
		t.Errorf("after an hour it holds %+v", l.entries)
	}
}

func TestACloneChangesNothingInTheOriginal(t *testing.T) {
	var l Ledger
	sent(nil)(&l, noon)
	clone := l.Clone()
	clone.BeginReconcile()
	seen(lb.Member{ID: "a"}, lb.Active)(&clone, noon)
	got := seen(lb.Member{ID: "a"}, lb.Active)(&l, noon)
	if len(got) != 1 || got[0].Misses != 1 || !l.InThisReconcile(func(*Write) bool { return true }) {
		t.Errorf("got %+v", got)
	}
}
