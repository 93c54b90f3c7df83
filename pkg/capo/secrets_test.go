package capo

import (
	"context"
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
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
