package controller

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/route"
	"github.com/lbhealth/lbhealth/pkg/watch"
)

const (
	// One closed connection can be a server that is stopping. This many more raise the alarm.
	closedToAlarm = 3
	// After one connection that hangs, this many rounds of requests must all hang too. With the first, that takes 9 s.
	hangRounds, hangRequests = 2, 6
	// After this many ignored timeouts in a row, we no longer say that the endpoint is up.
	ignoredToUnknown = 3
	// roundTakes is how long a request hangs. Rounds that get an error sooner are spaced alike.
	roundTakes = 3 * time.Second
	// alarmEvery bounds the urgent reconciles that one endpoint can cause.
	alarmEvery = 5 * time.Second
	// extrasPerSecond bounds the requests that all endpoint watches together send ahead of their resting
	// pace. If we are short of CPU, every endpoint seems to fail, and asking them all faster would keep it so.
	extrasPerSecond = 100
	// rerouteEvery bounds the searches among an endpoint's addresses. Each gets rerouteRequests, as one may meet a frozen server.
	rerouteEvery, rerouteRequests = 5 * time.Minute, 3
)

// endpointWatch sends our own requests through the load balancer, to learn what
// clients feel. It has a goroutine of its own, so that no reconcile delays it. It needs
// nothing of Octavia or Kubernetes, and so is the first to notice most empty pools.
type endpointWatch struct {
	options  *Options
	inbox    *inbox
	reporter *reporter
	// now cuts the wait for the next request short.
	now chan struct{}
	// extras, lateTicks and lag are shared with every other cluster's watch.
	extras    *rate.Limiter
	lateTicks *atomic.Int64
	lag       *watch.Lag

	// route is shared with the worker's session, and with the member watch.
	route *route.Route

	episodes                      *recovery.Endpoint
	meter                         *recovery.Meter
	sentAt, alarmedAt, reroutedAt time.Time
	// ignored counts the timeouts that were ignored since the last answer that counted.
	ignored int
}

// watchEndpoint starts the watch once there is an address, and hurries it when a member fails.
func (w *worker) watchEndpoint(was, next *status) {
	if w.options.ProbeInterval == 0 {
		return
	}
	if w.endpoint == nil {
		e := &endpointWatch{
			options: &w.options, inbox: w.inbox, reporter: w.reporter, extras: w.extraRequests, lateTicks: &w.lateTicks, lag: &w.lag, route: w.session.Route(),
			now: make(chan struct{}, 1), episodes: recovery.NewEndpoint(w.options.ProbeInterval), meter: recovery.NewMeter(w.options.ProbeInterval),
		}
		w.endpoint = e
		w.running.Go(func() { e.run(w.ctx, func(f func()) { w.contained(w.log, f) }) })
	}
	if next.Snapshot.Pool.Count(lb.Member.Failing) > was.Snapshot.Pool.Count(lb.Member.Failing) {
		w.endpoint.hurry()
	}
}

func (e *endpointWatch) hurry() {
	select {
	case e.now <- struct{}{}:
	default:
	}
}

func (e *endpointWatch) run(ctx context.Context, contained func(func())) {
	timer := time.NewTimer(rand.N(e.options.ProbeInterval))
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-e.now:
		}
		if wait := e.untilTurn(); wait > 0 {
			timer.Reset(wait)
			continue
		}
		e.sentAt = time.Now()
		delay := e.options.ProbeInterval
		contained(func() { delay = e.once(ctx) })
		timer.Reset(delay)
	}
}

// untilTurn returns zero if a request may go out now, and otherwise when to ask again.
// One at the resting pace always may, but first gives way for a moment to member watches that are behind.
func (e *endpointWatch) untilTurn() time.Duration {
	interval := e.options.ProbeInterval
	early := time.Until(e.sentAt.Add(interval - jitterOf(interval)))
	if early <= 0 && time.Since(e.sentAt) < interval+2*jitterOf(interval) && e.lag.Behind() {
		return watch.Grid + rand.N(jitterOf(interval)+1)
	}
	if early <= 0 || e.extras.Allow() {
		return 0
	}
	return min(early, time.Second)
}

// jitterOf is the most by which a delay is shortened at random.
func jitterOf(delay time.Duration) time.Duration { return delay / 10 }

