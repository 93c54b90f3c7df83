package octavia

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/handshake"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	requestTimeout = 20 * time.Second
	maxReply       = 2 << 20
	// maxHandshake has room for a server that asks for a client certificate, and lists every public root as an issuer.
	maxHandshake = 32 << 10
)

func newTransport(creds credentials.Credentials) (http.RoundTripper, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, InsecureSkipVerify: creds.Insecure, RootCAs: creds.Roots.Pool,
		VerifyConnection: handshake.DropCertificates,
	}
	if len(creds.ClientCert) > 0 {
		key := creds.ClientKey
		if len(key) == 0 {
			key = creds.ClientCert // one file may hold both
		}
		pair, err := tls.X509KeyPair(creds.ClientCert, key)
		if err != nil {
			return nil, failure(lb.ErrDenied, "%s: cert and key: %v", creds.Source, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
			if reply.StatusCode != http.StatusOK {
				return proxyRefusal(reply.StatusCode)
			}
			return nil
		},
		DialContext:            dialLimited,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConnsPerHost:    4,
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

// dialLimited returns a connection on which little may be received until a request gets it, which is after any proxy's reply and the handshake.
func dialLimited(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return handshake.Limit(conn, maxHandshake), nil
}

// liftLimit ends the limit of dialLimited.
func liftLimit(got httptrace.GotConnInfo) {
	for conn := got.Conn; ; {
		switch c := conn.(type) {
		case *tls.Conn: // there are two layers through an https:// proxy
			conn = c.NetConn()
			continue
		case *handshake.Conn:
			c.Allow(handshake.Unlimited)
		}
		return
	}
}

// guarded holds every request to the allow-list, and every reply to a size.
type guarded struct {
	next    http.RoundTripper
	allowed []string
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkHost(g.allowed, request.URL); err != nil {
		return nil, err
	}
	ctx := request.Context()
	turn, isLogin := ctx.Value(loginTurnKey{}).(*loginTurn)
	if isLogin {
		turn.end()
	}
	reply, err := g.next.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: liftLimit})))
	if err != nil {
		return nil, err
	}
	body := &valueLimiter{ReadCloser: http.MaxBytesReader(nil, reply.Body, maxReply)}
	if reply.Body = body; isLogin {
		if reply.Body, err = turn.receive(ctx, body); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func checkHost(allowed []string, u *url.URL) error {
	host := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	matches := func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		if name, port, err := net.SplitHostPort(pattern); err == nil && port == portOf(u) {
			pattern = name
		}
		if domain, isWildcard := strings.CutPrefix(pattern, "*."); isWildcard {
			return strings.HasSuffix(host, "."+domain)
		}
		return host == pattern
	}
	if len(allowed) == 0 || slices.ContainsFunc(allowed, matches) {
		return nil
	}
	return failure(lb.ErrDenied, "the host %.100q, on port %.5s, is not among --allowed-cloud-hosts", host, portOf(u))
}

// sameOriginOnly refuses to carry a token, or the password in a login's body, anywhere else.
func sameOriginOnly(request *http.Request, via []*http.Request) error {
	switch {
	case origin(request.URL) != origin(via[0].URL):
		return failure(nil, "refused a redirect to another origin; check the URL's scheme, host and port, as a cloud often redirects http:// to https://")
	case request.Method != via[0].Method:
		// net/http would turn the write into a GET, whose success would pass for the write's.
		return failure(nil, "refused a redirect that would drop the request")
	case len(via) > 3:
		return failure(nil, "too many redirects")
	}
	return nil
}

func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), portOf(u))
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}
