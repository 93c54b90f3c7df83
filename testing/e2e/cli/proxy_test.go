//go:build e2e

package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// proxy stands between lbhealth and the lab's Octavia, and records the writes.
type proxy struct {
	*httptest.Server

	mu       sync.Mutex
	recorded []string
	trap     []string
	sprung   chan struct{}
	onRead   func(path string)
}

func newProxy(t *testing.T, octavia string) *proxy {
	target, err := url.Parse(octavia)
	must(t, err)
	p := &proxy{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward := httputil.NewSingleHostReverseProxy(target)
		forward.ErrorLog = log.New(io.Discard, "", 0) // a killed caller is no news
		if r.Method == http.MethodGet {
			p.read(r.URL.Path)
		} else {
			// Octavia carries out a write whose caller has given up, so the record must have it too.
			write, hungUp := describe(r), r.Context().Done()
			r = r.WithContext(t.Context())
			forward.ModifyResponse = func(response *http.Response) error {
				if p.record(write, response.StatusCode) {
					<-hungUp
				}
				return nil
			}
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(p.Close)
	return p
}

// describe names a write: "PUT pools", "DELETE healthmonitors", "POST healthmonitors HTTPS".
func describe(r *http.Request) string {
	body, _ := io.ReadAll(r.Body) // Octavia refuses a body that was cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	var fields struct{ HealthMonitor struct{ Type string } }
	_ = json.Unmarshal(body, &fields) // a DELETE has none
	_, path, _ := strings.Cut(r.URL.Path, "/lbaas/")
	collection, _, _ := strings.Cut(path, "/")
	return strings.TrimSpace(r.Method + " " + collection + " " + fields.HealthMonitor.Type)
}

// record reports whether the write springs the trap.
func (p *proxy) record(write string, status int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if status >= http.StatusBadRequest {
		p.recorded = append(p.recorded, write+" (refused)")
		return false
	}
	p.recorded = append(p.recorded, write)
	if len(p.trap) == 0 || p.trap[0] != write {
		return false
	}
	if p.trap = p.trap[1:]; len(p.trap) > 0 {
		return false
	}
	close(p.sprung)
	return true
}

func (p *proxy) read(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onRead != nil {
		p.onRead(path)
	}
}

// atPreflight calls f as each preflight starts, which it does with the quota.
func (p *proxy) atPreflight(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onRead = func(path string) {
		if strings.Contains(path, "/quotas/") {
			f()
		}
	}
}

func (p *proxy) writes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.recorded)
}

// stopAfter lets Octavia accept these writes, in order, and never passes on its
// reply to the last. The channel is closed when that happens.
func (p *proxy) stopAfter(writes []string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap, p.sprung = writes, make(chan struct{})
	return p.sprung
}
