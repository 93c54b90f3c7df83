package handshake

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/lbhealth/lbhealth/testing/heavycert"
)

// sending returns a connection whose server sends this many bytes, and then stalls.
func sending(t *testing.T, bytes int, limit int64) *Conn {
	client, server := net.Pipe()
	go func() { _, _ = server.Write(make([]byte, bytes)) }()
	conn := Limit(client, limit)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestReadsEndAtTheLimit(t *testing.T) {
	conn := sending(t, 1000, 100)
	for _, want := range []int{100, 50} {
		if got, err := io.ReadAll(conn); len(got) != want || !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %d bytes and %v, want %d", len(got), err, want)
		}
		conn.Allow(50)
	}
}

func TestOnlyLargeHandshakesTakeTurnsAndNoServerCanKeepOne(t *testing.T) {
	defer func(outside chan struct{}) { turns = outside }(turns)
	synctest.Test(t, func(t *testing.T) {
		turns = make(chan struct{}, 4) // one for each way of ending below
		// read reports whether one read, of all that the server sends, has returned.
		read := func(conn *Conn) (returned func() bool) {
			done := make(chan struct{}, 1)
			go func() {
				_, _ = conn.Read(make([]byte, 2*ordinary))
				done <- struct{}{}
			}()
			synctest.Wait()
			return func() bool {
				synctest.Wait()
				return len(done) > 0
			}
		}
		var parsing []*Conn
		for range cap(turns) {
			conn := sending(t, ordinary+1, Unlimited)
			if !read(conn)() {
				t.Fatal("a large handshake waits while there are turns")
			}
			parsing = append(parsing, conn)
		}
		if !read(sending(t, ordinary, Unlimited))() {
			t.Error("an ordinary handshake waits")
		}
		abandoned := sending(t, ordinary+1, Unlimited)
		returned := read(abandoned)
		if abandoned.Close(); !returned() {
			t.Error("Close does not end the wait")
		}
		for name, end := range map[string]func(){
			"a stalled server": func() { read(parsing[0]) },
			"a stalled write":  func() { go func() { _, _ = parsing[1].Write([]byte{0}) }() },
			"a finished one":   func() { parsing[2].Allow(1) },
			"a failed one":     func() { parsing[3].Close() },
		} {
			returned := read(sending(t, ordinary+1, Unlimited))
			if returned() {
				t.Errorf("before %s: there was a turn to spare", name)
			}
			if end(); !returned() {
				t.Errorf("%s keeps its turn", name)
			}
		}
	})
}

// connectTo returns a client whose handshake with a server that shows the certificate has been tried.
func connectTo(t *testing.T, certificate tls.Certificate, config *tls.Config) (*tls.Conn, error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if server, err := listener.Accept(); err == nil {
			_, _ = io.Copy(server, server)
			server.Close()
		}
	}()
	conn, err := tls.Dial("tcp", listener.Addr().String(), config)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

// crypto/tls does not promise that the state shares its slices with the connection. This fails if a release of Go ends that.
func TestAConnectionKeepsNoParsedCertificate(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		certificate, roots := heavycert.New(t, 4000), x509.NewCertPool()
		roots.AppendCertsFromPEM(heavycert.PEM(certificate))
		certificate.Certificate = append(certificate.Certificate, heavycert.New(t, 4000).Certificate...)
		var parsed []weak.Pointer[x509.Certificate]
		config := &tls.Config{MaxVersion: version, RootCAs: roots, VerifyConnection: func(state tls.ConnectionState) error {
			for _, c := range state.PeerCertificates {
				parsed = append(parsed, weak.Make(c))
			}
			return DropCertificates(state)
		}}
		conn, err := connectTo(t, certificate, config)
		if err != nil {
			t.Fatal(err)
		}
		runtime.GC()
		if len(parsed) != 2 || parsed[0].Value() != nil || parsed[1].Value() != nil {
			t.Errorf("%s: one of %d certificates is alive", tls.VersionName(version), len(parsed))
		}
		echo := []byte("x")
		if _, err = conn.Write(echo); err == nil {
			_, err = conn.Read(echo)
		}
		if err != nil {
			t.Errorf("%s: %v", tls.VersionName(version), err)
		}

		certificate.PrivateKey = heavycert.New(t, 0).PrivateKey
		if _, err := connectTo(t, certificate, config); err == nil {
			t.Errorf("%s: a server without the certificate's key was accepted", tls.VersionName(version))
		}
	}
}

func TestAFloodOfTimestampsIsRefused(t *testing.T) {
	for count, want := range map[int]error{5: nil, 3000: ErrTooLarge} {
		certificate := heavycert.New(t, 0)
		certificate.SignedCertificateTimestamps = slices.Repeat([][]byte{{1}}, count)
		if _, err := connectTo(t, certificate, &tls.Config{InsecureSkipVerify: true, VerifyConnection: DropCertificates}); !errors.Is(err, want) {
			t.Errorf("%d timestamps: got %v, want %v", count, err, want)
		}
	}
}
