package simcloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// RouteToken is the Route of a request for a Keystone token.
const RouteToken = "POST identity/v3/auth/tokens"

// Forever is a Fault.Delay or a Fault.Stall that never ends.
const Forever time.Duration = math.MaxInt64 / 2

// Request is one request to the cloud.
type Request struct {
	At     time.Time
	Method string
	// Path is, for Octavia, what follows /v2.0/lbaas/. For Keystone it starts with "identity".
	Path string
	// Route is the method and the path without its ids, as in "PUT pools/ID/members/ID".
	// Octavia's version discovery is "GET /".
	Route     string
	Query     url.Values
	Body      string
	UserAgent string
	// Region and Interface tell which of Octavia's endpoints was used.
	Region, Interface string

	// The rest is known only afterwards, so a hook does not see it.

	// Project is the name of the caller's project.
	Project string
	// LoadBalancerID is set when the request was about one load balancer, or a part of one.
	LoadBalancerID string
	// Status is what the caller got, or 0 if the connection was dropped.
	Status int
	// Changed is set when the request started a change, whatever the caller was told.
	Changed bool
}

// IsKeystone reports whether the request went to Keystone.
func (r Request) IsKeystone() bool { return strings.HasPrefix(r.Path, "identity") }

// IsWrite reports whether the request asked Octavia for a change.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && !r.IsKeystone() }

// Fault is what goes wrong with one request. The zero value is nothing.
type Fault struct {
	// Delay holds the request before its effect. A caller that gives up meanwhile has none.
	Delay time.Duration
	// Status replaces the reply with an error, whose text is Message.
	Status     int
	Message    string
	RetryAfter string
	// Drop closes the connection in place of a reply.
	Drop bool
	// AfterEffect lets the request take effect in spite of Status or Drop.
	AfterEffect bool
	// NoEffect accepts a valid write and changes nothing.
	NoEffect bool
	// FailChange accepts a write whose change then ends in ERROR.
	FailChange bool
	// Stall keeps the write's change pending for this much longer.
	Stall time.Duration
	// LeavePending has an update on OVN end before Octavia has marked its object pending, so that the mark stays.
	LeavePending bool
	// Then runs after the effect and before the reply, outside the cloud's lock.
	Then func()
}

type object = map[string]any

type reply struct {
	status int
	body   object
	header http.Header
}

// call is a request being served, with the cloud's lock held.
type call struct {
	*Cloud
	Request
	fault  Fault
	origin string
	token  string
	ids    []string
	caller *Project
}

// ServeHTTP serves Keystone under /identity and Octavia under /load-balancer.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "http://" + r.Host
	if r.TLS != nil {
		origin = "https://" + r.Host
	}
	response, err := c.exchange(r, origin)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // a caller that has left needs no reply
}

// RoundTrip serves a request in process, whatever host it names.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	return c.exchange(r, r.URL.Scheme+"://"+r.URL.Host)
}

func (c *Cloud) exchange(r *http.Request, origin string) (*http.Response, error) {
	x := &call{Cloud: c, origin: origin, token: r.Header.Get("X-Auth-Token")}
	if err := x.parse(r); err != nil {
		return nil, err
	}
	c.mu.Lock()
	hook := c.hook
	c.counts[x.Route]++
	c.mu.Unlock()
	if hook != nil {
		x.fault = hook(x.Request)
	}
	if err := wait.Sleep(r.Context(), c.options.Latency+x.fault.Delay); err != nil {
		return nil, err
	}
	answer := x.serve()
	if x.fault.Then != nil {
		x.fault.Then()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if x.fault.Drop {
		return nil, io.ErrUnexpectedEOF
	}
	return answer.response(r)
}

func (x *call) parse(r *http.Request) error {
	x.Request = Request{At: time.Now(), Method: r.Method, Query: r.URL.Query(), UserAgent: r.UserAgent()}
	if r.Body != nil {
		defer r.Body.Close()
		body, err := io.ReadAll(io.LimitReader(r.Body, 1<<20))
		if err != nil {
			return err
		}
		x.Body = string(body)
	}
	x.Path = strings.Trim(r.URL.Path, "/")
	x.Route = x.Method + " " + x.Path
	parts := strings.Split(x.Path, "/")
	if parts[0] != "load-balancer" || len(parts) < 3 {
		return nil
	}
	x.Region, x.Interface, parts = parts[1], parts[2], parts[3:]
	if len(parts) < 3 || parts[0] != "v2" && parts[0] != "v2.0" || parts[1] != "lbaas" {
		x.Path = "/" + strings.Join(parts, "/")
		x.Route = x.Method + " " + x.Path
		return nil
	}
	parts = parts[2:]
	x.Path = strings.Join(parts, "/")
	for i := 1; i < len(parts); i += 2 {
		x.ids, parts[i] = append(x.ids, parts[i]), "ID"
	}
	x.Route = x.Method + " " + strings.Join(parts, "/")
	return nil
}

func (x *call) serve() (answer reply) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.At = time.Now()
	fault := x.fault
	switch {
	case (fault.Status != 0 || fault.Drop) && !fault.AfterEffect:
	case x.IsKeystone():
		answer = x.keystone()
	case x.Route == routeFloatingIPs:
		answer = x.listFloatingIPs()
	default:
		answer = x.octavia()
	}
	if fault.Status != 0 {
		answer = refuse(fault.Status, "%s", cmp.Or(fault.Message, http.StatusText(fault.Status)))
		if fault.RetryAfter != "" {
			answer.header = http.Header{"Retry-After": {fault.RetryAfter}}
		}
	}
	if x.Changed && answer.header == nil {
		x.changes++
		answer.header = http.Header{"X-Openstack-Request-Id": {fmt.Sprintf("req-00000000-0000-4000-8000-%012x", x.changes)}}
	}
	if !fault.Drop {
		x.Status = answer.status
	}
	if !x.options.NoRecording {
		x.requests = append(x.requests, x.Request)
	}
	return answer
}

func (a reply) response(r *http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, a.header)
	var body []byte
	if a.body != nil {
		var err error
		if body, err = json.Marshal(a.body); err != nil {
			return nil, err
		}
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", a.status, http.StatusText(a.status)), StatusCode: a.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, Request: r,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}
