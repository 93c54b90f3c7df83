package handshake

import (
	"crypto/tls"
	"crypto/x509"
)

// mostTimestamps bounds the certificate timestamps, which a connection keeps. Real servers send up to five.
const mostTimestamps = 32

// DropCertificates is for tls.Config.VerifyConnection, which runs just after the server's certificates have been parsed
// and verified. It leaves the connection only the server's public key, which the rest of the handshake needs.
// So a server that then stalls, or whose connection we hold for days, keeps no parsed certificate alive.
func DropCertificates(state tls.ConnectionState) error {
	if len(state.SignedCertificateTimestamps) > mostTimestamps {
		return ErrTooLarge
	}
	// These slices are the connection's own. The certificates in them are shared between connections, so they must not be edited.
	for _, chain := range state.VerifiedChains {
		clear(chain)
	}
	leaf := state.PeerCertificates[0]
	clear(state.PeerCertificates)
	state.PeerCertificates[0] = &x509.Certificate{PublicKeyAlgorithm: leaf.PublicKeyAlgorithm, PublicKey: leaf.PublicKey}
	return nil
}
