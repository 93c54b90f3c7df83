package cli

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// reviewer stands in for the management cluster, where every token is somebody's.
type reviewer struct {
	down, allows bool
	requests     int
}

func (r *reviewer) RoundTrip(*http.Request) (*http.Response, error) {
	r.requests++
	if r.down {
		return nil, io.ErrClosedPipe
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	err := json.NewEncoder(reply).Encode(map[string]any{"status": map[string]bool{"authenticated": true, "allowed": r.allows}})
	return reply.Result(), err
}

func TestHowLongAReviewHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		kube := &reviewer{}
		auth, err := newMetricsAuth(&rest.Config{Host: "http://kube.invalid", Transport: kube}, slog.New(slog.NewTextHandler(&log, nil)),
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			what     string
			after    time.Duration
			kube     reviewer
			token    string
			status   int
			reviewed bool
		}{
			{"no token", 0, reviewer{allows: true}, "", 401, false},
			{"a first scrape", 0, reviewer{allows: true}, "token-a", 200, true},
			{"the next one", reviewEvery / 2, reviewer{}, "token-a", 200, false},
			{"a withdrawn right", reviewEvery, reviewer{}, "token-a", 403, true},
			{"a refused token in an outage", 0, reviewer{down: true}, "token-a", 503, true},
			{"the right is back", 0, reviewer{allows: true}, "token-a", 200, true},
			{"an accepted token in an outage", acceptUnreviewedFor / 2, reviewer{down: true}, "token-a", 200, true},
			{"a new token in an outage", 0, reviewer{down: true}, "token-b", 503, true},
			{"a long outage", acceptUnreviewedFor / 2, reviewer{down: true}, "token-a", 503, true},
		} {
			time.Sleep(step.after)
			*kube = step.kube
			request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+step.token)
			auth.ServeHTTP(reply, request)
			if reply.Code != step.status || kube.requests > 0 != step.reviewed {
				t.Errorf("%s: got %d after %d reviews; want %d, reviewed: %t", step.what, reply.Code, kube.requests, step.status, step.reviewed)
			}
		}
		if said := log.String(); !strings.Contains(said, "create a TokenReview") || strings.Contains(said, "token-") {
			t.Errorf("the log must give the cause, and no token:\n%s", said)
		}
	})
}
