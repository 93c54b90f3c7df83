// Package probe sends anonymous requests to a cluster's API endpoint. Those of
// Sample each go out on a new connection and look like HAProxy's own check, so they
// foretell what a monitor would get. Those on a Held connection follow one server.
package probe

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/pkg/handshake"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// Timeout leaves room for the 2 s that /readyz waits for a lost etcd.
	Timeout = 3 * time.Second
	// maxReply covers the headers and the body. A failing /readyz lists every
	// check, in about 2 KiB.
	maxReply = 32 << 10

	answerTooLong = "the answer is too long"
)

// once requests path from address (host:port). If ctx ends first, the answer is
// a failure that says nothing about the endpoint.
func once(ctx context.Context, address, path string) lb.Answer {
	if !isPath(path) {
		return notAPath(path)
	}
	limited, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	answer, err := request(limited, address, path)
	if err != nil {
		// A server that has lost etcd can take too long, and its certificate still says which one it is.
		names := answer.Names
		answer = failed(ctx, limited, Timeout, err)
		answer.Names = names
	}
	return answer
}

func isPath(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' })
}

func notAPath(path string) lb.Answer {
	return lb.Answer{Problem: fmt.Sprintf("%q is not a URL path", path)}
}

// errNotAccepted marks a failure that came before the load balancer had accepted the connection.
var errNotAccepted = errors.New("not accepted")

// handshakeError is a failure on a connection that peer has accepted.
type handshakeError struct {
	error
	peer net.Addr
}

func (e handshakeError) Unwrap() error { return e.error }

// failed describes the failure of work that ran under limited, which is ctx with a timeout of this length.
func failed(ctx, limited context.Context, timeout time.Duration, err error) lb.Answer {
	if ctx.Err() != nil {
		return lb.Answer{Problem: "interrupted"}
	}
	if refusal, ok := errors.AsType[proxyError](err); ok {
		return lb.Answer{Failure: lb.ProxyFailed, Problem: refusal.Error()}
	}
	answer := TimedOut(lb.NoAnswer, timeout)
	switch {
	case limited.Err() == nil && !errors.Is(err, context.DeadlineExceeded) && !isTimeout(err):
		answer = describe(err)
	case errors.Is(err, errNotAccepted):
		answer = TimedOut(lb.NoConnection, timeout)
	}
	if early, ok := errors.AsType[handshakeError](err); ok && answer.Failure != 0 {
		answer.Peer, _, _ = net.SplitHostPort(early.peer.String()) // a TCP address always splits
	}
	return answer
}

// TimedOut returns the result of a request that was given up after this long.
func TimedOut(failure lb.Failure, after time.Duration) lb.Answer {
	return lb.Answer{Failure: failure, Problem: fmt.Sprint(failure, " within ", after)}
}

func request(ctx context.Context, address, path string) (lb.Answer, error) {
	conn, shown, err := connect(ctx, address)
	if err != nil {
		return lb.Answer{}, err
	}
	answer := lb.Answer{Names: strings.Join(slices.Concat(shown.Addresses, shown.Names), " ")}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.wire.Close() })()

	if _, err := io.WriteString(conn, "GET "+path+" HTTP/1.0\r\n\r\n"); err != nil {
		return answer, err
	}
	bounded := &io.LimitedReader{R: conn, N: maxReply}
	reply, err := http.ReadResponse(bufio.NewReaderSize(bounded, 1024), nil)
	if err != nil {
		return answer, err
	}
	defer reply.Body.Close()

	answer.Status, answer.Server = reply.StatusCode, shown.Digest
	// An API server has this header in every reply, even a refusal. A 5xx can come from a proxy before it.
	answer.NotKubernetes = reply.StatusCode < http.StatusInternalServerError && reply.Header.Get("Audit-Id") == ""
	if reply.StatusCode == http.StatusInternalServerError {
		// A body cut short could hide a second failed check.
		body, err := io.ReadAll(reply.Body)
		answer.ShuttingDown = err == nil && bounded.N > 0 && onlyShutdownFailed(string(body))
		answer.Checks = failedChecks(string(body))
	}
	return answer, nil
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

// describe names a failure in words that stay the same from one connection to
// the next, and that never quote the reply, which a tenant controls.
func describe(err error) lb.Answer {
	var (
		network *net.OpError
		notTLS  tls.RecordHeaderError
	)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		// Closing a socket before our TLS hello has been read resets the connection.
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return lb.ConnectionClosed.Answer()
	case errors.Is(err, handshake.ErrTooLarge) && errors.As(err, new(handshakeError)):
		return lb.Answer{Problem: handshake.TooLarge(maxHandshake)}
	case errors.Is(err, handshake.ErrTooLarge):
		return lb.Answer{Problem: answerTooLong}
	case errors.As(err, &network):
		return lb.Answer{Problem: lb.Printable(network.Err.Error())}
	case errors.As(err, &notTLS):
		return lb.Answer{Problem: "the endpoint does not speak TLS", NotKubernetes: true}
	case strings.HasPrefix(err.Error(), "tls: "):
		return lb.Answer{Problem: "TLS handshake failed"}
	}
	return lb.Answer{Problem: "the answer is not HTTP"}
}
