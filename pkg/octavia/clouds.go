// Package octavia talks to Keystone and Octavia: it authenticates, reads
// snapshots, takes steps and classifies errors. Tenants choose their auth_url,
// so it trusts no reply and repeats none.
package octavia

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Options hold for every cloud.
type Options struct {
	// RequestsPerSecond limits each cloud's Octavia, over all its projects.
	RequestsPerSecond float64
	// AllowedHosts, if not empty, lists the only hosts to talk to. "*.example.org" covers subdomains, and HOST:PORT only that port.
	AllowedHosts []string
	// Record, if set, hears of each request. The status is 0 if no reply came.
	Record func(cloud, method, resource string, status int, took time.Duration)
	// Waited, if set, hears how long each request waited for the rate limit.
	Waited func(cloud string, p lb.Priority, took time.Duration)
	// Transport stands in for the network in tests.
	Transport http.RoundTripper
}

// Clouds hands out one client, and so one token, for each set of credentials.
type Clouds struct {
	options  Options
	clients  shared[Client]
	limiters shared[limiter]
}

// NewClouds returns an empty set of clients.
func NewClouds(options Options) *Clouds { return &Clouds{options: options} }

// Client is one set of credentials on one cloud. It is safe for concurrent use.
type Client struct {
	cloud   string
	place   string
	creds   credentials.Credentials
	options Options
	http    http.Client
	limiter *limiter
	// lastToken is the latest session that Keystone granted. Unlike session, it can be read during a login.
	lastToken atomic.Pointer[session]
	// tokenOnly is set on a client that may not log in.
	tokenOnly bool

	// loginLock protects the fields below. It is a channel so that a waiter can give up.
	loginLock chan struct{}
	session   *session
	loginErr  error
	nextLogin time.Time
}

// Client returns the client for these credentials, without making a request.
// Only callers whose credentials are equal in every field, secrets included, share one.
func (c *Clouds) Client(creds credentials.Credentials) (*Client, error) {
	authURL, err := url.Parse(creds.AuthURL)
	if err != nil || authURL.Host == "" || authURL.Scheme != "http" && authURL.Scheme != "https" {
		return nil, failure(lb.ErrDenied, "%s: auth_url is not an http or https URL", creds.Source)
	}
	if err := checkHost(c.options.AllowedHosts, authURL); err != nil {
		return nil, fmt.Errorf("%s: %w", creds.Source, err)
	}
	transport := c.options.Transport
	return c.clients.get(creds.Fingerprint(), func() (*Client, error) {
		if transport == nil {
			if transport, err = newTransport(creds); err != nil {
				return nil, err
			}
		}
		region := lb.Printable(cmp.Or(creds.Region, "default"))
		place := origin(authURL) + " " + region
		limiter, _ := c.limiters.get(place, func() (*limiter, error) { return newLimiter(c.options.RequestsPerSecond), nil })
		return &Client{
			cloud: fmt.Sprintf("%.100s/%.40s", lb.Printable(strings.ToLower(authURL.Host)), region), place: place, creds: creds, options: c.options, limiter: limiter,
			http:      http.Client{Transport: guarded{transport, c.options.AllowedHosts}, CheckRedirect: sameOriginOnly},
			loginLock: make(chan struct{}, 1),
		}, nil
	})
}

// TokenOnly returns a client that has this one's present token and none of its
// secrets, so that it works until the token ends. It is nil if there is no token.
func (c *Client) TokenOnly() *Client {
	token := c.lastToken.Load()
	if token == nil {
		return nil
	}
	return &Client{
		cloud: c.cloud, place: c.place, creds: credentials.Credentials{Region: c.creds.Region, CAHint: c.creds.CAHint},
		options: c.options, limiter: c.limiter, tokenOnly: true, loginLock: make(chan struct{}, 1), session: token,
	}
}

// Cloud names the Keystone and region, as in "keystone.example.org:5000/RegionOne".
func (c *Client) Cloud() string { return c.cloud }

// Place is the Keystone origin and the region, which unlike Cloud no two clouds can share.
func (c *Client) Place() string { return c.place }

// Admit waits until the cloud's rate limit has room for work that can wait.
func (c *Client) Admit(ctx context.Context) error {
	_, err := c.wait(ctx, lb.Backlog)
	return err
}

// wait waits for a turn under the rate limit, and returns the context in which to send the request.
func (c *Client) wait(ctx context.Context, p lb.Priority) (context.Context, error) {
	started := time.Now()
	sent, err := c.limiter.wait(ctx, p)
	if err != nil {
		return nil, err
	}
	if c.options.Waited != nil {
		c.options.Waited(c.cloud, p, time.Since(started))
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent() }}), nil
}

// shared keeps each value for as long as somebody uses it, so that rotated
// credentials and departed clouds leave nothing behind.
type shared[T any] struct {
	mu     sync.Mutex
	values map[string]weak.Pointer[T]
}

func (s *shared[T]) get(key string, create func() (*T, error)) (*T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value := s.values[key].Value(); value != nil {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return nil, err
	}
	if s.values == nil {
		s.values = map[string]weak.Pointer[T]{}
	}
	s.values[key] = weak.Make(value)
	runtime.AddCleanup(value, s.drop, key)
	return value, nil
}

func (s *shared[T]) drop(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[key].Value() == nil {
		delete(s.values, key)
	}
}
