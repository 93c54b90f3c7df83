package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// An emptied pool closes connections at once. A request that takes this long
// tells of a frozen server, or of our own network or CPU.
const slowSample = 2 * time.Second

// glance brings the last observation up to date with one request, where a whole
// one takes five, and decides on that. It serves an urgent pass, whose first write
// clients are waiting for, and the polls while we wait for members. It reports false if it cannot.
func (p *pass) glance() (plan.Decision, bool) {
	urgent := p.priority == lb.Urgent
	if !urgent && !p.watchingMembers() || p.snapshot.ID != p.LoadBalancerID || p.nowObserving() {
		return plan.Decision{}, false
	}
	p.priority = max(p.priority, lb.Routine)
	fresh, same, err := p.refresh(urgent)
	if err != nil || !same {
		return plan.Decision{}, false
	}
	p.saw(p.Target, fresh)
	p.goal = p.solve(p.Target)
	p.progress.Begin(p.goal.want)
	p.askEndpoint(p.grace, p.Target, p.goal, urgent)
	d := plan.Decide(p.input())
	p.priority = lb.Routine
	if d.Urgent {
		p.priority = p.priorityOf(d)
	}
	return d, !p.nowObserving()
}

func (p *pass) watchingMembers() bool { return p.waitingFor == lb.WaitingForMembers }

// refresh reads the status tree, or before a write to a member the members: that write replaces its tags.
func (p *pass) refresh(urgent bool) (fresh lb.Snapshot, same bool, err error) {
	toDrain := func(machine lb.Machine) bool {
		member, found := p.snapshot.Pool.MemberOf(machine)
		return machine.Departing() && found && !member.Drained()
	}
	prompted, due := plan.Prompted(p.Session.input(p.Target, p.solve(p.Target)))
	writesMember := due && prompted.Step.Action == lb.UpdateMember || slices.ContainsFunc(p.cluster().Machines, toDrain)
	if !urgent || !writesMember {
		return p.Cloud.Refresh(p.context(), p.priority, p.snapshot)
	}
	fresh = p.snapshot
	fresh.Pool.Members, err = p.Cloud.Members(p.context(), p.priority, fresh.Pool.ID)
	fresh.At = time.Now()
	return fresh, true, err
}

// askEndpoint takes the samples that the planner asks for.
func (s *Session) askEndpoint(ctx context.Context, t Target, g goal, alarmed bool) {
	address := s.address(t)
	for address != "" {
		q, wanted := plan.Ask(s.input(t, g), alarmed)
		if !wanted || !Sleep(ctx, q.After) {
			return
		}
		limited, cancel := context.WithTimeout(ctx, slowSample)
		answers := s.Sample(limited, address, q.Path, q.Requests)
		cancel()
		if ctx.Err() != nil {
			return
		}
		s.progress.Answered(time.Now(), q, answers)
	}
}
