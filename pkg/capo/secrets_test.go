package capo

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

// setSecret serves the Secret "cloud", and returns a function that gives clusters that use it.
func (s *server) setSecret(namespace string, ca []byte) func(name, region string) Cluster {
	secret := corev1.Secret{Data: map[string][]byte{
		"clouds.yaml": []byte(`clouds: {lab: {auth: {auth_url: "https://keystone.test/v3", token: t, project_id: p}}}`),
		"cacert":      ca,
	}}
	secret.APIVersion, secret.Kind = "v1", "Secret"
	s.set("/api/v1/namespaces/"+namespace+"/secrets/cloud", secret)
	return func(name, region string) Cluster {
		c := Cluster{Namespace: namespace, Identity: Identity{Namespace: namespace, Type: "Secret", Name: "cloud", CloudName: "lab", Region: region}}
		c.Object.Namespace, c.Object.Name = namespace, name
		return c
	}
}

func TestASecretWaitsForASlot(t *testing.T) {
	s, client := newServer(t)
	small, large := s.setSecret("small", nil)("demo", ""), s.setSecret("large", make([]byte, smallSecret))("demo", "")
	for name, tc := range map[string]struct {
		taken   *semaphore.Weighted
		size    int64
		cluster Cluster
		waits   bool
	}{
		"too many in flight": {client.secrets.inFlight, maxSecretsInFlight, small, true},
		"small behind small": {client.secrets.parseSmall, 1, small, true},
		"large behind large": {client.secrets.parseLarge, 1, large, true},
		"small beside large": {client.secrets.parseLarge, 1, small, false},
	} {
		if !tc.taken.TryAcquire(tc.size) {
			t.Fatalf("%s: an earlier read has kept its slot", name)
		}
		patience := time.Minute
		if tc.waits {
			patience = 200 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := client.Credentials(ctx, tc.cluster)
		cancel()
		tc.taken.Release(tc.size)
		if tc.waits && !errors.Is(err, ErrUnavailable) || !tc.waits && err != nil {
			t.Errorf("%s: got %v; want it to wait: %t", name, err, tc.waits)
		}
	}
}

func bundleOf(t *testing.T, size int) []byte {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return append(bundle, bytes.Repeat([]byte("#"), size-len(bundle))...)
}

func TestANamespacesBundlesAreBounded(t *testing.T) {
	s, client := newServer(t)
	bundle := bundleOf(t, smallBundle+1)
	const room = 3
	client.bundles.byCluster = map[string]heldBundle{"greedy/rest": {"greedy", "another login", maxBundles - room*len(bundle)}}
	greedy, neighbour := s.setSecret("greedy", bundle), s.setSecret("neighbour", bundle)
	mustRead := func(what string, cluster Cluster) {
		t.Helper()
		if _, err := client.Credentials(t.Context(), cluster); err != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
	// Each region makes another login.
	for i := range room {
		mustRead("within the limit", greedy(fmt.Sprint("c", i), fmt.Sprint("region", i)))
	}
	_, err := client.Credentials(t.Context(), greedy("extra", "new"))
	if !errors.Is(err, credentials.ErrUnusable) || !strings.Contains(err.Error(), "namespace greedy take more than 32 MiB") {
		t.Errorf("over the limit: got %v", err)
	}
	mustRead("a changed login", greedy("c0", "changed"))
	mustRead("a shared login", greedy("twin", "region1"))
	mustRead("another namespace", neighbour("extra", "new"))
	client.bundles.release("greedy/c2")
	mustRead("after a cluster has gone", greedy("extra", "new"))
}

func TestADeletedClusterFreesItsBundle(t *testing.T) {
	s, client := newServer(t)
	s.setCRD(t, infraCRD, "v1beta1")
	s.setCRD(t, clusterCRD, "v1beta2")
	s.setList(infraV1beta1s, object(t, infraV1beta1))
	s.setList(clusterV1beta2s, object(t, clusterV1beta2))
	next := startWatch(t, client)
	cluster := *next().cluster
	next() // synced
	client.bundles.byCluster = map[string]heldBundle{cluster.Key(): {cluster.Namespace, "its login", maxBundles}}
	s.send(infraV1beta1s, "DELETED", object(t, infraV1beta1))
	if r := next(); r.cluster != nil {
		t.Fatalf("got %+v, want the deletion", r)
	}
	cluster.Object.Name = "successor"
	if err := client.bundles.hold(cluster, credentials.Credentials{CACert: make([]byte, smallBundle+1)}); err != nil {
		t.Error(err)
	}
}
