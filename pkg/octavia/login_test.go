package octavia

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// anyLogin is a stand-in cloud that accepts every login, and notes what it was sent.
type anyLogin struct {
	// link is where version discovery says that v3 is.
	link  string
	calls []string
	auth  any
}

func (k *anyLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasPrefix(r.URL.Host, "octavia"):
		fmt.Fprint(w, `{"versions": [{"id": "v2.9"}, {"id": "v2.26"}], "loadbalancers": []}`)
		if r.URL.Path == "/" {
			return w.Result(), nil
		}
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusMultipleChoices)
		fmt.Fprintf(w, `{"versions": {"values": [{"id": "v3.14", "status": "stable", "links": [{"rel": "self", "href": %q}]}]}}`, k.link)
	default:
		var body struct{ Auth any }
		_ = json.NewDecoder(r.Body).Decode(&body)
		k.auth = body.Auth
		var endpoints []string
		for _, region := range []string{"north", "south"} {
			for _, side := range []string{"public", "internal"} {
				endpoints = append(endpoints, fmt.Sprintf(`{"region": %q, "interface": %q, "url": "https://octavia.%[1]s.%[2]s.invalid/v2.0"}`, region, side))
			}
		}
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": {"catalog": [{"type": "load-balancer", "endpoints": [%s]}]}}`, strings.Join(endpoints, ","))
	}
	k.calls = append(k.calls, r.Method+" "+r.URL.Host+r.URL.Path)
	return w.Result(), nil
}

func (k *anyLogin) login(t *testing.T, file, cloud, region string) {
	t.Helper()
	data := must(os.ReadFile("../credentials/testdata/clouds/" + file + ".yaml"))
	creds := must(credentials.FromSecret("ns/name", map[string][]byte{"clouds.yaml": data}, cloud, region, nil))
	if _, err := must(NewClouds(Options{RequestsPerSecond: 1e6, Transport: k}).Client(creds)).LoadBalancers(t.Context(), lb.Routine, ""); err != nil {
		t.Fatalf("%s: %v", cloud, err)
	}
}

func TestWhatEachSampleCloudSendsToKeystone(t *testing.T) {
	password := func(secret, domain, scope string) string {
		return fmt.Sprintf(`{"identity": {"methods": ["password"], "password": {"user": {"name": "fleet-bot", "password": %q, "domain": %s}}}, "scope": {"project": %s}}`, secret, domain, scope)
	}
	appCredential := func(fields string) string {
		return `{"identity": {"methods": ["application_credential"], "application_credential": {"secret": "invented-secret", ` + fields + `}}}`
	}
	for _, c := range [][3]string{
		{"01-horizon-download", "password-added", password("invented-password", `{"name": "Default"}`, `{"id": "aaaa0000aaaa0000aaaa0000aaaa0001"}`)},
		{"02-application-credential", "by-id", appCredential(`"id": "bbbb0000bbbb0000bbbb0000bbbb0001"`)},
		{"02-application-credential", "stray-project", appCredential(`"id": "bbbb0000bbbb0000bbbb0000bbbb0001"`)},
		{"02-application-credential", "by-name", appCredential(`"name": "capo", "user": {"name": "fleet-bot", "domain": {"name": "Default"}}`)},
		{"03-projects-and-domains", "project-id-only", password("invented-password", `{"id": "default"}`, `{"id": "aaaa0000aaaa0000aaaa0000aaaa0003"}`)},
		{"03-projects-and-domains", "one-domain-name", password("invented-password", `{"name": "acme"}`, `{"name": "fleet", "domain": {"name": "acme"}}`)},
		{"03-projects-and-domains", "mixed", password("invented-password", `{"name": "corp-ldap"}`, `{"name": "fleet", "domain": {"id": "default"}}`)},
		{"06-anchors", "production", password("invented: #password", `{"name": "Default"}`, `{"id": "aaaa0000aaaa0000aaaa0000aaaa0007"}`)},
	} {
		var want any
		if err := json.Unmarshal([]byte(c[2]), &want); err != nil {
			t.Fatal(err)
		}
		k := &anyLogin{link: "https://keystone.one.invalid:5000/v3/"}
		region := "north" // this catalog has no RegionOne
		k.login(t, c[0], c[1], region)
		if diff := cmp.Diff(want, k.auth); diff != "" {
			t.Errorf("%s: %s", c[1], diff)
		}
	}
}

func TestWhereEachSampleCloudGoes(t *testing.T) {
	const one, four = "keystone.one.invalid:5000", "POST keystone.four.invalid/v3/auth/tokens"
	for _, c := range []struct {
		file, cloud, region, link string
		keystone                  []string
		octavia                   string
	}{
		{"01-horizon-download", "password-added", "north", "https://" + one + "/id/v3/", []string{"GET " + one + "/", "POST " + one + "/id/v3/auth/tokens"}, "north.public"},
		{"01-horizon-download", "password-added", "north", "http://elsewhere.invalid/v3/", []string{"GET " + one + "/", "POST " + one + "/v3/auth/tokens"}, "north.public"},
		{"02-application-credential", "by-id", "north", "", []string{"POST api.two.invalid/identity/v3/auth/tokens"}, "north.public"},
		{"04-regions-and-interface", "region-list", "south", "", []string{four}, "south.public"},
		{"04-regions-and-interface", "region-list", "", "", []string{four}, "north.public"},
		{"04-regions-and-interface", "interface-only", "", "", []string{four}, "south.public"},
		{"04-regions-and-interface", "endpoint-type", "", "", []string{four}, "south.internal"},
		{"04-regions-and-interface", "endpoint-type", "north", "", []string{four}, "north.internal"},
	} {
		k := &anyLogin{link: c.link}
		k.login(t, c.file, c.cloud, c.region)
		if diff := cmp.Diff(append(c.keystone, "GET octavia."+c.octavia+".invalid/v2.0/lbaas/loadbalancers"), k.calls); diff != "" {
			t.Errorf("%s in %q: %s", c.cloud, c.region, diff)
		}
	}
}
