package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

const readyz = "/readyz"

// endpoint sums up our own requests through the load balancer.
type endpoint struct {
	State    recovery.EndpointState `json:"state"`
	Requests int                    `json:"requests"`
	Served   int                    `json:"served"`
}

// newEndpoint takes silence for unknown, since an operator's machine often has no route to the endpoint.
func newEndpoint(answers []lb.Answer, pool lb.Pool) *endpoint {
	if len(answers) == 0 {
		return nil
	}
	e := &endpoint{State: recovery.Unknown, Requests: len(answers)}
	for _, a := range answers {
		if a.Served() {
			e.Served++
		}
	}
	if e.Served == e.Requests && !pool.HidesMembers() {
		e.State = recovery.Up
	} else if e.Served < e.Requests && reached(answers) {
		e.State = recovery.Failing
	}
	return e
}

func reached(answers []lb.Answer) bool { return slices.ContainsFunc(answers, lb.Answer.Reached) }

// ownAnswer is what one API server says on /readyz.
type ownAnswer struct {
	Served       bool   `json:"served"`
	Status       int    `json:"status"`
	FailedChecks string `json:"failedChecks,omitempty"`
	Problem      string `json:"problem,omitempty"`
}

func newOwnAnswer(a lb.Answer) *ownAnswer {
	return &ownAnswer{Served: a.Served(), Status: a.Status, FailedChecks: a.Checks, Problem: lb.Printable(a.Problem)}
}

func (a *ownAnswer) String() string {
	switch {
	case a == nil:
		return "not reached"
	case a.Status == 0:
		return a.Problem
	case a.FailedChecks != "":
		return fmt.Sprintf("HTTP %d (%s)", a.Status, a.FailedChecks)
	}
	return fmt.Sprint("HTTP ", a.Status)
}

const (
	// Random balancing hides one member in three from mostDials about once in 5,000 tries.
	mostDials, dialsAtOnce = 24, 6
	dialFor                = 4 * time.Second
	// answerWithin leaves room for the 4 s that /readyz can wait for a lost etcd.
	answerWithin = 5 * time.Second
)

// askMembers returns, by member id, the answer of each server that its certificate gives away.
// It returns nil if the servers cannot be told apart.
func askMembers(ctx context.Context, address string, pool lb.Pool) map[string]lb.Answer {
	inRotation := pool.Count(func(m lb.Member) bool { return !m.Failing() && !m.Disabled && !m.Backup })
	servers := askServers(ctx, address, max(inRotation, 1))
	if len(servers) == 1 && inRotation > 1 {
		return nil // they may share one certificate, whatever it names
	}
	byMember := map[string][]lb.Answer{}
	for _, s := range servers {
		if m, found := pool.MemberShowing(s.certificate); found {
			byMember[m.ID] = append(byMember[m.ID], s.answer)
		}
	}
	answers := map[string]lb.Answer{}
	for id, all := range byMember {
		if len(all) == 1 {
			answers[id] = all[0]
		}
	}
	if len(answers) == 0 {
		return nil
	}
	return answers
}

type server struct {
	certificate lb.Certificate
	answer      lb.Answer
}

// askServers dials until it has seen the expected number of certificates, and asks each server once.
func askServers(ctx context.Context, address string, expected int) []server {
	dialling, stop := context.WithTimeout(ctx, dialFor)
	defer stop()
	var (
		dials    atomic.Int32
		mu       sync.Mutex
		seen     = map[string]bool{}
		servers  []server
		diallers sync.WaitGroup
	)
	isNew := func(digest string) bool {
		mu.Lock()
		defer mu.Unlock()
		known := seen[digest]
		seen[digest] = true
		if len(seen) >= expected {
			stop()
		}
		return !known
	}
	for range dialsAtOnce {
		diallers.Go(func() {
			for dialling.Err() == nil && dials.Add(1) <= mostDials {
				d := probe.Dial(dialling, address, probe.Timeout)
				if d.Held == nil {
					continue
				}
				if isNew(d.Certificate.Digest) {
					answer := ask(ctx, d.Held)
					mu.Lock()
					servers = append(servers, server{d.Certificate, answer})
					mu.Unlock()
				}
				d.Held.Close()
			}
		})
	}
	diallers.Wait()
	return servers
}

// ask gives up far sooner than a held connection would by itself.
func ask(ctx context.Context, held probe.Held) lb.Answer {
	limited, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	context.AfterFunc(limited, held.Close)
	answer := held.Ask(readyz)
	if answer.Status == 0 && limited.Err() != nil {
		return probe.TimedOut(lb.NoAnswer, answerWithin)
	}
	return answer
}
