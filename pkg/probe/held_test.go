package probe

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func hold(t *testing.T, handler http.HandlerFunc) Dialled {
	t.Helper()
	d := Dial(t.Context(), serve(t, handler), 3*time.Second)
	if d.Held == nil {
		t.Fatal(d.Failure.Problem)
	}
	t.Cleanup(d.Held.Close)
	return d
}

func TestAHeldConnectionOutlivesEveryStatus(t *testing.T) {
	statuses, requests := []int{200, 401, 403, 500, 200}, make(chan string, 5)
	d := hold(t, func(w http.ResponseWriter, r *http.Request) {
		status := statuses[len(requests)]
		requests <- fmt.Sprint(r.Proto, " ", r.RemoteAddr, r.Header["Authorization"])
		replying(status, strings.Repeat("[+]ping ok\n", 300))(w, r) // long enough to be chunked
	})
	for _, status := range statuses {
		if answer := d.Held.Ask("/readyz"); answer != (lb.Answer{Status: status, Server: d.Certificate.Digest}) {
			t.Fatalf("got %+v, want %d", answer, status)
		}
	}
	first := <-requests
	for range len(requests) {
		if next := <-requests; next != first || !strings.HasPrefix(next, "HTTP/1.1") || !strings.HasSuffix(next, "[]") {
			t.Errorf("%s came after %s", next, first)
		}
	}
	if !slices.Contains(d.Certificate.Addresses, "127.0.0.1") || !slices.Contains(d.Certificate.Names, "example.com") {
		t.Errorf("the certificate is %+v", d.Certificate)
	}
}

func TestOnlyAWholePlainOKIsSkipped(t *testing.T) {
	// As kube-apiserver 1.34 sends it.
	const ready = "HTTP/1.1 200 OK\r\nAudit-Id: 1\r\nContent-Type: text/plain; charset=utf-8\r\nDate: Tue, 29 Dec 2026 01:00:00 GMT\r\nContent-Length: 2\r\n\r\nok"
	for arrived, want := range map[string]bool{
		ready:                           true,
		strings.TrimSuffix(ready, "ok"): false,
		ready + ready:                   false,
		strings.Replace(ready, "200 OK", "500 OK", 1):        false,
		strings.Replace(ready, "Length: 2", "Length: 22", 1): false,
	} {
		h := &held{reader: bufio.NewReader(strings.NewReader(arrived))}
		if _, err := h.reader.Peek(1); err != nil {
			t.Fatal(err)
		}
		if skipped := h.skipPlainOK(); skipped != want || skipped != (h.reader.Buffered() == 0) {
			t.Errorf("%q: skipped is %t, and %d bytes are left", arrived, skipped, h.reader.Buffered())
		}
	}
}

func TestOnlyPlainCheckNamesAreRepeated(t *testing.T) {
	for body, want := range map[string]string{
		"[+]ping ok\n[-]etcd failed: reason withheld\n[-]etcd-readiness failed: x\nreadyz check failed": "etcd, etcd-readiness",
		"[-]poststarthook/rbac/bootstrap-roles failed: x\r\n":                                           "poststarthook/rbac/bootstrap-roles",
		"[-]a failed\n[-]b failed\n[-]c failed\n[-]d failed\n":                                          "a, b, c",
		"[-]visit evil.example failed\n[-]https://x failed\n[-]\x1b[2J failed\n":                        "",
		"[-]" + strings.Repeat("a", 65) + " failed":                                                     "",
	} {
		if answer := hold(t, replying(500, body)).Held.Ask("/readyz"); answer.Status != 500 || answer.Checks != want {
			t.Errorf("%q gives %+v, want the checks %q", body, answer, want)
		}
	}
}

func TestAHeldConnectionEndsOnABadAnswer(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"the answer is too long":              replying(200, strings.Repeat("x", 2*maxReply)),
		"the answer is not HTTP":              raw("secret words\r\n\r\n"),
		"connection closed without an answer": raw(""),
	} {
		if answer := hold(t, handler).Held.Ask("/readyz"); answer.Status != 0 || answer.Problem != want {
			t.Errorf("got %+v, want %q", answer, want)
		}
	}
}

func TestClosingEndsARequest(t *testing.T) {
	asked := make(chan struct{})
	d := hold(t, func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	})
	go func() {
		<-asked
		d.Held.Close()
	}()
	if answer := d.Held.Ask("/readyz"); answer.Status != 0 || answer.TimedOut() {
		t.Errorf("got %+v", answer)
	}
}

func TestAWaitingConnectionIsKeptAlive(t *testing.T) {
	var requests atomic.Int32
	d := hold(t, func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			time.Sleep(350 * time.Millisecond)
		}
		if r.Method != http.MethodGet || r.URL.Path != "/readyz" || r.Context().Err() != nil {
			t.Errorf("got %s %s, whose context says %v", r.Method, r.URL, r.Context().Err())
		}
	})
	h := d.Held.(*held)
	h.keepAlive = 100 * time.Millisecond
	if answer := h.Ask("/readyz"); answer.Status != 200 || h.sentEarly == 0 {
		t.Fatalf("got %+v, with %d bytes sent meanwhile", answer, h.sentEarly)
	}
	h.keepAlive = keepAlive
	if answer := h.Ask("/readyz"); answer.Status != 200 || h.sentEarly != 0 || requests.Load() != 2 {
		t.Errorf("then got %+v, in %d requests", answer, requests.Load())
	}
}
