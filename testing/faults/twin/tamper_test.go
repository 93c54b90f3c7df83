package twin

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/simworld"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// These wrap a collaborator, to plant a bug in it.

func readAll(body io.Reader) string {
	text, _ := io.ReadAll(body) // it is in memory
	return string(text)
}

func bodyOf(text string) io.ReadCloser { return io.NopCloser(strings.NewReader(text)) }

// intercepting leaves the requests that contain a text to instead. It gets a way to send a body, whether or not anyone still waits.
func intercepting(text string, instead func(body string, send sender) (*http.Response, error)) func(*collaborators) {
	return func(c *collaborators) {
		next := c.transport
		c.transport = simworld.Transport(func(r *http.Request) (*http.Response, error) {
			if r.Body == nil {
				return next.RoundTrip(r)
			}
			body := readAll(r.Body)
			if r.Body = bodyOf(body); !strings.Contains(body, text) {
				return next.RoundTrip(r)
			}
			return instead(body, func(body string) (*http.Response, error) {
				copied := r.Clone(context.WithoutCancel(r.Context()))
				copied.Body = bodyOf(body)
				return next.RoundTrip(copied)
			})
		})
	}
}

type sender func(body string) (*http.Response, error)

func delaying(text string, by time.Duration) func(*collaborators) {
	return intercepting(text, func(body string, send sender) (*http.Response, error) {
		time.Sleep(by)
		return send(body)
	})
}

func repeating(text string) func(*collaborators) {
	return intercepting(text, func(body string, send sender) (*http.Response, error) {
		time.AfterFunc(5*time.Second, func() {
			if reply, err := send(body); err == nil {
				reply.Body.Close()
			}
		})
		return send(body)
	})
}

// sending edits the requests to the cloud.
func sending(old, with string) func(*collaborators) {
	return intercepting(old, func(body string, send sender) (*http.Response, error) {
		return send(strings.ReplaceAll(body, old, with))
	})
}

// reading edits the cloud's replies.
func reading(old, with string) func(*collaborators) {
	return func(c *collaborators) {
		next := c.transport
		c.transport = simworld.Transport(func(r *http.Request) (*http.Response, error) {
			reply, err := next.RoundTrip(r)
			if err == nil {
				reply.Body = bodyOf(strings.ReplaceAll(readAll(reply.Body), old, with))
			}
			return reply, err
		})
	}
}

// hearing gives the member watch the same answer whenever it asks one Machine's server.
func hearing(machine string, answer lb.Answer) func(*collaborators) {
	return func(c *collaborators) {
		next := c.dial
		c.dial = func(ctx context.Context, address string, timeout time.Duration) probe.Dialled {
			d := next(ctx, address, timeout)
			if slices.Contains(d.Certificate.Names, machine) {
				d.Held = canned{d.Held, answer}
			}
			return d
		}
	}
}

// canned is a connection that has one answer.
type canned struct {
	probe.Held
	answer lb.Answer
}

func (c canned) Ask(string) lb.Answer { return c.answer }

func recording(instead func(event, recorder)) func(*collaborators) {
	return func(c *collaborators) {
		next := c.events
		c.events = func(e event) { instead(e, next) }
	}
}

// seeing edits the cluster that the watch reports.
func seeing(edit func(*capo.Cluster)) func(*collaborators) {
	return watching(func(c capo.Cluster, tell func(*capo.Cluster)) {
		edit(&c)
		tell(&c)
	})
}

func watching(instead func(c capo.Cluster, tell func(*capo.Cluster))) func(*collaborators) {
	return func(c *collaborators) { c.source = relayed{c.source, instead} }
}

// relayed is a source whose updates pass through a function.
type relayed struct {
	fleet.Source
	relay func(c capo.Cluster, tell func(*capo.Cluster))
}

func (r relayed) Watch(ctx context.Context, log *slog.Logger, changed func(string, *capo.Cluster), synced func()) error {
	return r.Source.Watch(ctx, log, func(key string, c *capo.Cluster) {
		r.relay(*c, func(told *capo.Cluster) { changed(key, told) })
	}, synced)
}

// fickle is a source that asks for the other probe every three minutes.
type fickle struct{ fleet.Source }

func (f fickle) Watch(ctx context.Context, _ *slog.Logger, changed func(string, *capo.Cluster), _ func()) error {
	for i := 0; ctx.Err() == nil; i++ {
		c, err := f.Get(ctx, capo.Cluster{})
		if err == nil {
			c.Annotations["lbhealth/probe"] = []string{"auto", "tcp"}[i%2]
			changed(c.Key(), &c)
		}
		_ = wait.Sleep(ctx, 3*time.Minute) // the loop sees if ctx has ended
	}
	return nil
}

func keepingCredentials(c *collaborators) { c.source = &hoarder{Source: c.source} }

// hoarder is a source that hands out the last good credentials in place of any error.
type hoarder struct {
	fleet.Source
	mu   sync.Mutex
	last credentials.Credentials
}

func (h *hoarder) Credentials(ctx context.Context, c capo.Cluster) (credentials.Credentials, error) {
	creds, err := h.Source.Credentials(ctx, c)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.last = creds
	}
	return h.last, nil
}
