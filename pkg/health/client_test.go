package health

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// listing returns a client whose server answers each query with its page, and any other with "expired".
func listing(t *testing.T, pages map[string]string) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		page, found := pages[r.URL.RawQuery]
		if !found {
			w.WriteHeader(http.StatusGone)
			page = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func pageOf(name, next string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "LoadBalancerHealthList", "metadata": {"resourceVersion": "7", "continue": %q},
		"items": [{"metadata": {"namespace": "ns", "name": %q}}]}`, next, name)
}

func TestListFollowsPages(t *testing.T) {
	client := listing(t, map[string]string{"limit=200": pageOf("a", "more"), "continue=more&limit=200": pageOf("b", "")})
	objects, version, err := client.list(t.Context(), "")
	var keys []string
	for _, o := range objects {
		keys = append(keys, o.Key())
	}
	if diff := cmp.Diff([]string{"ns/a", "ns/b"}, keys); diff != "" || version != "7" || err != nil {
		t.Errorf("got version %q and error %v, with (-want +got):\n%s", version, err, diff)
	}
}

func TestListNeverAsksForEverythingAtOnce(t *testing.T) {
	client := listing(t, map[string]string{"limit=200": pageOf("a", "too-old"), "": pageOf("everything", "")})
	if objects, err := client.List(t.Context(), ""); !apierrors.IsResourceExpired(err) {
		t.Errorf("got %d objects and %v, want the server's error", len(objects), err)
	}
}
