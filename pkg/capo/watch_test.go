package capo

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"
)

// report is one call of changed, or with no key, of synced.
type report struct {
	key     string
	cluster *Cluster
}

// startWatch returns a function that waits for the next report.
func startWatch(t *testing.T, client *Client) func() report {
	reports, done := make(chan report, 100), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		done <- client.Watch(ctx, Filter{}, slog.New(slog.DiscardHandler),
			func(key string, c *Cluster) { reports <- report{key, c} }, func() { reports <- report{} })
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil || len(reports) > 0 {
			t.Errorf("Watch ended with %v and %d unexpected reports", err, len(reports))
		}
	})
	return func() report {
		t.Helper()
		select {
		case r := <-reports:
			return r
		case <-time.After(time.Minute):
			t.Fatal("no report")
			return report{}
		}
	}
}

func awaitRequests(t *testing.T, s *server, path string, n int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); s.count(path) < n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("fewer than %d requests for %s", n, path)
		}
	}
}

func TestWatchReportsOnlyDifferences(t *testing.T) {
	s, client := newServer(t)
	s.setCRD(t, infraCRD, "v1beta1")
	s.setCRD(t, clusterCRD, "v1beta2")
	s.setList(infraV1beta1s, object(t, infraV1beta1))
	s.setList(clusterV1beta2s, object(t, clusterV1beta2))
	next := startWatch(t, client)
	if r := next(); r.key != "ns/demo-infra" || r.cluster.Name != "demo" {
		t.Fatalf("first got %+v, want the cluster", r)
	}
	if r := next(); r != (report{}) {
		t.Fatalf("got %+v, want synced", r)
	}

	s.send(clusterV1beta2s, "MODIFIED", object(t, clusterV1beta2, `metadata: {resourceVersion: "8", labels: {a: b}}`))
	s.send(clusterV1beta2s, "MODIFIED", object(t, clusterV1beta2, `{metadata: {resourceVersion: "9"}, spec: {paused: true}}`))
	if r := next(); !r.cluster.Paused {
		t.Fatalf("got %+v, want only the pause", r.cluster)
	}
	s.send(clusterV1beta2s, "DELETED", object(t, clusterV1beta2))
	if r := next(); r != (report{key: "ns/demo-infra"}) {
		t.Fatalf("got %+v, want the cluster gone", r)
	}
}

func TestWatchFollowsTheCRDs(t *testing.T) {
	s, client := newServer(t)
	next := startWatch(t, client)
	awaitRequests(t, s, infraCRD, 2)

	s.setList(infraV1beta1s, object(t, infraV1beta1))
	s.setList(clusterV1beta2s, object(t, clusterV1beta2))
	s.setCRD(t, clusterCRD, "v1beta2")
	s.setCRD(t, infraCRD, "v1beta1")
	if r := next(); r.cluster == nil || r.cluster.Spec != nil {
		t.Fatalf("once installed, got %+v, want a cluster with no monitor block", r)
	}
	next() // synced

	s.setCRD(t, infraCRD, "v1beta1", dialects["v1beta1"].monitor()...)
	if r := next(); r.cluster == nil || r.cluster.Spec == nil {
		t.Fatalf("after the first upgrade, got %+v, want a monitor block", r)
	}

	// The new version fails at first, as it does until its conversion webhook is up.
	s.set(infraV1beta2s, http.StatusInternalServerError)
	s.setCRD(t, infraCRD, "v1beta2", dialects["v1beta2"].monitor()...)
	awaitRequests(t, s, infraV1beta2s, 2)
	s.setList(infraV1beta2s, object(t, infraV1beta2))
	if r := next(); r.cluster == nil || !strings.HasSuffix(r.cluster.Object.APIVersion, "v1beta2") || r.cluster.LoadBalancerID != "lb-1" {
		t.Fatalf("after the second upgrade, got %+v, want the cluster in v1beta2", r)
	}
}
