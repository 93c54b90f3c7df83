package probe

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/handshake"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// maxHandshake has room for some 500 names in the certificate. kubeadm's whole handshake has about 2 KiB.
	maxHandshake = 16 << 10
	// maxReplyOnWire adds a whole TLS record, as only whole ones can be read.
	maxReplyOnWire = maxReply + 17<<10
	// mostNames is how many of a certificate's names are kept, and how many of its addresses.
	mostNames = 1000
)

var curves = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}

// connection is a TLS connection, and the one under it.
type connection struct {
	*tls.Conn
	wire *handshake.Conn
}

// connect returns a connection on which one reply may come, and what its server has shown of itself.
func connect(ctx context.Context, address string) (connection, lb.Certificate, error) {
	raw, err := dial(ctx, address)
	if err != nil {
		return connection{}, lb.Certificate{}, errors.Join(errNotAccepted, err)
	}
	host, _, _ := net.SplitHostPort(address) // it has just been dialled
	wire, shown := handshake.Limit(raw, maxHandshake), new(lb.Certificate)
	conn := tls.Client(wire, &tls.Config{
		// A proxy may route by the name, which clients send too. For an address, crypto/tls sends none.
		// No name may be made up: k3s adds each one that it is sent to its certificate.
		ServerName: host,
		// HAProxy checks with "verify none", and we send nothing secret.
		InsecureSkipVerify: true,
		// With no secret to protect, the default post-quantum exchange only costs CPU.
		CurvePreferences: curves,
		VerifyConnection: func(state tls.ConnectionState) error {
			*shown = summarize(state.PeerCertificates[0])
			return handshake.DropCertificates(state)
		},
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		wire.Close()
		return connection{}, lb.Certificate{}, handshakeError{err, raw.RemoteAddr()}
	}
	wire.Allow(maxReplyOnWire)
	clear(conn.ConnectionState().PeerCertificates) // only the handshake needs the public key
	certificate := *shown
	*shown = lb.Certificate{} // the connection keeps its config, and so this
	return connection{conn, wire}, certificate, nil
}

// summarize copies what identifies a server, and keeps no part of the certificate alive.
func summarize(leaf *x509.Certificate) lb.Certificate {
	sum := sha256.Sum256(leaf.Raw)
	certificate := lb.Certificate{Digest: hex.EncodeToString(sum[:]), Names: slices.Clone(leaf.DNSNames[:min(len(leaf.DNSNames), mostNames)])}
	for _, ip := range leaf.IPAddresses[:min(len(leaf.IPAddresses), mostNames)] {
		certificate.Addresses = append(certificate.Addresses, ip.String())
	}
	return certificate
}
