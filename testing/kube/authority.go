package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// serverName is in every API server's certificate, so that a client can verify
// one at any address, such as a load balancer's.
const serverName = "kubernetes.test"

// authority signs the certificates of one cluster's API servers.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "kubernetes"}, key)
	return &authority{certificate, key}, err
}

// bundle is what a client needs to verify the servers.
func (a *authority) bundle() []byte { return encodeCertificate(a.certificate.Raw) }

// issue writes path.crt and path.key, for serverName and the given names and addresses.
func (a *authority) issue(path string, names []string, addresses []net.IP) error {
	// RSA is kubeadm's default, and decides what a handshake costs the server.
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		DNSNames:    append([]string{serverName}, names...),
		IPAddresses: addresses,
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.certificate, key.Public(), a.key)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path+".crt", encodeCertificate(signed), 0o600), os.WriteFile(path+".key", keyPEM, 0o600))
}

// issueForNode issues what kubeadm does: the node's name and address, beside those of the kubernetes Service.
func (a *authority) issueForNode(path, node string, address net.IP) error {
	names := []string{node, "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
	return a.issue(path, names, []net.IP{net.IPv4(10, 96, 0, 1), address})
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
