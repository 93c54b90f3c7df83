package engine

import (
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

const (
	// An emptied pool closes connections at once. A request that takes this long
	// tells of a frozen server, or of our own network or CPU.
	slowSample = 2 * time.Second
	// wholeSample lets each request run to its own timeout. Only then does it tell a frozen server from a missing route.
	wholeSample = 3500 * time.Millisecond
	// connectionsPerMember makes the chance of missing one of three members, under random balancing, about 1 in 5,000.
	connectionsPerMember = 8
)

// sampleEndpoint takes the samples that the planner asks for.
func (s *Session) sampleEndpoint(ctx context.Context, t Target, g goal, alarmed bool) {
	if t.HasRoute != nil && t.HasRoute() {
		s.state.History.Endpoint.EverAnswered = true
	}
	address := s.route.Pick(t.Addresses(s.snapshot))
	for address != "" {
		request, needed := s.state.SampleNeeded(s.input(t, g), alarmed)
		if !needed || !Sleep(ctx, request.After) {
			return
		}
		limit := slowSample
		if !s.state.History.Endpoint.EverAnswered && request.Requests == rule.SmallSample {
			limit = wholeSample
		}
		limited, cancel := context.WithTimeout(ctx, limit)
		answers := s.Sample(limited, address, request.Path, request.Requests)
		cancel()
		if ctx.Err() != nil {
			return
		}
		s.state.RecordSample(rule.Sample{At: time.Now(), Requests: request.Requests, Answers: answers})
	}
}

// preflight reads the quota. For a new probe it also sends enough requests to reach every member, at the first address that answers.
func (s *Session) preflight(ctx context.Context, t Target, step lb.Step) (result rule.Preflight, err error) {
	pool, project := s.snapshot.Pool, s.snapshot.ProjectID
	if result.OverQuota, err = t.Cloud.OverQuota(ctx, lb.Routine, project); err != nil || step.Intent != lb.CheckProbe {
		return result, err
	}
	if result.MemberRoom, err = t.Cloud.MemberRoom(ctx, lb.Routine, project); err != nil {
		return result, err
	}
	result.Addresses = t.Addresses(s.snapshot)
	result.Answers = s.route.Find(result.Addresses, pool, func(address string) []lb.Answer {
		return s.Sample(ctx, address, step.Monitor.Path, connectionsPerMember*min(max(len(pool.Members), 1), 15))
	})
	return result, ctx.Err()
}
