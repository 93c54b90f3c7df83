// Package webhook points a management cluster's CRDs and admission at a server on loopback.
package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/lbhealth/lbhealth/testing/member"
)

// Server is where a webhook listens, and the certificate that it shows.
type Server struct {
	// Address is HOST:PORT.
	Address     string
	Certificate tls.Certificate
}

// NewServer makes the certificate for an address on 127.0.0.1.
func NewServer(address string) (Server, error) {
	certificate, err := member.NodeCertificate("webhook", "127.0.0.1")
	return Server{Address: address, Certificate: certificate}, err
}

func (s Server) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate.Certificate[0]})
}

// WriteKeys writes tls.crt and tls.key, as controller-runtime reads them.
func (s Server) WriteKeys(dir string) error {
	key, err := x509.MarshalPKCS8PrivateKey(s.Certificate.PrivateKey)
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, "tls.crt"), s.certificatePEM(), 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

// ClientConfig returns the clientConfig of a webhook at this path.
func (s Server) ClientConfig(path string) map[string]any {
	return map[string]any{"url": "https://" + s.Address + path, "caBundle": base64.StdEncoding.EncodeToString(s.certificatePEM())}
}

// Conversion returns the spec.conversion of a CRD that the server converts.
func (s Server) Conversion() map[string]any {
	return map[string]any{"strategy": "Webhook", "webhook": map[string]any{"conversionReviewVersions": []any{"v1"}, "clientConfig": s.ClientConfig("/convert")}}
}
