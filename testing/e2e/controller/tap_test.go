//go:build e2e

package controller_test

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// A tap sits between lbhealth and its cloud. It records lbhealth's requests to
// Octavia, and lets a test act at an exact point of a swap. It changes nothing
// but Octavia's address in Keystone's catalog.
type tap struct {
	// cloudsYAML leads to the cloud through the tap.
	cloudsYAML []byte

	mu       sync.Mutex
	requests []string
	hook     func(request string) (pass bool)
}

// createHTTPS is the request that ends the gap of a swap, as the tap writes it.
const createHTTPS = "POST healthmonitors HTTPS"

func newTap(t *testing.T, s site) *tap {
	p := &tap{}
	toOctavia, octaviaOrigin := proxyTo(t, s.api.Endpoint)
	octavia := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.admit(r) {
			toOctavia.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(octavia.Close)

	toKeystone, origin := proxyTo(t, s.auth.URL)
	tapped := octavia.URL + strings.TrimPrefix(s.api.Endpoint, octaviaOrigin)
	toKeystone.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		_ = r.Body.Close()
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(s.api.Endpoint), []byte(tapped))))
		r.Header.Del("Content-Length")
		return err
	}
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Host = "" // the simulated cloud makes its catalog from this
		toKeystone.ServeHTTP(w, r)
	}))
	t.Cleanup(keystone.Close)
	p.cloudsYAML = bytes.ReplaceAll(s.cloudsYAML, []byte(origin), []byte(keystone.URL))
	return p
}

func proxyTo(t *testing.T, address string) (proxy *httputil.ReverseProxy, origin string) {
	target, err := url.Parse(address)
	must(t, err)
	target.Path = ""
	proxy = httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a killed lbhealth breaks off its requests
	return proxy, target.String()
}

func (p *tap) admit(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body) // a cut body fails further on
	r.Body = io.NopCloser(bytes.NewReader(body))
	_, path, _ := strings.Cut(r.URL.Path, "/lbaas/")
	request := r.Method + " " + path
	if r.Method == http.MethodPost && bytes.Contains(body, []byte(`"HTTPS"`)) {
		request += " HTTPS"
	}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	hook := p.hook
	p.mu.Unlock()
	return hook == nil || hook(request)
}

// before has hook called ahead of each request, which is dropped unless it says pass.
func (p *tap) before(hook func(request string) (pass bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// matching returns the requests so far that begin with any of the prefixes.
func (p *tap) matching(prefixes ...string) (requests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		for _, prefix := range prefixes {
			if strings.HasPrefix(request, prefix) {
				requests = append(requests, request)
			}
		}
	}
	return requests
}

func (p *tap) writes() []string { return p.matching("POST", "PUT", "DELETE") }
