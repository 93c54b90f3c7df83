package credentials

import (
	"bytes"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"runtime"
	"sync"
	"weak"
)

// The limits on each certificate in a tenant's bundle.
const (
	// maxCertificate bounds the parser's memory, which can be 80 times the certificate's size. A real CA has 1 or 2 KiB.
	maxCertificate = 16 << 10
	// maxRSABits bounds the time that checking a signature takes.
	maxRSABits = 16384
)

// The budget for tenants' bundles, in bytes of memory. All the public roots take about 1 MiB.
const (
	// A bundle that adds no more than this needs no room in the budget, so no tenant can crowd it out.
	// It covers a dozen private CAs, or a few beside public roots that are held already.
	freeOfCharge    = 128 << 10
	namespaceBudget = 4 << 20
	processBudget   = 128 << 20
	// poolEntry is about what x509.CertPool takes for each certificate, beside a copy of its subject.
	poolEntry = 300
)

// tenantBundles is the process's one store.
var tenantBundles = newBundleStore()

// bundleStore holds equal bundles once, and the certificates that large bundles have in common.
// Each is charged to the namespace that first brings it, until the garbage collector finds it unused.
type bundleStore struct {
	mu    sync.Mutex
	pools map[digest]weak.Pointer[x509.CertPool]
	// certificates has only those that are charged. Otherwise a bundle could grow without end, in steps that are each free.
	certificates map[digest]weak.Pointer[x509.Certificate]
	charged      map[string]int
}

func newBundleStore() *bundleStore {
	return &bundleStore{
		pools: map[digest]weak.Pointer[x509.CertPool]{}, certificates: map[digest]weak.Pointer[x509.Certificate]{}, charged: map[string]int{},
	}
}

// parsedBundle is a bundle that the store does not hold yet.
type parsedBundle struct {
	// pool is nil if there is no certificate.
	pool *x509.CertPool
	// added are the certificates that the store lacks.
	added map[digest]*x509.Certificate
	// size is the memory that the pool and the added certificates take, and poolSize the pool's part.
	size, poolSize int
}

// roots returns those of a bundle in a Secret of this namespace.
func (s *bundleStore) roots(namespace string, text []byte) (Roots, error) {
	key := sha256.Sum256(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	if pool := s.pools[key].Value(); pool != nil {
		return Roots{pool, key}, nil
	}
	b, err := s.parse(text)
	if err != nil || b.pool == nil {
		return Roots{}, err
	}
	if b.size <= freeOfCharge {
		hold(s, s.pools, key, b.pool, namespace, 0)
		return Roots{b.pool, key}, nil
	}
	if err := s.checkRoom(namespace, b.size); err != nil {
		return Roots{}, err
	}
	hold(s, s.pools, key, b.pool, namespace, b.poolSize)
	for key, certificate := range b.added {
		hold(s, s.certificates, key, certificate, namespace, sizeInMemory(certificate))
	}
	return Roots{b.pool, key}, nil
}

// parse skips what AppendCertsFromPEM skips. That function will not do, as it parses later, at a cost that it does not tell.
func (s *bundleStore) parse(text []byte) (parsedBundle, error) {
	b := parsedBundle{added: map[digest]*x509.Certificate{}}
	for position := 1; b.size <= namespaceBudget; position++ {
		var block *pem.Block
		if block, text = pem.Decode(text); block == nil {
			return b, nil
		}
		if block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			continue
		}
		if len(block.Bytes) > maxCertificate {
			return b, fmt.Errorf("certificate %d is larger than %d KiB", position, maxCertificate>>10)
		}
		key := sha256.Sum256(block.Bytes)
		if b.added[key] != nil {
			continue
		}
		certificate := s.certificates[key].Value()
		if certificate == nil {
			var malformed error
			// The copy drops the spare room that decoding leaves behind the bytes, which blank lines can make large.
			if certificate, malformed = x509.ParseCertificate(bytes.Clone(block.Bytes)); malformed != nil {
				continue
			}
			if public, isRSA := certificate.PublicKey.(*rsa.PublicKey); isRSA && public.N.BitLen() > maxRSABits {
				return b, fmt.Errorf("certificate %d has an RSA key of more than %d bits", position, maxRSABits)
			}
			b.added[key] = certificate
			b.size += sizeInMemory(certificate)
		}
		b.include(certificate)
	}
	return b, fmt.Errorf("its certificates take more than %d MiB of memory", namespaceBudget>>20)
}

func (b *parsedBundle) include(certificate *x509.Certificate) {
	if b.pool == nil {
		b.pool = x509.NewCertPool()
	}
	b.pool.AddCert(certificate)
	entry := poolEntry + len(certificate.RawSubject)
	b.size, b.poolSize = b.size+entry, b.poolSize+entry
}

func (s *bundleStore) checkRoom(namespace string, size int) error {
	total := size
	for _, charged := range s.charged {
		total += charged
	}
	switch {
	case s.charged[namespace]+size > namespaceBudget:
		return fmt.Errorf("the bundles of namespace %s would take more than %d MiB of memory", namespace, namespaceBudget>>20)
	case total > processBudget:
		return fmt.Errorf("the bundles of all namespaces would take more than %d MiB of memory", processBudget>>20)
	}
	return nil
}

// hold lists a value in one of the store's maps, and charges its size to the namespace, until the value is freed.
func hold[T any](s *bundleStore, held map[digest]weak.Pointer[T], key digest, value *T, namespace string, size int) {
	held[key] = weak.Make(value)
	s.charged[namespace] += size
	runtime.AddCleanup(value, func(key digest) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if held[key].Value() == nil { // otherwise it has been parsed again since
			delete(held, key)
		}
		if s.charged[namespace] -= size; s.charged[namespace] == 0 {
			delete(s.charged, namespace)
		}
	}, key)
}
