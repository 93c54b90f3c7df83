// Package tap stands between lbhealth and a cloud. It records the requests to Octavia, and lets
// a test act at an exact point. It changes nothing but Octavia's address in Keystone's catalog.
package tap

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is one request to Octavia.
type Request struct {
	At     time.Time
	Method string
	// Path is what follows /lbaas/.
	Path string
	// Route is the method and the path without its ids, as in "PUT pools/ID/members". A POST of an HTTPS monitor ends in " HTTPS".
	Route string
	// Status is 0 until Octavia has replied.
	Status int
}

// IsWrite reports whether the request asks for a change.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet }

// Accepted reports whether Octavia has granted the request.
func (r Request) Accepted() bool { return r.Status > 0 && r.Status < http.StatusBadRequest }

// Tap is safe for concurrent use.
type Tap struct {
	keystone, octavia *httptest.Server
	keystoneOrigin    string

	mu       sync.Mutex
	requests []*Request
	before   func(Request) (pass bool)
	after    func(Request) (reply bool)
}

// Start starts a tap on loopback, for the cloud with these two endpoints.
func Start(keystoneURL, octaviaURL string) (*Tap, error) {
	keystone, err := originOf(keystoneURL)
	if err != nil {
		return nil, err
	}
	octavia, err := originOf(octaviaURL)
	if err != nil {
		return nil, err
	}
	t := &Tap{keystoneOrigin: keystone.String()}
	t.octavia = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { t.serve(w, r, octavia) }))

	tapped := t.octavia.URL + strings.TrimPrefix(octaviaURL, octavia.String())
	t.keystone = httptest.NewServer(proxyTo(keystone, func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		_ = r.Body.Close()
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(octaviaURL), []byte(tapped))))
		r.Header.Del("Content-Length")
		return err
	}))
	return t, nil
}

func originOf(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func proxyTo(origin *url.URL, modify func(*http.Response) error) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(origin) }, ModifyResponse: modify,
		ErrorLog: log.New(io.Discard, "", 0), // a killed caller is no news
	}
}

func (t *Tap) serve(w http.ResponseWriter, r *http.Request, octavia *url.URL) {
	request := describe(r)
	t.mu.Lock()
	t.requests = append(t.requests, &request)
	before, seen := t.before, request
	t.mu.Unlock()
	if before != nil && !before(seen) {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	hungUp := r.Context().Done()
	if seen.IsWrite() {
		// Octavia carries out a write whose caller has given up, so the record must have its reply too.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
		defer cancel()
		r = r.WithContext(ctx)
	}
	proxyTo(octavia, func(reply *http.Response) error {
		t.mu.Lock()
		request.Status = reply.StatusCode
		after, answered := t.after, request
		t.mu.Unlock()
		if after != nil && !after(answered) {
			<-hungUp
		}
		return nil
	}).ServeHTTP(w, r)
}

func describe(r *http.Request) Request {
	body, _ := io.ReadAll(r.Body) // Octavia refuses a body that was cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	_, path, _ := strings.Cut(r.URL.Path, "/lbaas/")
	parts := strings.Split(path, "/")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "ID"
	}
	route := r.Method + " " + strings.Join(parts, "/")
	if r.Method == http.MethodPost && bytes.Contains(body, []byte(`"HTTPS"`)) {
		route += " HTTPS"
	}
	return Request{At: time.Now(), Method: r.Method, Path: path, Route: route}
}

// Through returns a clouds.yaml of the cloud, changed to lead through the tap.
func (t *Tap) Through(cloudsYAML []byte) []byte {
	return bytes.ReplaceAll(cloudsYAML, []byte(t.keystoneOrigin), []byte(t.keystone.URL))
}

// Addresses returns each HOST:PORT that the tap listens on.
func (t *Tap) Addresses() []string {
	return []string{t.keystone.Listener.Addr().String(), t.octavia.Listener.Addr().String()}
}

// Before has hook called ahead of each request, which is dropped unless it says pass.
func (t *Tap) Before(hook func(Request) (pass bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.before = hook
}

// After has hook called with each of Octavia's replies, which the caller never gets unless it says reply.
func (t *Tap) After(hook func(Request) (reply bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.after = hook
}

// Requests returns those so far that match.
func (t *Tap) Requests(match func(Request) bool) (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.requests {
		if match(*r) {
			requests = append(requests, *r)
		}
	}
	return requests
}

// Routes returns the route of each request so far that begins with one of the prefixes.
func (t *Tap) Routes(prefixes ...string) (routes []string) {
	for _, r := range t.Requests(func(r Request) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Route, prefix) })
	}) {
		routes = append(routes, r.Route)
	}
	return routes
}

// Writes returns the route of each write so far, granted or not.
func (t *Tap) Writes() []string { return t.Routes(http.MethodPost, http.MethodPut, http.MethodDelete) }

// Close stops the tap.
func (t *Tap) Close() {
	t.keystone.Close()
	t.octavia.Close()
}
