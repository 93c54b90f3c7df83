package credentials

import (
	"crypto/sha256"
	"crypto/x509"
)

type digest = [sha256.Size]byte

// Roots are the CAs that a cloud's certificate may lead to. The zero value means the system's.
type Roots struct {
	// Pool may be shared with other tenants, so nothing may be added to it.
	Pool *x509.CertPool
	// digest is that of the PEM.
	digest digest
}

// OperatorRoots reads a bundle of the operator's own, to which no limit applies.
// As in CAPO, one with no certificate in it means the system's roots.
func OperatorRoots(text []byte) Roots {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return Roots{}
	}
	return Roots{pool, sha256.Sum256(text)}
}
