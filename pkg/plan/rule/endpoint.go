package rule

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Octavia's statuses trail the data plane, freeze when heartbeats stop, and under
// TCP show a sick server as ONLINE. So before the decisions that matter most to
// clients, the engine sends requests through the load balancer, as a client would.

const (
	// SmallSample is one round of requests, and reaches each of three members twice.
	SmallSample = 6
	// LargeSample confirms a result that chance could have given.
	LargeSample = 24
	// sampleLasts is how long answers count as the present state of things.
	sampleLasts = 3 * time.Second
	// closingFor is how long every connection has to be closed to outweigh Octavia's
	// statuses. It is longer than HAProxy takes to reload.
	closingFor = 4 * time.Second
	// hangLasts is how long a Hang counts as the present state of things. While it goes on, the next comes sooner.
	hangLasts = 10 * time.Second
)

// Sample is the endpoint's answers to several requests. Requests that took too long have no answer in it.
type Sample struct {
	At       time.Time
	Requests int
	Answers  []lb.Answer
}

// AllServed reports whether every request that got an answer reached a working server.
func (s Sample) AllServed() bool {
	return !slices.ContainsFunc(s.Answers, func(a lb.Answer) bool { return !a.Served() })
}

// Endpoint is what this process's own requests through the load balancer have shown.
type Endpoint struct {
	// Latest is cleared when it may be out of date. SampledAt is not.
	Latest    Sample
	SampledAt time.Time
	// ClosedSince is set while the load balancer closes every connection.
	ClosedSince time.Time
	// EverAnswered is set once any request, or either watch, has shown that we have a route.
	EverAnswered bool
	// OwnCertificates is set once a sample has shown that the servers do not share one.
	OwnCertificates bool
	// EverFailed is set once a sample has had a request that was not served.
	EverFailed bool

	// ownAddresses are the load balancer's floating IPs and VIPs.
	ownAddresses []string
	access       anonymousAccess
}

// RecordSample takes the endpoint's answers.
func (h *History) RecordSample(s Sample) {
	e := &h.Endpoint
	// A proxy in front of the load balancer, or on our side, has reasons of its own to close a connection.
	notClosedByBalancer := func(a lb.Answer) bool { return !a.Closed() || !e.isOwnAddress(a.Peer) }
	// A large sample gives up early on an endpoint that never answers.
	closed := len(s.Answers) >= min(s.Requests, SmallSample) && !slices.ContainsFunc(s.Answers, notClosedByBalancer)
	if s.At.Sub(e.Latest.At) > sampleLasts {
		e.ClosedSince = time.Time{} // nobody saw what happened in between
	}
	lb.TrackSince(&e.ClosedSince, s.At, closed)
	e.Latest, e.SampledAt = s, s.At
	e.EverFailed = e.EverFailed || len(s.Answers) < s.Requests || !s.AllServed()
	h.RecordAnswers(s.Answers)
}

// RecordAnswers notes what any answers show of the route and of the servers.
func (h *History) RecordAnswers(answers []lb.Answer) {
	e := &h.Endpoint
	showsRoute := func(a lb.Answer) bool { return a.HasStatus() || a.Hung() && e.isOwnAddress(a.Peer) }
	e.EverAnswered = e.EverAnswered || slices.ContainsFunc(answers, showsRoute)
	e.OwnCertificates = e.OwnCertificates || lb.CountServers(answers) > 1
	e.learnAccess(answers, h.Pool)
}

func (e *Endpoint) isOwnAddress(peer string) bool {
	return peer != "" && slices.Contains(e.ownAddresses, peer)
}

// FreshSample returns the latest sample, and whether it is recent enough to act on.
func (v *View) FreshSample() (Sample, bool) {
	latest := v.History.Endpoint.Latest
	return latest, !latest.At.IsZero() && v.Since(latest.At) <= sampleLasts
}

// EndpointKeepsClosing reports whether the load balancer acts as one with an empty pool.
func (v *View) EndpointKeepsClosing() bool {
	latest, fresh := v.FreshSample()
	since := v.History.Endpoint.ClosedSince
	return fresh && !since.IsZero() && latest.At.Sub(since) >= closingFor
}

// EndpointHangs reports whether all servers in rotation are frozen, gone or unready, while the probe keeps out one that may serve.
// The pool is then as good as empty. The monitor takes 20 s to make it so, and starts again at each reload.
func (v *View) EndpointHangs() bool {
	h := v.Hang
	current := h != nil && v.Since(h.At) <= hangLasts && h.At.After(v.History.ChecksSince)
	return current && (h.Unready || v.History.Endpoint.isOwnAddress(h.Peer)) && v.Pool.Count(lb.Member.Failing) > 0
}

// StatusesRefuted reports whether Octavia shows an empty pool through which the endpoint passes the probe.
func (v *View) StatusesRefuted() bool {
	latest, fresh := v.FreshSample()
	// A refusal or an error may come from something in front of the load balancer, unless we know the servers to give it.
	passes := func(a lb.Answer) bool {
		return a.Status == lb.StatusOK || a.Server != "" && v.Monitor.Accepts(a.Status) && (a.Status == lb.StatusUnauthorized || a.Status == lb.StatusServerError)
	}
	return fresh && v.Pool.Emptied() && slices.ContainsFunc(latest.Answers, passes)
}

// NobodyServes reports whether our requests reach the load balancer, and none is served.
func (v *View) NobodyServes() bool {
	latest, fresh := v.FreshSample()
	hasRoute := v.History.Endpoint.EverAnswered || v.Verdicts != nil && v.Verdicts.Accepting
	return fresh && hasRoute && !v.BalancerSilent() && !slices.ContainsFunc(latest.Answers, lb.Answer.Served)
}
