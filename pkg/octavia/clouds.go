// Package octavia talks to Keystone and Octavia: it authenticates, reads
// snapshots, takes steps and classifies errors. Tenants choose their auth_url,
// so it trusts no reply and repeats none.
package octavia

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Options hold for every cloud.
type Options struct {
	// RequestsPerSecond limits each cloud's Octavia, over all its projects.
	RequestsPerSecond float64
	// AllowedHosts, if not empty, lists the only hosts to talk to. "*.example.org" covers subdomains.
	AllowedHosts []string
	// Record, if set, hears of each request. The status is 0 if no reply came.
	Record func(cloud, method, resource string, status int, took time.Duration)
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

	// loginLock guards the fields below. It is a channel so that a waiter can give up.
	loginLock chan struct{}
	session   *session
	loginErr  error
	loginRest time.Time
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
		// The name is opaque, since it becomes a metric label.
		sum := sha256.Sum256([]byte(origin(authURL)))
		region := lb.Printable(cmp.Or(creds.Region, "default"))
		place := origin(authURL) + " " + region
		limiter, _ := c.limiters.get(place, func() (*limiter, error) { return newLimiter(c.options.RequestsPerSecond), nil })
		return &Client{
			cloud: fmt.Sprintf("%.40s-%x", region, sum[:4]), place: place, creds: creds, options: c.options, limiter: limiter,
			http:      http.Client{Transport: guarded{transport, c.options.AllowedHosts}, CheckRedirect: sameOriginOnly},
			loginLock: make(chan struct{}, 1),
		}, nil
	})
}

// Cloud names the Keystone and region, as in "RegionOne-3f9a1c07".
func (c *Client) Cloud() string { return c.cloud }

// Place is the Keystone origin and the region, which unlike Cloud no two clouds can share.
func (c *Client) Place() string { return c.place }

// Admit waits until the cloud's rate limit has room for work that can wait.
func (c *Client) Admit(ctx context.Context) error { return c.limiter.wait(ctx, lb.Backlog) }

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