// once sends one request, and returns the time to the next.
func (e *endpointWatch) once(ctx context.Context) time.Duration {
	s := e.inbox.status.Load()
	address := e.route.Pick(s.addresses)
	if s.Idle() || address == "" {
		e.forget()
		e.publish(s)
		return e.options.ProbeInterval
	}
	pool, path, sent, lateTicks := s.Snapshot.Pool, s.path(), time.Now(), e.lateTicks.Load()
	answers := e.options.Sample(ctx, address, path, 1)
	if len(answers) == 0 || ctx.Err() != nil {
		return e.options.ProbeInterval
	}
	if e.rerouted(ctx, s, address, answers[0]) {
		e.forget()
		return 0
	}
	e.reporter.metrics.EndpointRequest(answers[0])
	if answers[0].TimedOut() && e.lateTicks.Load() > lateTicks {
		e.ignoreTimeout(s)
	} else {
		e.report(s, sent, answers[0])
	}

	if answers[0].Closed() && s.mayFailOpen() && time.Since(e.alarmedAt) >= alarmEvery {
		more := e.options.Sample(ctx, address, path, closedToAlarm)
		if !slices.ContainsFunc(more, func(a lb.Answer) bool { return !a.Closed() }) {
			e.alarmedAt = time.Now()
			e.inbox.postAlarm()
		}
	}

	if e.failsInRotation(answers[0]) && s.mayFailOpen() && pool.Count(lb.Member.Failing) > 0 && time.Since(e.alarmedAt) >= alarmEvery {
		e.alarmedAt = time.Now()
		if e.keepsFailing(ctx, address, path, sent) {
			e.inbox.postHang(rule.Hang{At: time.Now(), Peer: answers[0].Peer, Unready: !answers[0].Hung()})
		}
	}

	// At a fixed pace the requests can fall into step with a steady client. Round
	// robin then never gives them the bad member, and gives it to the client more often.
	delay := e.episodes.Delay(time.Now())
	if e.episodes.State() == recovery.Failing {
		return rand.N(2 * delay)
	}
	return delay - rand.N(jitterOf(delay)+1)
}

// report adds an answer to the endpoint's state, its recoveries and its availability.
func (e *endpointWatch) report(s *status, sent time.Time, answer lb.Answer) {
	pool := s.Snapshot.Pool
	e.ignored = 0
	e.episodes.Harmed(e.inbox.verdicts.Load().Harm())
	e.episodes.MembersFailing(s.Snapshot.At, pool.Count(lb.Member.Failing))
	if r, ended := e.episodes.Observe(sent, answer, len(pool.Members)); ended {
		e.reporter.recovered(r)
	}
	e.measure(e.publish(s), sent, answer, pool)
}

// ignoreTimeout handles a timeout that came while we were short of CPU, and so may be our own fault.
func (e *endpointWatch) ignoreTimeout(s *status) {
	if e.ignored++; e.ignored >= ignoredToUnknown {
		e.publish(s)
		e.meter.Blind()
	}
}

// failsInRotation reports whether the answer is from a server that fails clients, and that the monitor will be slow to eject.
func (e *endpointWatch) failsInRotation(a lb.Answer) bool {
	return a.Hung() || a.Status == lb.StatusServerError && !a.Served() && e.inbox.status.Load().attention.EjectsSlowly
}

// keepsFailing reports whether every new connection meets such a server, for long enough that it is no hiccup.
func (e *endpointWatch) keepsFailing(ctx context.Context, address, path string, sent time.Time) bool {
	for range hangRounds {
		if !engine.Sleep(ctx, time.Until(sent.Add(roundTakes))) {
			return false
		}
		sent = time.Now()
		answers := e.options.Sample(ctx, address, path, hangRequests)
		if len(answers) == 0 || slices.ContainsFunc(answers, func(a lb.Answer) bool { return !e.failsInRotation(a) }) {
			return false
		}
	}
	return true
}

// rerouted looks for a better address than the one in use, if that is due, and reports whether it found one.
// It stays with the clients' address when that falls silent, unless allowed CIDRs may have closed it to us alone.
func (e *endpointWatch) rerouted(ctx context.Context, s *status, address string, answer lb.Answer) bool {
	mayBeOurs := e.episodes.State() == recovery.Unknown || answer.Unsent() || len(s.Snapshot.AllowedCIDRs) > 0
	due := address != s.addresses[0] || !answer.Reached() && mayBeOurs
	if !due || len(s.addresses) == 1 || time.Since(e.reroutedAt) < rerouteEvery {
		return false
	}
	e.reroutedAt = time.Now()
	e.route.Find(s.addresses, s.Snapshot.Pool, func(address string) []lb.Answer {
		return e.options.Sample(ctx, address, s.path(), rerouteRequests)
	})
	found := e.route.Pick(s.addresses)
	if found != address {
		e.reporter.log.Info("the API endpoint answers at another address", "address", lb.Printable(found), "was", lb.Printable(address))
	}
	return found != address
}

// forget is for when what the last requests showed no longer holds.
func (e *endpointWatch) forget() {
	e.episodes = recovery.NewEndpoint(e.options.ProbeInterval)
	e.meter.Blind()
}

func (e *endpointWatch) publish(s *status) recovery.EndpointState {
	state, requests := e.episodes.State(), e.episodes.Requests(e.inbox.verdicts.Load().Silent)
	switch pool := s.Snapshot.Pool; {
	case state == recovery.Up && (pool.HidesMembers() || e.ignored >= ignoredToUnknown):
		state, requests = recovery.Unknown, lb.Requests{}
	case requests.Share == lb.AllFail && requests.FromServer && pool.Sticky(): // they all went to that one server
		requests.Share = lb.SomeFail
	}
	if e.inbox.setEndpoint(state, requests) {
		e.reporter.update()
	}
	return state
}

// measure counts the time up to a request, unless we have no route.
func (e *endpointWatch) measure(state recovery.EndpointState, sent time.Time, answer lb.Answer, pool lb.Pool) {
	if state == recovery.Unknown || answer.Unsent() {
		e.meter.Blind()
	} else if loss := e.meter.Observe(sent, answer.Served(), e.inbox.verdicts.Load(), pool); loss.Observed > 0 {
		e.reporter.lost(loss)
	}
}
