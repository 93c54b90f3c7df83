package kube

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"path/filepath"
	"testing"
)

func TestANodesCertificateNamesOnlyThatNode(t *testing.T) {
	a, err := newAuthority()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "node")
	if err := a.issueForNode(path, "node-a", net.ParseIP("127.0.0.70")); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(path+".crt", path+".key")
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.bundle())
	for name, valid := range map[string]bool{serverName: true, "node-a": true, "127.0.0.70": true, "node-b": false, "127.0.0.71": false} {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid to be %t", name, err, valid)
		}
	}
}
