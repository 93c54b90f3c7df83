package octavia

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// badCloud serves the simulator on loopback, but lets reply answer the paths that contain part.
func badCloud(t *testing.T, part string, reply http.HandlerFunc) *Client {
	cloud := simcloud.New(simcloud.Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, part) {
			reply(w, r)
			return
		}
		cloud.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	creds := simCredentials(cloud)
	creds.AuthURL = simcloud.AuthURL(server.URL)
	return must(NewClouds(Options{RequestsPerSecond: 1e6}).Client(creds))
}

func TestBadRepliesAreBoundedAndNeverQuoted(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	const marker = "MARKER\x1b[2J"
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  string
	}{
		"error body": {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, marker, http.StatusBadGateway) }, "HTTP 502"},
		"not JSON":   {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, marker) }, ""},
		"wrong shape": {func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"loadbalancers": {"MARKER": 1}, "token": {"catalog": "MARKER"}}`)
		}, ""},
		"not HTTP": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, marker+"\r\n\r\n")
			conn.Close()
		}, "malformed"},
		"huge body": {func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusCreated)
			}
			fmt.Fprint(w, `{"MARKER": "`+strings.Repeat("x", 2*maxReply))
		}, "larger than 2 MiB"},
		"redirect": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+"/MARKER", http.StatusTemporaryRedirect)
		}, "another origin"},
		"redirect to nowhere": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusFound) }, "a redirect"},
		"redirect loop": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
		}, "too many redirects"},
	} {
		for _, part := range []string{"auth/tokens", "loadbalancers"} {
			_, err := badCloud(t, part, c.reply).LoadBalancers(t.Context(), lb.Routine, "")
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.ContainsAny(err.Error(), "\x1b") || strings.Contains(err.Error(), "MARKER") {
				t.Errorf("%s at %s: got %q, want %q", name, part, err, c.want)
			}
		}
	}

	pages := 0
	endless := badCloud(t, "loadbalancers", func(w http.ResponseWriter, _ *http.Request) {
		pages++
		fmt.Fprintf(w, `{"loadbalancers": [{"id": "%d"}], "loadbalancers_links": [{"rel": "next", "href": %q}]}`, pages, elsewhere.URL)
	})
	if _, err := endless.LoadBalancers(t.Context(), lb.Routine, ""); err == nil || pages != maxPages {
		t.Errorf("an endless list ended after %d pages: %v", pages, err)
	}
	crowded := badCloud(t, "loadbalancers", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"loadbalancers": [`+strings.Repeat("{},", 100_000)+`{}]}`)
	})
	if _, err := crowded.LoadBalancers(t.Context(), lb.Routine, ""); err == nil {
		t.Error("a page of 100,000 items was accepted")
	}
	if n := strayed.Load(); n > 0 {
		t.Errorf("%d requests went to another origin", n)
	}
}

func TestARedirectedWriteDoesNotPassForDone(t *testing.T) {
	client := badCloud(t, "healthmonitors", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
		}
	})
	if _, err := client.Send(t.Context(), lb.Routine, lb.Pool{ID: "p"}, lb.Step{Action: lb.CreateMonitor}); err == nil {
		t.Error("no error")
	}
}

func TestEachMistakeOnTheWayHasItsOwnMessage(t *testing.T) {
	plain := httptest.NewServer(simcloud.New(simcloud.Options{}))
	defer plain.Close()
	redirecting := httptest.NewServer(http.RedirectHandler(plain.URL, http.StatusMovedPermanently))
	defer redirecting.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "MARKER", http.StatusProxyAuthRequired) }))
	defer proxy.Close()
	stopped := httptest.NewServer(nil)
	stopped.Close()
	secure := strings.Replace(plain.URL, "http", "https", 1)
	for _, c := range []struct{ authURL, proxy, want string }{
		{secure + "/v3", "", "does not speak TLS"},
		{secure, "", "does not speak TLS"},
		{redirecting.URL + "/v3", "", "redirect to another origin"},
		{redirecting.URL, "", "redirect to another origin"},
		{secure + "/v3", proxy.URL, "the proxy refused the connection (HTTP 407)"},
		{plain.URL + "/v3", proxy.URL, "the proxy refused the connection (HTTP 407)"},
		{secure + "/v3", stopped.URL, "cannot reach the proxy"},
	} {
		creds := credentials.Credentials{AuthURL: c.authURL, UserID: "u", Password: "p"}
		transport := must(newTransport(creds)).(*http.Transport)
		if c.proxy != "" { // the variables do not apply to loopback
			transport.Proxy = http.ProxyURL(must(url.Parse(c.proxy)))
		}
		_, err := must(NewClouds(Options{RequestsPerSecond: 1e6, Transport: transport}).Client(creds)).LoadBalancers(t.Context(), lb.Routine, "")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAllowedHosts(t *testing.T) {
	allowed := []string{"keystone.a.invalid", "*.B.invalid", "d.invalid:5000", "*.e.invalid:443", "[fd00::1]:5000"}
	for host, want := range map[string]bool{
		"keystone.a.invalid:5000": true, "KEYSTONE.a.invalid.": true, "x.y.b.invalid": true,
		"d.invalid:5000": true, "d.invalid": false, "x.e.invalid": true, "x.e.invalid:9876": false, "[fd00::1]:5000": true,
		"b.invalid": false, "xb.invalid": false, "keystone.a.invalid.c.invalid": false, "keystone.a.invalid@c.invalid": false,
	} {
		if err := checkHost(allowed, must(url.Parse("https://"+host))); (err == nil) != want {
			t.Errorf("%s: %v", host, err)
		}
	}
	cloud := simcloud.New(simcloud.Options{})
	creds := simCredentials(cloud)
	if _, err := NewClouds(Options{AllowedHosts: allowed, Transport: cloud}).Client(creds); !errors.Is(err, lb.ErrDenied) {
		t.Errorf("auth_url off the list: %v", err)
	}
	creds.Endpoint = "http://other.invalid/load-balancer"
	client := must(NewClouds(Options{RequestsPerSecond: 1e6, AllowedHosts: []string{"cloud.invalid"}, Transport: cloud}).Client(creds))
	if _, err := client.LoadBalancers(t.Context(), lb.Routine, ""); !errors.Is(err, lb.ErrDenied) || len(cloud.Requests()) != 1 {
		t.Errorf("Octavia off the list: %d requests, %v", len(cloud.Requests()), err)
	}
}

func TestTrustIsPerClient(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{})
	server := httptest.NewUnstartedServer(cloud)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	clouds := NewClouds(Options{RequestsPerSecond: 1e6})
	try := func(edit func(*credentials.Credentials)) error {
		creds := simCredentials(cloud)
		creds.AuthURL = simcloud.AuthURL(server.URL)
		edit(&creds)
		_, err := must(clouds.Client(creds)).LoadBalancers(context.Background(), lb.Routine, "")
		return err
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := errors.Join(try(func(c *credentials.Credentials) { c.Insecure = true }), try(func(c *credentials.Credentials) { c.Roots = credentials.OperatorRoots(ca) })); err != nil {
		t.Error(err)
	}
	if err := try(func(*credentials.Credentials) {}); err == nil || !strings.Contains(err.Error(), "unknown authority") || !strings.Contains(err.Error(), "cacert") {
		t.Errorf("got %v; want a pointer to the Secret's cacert", err)
	}
}
