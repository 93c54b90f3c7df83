package controller

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// tunedInbox returns the empty inbox of a cluster on HTTPS, whose worker and poll last saw this health.
func tunedInbox(health lb.Health, edit func(*status)) *inbox {
	in, entry := newInbox(capo.Cluster{}), lb.LoadBalancer{ID: "lb", Health: health, Revision: "1"}
	s := &status{Report: engine.Report{State: lb.Tuned, Snapshot: lb.Snapshot{LoadBalancer: entry, Pool: lb.Pool{Monitor: &lb.Monitor{Settings: tuned}}}}}
	if edit != nil {
		edit(s)
	}
	s.attention = plan.AttentionFor(s.Snapshot.Pool, s.Policy.Mode)
	in.status.Store(s)
	in.postListing(time.Now(), entry, false)
	in.take(func() {})
	return in
}

func TestHowUrgentEachKindOfNewsIs(t *testing.T) {
	listing := func(health lb.Health, revision string) func(*inbox) {
		return func(in *inbox) {
			in.postListing(time.Now(), lb.LoadBalancer{ID: "lb", Health: health, Revision: revision}, false)
		}
	}
	noListing := func(failures int, endpointUp bool) func(*inbox) {
		return func(in *inbox) {
			if endpointUp {
				in.setEndpoint(recovery.Up, lb.Requests{})
			}
			in.postNoListing(failures)
		}
	}
	cannotRead := func(s *status) { s.cannotRead = true }
	observed := func(s *status) { s.Policy.Mode = lb.Observe }
	for name, tc := range map[string]struct {
		was                 lb.Health
		status              func(*status)
		post                func(*inbox)
		reconcile, statuses lb.Priority
	}{
		"nothing new":                        {lb.Online, nil, listing(lb.Online, "1"), none, none},
		"somebody changed something":         {lb.Online, nil, listing(lb.Online, "2"), lb.Backlog, none},
		"a member failed":                    {lb.Online, nil, listing(lb.Degraded, "2"), lb.Backlog, lb.Routine},
		"it recovered":                       {lb.Degraded, nil, listing(lb.Online, "2"), lb.Backlog, lb.Routine},
		"a pool emptied":                     {lb.Degraded, nil, listing(lb.Down, "2"), lb.Urgent, none},
		"still degraded":                     {lb.Degraded, nil, listing(lb.Degraded, "1"), none, lb.Backlog},
		"some pool is still down":            {lb.Down, nil, listing(lb.Down, "1"), none, lb.Routine},
		"where we would do nothing about it": {lb.Down, observed, listing(lb.Down, "1"), none, lb.Backlog},
		"or are backing off":                 {lb.Down, cannotRead, listing(lb.Down, "1"), none, none},

		"no list, and no endpoint to go by": {lb.Online, nil, noListing(0, false), none, lb.Routine},
		"no list, but the endpoint answers": {lb.Online, nil, noListing(1, true), none, none},
		"no list again":                     {lb.Online, nil, noListing(2, true), none, lb.Backlog},
		"no list, while backing off":        {lb.Online, cannotRead, noListing(2, false), none, none},

		"an alarm":                       {lb.Online, nil, (*inbox).postAlarm, lb.Urgent, none},
		"an alarm that is being retried": {lb.Online, func(s *status) { s.retrying = true }, (*inbox).postAlarm, none, none},
	} {
		in := tunedInbox(tc.was, tc.status)
		tc.post(in)
		if got, want := in.take(func() {}).demand, (demand{tc.reconcile, tc.statuses}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestAnAlarmKeepsTheRetriesUrgent(t *testing.T) {
	in := tunedInbox(lb.Online, nil)
	before := in.leastPriority()
	in.postAlarm()
	if after := in.leastPriority(); before != lb.Backlog || after != lb.Urgent {
		t.Errorf("reconciles had priority %d before the alarm, and %d after", before, after)
	}
}
