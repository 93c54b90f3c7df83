package faults

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const (
	// quietFor is longer than any failure of a member takes to show in Octavia.
	quietFor = time.Minute
	// An instance that is still at work after this many requests in one phase would never rest.
	maxRequests = 3000
)

var defaults = config.Default()

// instance is one replica of lbhealth, which is started again whenever it dies.
type instance struct {
	actor
	requests, faultsMet int
	// extra marks a second replica, which is a fault like any other and leaves when the storm ends.
	extra bool
	// terminate sends the running process SIGTERM.
	terminate context.CancelFunc
	// poolReadAt is when the process last read the pool and its tags.
	poolReadAt time.Time
}

// crash unwinds the process from inside its transport, so that nothing more of it runs.
type crash struct{}

func (i *instance) run() {
	for i.sleep(i.upTo(2 * time.Second)); !i.process(); {
		i.sleep(i.upTo(5 * time.Second))
	}
}

// process stands in for the controller's loop. It reports false if it died before all was at rest.
func (i *instance) process() (atRest bool) {
	defer func() {
		if r := recover(); r != nil && r != (crash{}) {
			panic(r)
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	i.terminate = cancel
	session, target := i.connect()
	var last engine.Report
	for patience := time.Second; ; {
		if i.extra && time.Now().After(i.calm()) {
			return true
		}
		seen := i.listed()
		o := session.Reconcile(ctx, target, lb.Routine)
		// The same answer is asked for ever less often, which keeps a history cheap.
		if patience = min(2*patience, 20*time.Second); o.Reason != last.Reason {
			patience = 2 * time.Second
			i.locked(func() { i.note(i.name, fmt.Sprintf("%s, %s: %s", o.State, o.Reason, o.Message)) })
		}
		last = o
		switch {
		case i.requests > maxRequests:
			i.locked(func() { i.restless = true })
			return true
		case ctx.Err() != nil:
			if session.UnsafeToExit(target) {
				session.Leave(context.WithoutCancel(ctx), func(context.Context) engine.Target { return target })
			}
			return false
		case o.Err == nil && o.Awaits == rule.Scouts:
			i.sleep(o.After) // as the controller does: here a late look can empty the pool
		case o.State == lb.Progressing || o.Err != nil:
			i.sleep(max(o.After, patience))
		case !i.rest(o, seen):
			return true
		}
	}
}

// rest waits until another pass is due or the load balancer changes. It reports false if neither is to come.
func (i *instance) rest(o engine.Report, seen string) bool {
	// A probe that members would fail again is retried for ever, ever more rarely. One rest is enough of that.
	hopeless := o.State == lb.Fallback && (i.oldAmphora || !all(i.balancer.State().Pool().Members, func(m *simcloud.Member) bool { return m.Answer == simcloud.Ready }))
	due := time.Now().Add(max(o.After, 30*time.Second))
	for since := time.Now(); ; {
		quiet := min(time.Since(since), time.Since(i.calm())) > quietFor && i.balancer.CAPO.Idle()
		switch {
		case i.listed() != seen:
			return true
		case quiet && (o.After == 0 || hopeless):
			return false
		case quiet:
			i.sleep(max(0, time.Until(due)))
			return true
		case o.After > 0 && time.Now().After(due):
			return true
		}
		i.sleep(10 * time.Second)
	}
}

func (i *instance) calm() (at time.Time) {
	i.locked(func() { at = i.calmAt })
	return at
}

// listed is what the controller's polls and watches would notice a change in.
func (i *instance) listed() string {
	s := i.balancer.State()
	seen := s.UpdatedAt.AppendFormat(nil, time.StampNano)
	for _, m := range s.Pool().Members {
		seen = append(append(seen, m.Health...), byte(m.Answer))
	}
	return string(seen)
}

func (i *instance) connect() (*engine.Session, engine.Target) {
	client, err := i.cloud.Client(octavia.Options{RequestsPerSecond: 1000, Transport: i})
	if err != nil {
		panic(err)
	}
	target := engine.Target{Cloud: client, LoadBalancerID: i.balancer.ID, Policy: i.policy, Cluster: i.cluster, WriteSpec: i.writeSpec}
	i.locked(func() { target.Restore = i.restoring })
	if i.planted != nil {
		target.Cloud = buggy{client, i.planted, i.world}
	}
	return &engine.Session{Options: rule.Options{Heartbeat: i.heartbeat, RequalifyAfter: requalifyAfter}, Sample: i.sample}, target
}

func (i *instance) policy(provider string) (lb.Policy, error) {
	policy, err := defaults.Policy(config.Selection{Provider: provider})
	policy.PoolAlgorithm = i.algorithm
	return policy, err
}

// sample makes its requests in one instant. The goroutines of simworld.Sample would give the scheduler a say.
func (i *instance) sample(_ context.Context, _, path string, n int) []lb.Answer {
	i.sleep(i.upTo(200 * time.Millisecond))
	answers := make([]lb.Answer, n)
	for j := range answers {
		answers[j] = i.balancer.Ask(path)
	}
	return answers
}

func (i *instance) writeSpec(_ context.Context, timing *lb.Timing) error {
	f := i.nextFault(true, []fault{crashBefore, crashAfter, lostRequest, lostReply})
	i.sleep(i.upTo(50 * time.Millisecond))
	i.locked(func() {
		i.entries = append(i.entries, entry{at: time.Now(), who: i.name, fault: f, note: fmt.Sprint("writes the spec: ", timing), restoring: i.restoring})
		if f == crashBefore || f == lostRequest {
			return
		}
		i.balancer.ApplyTiming(timing)
		i.wakeCAPO(i.upTo(time.Second))
	})
	switch f {
	case crashBefore, crashAfter:
		panic(crash{})
	case lostRequest, lostReply:
		return context.DeadlineExceeded
	}
	return nil
}

func (i *instance) nextFault(write bool, kinds []fault) (f fault) {
	i.locked(func() {
		odds := 0.01
		if write {
			odds = 0.3
			i.writes++
		}
		switch {
		case i.scripted != nil && write:
			f = i.scripted(i.writes)
		case i.faultsMet < i.faults && time.Now().Before(i.calmAt) && chance(i.dice, odds):
			i.faultsMet++
			f = pick(i.dice, kinds...)
		}
	})
	return f
}

// RoundTrip is the process's network.
func (i *instance) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	i.requests++
	write, kinds := r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/lbaas/"), readFaults
	if write {
		kinds = writeFaults
	}
	f := i.nextFault(write, kinds)
	if f == duplicate && r.Method != http.MethodPost || f == overQuota && r.Method != http.MethodPost {
		f = immutable
	}
	if i.sleep(i.upTo(50 * time.Millisecond)); f == slowRequest {
		i.sleep(i.upTo(15 * time.Second))
	}
	reply, err := i.send(r, f, i.inject(f))
	if strings.HasSuffix(r.URL.Path, "/pools/"+i.balancer.PoolID) {
		if write {
			i.locked(func() { i.entries[len(i.entries)-1].poolReadAt = i.poolReadAt })
		} else if err == nil && reply.StatusCode == http.StatusOK {
			i.poolReadAt = time.Now()
		}
	}
	if f == crashBefore || f == crashAfter {
		panic(crash{})
	}
	return reply, err
}

// inject does what the fault does beyond its request, and returns what it does to that.
func (i *instance) inject(f fault) simcloud.Fault {
	switch f {
	case crashBefore, lostRequest:
		return simcloud.Fault{Drop: true}
	case lostReply:
		return simcloud.Fault{Drop: true, AfterEffect: true}
	case noEffect:
		return simcloud.Fault{NoEffect: true}
	case immutable:
		return simcloud.Fault{Status: http.StatusConflict, Message: "Load Balancer is immutable and cannot be updated."}
	case duplicate:
		return simcloud.Fault{Status: http.StatusConflict, Message: "This pool already has a health monitor"}
	case throttled:
		return simcloud.Fault{Status: http.StatusTooManyRequests, RetryAfter: "3"}
	case serverError:
		return simcloud.Fault{Status: http.StatusServiceUnavailable}
	case errorAfter:
		return simcloud.Fault{Status: http.StatusInternalServerError, AfterEffect: true}
	case endsInError:
		return simcloud.Fault{FailChange: true}
	case stuckPending:
		return simcloud.Fault{Stall: pick(i.dice, 5*time.Second, 10*time.Second, 20*time.Second, 6*time.Minute)}
	case leftPending:
		return simcloud.Fault{LeavePending: true}
	case sigterm:
		i.terminate()
	case expiredToken:
		i.cloud.ExpireTokens()
	case overQuota:
		i.forAWhile(func(on bool) {
			i.cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.MonitorQuota = map[bool]int{true: 0, false: -1}[on] })
		})
	case staleStatuses:
		i.forAWhile(i.balancer.LoseHeartbeats)
	}
	return simcloud.Fault{}
}

// forAWhile turns a condition on, and off again within a minute, at an instant that is nobody's.
func (i *instance) forAWhile(turn func(on bool)) {
	turn(true)
	length := i.upTo(time.Minute).Truncate(time.Microsecond) + 500*time.Nanosecond
	time.AfterFunc(length, func() { turn(false) })
	i.locked(func() {
		if end := time.Now().Add(length); end.After(i.calmAt) {
			i.calmAt = end
		}
	})
}
