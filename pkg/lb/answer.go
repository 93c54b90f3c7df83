package lb

import "strings"

const (
	// ConnectionClosed starts the Problem of a request whose connection was accepted and then closed.
	ConnectionClosed = "connection closed"
	// NoAnswer starts the Problem of a request that timed out.
	NoAnswer = "no answer"
	// ProxyFailed starts the Problem of a request that got no further than our proxy.
	ProxyFailed = "the proxy"
)

// Answer is the result of one anonymous request to the API endpoint.
type Answer struct {
	// Status is the HTTP status, or 0 if none arrived.
	Status int
	// ShuttingDown is set when /readyz failed only because the server is in its
	// shutdown delay, during which it still serves clients.
	ShuttingDown bool
	// Problem says why no status arrived.
	Problem string
	// Server tells the answers of a sample apart by who gave them. Servers that
	// share a certificate look like one. It is empty where that is unknown.
	Server string
	// Names holds the addresses and names in that server's certificate, with spaces between. It is only compared, and never shown.
	Names string
	// Checks names a few of the checks that failed, such as "etcd", for an answer on a held connection. It is safe to print.
	Checks string
}

// Served reports whether a client would have reached a working server. A
// refusal of the anonymous request shows that much.
func (a Answer) Served() bool { return a.ShuttingDown || a.Status > 0 && a.Status < 500 }

// Closed reports whether the connection was accepted and then closed, which is
// what HAProxy does when its pool is empty. Unlike a timeout, that is an answer.
func (a Answer) Closed() bool { return strings.HasPrefix(a.Problem, ConnectionClosed) }

// TimedOut reports whether nothing came in time.
func (a Answer) TimedOut() bool { return strings.HasPrefix(a.Problem, NoAnswer) }

// Reached reports whether the load balancer is known to have got the request.
func (a Answer) Reached() bool { return a.Status != 0 || a.Closed() }

// Unsent reports whether the request got no further than our proxy, and so says nothing of the endpoint.
func (a Answer) Unsent() bool { return strings.HasPrefix(a.Problem, ProxyFailed) }
