package credentials

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/lbhealth/lbhealth/testing/heavycert"
)

func allPublicRoots() (text []byte) {
	for root := range bundle.Roots() {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	return text
}

func heavyBundle(t testing.TB, certificates, size int) (text []byte) {
	for range certificates {
		text = append(text, heavycert.PEM(heavycert.New(t, size))...)
	}
	return text
}

func secretWithCA(user string, ca []byte) map[string][]byte {
	data := secretOf("clouds: {c: {auth: {auth_url: 'https://keystone.invalid/v3', user_id: " + user + ", password: p, project_id: p}}}")
	data[caKey] = ca
	return data
}

func TestEqualBundlesAreHeldOnce(t *testing.T) {
	roots, logins := allPublicRoots(), map[string]bool{}
	var first *x509.CertPool
	for i := range 180 {
		got, err := FromSecret(fmt.Sprint("magnum/cluster-", i), secretWithCA(fmt.Sprint("user-", i), slices.Clone(roots)), "c", "", nil)
		if first == nil {
			first = got.Roots.Pool
		}
		if err != nil || got.Roots.Pool != first {
			t.Fatalf("cluster %d: got a pool of its own, or %v", i, err)
		}
		logins[got.Fingerprint()] = true
	}
	if len(logins) != 180 || !first.Equal(OperatorRoots(roots).Pool) {
		t.Errorf("got %d logins, or other roots than the bundle's", len(logins))
	}
}

func TestABundleTrustsWhatCAPOWould(t *testing.T) {
	own, key := keyPair(t)
	onePublic, _ := pem.Decode(allPublicRoots())
	broken := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("broken")})
	text := slices.Concat([]byte("# a comment\n"), key, broken, own, pem.EncodeToMemory(onePublic), broken)
	if got, err := newBundleStore().roots("ns", text); err != nil || !sameRoots(got, OperatorRoots(text)) {
		t.Errorf("got other roots, or %v", err)
	}
}

func TestACostlyBundleIsRefused(t *testing.T) {
	_, signer, _ := ed25519.GenerateKey(nil)
	longKey := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), maxRSABits), E: 65537}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, longKey, signer)
	if err != nil {
		t.Fatal(err)
	}
	for want, ca := range map[string][]byte{
		"cacert: certificate 2 is larger than 16 KiB":           append(heavyBundle(t, 1, 0), heavyBundle(t, 1, 700_000)...),
		"cacert: its certificates take more than 4 MiB":         heavyBundle(t, 4, 16_000),
		"cacert: certificate 1 has an RSA key of more than 163": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
	} {
		if _, err := FromSecret("ns/creds", secretWithCA("u", ca), "c", "", nil); !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFullBudgetRefusesOnlyNewLargeBundles(t *testing.T) {
	store := newBundleStore()
	public, err := store.roots("magnum", allPublicRoots())
	if err != nil {
		t.Fatal(err)
	}
	held := []Roots{public}
	fill := func(namespace string) error {
		for range 100 {
			roots, err := store.roots(namespace, heavyBundle(t, 1, 16_000))
			if err != nil {
				return err
			}
			held = append(held, roots)
		}
		return errors.New("no end")
	}
	if err := fill("greedy"); len(held) < 3 || !strings.Contains(err.Error(), "namespace greedy would take more than 4 MiB") {
		t.Fatalf("one namespace held %d bundles, and then: %v", len(held), err)
	}
	for i := range 40 {
		err = fill(fmt.Sprint("greedy-", i))
	}
	if !strings.Contains(err.Error(), "all namespaces would take more than 128 MiB") {
		t.Fatalf("many namespaces: %v", err)
	}
	store.charged["the rest"] = processBudget
	private, _ := keyPair(t)
	for name, text := range map[string][]byte{"a private CA": private, "the public roots with it": append(allPublicRoots(), private...), "one that is held": allPublicRoots()} {
		if _, err := store.roots("neighbour", text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	runtime.KeepAlive(held)

	held = nil
	for remaining := 1; remaining > 0; { // the test's timeout ends this if a bundle is never released
		runtime.GC()
		store.mu.Lock()
		remaining = len(store.pools) + len(store.certificates) + len(store.charged) - 1
		store.mu.Unlock()
	}
}

func TestABundleCannotGrowInFreeSteps(t *testing.T) {
	store := newBundleStore()
	store.charged["the rest"] = processBudget
	step := heavyBundle(t, 1, 1500)
	first, err := store.roots("ns", step)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.roots("ns", append(step, heavyBundle(t, 1, 1500)...)); err == nil {
		t.Error("a second step was free too")
	}
	runtime.KeepAlive(first)
}

// BenchmarkBundleSize sets the size that a bundle is charged beside the heap that it keeps alive. The first should not be much smaller.
func BenchmarkBundleSize(b *testing.B) {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for name, text := range map[string][]byte{"public": allPublicRoots(), "heavy": heavyBundle(b, 3, 16_000), "many": heavyBundle(b, 1000, 0)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				parsed, err := newBundleStore().parse(text)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(liveHeap()-before, "live-B")
				b.ReportMetric(float64(parsed.size), "charged-B")
				runtime.KeepAlive(parsed)
			}
		})
	}
}
