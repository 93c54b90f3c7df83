package capo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

const (
	crdPath         = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
	infraCRD        = crdPath + "openstackclusters.infrastructure.cluster.x-k8s.io"
	clusterCRD      = crdPath + "clusters.cluster.x-k8s.io"
	infraV1beta1s   = "/apis/infrastructure.cluster.x-k8s.io/v1beta1/openstackclusters"
	infraV1beta2s   = "/apis/infrastructure.cluster.x-k8s.io/v1beta2/openstackclusters"
	clusterV1beta2s = "/apis/cluster.x-k8s.io/v1beta2/clusters"
)

// server is a stand-in for an API server, for what a real one cannot be made to
// do: fail on cue, or change its storage version without a conversion webhook.
// It ignores selectors, and lists one object a page.
type server struct {
	*httptest.Server
	mu sync.Mutex
	// replies hold, by path, an object, a list of them, or the status of an error.
	replies  map[string]any
	requests map[string]int
	events   map[string]chan any
}

func newServer(t *testing.T) (*server, *Client) {
	s := &server{replies: map[string]any{}, requests: map[string]int{}, events: map[string]chan any{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	client, err := NewClient(&rest.Config{Host: s.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	client.recheckEvery = 10 * time.Millisecond
	return s, client
}

func (s *server) set(path string, reply any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[path] = reply
}

func (s *server) setList(path string, items ...*unstructured.Unstructured) { s.set(path, items) }

// setCRD stores the version with a schema that has the given path.
func (s *server) setCRD(t *testing.T, path, version string, properties ...string) {
	schema := strings.Repeat("{properties: {%s: ", len(properties)) + "{}" + strings.Repeat("}}", len(properties))
	for _, name := range properties {
		schema = strings.Replace(schema, "%s", name, 1)
	}
	s.set(path, object(t, fmt.Sprintf(`spec: {versions: [{name: v1alpha1}, {name: %s, storage: true, schema: {openAPIV3Schema: %s}}]}`, version, schema)))
}

func (s *server) count(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[path]
}

func (s *server) eventsOf(path string) chan any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events[path] == nil {
		s.events[path] = make(chan any, 10)
	}
	return s.events[path]
}

func (s *server) send(path, eventType string, u *unstructured.Unstructured) {
	s.eventsOf(path) <- map[string]any{"type": eventType, "object": u}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	reply := s.replies[r.URL.Path]
	s.requests[r.URL.Path]++
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch reply := reply.(type) {
	case nil:
		w.WriteHeader(http.StatusNotFound)
	case int:
		w.WriteHeader(reply)
	case []*unstructured.Unstructured:
		if r.URL.Query().Has("watch") {
			s.serveWatch(w, r)
			return
		}
		at, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		metadata := map[string]any{"resourceVersion": "1"}
		if at+1 < len(reply) {
			metadata["continue"] = strconv.Itoa(at + 1)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": reply[at:min(at+1, len(reply))]})
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (s *server) serveWatch(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("sendInitialEvents") {
		// As a server without streaming lists answers; the client then lists.
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	for events := s.eventsOf(r.URL.Path); ; {
		w.(http.Flusher).Flush()
		select {
		case event := <-events:
			_ = json.NewEncoder(w).Encode(event)
		case <-r.Context().Done():
			return
		}
	}
}
