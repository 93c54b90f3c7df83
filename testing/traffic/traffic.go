// Package traffic plays an API server's clients: steady requests, each on a new
// connection and never retried, so that every failure shows.
package traffic

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Dialer makes connections.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options shape the traffic.
type Options struct {
	// Address is a loopback HOST:PORT. Its certificate is not checked.
	Address string
	// From makes the connections, if set. One of the lab's hosts can reach the addresses there.
	From Dialer
	// Path is /api by default.
	Path string
	// Token is the bearer token. The default satisfies a stand-in server only.
	Token string
	// Rate is in requests a second; 10 by default.
	Rate int
	// Timeout bounds each request, and so the number in flight; 10 s by default.
	Timeout time.Duration
	// Limit ends traffic that nobody stops; an hour by default.
	Limit time.Duration
}

// Result is the outcome of one request.
type Result struct {
	Start time.Time     `json:"start"`
	Took  time.Duration `json:"took"`
	// Status is 0 if no whole reply arrived, and Problem then says why.
	Status  int    `json:"status"`
	Problem string `json:"problem,omitempty"`
	// Server holds the names in the certificate that came with the reply, with spaces between.
	Server string `json:"server,omitempty"`
}

// Failed reports whether the request got anything but 200.
func (r Result) Failed() bool { return r.Status != http.StatusOK }

func (r Result) String() string {
	return r.Start.Format("15:04:05.000 ") + cmp.Or(r.Problem, fmt.Sprint(r.Status))
}

// Timeline is a list of results, in the order in which their requests started.
type Timeline []Result

// Failures returns the requests that failed.
func (t Timeline) Failures() Timeline {
	return slices.DeleteFunc(slices.Clone(t), func(r Result) bool { return !r.Failed() })
}

// Slower returns the requests that took at least this long.
func (t Timeline) Slower(least time.Duration) Timeline {
	return slices.DeleteFunc(slices.Clone(t), func(r Result) bool { return r.Took < least })
}

// Between returns the requests that started at or after from, and before to.
func (t Timeline) Between(from, to time.Time) Timeline {
	return slices.DeleteFunc(slices.Clone(t), func(r Result) bool { return r.Start.Before(from) || !r.Start.Before(to) })
}

// Stream is traffic under way.
type Stream struct {
	stop    context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	results Timeline
}

// Start sends requests until Stop is called, ctx ends or the limit passes.
func Start(ctx context.Context, o Options) *Stream {
	s := &Stream{}
	ctx, s.stop = context.WithTimeout(ctx, cmp.Or(o.Limit, time.Hour))
	s.running.Go(func() {
		ticker := time.NewTicker(time.Second / time.Duration(cmp.Or(o.Rate, 10)))
		defer ticker.Stop()
		for ctx.Err() == nil {
			s.running.Go(func() {
				// A request in flight runs to its end, or stopping would count as a failure.
				result := Once(context.WithoutCancel(ctx), o)
				s.mu.Lock()
				defer s.mu.Unlock()
				s.results = append(s.results, result)
			})
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return s
}

// Timeline returns the requests that have ended so far.
func (s *Stream) Timeline() Timeline {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(slices.Values(s.results), func(a, b Result) int { return a.Start.Compare(b.Start) })
}

// Stop waits for the requests in flight and returns all the results. It may be called again.
func (s *Stream) Stop() Timeline {
	s.stop()
	s.running.Wait()
	return s.Timeline()
}

// transport keeps no connection, and net/http retries only on one that it has kept.
func (o Options) transport() *http.Transport {
	t := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, TLSHandshakeTimeout: time.Minute}
	if o.From != nil {
		t.DialContext = o.From.DialContext
	}
	return t
}

// Once makes one request.
func Once(ctx context.Context, o Options) Result {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(o.Timeout, 10*time.Second))
	defer cancel()
	start := time.Now()
	result, err := get(ctx, o)
	if err != nil {
		result = Result{Problem: err.Error()}
	}
	result.Start, result.Took = start, time.Since(start)
	return result
}

func get(ctx context.Context, o Options) (Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+o.Address+cmp.Or(o.Path, "/api"), nil)
	if err != nil {
		return Result{}, err
	}
	request.Header.Set("Authorization", "Bearer "+cmp.Or(o.Token, "stand-in"))
	response, err := o.transport().RoundTrip(request)
	if err != nil {
		return Result{}, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return Result{Status: response.StatusCode, Server: strings.Join(response.TLS.PeerCertificates[0].DNSNames, " ")}, err
}

// During returns the requests that were made while step ran.
func During(ctx context.Context, o Options, step func()) Timeline {
	stream := Start(ctx, o)
	defer stream.Stop()
	step()
	return stream.Stop()
}
