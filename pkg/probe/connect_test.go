package probe

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/heavycert"
)

// overheard is a connection whose peer is listened to, and gets no reply.
type overheard struct {
	net.Conn
	heard bytes.Buffer
}

func (o *overheard) Read(p []byte) (int, error) { return io.TeeReader(o.Conn, &o.heard).Read(p) }
func (o *overheard) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }

// routeByName is a proxy that passes on the connections that ask for name, and closes all others. It reports each name.
func routeByName(t *testing.T, name, target string) (port string, names <-chan string) {
	listener, asked := listen(t), make(chan string, 10)
	route := func(client net.Conn) {
		defer client.Close()
		var wanted string
		hello := &overheard{Conn: client}
		_ = tls.Server(hello, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			wanted = h.ServerName
			return nil, io.EOF
		}}).Handshake() // it is only there to parse the hello
		if asked <- wanted; wanted != name {
			return
		}
		if server, err := net.Dial("tcp", target); err == nil {
			defer server.Close()
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, io.MultiReader(&hello.heard, client))
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go route(client)
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, asked
}

func TestTheServerNameIsSentForANameAlone(t *testing.T) {
	port, names := routeByName(t, "localhost", serve(t, replying(200, "ok")))
	if got, name := once(t.Context(), "localhost:"+port, "/readyz"), <-names; got.Status != http.StatusOK {
		t.Errorf("a new connection asked for %q, and got %+v", name, got)
	}
	d, name := Dial(t.Context(), "localhost:"+port, Timeout), <-names
	if d.Held == nil {
		t.Fatalf("a held connection asked for %q, and got %+v", name, d.Failure)
	}
	defer d.Held.Close()
	if got := d.Held.Ask("/readyz"); got.Status != http.StatusOK {
		t.Errorf("a held connection got %+v", got)
	}
	if got, name := once(t.Context(), "127.0.0.1:"+port, "/readyz"), <-names; name != "" || !got.Closed() {
		t.Errorf("an address asked for %q, and got %+v", name, got)
	}
}

func serveWith(t *testing.T, certificate tls.Certificate) string {
	server := httptest.NewUnstartedServer(replying(200, "ok"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAHugeCertificateIsRefused(t *testing.T) {
	address := serveWith(t, heavycert.New(t, 250_000))
	const want = "the TLS handshake is too large; the server may send 16 KiB"
	if got := once(t.Context(), address, "/readyz"); !strings.HasPrefix(got.Problem, want) || got.Closed() || got.TimedOut() {
		t.Errorf("a new connection got %+v", got)
	}
	if d := Dial(t.Context(), address, Timeout); d.Held != nil || !strings.HasPrefix(d.Failure.Problem, want) {
		t.Errorf("a held connection got %+v", d.Failure)
	}
}

func TestACertificateWithManyNamesIsHeldAndNotKept(t *testing.T) {
	var names []string
	for i := range 500 {
		names = append(names, fmt.Sprintf("node-%d.cluster.example", i))
	}
	d := Dial(t.Context(), serveWith(t, heavycert.New(t, 0, names...)), Timeout)
	if d.Held == nil {
		t.Fatal(d.Failure.Problem)
	}
	defer d.Held.Close()
	if !slices.Equal(d.Certificate.Names, names) {
		t.Errorf("got %d names", len(d.Certificate.Names))
	}
	if kept := d.Held.(*held).conn.ConnectionState().PeerCertificates[0]; kept != nil {
		t.Error("the connection keeps the parsed certificate")
	}
	// Together, these are longer than one answer may be.
	for range maxReplyOnWire / 50 {
		if got := d.Held.Ask("/readyz"); got.Status != http.StatusOK {
			t.Fatalf("got %+v", got)
		}
	}
}
