// Package probe sends anonymous requests to a cluster's API endpoint. Those of
// Sample each go out on a new connection and look like HAProxy's own check, so they
// foretell what a monitor would get. Those on a Held connection follow one server.
package probe

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// deadline leaves room for the 2 s that /readyz waits for a lost etcd.
	deadline = 3 * time.Second
	// maxReply covers the headers and the body. A failing /readyz lists every
	// check, in about 2 KiB.
	maxReply = 32 << 10
)

var tlsConfig = &tls.Config{
	// HAProxy checks with "verify none", and we send nothing secret.
	InsecureSkipVerify: true,
	// With no secret to protect, the default post-quantum exchange only costs CPU.
	CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
}

// Once requests path from address (host:port). If ctx ends first, the answer is
// a failure that says nothing about the endpoint.
func Once(ctx context.Context, address, path string) lb.Answer {
	answer := identified(ctx, address, path)
	answer.Server, answer.Names = "", "" // they mean something only beside other answers
	return answer
}

func identified(ctx context.Context, address, path string) lb.Answer {
	if !isPath(path) {
		return notAPath(path)
	}
	limited, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	answer, err := request(limited, address, path)
	if err != nil {
		return lb.Answer{Problem: problem(ctx, limited, err)}
	}
	return answer
}

func isPath(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' })
}

func notAPath(path string) lb.Answer {
	return lb.Answer{Problem: fmt.Sprintf("%q is not a URL path", path)}
}

// problem names the failure of work that ran under limited, which is ctx with our deadline.
func problem(ctx, limited context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "interrupted"
	case errors.As(err, new(proxyError)):
		return err.Error()
	case limited.Err() != nil || errors.Is(err, context.DeadlineExceeded) || isTimeout(err):
		return lb.NoAnswer + " within " + deadline.String()
	}
	return describe(err)
}

func connect(ctx context.Context, address string) (*tls.Conn, error) {
	raw, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, tlsConfig)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

// certificateOf identifies the server. A client's handshake ends only once that has shown a certificate.
func certificateOf(conn *tls.Conn) lb.Certificate {
	leaf := conn.ConnectionState().PeerCertificates[0]
	sum := sha256.Sum256(leaf.Raw)
	certificate := lb.Certificate{Digest: hex.EncodeToString(sum[:]), Names: leaf.DNSNames}
	for _, ip := range leaf.IPAddresses {
		certificate.Addresses = append(certificate.Addresses, ip.String())
	}
	return certificate
}

func request(ctx context.Context, address, path string) (lb.Answer, error) {
	conn, err := connect(ctx, address)
	if err != nil {
		return lb.Answer{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.NetConn().Close() })()

	if _, err := io.WriteString(conn, "GET "+path+" HTTP/1.0\r\n\r\n"); err != nil {
		return lb.Answer{}, err
	}
	bounded := &io.LimitedReader{R: conn, N: maxReply}
	reply, err := http.ReadResponse(bufio.NewReaderSize(bounded, 1024), nil)
	if err != nil {
		return lb.Answer{}, err
	}
	defer reply.Body.Close()

	shown := certificateOf(conn)
	answer := lb.Answer{Status: reply.StatusCode, Server: shown.Digest, Names: strings.Join(slices.Concat(shown.Addresses, shown.Names), " ")}
	if reply.StatusCode == http.StatusInternalServerError {
		// A body cut short could hide a second failed check.
		body, err := io.ReadAll(reply.Body)
		answer.ShuttingDown = err == nil && bounded.N > 0 && onlyShutdownFailed(string(body))
	}
	return answer, nil
}

func isTimeout(err error) bool {
	var network net.Error
	return errors.As(err, &network) && network.Timeout()
}

// describe names a failure in words that stay the same from one connection to
// the next, and that never quote the reply, which a tenant controls.
func describe(err error) string {
	var (
		network *net.OpError
		notTLS  tls.RecordHeaderError
	)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		// Closing a socket before our TLS hello has been read resets the connection.
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return lb.ConnectionClosed + " without an answer"
	case errors.As(err, &network):
		return lb.Printable(network.Err.Error())
	case errors.As(err, &notTLS):
		return "the endpoint does not speak TLS"
	case strings.HasPrefix(err.Error(), "tls: "):
		return "TLS handshake failed"
	}
	return "the answer is not HTTP"
}
