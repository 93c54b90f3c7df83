package probe

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/member"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	// kube-apiserver offers HTTP/2 and asks for a client certificate.
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Audit-Id", "1")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// raw writes text in place of an HTTP reply, and hangs up.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			conn.Close()
		}
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestRequestIsShapedLikeHAProxys(t *testing.T) {
	got := make(chan string, 1)
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		got <- fmt.Sprintf("%s %s %s host=%q headers=%d", r.Method, r.RequestURI, r.Proto, r.Host, len(r.Header))
	})
	if answer := once(t.Context(), address, "/readyz?exclude=etcd"); answer.Status != http.StatusOK {
		t.Fatalf("answer = %+v", answer)
	}
	if request, want := <-got, `GET /readyz?exclude=etcd HTTP/1.0 host="" headers=0`; request != want {
		t.Errorf("request = %s, want %s", request, want)
	}
}

func TestAnswers(t *testing.T) {
	const shutdown, etcd = "[-]shutdown failed: reason withheld\n", "[-]etcd failed: reason withheld\n"
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    lb.Answer
	}{
		"anonymous refused":  {replying(401, "Unauthorized"), lb.Answer{Status: 401}},
		"shutting down":      {replying(500, "[+]ping ok\n"+shutdown+"readyz check failed\n"), lb.Answer{Status: 500, ShuttingDown: true, Checks: "shutdown"}},
		"and without etcd":   {replying(500, shutdown+etcd), lb.Answer{Status: 500, Checks: "shutdown, etcd"}},
		"no list of checks":  {replying(500, "shutdown failed"), lb.Answer{Status: 500}},
		"list past the cap":  {replying(500, shutdown+strings.Repeat("[+]ok\n", maxReply)+etcd), lb.Answer{Status: 500, Checks: "shutdown"}},
		"redirect":           {raw("HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n"), lb.Answer{Status: 302, NotKubernetes: true}},
		"a proxy's error":    {raw("HTTP/1.0 502 Bad Gateway\r\n\r\n"), lb.Answer{Status: 502}},
		"hangs up":           {raw(""), lb.ConnectionClosed.Answer()},
		"garbage not quoted": {raw("\x1b[2Jsecret\r\n\r\n"), lb.Answer{Problem: "the answer is not HTTP"}},
		"huge headers":       {raw("HTTP/1.0 200 OK\r\n" + strings.Repeat("A: bbbbbbbbbb\r\n", 4000) + "\r\n"), lb.ConnectionClosed.Answer()},
	} {
		t.Run(name, func(t *testing.T) {
			got := once(t.Context(), serve(t, test.handler), "/readyz")
			got.Server, got.Names = "", "" // the certificate is not the subject here
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	closed := listen(t)
	closed.Close()
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	for _, test := range []struct{ address, path, want string }{
		{closed.Addr().String(), "/readyz", "connection refused"},
		{plain.Listener.Addr().String(), "/readyz", "does not speak TLS"},
		{listen(t).Addr().String(), "/readyz", "no answer within 3s"},
		{"127.0.0.1", "/readyz", "missing port"},
		{closed.Addr().String(), "/readyz\r\nHost: x", "not a URL path"},
	} {
		if got := once(t.Context(), test.address, test.path); got.Status != 0 || !strings.Contains(got.Problem, test.want) {
			t.Errorf("got %+v, want a problem with %q", got, test.want)
		}
	}
}

func TestAServerThatGivesNoAnswerIsStillNamed(t *testing.T) {
	if got := once(t.Context(), serve(t, raw("")), "/readyz"); got.Status != 0 || !strings.Contains(got.Names, "127.0.0.1") || got.Server != "" {
		t.Errorf("got %+v", got)
	}
}

func TestSampleUsesANewConnectionEachTime(t *testing.T) {
	var peers sync.Map
	var reused atomic.Bool
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, seen := peers.LoadOrStore(r.TLS, true); seen || r.TLS.DidResume {
			reused.Store(true)
		}
	})
	if answers := Sample(t.Context(), address, "/readyz", 20); len(answers) != 20 || reused.Load() {
		t.Errorf("%d answers, reused a connection: %t", len(answers), reused.Load())
	}
}

func TestSampleTellsServersApartByCertificate(t *testing.T) {
	var seen []string
	for _, address := range member.MustStartGroup(t, 2).Addresses() {
		answers := Sample(t.Context(), address, "/readyz", 2)
		if answers[0].Server == "" || answers[0] != answers[1] {
			t.Errorf("one server gave %+v", answers)
		}
		seen = append(seen, answers[0].Server)
	}
	if seen[0] == seen[1] {
		t.Errorf("two servers are both %s", seen[0])
	}
}

func TestSampleGivesUpOnlyOnSilence(t *testing.T) {
	if answers := Sample(t.Context(), serve(t, raw("")), "/readyz", 100); len(answers) != giveUpAfter {
		t.Errorf("dead endpoint: %d answers, want %d", len(answers), giveUpAfter)
	}
	var n atomic.Int32
	twoOfThreeDead := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if n.Add(1)%3 != 0 {
			raw("")(w, r)
		}
	})
	if answers := Sample(t.Context(), twoOfThreeDead, "/readyz", 30); len(answers) != 30 {
		t.Errorf("partly dead endpoint: %d answers, want 30", len(answers))
	}
}

func TestSampleDropsInterruptedRequests(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if answers := Sample(ctx, address, "/readyz", 20); len(answers) != 0 {
		t.Errorf("our own cancellation counted against the endpoint: %+v", answers)
	}
}

func TestAClosedConnectionNamesWhoClosedIt(t *testing.T) {
	listener := listen(t)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			conn.Close()
		}
	}()
	if got := once(t.Context(), listener.Addr().String(), "/readyz"); !got.Closed() || got.Peer != "127.0.0.1" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAServerThatNeverSpeaksIsHung(t *testing.T) {
	frozen := listen(t) // the kernel accepts for it
	if got := Dial(t.Context(), frozen.Addr().String(), 200*time.Millisecond).Failure; !got.Hung() || got.Peer != "127.0.0.1" {
		t.Errorf("a frozen server gives %+v", got)
	}
	slow := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	if got := once(t.Context(), slow, "/readyz"); got.Hung() || !got.TimedOut() {
		t.Errorf("a slow one gives %+v", got)
	}
}
