package member

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"
)

// NodeCertificate makes a self-signed certificate with the names that kubeadm
// gives an API server: those of the Service, and the node's own name and IP address.
func NodeCertificate(node, ip string) (tls.Certificate, error) {
	address := net.ParseIP(ip)
	if address == nil {
		return tls.Certificate{}, fmt.Errorf("node %s: %q is not an IP address", node, ip)
	}
	names := []string{node, "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
	return selfSigned(names, []net.IP{address})
}

// Identify has new connections get a certificate that names the server's address and this node.
// Until then the server's certificate is its own, but does not say which member it is.
func (s *Server) Identify(node string) error {
	ip, _, err := net.SplitHostPort(s.Address)
	if err != nil {
		return err
	}
	certificate, err := NodeCertificate(node, ip)
	if err != nil {
		return err
	}
	s.certificate.Store(&certificate)
	return nil
}

// ShareCertificate gives every server the first one's certificate.
func (g Group) ShareCertificate() {
	for _, s := range g {
		s.certificate.Store(g[0].certificate.Load())
	}
}

func selfSigned(names []string, addresses []net.IP) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: names, IPAddresses: addresses, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
