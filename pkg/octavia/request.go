package octavia

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	pageSize = 200
	maxPages = 100
	// maxList bounds the bytes of all the pages of one list.
	maxList       = 16 << 20
	maxThrottled  = 3
	maxRetryAfter = 30 * time.Second
)

// request is one call to Octavia. Its path alternates fixed words and ids.
type request struct {
	priority lb.Priority
	method   string
	path     []string
	query    url.Values
	body     any
	reply    any
	// id, if set, receives the id under which Octavia logged the request.
	id *string
}

// resource is the last fixed word of the path.
func (r request) resource() string { return r.path[(len(r.path)-1)/2*2] }

// requestID is the only shape of id that is passed on, since a reply is not to be trusted.
var requestID = regexp.MustCompile(`^req-[0-9a-f-]{36}$`)

// do sends a write again only after a 401, which shows that it was not
// carried out. Any other reply is the caller's to judge, by observing again.
func (c *Client) do(ctx context.Context, r request) error {
	if slices.ContainsFunc(r.path, func(part string) bool { return strings.Trim(part, ".") == "" }) {
		return failure(lb.ErrNotFound, "an id is empty or malformed")
	}
	var rejected *session
	for throttled := 0; ; {
		s, err := c.login(ctx, rejected)
		if err != nil {
			return err
		}
		if err = c.send(ctx, s, r); err == nil {
			return nil
		}
		reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
		switch {
		case reply.Actual == http.StatusUnauthorized && rejected == nil:
			rejected = s
			continue
		case reply.Actual == http.StatusUnauthorized:
			return failure(lb.ErrDenied, "Octavia refused a token that Keystone has just issued (HTTP 401); "+
				"an application credential's access rules have to allow this request, %s on %s", r.method, r.resource())
		case reply.Actual == http.StatusTooManyRequests && throttled < maxThrottled:
			throttled++
			select {
			case <-time.After(retryAfter(reply.ResponseHeader)):
			case <-ctx.Done():
				return ctx.Err()
			}
			if r.method == http.MethodGet { // a write has grown stale by now
				continue
			}
		}
		return c.classify(err)
	}
}

func (c *Client) send(ctx context.Context, s *session, r request) error {
	ctx, err := c.wait(ctx, r.priority)
	if err != nil {
		return err
	}
	parts := make([]string, len(r.path))
	for i, part := range r.path {
		parts[i] = url.PathEscape(part)
	}
	target := s.base + strings.Join(parts, "/")
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	started, status := time.Now(), 0
	reply, err := s.provider.Request(ctx, r.method, target, &gophercloud.RequestOpts{ //nolint:bodyclose // gophercloud closes it
		JSONBody: r.body, JSONResponse: r.reply,
		OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent},
	})
	if reply != nil {
		status = reply.StatusCode
		if id := reply.Header.Get("X-Openstack-Request-Id"); r.id != nil && requestID.MatchString(id) {
			*r.id = id
		}
	}
	c.record(r.method, r.resource(), started, status, err)
	return err
}

func (c *Client) record(method, resource string, started time.Time, status int, err error) {
	if c.options.Record == nil {
		return
	}
	if err != nil {
		reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
		status = reply.Actual
	}
	c.options.Record(c.cloud, method, resource, status, time.Since(started))
}

func retryAfter(header http.Header) time.Duration {
	wait, value := time.Second, header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		wait = time.Until(at)
	}
	return min(wait, maxRetryAfter)
}

func (c *Client) get(ctx context.Context, p lb.Priority, reply any, path ...string) error {
	return c.do(ctx, request{priority: p, method: http.MethodGet, path: path, reply: reply})
}

// list reads every page. It takes a next link only as word that there is more:
// the link drops our filters, and could lead anywhere.
func list[T interface{ id() string }](ctx context.Context, c *Client, p lb.Priority, filter url.Values, path ...string) ([]T, error) {
	var all []T
	key, size := path[len(path)-1], 0
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, filter)
	for range maxPages {
		var page map[string]json.RawMessage
		if err := c.do(ctx, request{priority: p, method: http.MethodGet, path: path, query: query, reply: &page}); err != nil {
			return nil, err
		}
		// Count the items before giving each a struct, which is far larger than "{}".
		var counted []struct{}
		var items []T
		if json.Unmarshal(page[key], &counted) != nil || len(counted) > 5*pageSize || json.Unmarshal(page[key], &items) != nil {
			return nil, failure(nil, "the list is malformed")
		}
		if size += len(page[key]); size > maxList {
			break
		}
		all = append(all, items...)
		var links []struct{ Rel string }
		_ = json.Unmarshal(page[key+"_links"], &links) // no links, no next page
		if len(items) == 0 || !slices.Contains(links, struct{ Rel string }{"next"}) {
			return all, nil
		}
		query.Set("marker", items[len(items)-1].id())
	}
	return nil, failure(nil, "the list is longer than %d pages or %d MiB", maxPages, maxList>>20)
}
