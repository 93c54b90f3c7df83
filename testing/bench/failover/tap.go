package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/testing/lab"
)

// tap sits between the controller and the lab, to time its drains from outside.
// It changes nothing but Octavia's address in Keystone's catalog.
type tap struct {
	cloudsYAML        []byte
	keystone, octavia *httptest.Server

	mu sync.Mutex
	// writes has the times of the PUTs to each member, by id.
	writes map[string][]time.Time
}

func newTap(l *lab.Lab) (*tap, error) {
	toOctavia, _, err := proxyTo(l.API.Endpoint)
	if err != nil {
		return nil, err
	}
	toKeystone, origin, err := proxyTo(l.Auth.URL)
	if err != nil {
		return nil, err
	}
	t := &tap{writes: map[string][]time.Time{}}
	t.octavia = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/members/") {
			t.note(path.Base(r.URL.Path))
		}
		toOctavia.ServeHTTP(w, r)
	}))
	toKeystone.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		_ = r.Body.Close()
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(l.API.Endpoint), []byte(t.octavia.URL))))
		r.Header.Del("Content-Length")
		return err
	}
	t.keystone = httptest.NewServer(toKeystone)
	t.cloudsYAML = bytes.ReplaceAll(l.CloudsYAML(""), []byte(origin), []byte(t.keystone.URL))
	return t, nil
}

func proxyTo(endpoint string) (proxy *httputil.ReverseProxy, origin string, err error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return nil, "", err
	}
	u.Path = ""
	proxy = httputil.NewSingleHostReverseProxy(u)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // the controller cancels requests that it no longer needs
	return proxy, u.String(), nil
}

func (t *tap) note(memberID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes[memberID] = append(t.writes[memberID], time.Now())
}

// firstWrite returns when the controller first wrote a member after from.
func (t *tap) firstWrite(memberID string, from time.Time) (time.Time, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, at := range t.writes[memberID] {
		if at.After(from) {
			return at, true
		}
	}
	return time.Time{}, false
}

func (t *tap) close() {
	t.keystone.Close()
	t.octavia.Close()
}
