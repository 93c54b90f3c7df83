package recovery

import (
	"math"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// EndpointState is what our own requests say of the endpoint.
type EndpointState string

// The states.
const (
	// Unknown: no request was ever served, or our proxy fails. We may have no route, which is no outage.
	Unknown EndpointState = "unknown"
	Up      EndpointState = "up"
	// Failing: a request failed, and requests do not yet succeed steadily.
	Failing EndpointState = "failing"
)

// The pace of probes. It eases as an episode lasts, so that a dead cloud does
// not keep a whole fleet's probes at full speed.
const (
	quick    = 400 * time.Millisecond
	quickFor = 2 * time.Minute
	brisk    = time.Second
	briskFor = 10 * time.Minute
	// alertFor is how long probes stay brisk after Octavia ejects a member.
	alertFor = 30 * time.Second
	// promising is the run of successes that brings back the quick pace.
	promising = 5
	// lateBy is how overdue a probe must be to count as a gap in our data.
	lateBy = 30 * time.Second
)

// This many failures in a row show that all new connections fail. One sick server of three gives as many once in 6,500 times.
const totalRun, totalRunInSilence = 8, 3

// Endpoint finds episodes in the answers to requests sent through one load balancer.
type Endpoint struct {
	interval time.Duration
	state    EndpointState
	last     time.Time

	// start is the episode's first failure. whole is set if we watched all of it.
	start time.Time
	whole bool
	// run counts the successes since the last failure, the first at runStart.
	run      int
	runStart time.Time

	// failedAt is when the last request that failed was sent, and failure is the episode's most telling answer.
	failedAt time.Time
	failure  lb.Answer
	// failedRun counts the failures since the last success, which was sent at servedAt.
	failedRun int
	servedAt  time.Time
	// harming is set while the member watch sees a failing member in rotation, and harmedUntil is when that last ended.
	harming     bool
	harmedUntil time.Time

	failingMembers int
	alertUntil     time.Time
}

// NewEndpoint returns a tracker that asks for a probe at this interval while all is well.
func NewEndpoint(interval time.Duration) *Endpoint {
	return &Endpoint{interval: interval, state: Unknown}
}

// State returns the state after the latest answer.
func (e *Endpoint) State() EndpointState { return e.state }

// Requests sums up the latest answers. allSilent is set if no server answers on the connections that we hold either.
func (e *Endpoint) Requests(allSilent bool) lb.Requests {
	switch e.state {
	case Unknown:
		return lb.Requests{}
	case Up:
		return lb.Requests{Share: lb.NoneFail}
	}
	r := lb.Requests{Share: lb.SomeFail, Since: e.start, FromServer: e.failure.HasStatus()}
	if e.failure != (lb.Answer{}) {
		r.Cause = e.failure.Cause()
	}
	if e.failedRun >= totalRun || allSilent && e.failedRun >= totalRunInSilence {
		r.Share, r.ServedAt = lb.AllFail, e.servedAt
	}
	return r
}

// Observe takes the answer to a request sent at the given time, and the size of
// the pool (0 if unknown). It returns the episode that the answer completes.
func (e *Endpoint) Observe(sent time.Time, answer lb.Answer, members int) (Recovery, bool) {
	gap := sent.Sub(e.last) > 2*e.interval+lateBy
	e.last = sent
	if gap {
		e.whole = false
	}
	if answer.Served() {
		e.servedAt = sent
	}
	switch {
	case answer.Unsent():
		if !e.harming {
			e.state, e.run = Unknown, 0
		}
	case !answer.Served():
		// A server's answer shows that we have a route, even if none has served us yet.
		if e.state == Up || e.state == Unknown && answer.HasStatus() {
			e.state, e.start, e.whole = Failing, sent, e.state == Up && !gap
		}
		// A server without etcd answers some requests, and leaves others to time out.
		if answer.HasStatus() || !answer.TimedOut() || !e.failure.HasStatus() {
			e.failure = answer
		}
		e.run, e.failedAt, e.failedRun = 0, sent, e.failedRun+1
	case e.state != Failing:
		e.state, e.failure, e.failedRun = Up, lb.Answer{}, 0
	default:
		e.failedRun = 0
		if e.run++; e.run == 1 {
			e.runStart = sent
		}
		if e.run >= steadyRun(members) && !e.harming {
			e.state, e.failure = Up, lb.Answer{}
			if e.whole {
				return Recovery{Kind: OfEndpoint, Start: e.start, End: e.end()}, true
			}
		}
	}
	return Recovery{}, false
}

// Harmed takes the latest time for which the member watch saw a failing member in rotation;
// until is zero while that lasts. Our own requests are too few to time a fault that hits only some.
func (e *Endpoint) Harmed(from, until time.Time) {
	e.harming = !from.IsZero() && until.IsZero()
	if !e.harming && !until.After(e.harmedUntil) {
		return
	}
	if !e.harming {
		e.harmedUntil = until
	}
	if e.state != Failing {
		e.state, e.start, e.whole, e.run = Failing, from, e.state == Up, 0
	} else if from.Before(e.start) {
		e.start = from
	}
}

// end prefers the watch's time to our next success, unless requests went on failing after it.
func (e *Endpoint) end() time.Time {
	if e.harmedUntil.After(e.start) && e.failedAt.Sub(e.harmedUntil) <= time.Second {
		return e.harmedUntil
	}
	return e.runStart
}

// steadyRun is the number of successes in a row that ends an episode: so many
// that random balancing would miss one bad member only once in a million runs.
func steadyRun(members int) int {
	const usualPool, largestPool, shortestRun, chance = 3, 9, 8, 1e-6
	if members <= 0 {
		members = usualPool
	}
	miss := 1 - 1/float64(min(members, largestPool))
	return max(shortestRun, int(math.Ceil(math.Log(chance)/math.Log(miss))))
}

// MembersFailing takes the number of members that Octavia shows as failing. A
// rise quickens the probes for a while, since probes at rest can miss a fault
// that hits only some requests. A member that stays down does not keep them so.
func (e *Endpoint) MembersFailing(at time.Time, n int) {
	if n > e.failingMembers {
		e.alertUntil = at.Add(alertFor)
	}
	e.failingMembers = n
}

// Delay returns how long to wait before the next probe.
func (e *Endpoint) Delay(now time.Time) time.Duration {
	failing, age := e.state == Failing, now.Sub(e.start)
	switch {
	case failing && (age < quickFor || e.run >= promising):
		return min(quick, e.interval)
	case failing && (age < briskFor || e.run > 0), e.state != Unknown && now.Before(e.alertUntil):
		return min(brisk, e.interval)
	}
	return e.interval
}
