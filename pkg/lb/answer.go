package lb

import (
	"cmp"
	"fmt"
	"time"
)

// The HTTP statuses that decisions depend on.
const (
	StatusOK           = 200
	StatusUnauthorized = 401
	StatusServerError  = 500
)

// Failure is the way in which a request ended without a status.
type Failure int

// The failures that callers tell apart. The zero value stands for none, or for any other.
const (
	// ConnectionClosed: the connection was accepted, and then closed.
	ConnectionClosed Failure = iota + 1
	// NoAnswer: the connection was accepted, and nothing came on it in time.
	NoAnswer
	// NoConnection: nothing accepted the connection in time.
	NoConnection
	// ProxyFailed: the request got no further than our proxy.
	ProxyFailed
)

func (f Failure) String() string {
	return [...]string{"", "connection closed without an answer", "no answer", "no answer", "the proxy failed"}[f]
}

// Answer returns the result of a request that failed in this way.
func (f Failure) Answer() Answer { return Answer{Failure: f, Problem: f.String()} }

// Answer is the result of one anonymous request to the API endpoint.
type Answer struct {
	// Status is the HTTP status, or 0 if none arrived.
	Status int
	// ShuttingDown is set when /readyz failed only because the server is in its
	// shutdown delay, during which it still serves clients.
	ShuttingDown bool
	// NotKubernetes is set when what answered is surely no API server.
	NotKubernetes bool
	// Failure and Problem say why no status arrived. Problem is for people.
	Failure Failure
	Problem string
	// Peer is the IP address that accepted a connection whose handshake then failed: the load balancer's, or that of a proxy on the way.
	Peer string
	// Server tells the answers of a sample apart by who gave them. Servers that
	// share a certificate look like one. It is empty where that is unknown.
	Server string
	// Names holds the addresses and names in that server's certificate, with spaces between, even if no answer followed.
	// It is only compared, and never shown.
	Names string
	// Checks names a few of the checks that failed, such as "etcd". It is safe to print.
	Checks string
}

// Served reports whether a client would have reached a working server. A
// refusal of the anonymous request shows that much.
func (a Answer) Served() bool { return a.ShuttingDown || a.Status > 0 && a.Status < 500 }

// HasStatus reports whether a server answered.
func (a Answer) HasStatus() bool { return a.Status != 0 }

// Refused reports whether a server turned the anonymous request down, which says nothing of its readiness.
func (a Answer) Refused() bool { return a.Status >= 400 && a.Status < 500 }

// Closed reports whether the connection was accepted and then closed, which is
// what HAProxy does when its pool is empty. Unlike a timeout, that is an answer.
func (a Answer) Closed() bool { return a.Failure == ConnectionClosed }

// TimedOut reports whether nothing came in time.
func (a Answer) TimedOut() bool { return a.Failure == NoAnswer || a.Failure == NoConnection }

// Hung reports whether the connection was accepted, and no server began to speak on it. One that is slow to answer /readyz is not hung.
func (a Answer) Hung() bool { return a.Failure == NoAnswer && a.Peer != "" }

// Reached reports whether the load balancer is known to have got the request.
func (a Answer) Reached() bool { return a.Status != 0 || a.Closed() }

// Unsent reports whether the request got no further than our proxy, and so says nothing of the endpoint.
func (a Answer) Unsent() bool { return a.Failure == ProxyFailed }

// CountServers returns how many servers are sure to have answered. kubeadm gives
// each API server a certificate of its own, so there it counts them all.
func CountServers(answers []Answer) int {
	seen := map[string]bool{}
	for _, a := range answers {
		if a.Server != "" {
			seen[a.Server] = true
		}
	}
	return len(seen)
}

// Cause says in a few words why a request was not served.
func (a Answer) Cause() string { return cmp.Or(a.Checks, a.Problem, fmt.Sprint("HTTP ", a.Status)) }

// Share says how many of our recent requests through the load balancer have failed.
type Share int

// The shares.
const (
	// NoRequests: we have sent none, or may have no route.
	NoRequests Share = iota
	NoneFail
	SomeFail
	AllFail
)

// Requests sums up our recent requests through the load balancer, each on a new connection.
type Requests struct {
	Share Share
	// Since is when they began to fail, if that is known.
	Since time.Time
	// ServedAt is when the last one was sent that did not fail. It is set only if all fail now.
	ServedAt time.Time
	// Cause is why one has failed. FromServer is set if that was a server's own answer.
	Cause      string
	FromServer bool
}

// Failing reports whether some or all fail.
func (r Requests) Failing() bool { return r.Share >= SomeFail }
