// Package heavycert makes certificates that take far more memory when parsed than on the wire.
package heavycert

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"testing"
	"time"
)

// New returns a self-signed CA that is also valid as a server's at 127.0.0.1 and under the names given.
// Empty URIs fill it to about size bytes. Each is 2 bytes on the wire, and over 150 in memory.
func New(t testing.TB, size int, names ...string) tls.Certificate {
	t.Helper()
	alternatives := []byte{0x87, 4, 127, 0, 0, 1}
	for _, name := range names {
		alternatives = append(append(alternatives, 0x82, byte(len(name))), name...)
	}
	alternatives = append(alternatives, bytes.Repeat([]byte{0x86, 0}, max(0, size-400)/2)...)
	value, err := asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: alternatives})
	if err != nil {
		t.Fatal(err)
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "heavy"}, NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: value}},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// PEM returns the certificate as it stands in a bundle.
func PEM(certificate tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
}
