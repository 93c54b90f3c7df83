package capo

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

func TestCredentials(t *testing.T) {
	const (
		ownSecret    = "/api/v1/namespaces/ns/secrets/cloud"
		sharedSecret = "/api/v1/namespaces/admin/secrets/shared"
		identity     = "/apis/infrastructure.cluster.x-k8s.io/v1alpha1/openstackclusteridentities/cloud"
		namespace    = "/api/v1/namespaces/ns"
	)
	secret := func(user string) corev1.Secret {
		s := corev1.Secret{Data: map[string][]byte{"clouds.yaml": []byte(`clouds: {lab: {region_name: other,
  auth: {auth_url: "https://keystone.test/v3", username: ` + user + `, password: p, project_id: p, user_domain_name: d}}}`)}}
		s.APIVersion, s.Kind = "v1", "Secret"
		return s
	}
	identityWith := func(spec string) any {
		return object(t, `{apiVersion: v1, kind: OpenStackClusterIdentity, spec: {secretRef: {namespace: admin, name: shared}}}`, "spec: "+spec)
	}
	selecting := func(team string) any { return identityWith(`{namespaceSelector: {matchLabels: {team: ` + team + `}}}`) }

	for name, tc := range map[string]struct {
		identityType, identityName string
		replies                    map[string]any
		user, problem              string
		unavailable                bool
	}{
		"own Secret":         {"Secret", "cloud", nil, "own", "", false},
		"missing Secret":     {"Secret", "absent", nil, "", "get Secret ns/absent", false},
		"forbidden Secret":   {"Secret", "cloud", map[string]any{ownSecret: http.StatusForbidden}, "", "get Secret ns/cloud", false},
		"failing server":     {"Secret", "cloud", map[string]any{ownSecret: http.StatusServiceUnavailable}, "", "get Secret ns/cloud", true},
		"throttling server":  {"Secret", "cloud", map[string]any{ownSecret: http.StatusTooManyRequests}, "", "get Secret ns/cloud", true},
		"empty Secret":       {"Secret", "cloud", map[string]any{ownSecret: object(t, `{apiVersion: v1, kind: Secret}`)}, "", "clouds.yaml", false},
		"a path as the name": {"Secret", "../../admin/secrets/shared", nil, "", "not a valid name", false},
		"unknown type":       {"Vault", "cloud", nil, "", `"Vault" is neither`, false},

		"no selector":      {"ClusterIdentity", "cloud", map[string]any{identity: identityWith(`{}`), namespace: nil}, "shared", "", false},
		"empty selector":   {"ClusterIdentity", "cloud", map[string]any{identity: identityWith(`{namespaceSelector: {}}`)}, "shared", "", false},
		"selected":         {"ClusterIdentity", "cloud", map[string]any{identity: selecting("a")}, "shared", "", false},
		"not selected":     {"ClusterIdentity", "cloud", map[string]any{identity: selecting("b")}, "", "does not allow namespace ns", false},
		"missing identity": {"ClusterIdentity", "cloud", nil, "", "get OpenStackClusterIdentity cloud", false},
		"unread namespace": {"ClusterIdentity", "cloud", map[string]any{identity: selecting("a"), namespace: http.StatusForbidden}, "", "get Namespace ns", false},
		"bad selector": {"ClusterIdentity", "cloud", map[string]any{
			identity: identityWith(`{namespaceSelector: {matchExpressions: [{key: team, operator: Near}]}}`),
		}, "", "namespaceSelector", false},
		"no secret namespace": {"ClusterIdentity", "cloud", map[string]any{identity: identityWith(`{secretRef: {namespace: ""}}`)}, "", "secretRef", false},
	} {
		t.Run(name, func(t *testing.T) {
			s, client := newServer(t)
			s.set(ownSecret, secret("own"))
			s.set(sharedSecret, secret("shared"))
			s.set(namespace, object(t, `{apiVersion: v1, kind: Namespace, metadata: {labels: {team: a}}}`))
			for path, reply := range tc.replies {
				s.set(path, reply)
			}
			got, err := client.Credentials(t.Context(), Cluster{
				Identity: Identity{Namespace: "ns", Type: tc.identityType, Name: tc.identityName, CloudName: "lab", Region: "one"},
			})
			if tc.problem == "" {
				if err != nil || got.Username != tc.user || got.Region != "one" {
					t.Fatalf("got user %q in region %q, %v; want %s in one", got.Username, got.Region, err, tc.user)
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), tc.problem) || errors.Is(err, ErrUnavailable) != tc.unavailable {
				t.Errorf("got %v; want %q, unavailable %t", err, tc.problem, tc.unavailable)
			}
			accidents := []string{"missing Secret", "forbidden Secret", "empty Secret", "unread namespace"}
			if got, want := errors.Is(err, credentials.ErrUnusable), slices.Contains(accidents, name); got != want {
				t.Errorf("%v is marked as an unusable Secret: %t, want %t", err, got, want)
			}
			if s.count(sharedSecret) > 0 {
				t.Error("read the shared Secret without permission")
			}
		})
	}
}

func TestCredentialsWithTheServerDown(t *testing.T) {
	s, client := newServer(t)
	s.Close()
	_, err := client.Credentials(t.Context(), Cluster{Identity: Identity{Namespace: "ns", Type: "Secret", Name: "cloud"}})
	if !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}
