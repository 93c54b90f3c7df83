package engine

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// decideOnOneRequest brings the last observation up to date with one request, where a whole one takes five, and
// decides on that. It serves an urgent reconcile, whose first write clients are waiting for, and the polls while
// we wait for members' statuses. It reports false if it cannot.
func (r *reconcile) decideOnOneRequest() (rule.Decision, bool) {
	s, urgent := r.session, r.priority == lb.Urgent
	if !urgent && !s.awaitsStatuses || s.snapshot.ID != r.target.LoadBalancerID || s.outdated || s.solve(r.target).observing() {
		return rule.Decision{}, false
	}
	r.priority = max(r.priority, lb.Routine)
	fresh, same, err := r.refresh(urgent)
	if err != nil || !same {
		return rule.Decision{}, false
	}
	s.record(r.target, fresh)
	r.goal = s.solve(r.target)
	s.state.BeginReconcile(r.goal.want)
	s.sampleEndpoint(r.grace, r.target, r.goal, urgent)
	d := s.state.Decide(r.input())
	r.priority = lb.Routine
	if d.RestoresService {
		r.priority = r.priorityOf(d)
	}
	return d, !s.solve(r.target).observing()
}

// refresh reads the status tree, or before a write to a member the members: that write replaces its tags.
func (r *reconcile) refresh(urgent bool) (fresh lb.Snapshot, same bool, err error) {
	s, t := r.session, r.target
	next, due := s.state.StepFromWatch(s.input(t, s.solve(t)))
	writesMember := due && next.Step.Action == lb.UpdateMember || s.awaitsDrain(t)
	if !urgent || !writesMember {
		return t.Cloud.Refresh(r.context(), r.priority, s.snapshot)
	}
	fresh = s.snapshot
	fresh.Pool.Members, err = t.Cloud.Members(r.context(), r.priority, fresh.Pool.ID)
	fresh.At = time.Now()
	return fresh, true, err
}

func (s *Session) awaitsDrain(t Target) bool {
	return s.pursued != nil && s.state.AwaitsDrain(s.input(t, goal{want: *s.pursued}))
}

// trackDrain notes when a drain falls due, and forgets that once none is.
func (s *Session) trackDrain(t Target) {
	lb.TrackSince(&s.drainDueSince, time.Now(), s.awaitsDrain(t))
}

func (s *Session) drainIsUrgent() bool { return time.Since(s.drainDueSince) < plan.DrainUrgentFor }

// readPriority is that of the next reading. When a drain has to wait for another change, the readings that lead up to it are urgent too.
func (r *reconcile) readPriority() lb.Priority {
	r.session.trackDrain(r.target)
	if r.session.drainIsUrgent() {
		return lb.Urgent
	}
	return r.priority
}
