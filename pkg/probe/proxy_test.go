package probe

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

// behindProxy has every request go through a proxy. That wants a password, and leads the host 127.0.0.9 alone to target.
func behindProxy(t *testing.T, password, target string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, given, _ := r.BasicAuth(); given != "s3cret" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", target)
		if r.Method != http.MethodConnect || !strings.HasPrefix(r.Host, "127.0.0.9:") || err != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(upstream, client) //nolint:errcheck // it ends with the connection
		_, _ = io.Copy(client, upstream)
	}))
	t.Cleanup(server.Close)
	proxyFor = http.ProxyURL(&url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("me", password)})
	t.Cleanup(func() { proxyFor = http.ProxyFromEnvironment })
	return server
}

// Nothing listens there.
const onlyByProxy = "127.0.0.9:1"

func TestRequestsGoThroughTheProxy(t *testing.T) {
	behindProxy(t, "s3cret", serve(t, replying(http.StatusOK, "ok")))
	if got := once(t.Context(), onlyByProxy, "/readyz"); got.Status != http.StatusOK {
		t.Errorf("on a new connection: %+v", got)
	}
	dialled := Dial(t.Context(), onlyByProxy, 3*time.Second)
	if dialled.Held == nil {
		t.Fatal(dialled.Failure.Problem)
	}
	defer dialled.Held.Close()
	if got := dialled.Held.Ask("/readyz"); got.Status != http.StatusOK {
		t.Errorf("on a held one: %+v", got)
	}
}

func TestAProxyThatFailsSaysNothingOfTheEndpoint(t *testing.T) {
	direct := serve(t, replying(http.StatusOK, "ok"))
	server := behindProxy(t, "wr0ng", direct)
	for _, want := range []string{"HTTP 407", "connection refused"} {
		got := once(t.Context(), onlyByProxy, "/readyz")
		if !got.Unsent() || got.Reached() || !strings.Contains(got.Problem, want) || strings.Contains(got.Problem, "wr0ng") {
			t.Errorf("got %+v, want %s", got, want)
		}
		if got := once(t.Context(), direct, "/readyz"); got.Status != http.StatusOK {
			t.Errorf("with a route of our own: %+v", got)
		}
		server.Close()
	}
}
