package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Octavia's statuses trail the data plane, freeze when heartbeats stop, and under
// TCP show a sick server as ONLINE. So before the decisions that matter most to
// clients, the engine sends requests through the load balancer, as a client would.

const (
	statusOK           = 200
	statusUnauthorized = 401
	statusServerError  = 500
	// smallSample is one round of requests, and reaches each of three members twice.
	smallSample = 6
	// largeSample confirms a result that chance could have given.
	largeSample = 24
	// sampleLasts is how long answers count as the present state of things.
	sampleLasts = 3 * time.Second
	// closingFor is how long every connection has to be closed to outweigh Octavia's
	// statuses. It is longer than HAProxy takes to reload.
	closingFor = 4 * time.Second
	// hangLasts is how long a Hang counts as the present state of things. While it goes on, the next comes sooner.
	hangLasts = 10 * time.Second
	// endpointPoll is how often the endpoint is asked while a decision depends on it.
	endpointPoll = 10 * time.Second
)

// Question is a sample of the endpoint that the next decision could use.
type Question struct {
	Path     string
	Requests int
	// After is how long to wait first.
	After time.Duration
}

// Hang says that Peer has accepted every new connection for several seconds, and that no server has spoken on any.
type Hang struct {
	At   time.Time
	Peer string
	// Unready is set in place of Peer if servers did speak, and only to answer 500.
	Unready bool
}

// sample is the endpoint's reply to a Question. Requests that took too long have no answer in it.
type sample struct {
	at       time.Time
	requests int
	answers  []lb.Answer
}

// Ask returns the sample to take before Decide, if there is one. Decide does
// without it if it must. alarmed says that the caller suspects an empty pool.
func Ask(in Input, alarmed bool) (Question, bool) {
	s := newSituation(in)
	if s.Cluster.Deleting || s.Leaving || s.Snapshot.Busy() || s.monitor == nil || s.probing() && s.endpointHangs() {
		return Question{}, false
	}
	// A sample waits for a frozen member, and clients wait for these steps.
	if s.Verdicts != nil {
		if d := Decide(in); d.Verdict == Act && d.watched {
			return Question{}, false
		}
	}
	q := Question{Path: "/readyz", Requests: smallSample}
	if s.probing() {
		q.Path = cmp.Or(s.monitor.Path, q.Path)
	} else if s.Want.Settings.Path != "" {
		q.Path = s.Want.Settings.Path
	}
	closing := !s.Progress.closedSince.IsZero()
	latest, fresh := s.freshSample()
	switch {
	case !fresh:
		mayBeEmpty := s.probing() && (alarmed || closing || emptied(s.pool))
		return q, mayBeEmpty || s.drainsNeedSample() || s.returnNeedsSample() || s.narrowingNeedsSample() || s.accessNeedsSample() || s.keptOutNeedsSample()
	case s.probing() && closing && !emptied(s.pool) && !s.endpointKeepsClosing():
		q.After = time.Second
		return q, true
	}
	q.Requests = largeSample
	return q, latest.requests < largeSample && s.drainsNeedConfirming()
}

// Answered notes the endpoint's answers to a Question.
func (p *Progress) Answered(now time.Time, q Question, answers []lb.Answer) {
	// A large sample gives up early on an endpoint that never answers.
	closed := len(answers) >= min(q.Requests, smallSample) && !slices.ContainsFunc(answers, func(a lb.Answer) bool { return !p.closedByBalancer(a) })
	if now.Sub(p.sample.at) > sampleLasts {
		p.closedSince = time.Time{} // nobody saw what happened in between
	}
	mark(&p.closedSince, now, closed)
	p.sample, p.sampledAt = sample{now, q.Requests, answers}, now
	p.learnFrom(answers)
	p.sampledReach(now, answers)
	p.doubted = p.doubted || len(answers) < q.Requests || slices.ContainsFunc(answers, func(a lb.Answer) bool { return !a.Served() })
}

// closedByBalancer reports whether the load balancer itself closed the connection. A proxy in front
// of it, or on our side, has reasons of its own to do so, such as a server name that it does not know.
func (p *Progress) closedByBalancer(a lb.Answer) bool {
	return a.Closed() && a.Peer != "" && slices.Contains(p.ownAddresses[:], a.Peer)
}

func (p *Progress) learnFrom(answers []lb.Answer) {
	p.everAnswered = p.everAnswered || slices.ContainsFunc(answers, hasStatus)
	p.ownCertificates = p.ownCertificates || servers(answers) > 1
	p.sampledAccess(answers)
}

// servers returns how many members are sure to have answered. kubeadm gives
// each API server a certificate of its own, so there it counts them all.
func servers(answers []lb.Answer) int {
	seen := map[string]bool{}
	for _, a := range answers {
		if a.Server != "" {
			seen[a.Server] = true
		}
	}
	return len(seen)
}

func hasStatus(a lb.Answer) bool { return a.Status != 0 }

func (s *situation) freshSample() (sample, bool) {
	latest := s.Progress.sample
	return latest, !latest.at.IsZero() && s.elapsed(latest.at) <= sampleLasts
}

// endpointKeepsClosing reports whether the load balancer acts as one with an empty pool.
func (s *situation) endpointKeepsClosing() bool {
	latest, fresh := s.freshSample()
	since := s.Progress.closedSince
	return fresh && !since.IsZero() && latest.at.Sub(since) >= closingFor
}

// endpointHangs reports whether all servers in rotation are frozen, gone or unready, while the probe keeps out one that may serve.
// The pool is then as good as empty. The monitor takes 20 s to make it so, and starts again at each reload.
func (s *situation) endpointHangs() bool {
	h := s.Hang
	current := h != nil && s.elapsed(h.At) <= hangLasts && h.At.After(s.Progress.checksSince)
	return current && (h.Unready || slices.Contains(s.Progress.ownAddresses[:], h.Peer)) && s.pool.Count(lb.Member.Failing) > 0
}

// statusesRefuted reports whether Octavia shows an empty pool through which the endpoint passes the probe.
func (s *situation) statusesRefuted() bool {
	latest, fresh := s.freshSample()
	// A refusal or an error may come from something in front of the load balancer, unless we know the servers to give it.
	passes := func(a lb.Answer) bool {
		return a.Status == statusOK || a.Server != "" && s.monitor.Accepts(a.Status) && (a.Status == statusUnauthorized || a.Status == statusServerError)
	}
	return fresh && emptied(s.pool) && slices.ContainsFunc(latest.answers, passes)
}

// nextLookAtStatuses keeps asking an endpoint that contradicts Octavia, whose statuses will not change if it stops answering.
func (s *situation) nextLookAtStatuses() time.Duration {
	if s.probing() && s.statusesRefuted() {
		return endpointPoll
	}
	return 0
}
