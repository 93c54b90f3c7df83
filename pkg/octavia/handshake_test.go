package octavia

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/heavycert"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func serveTLS(t *testing.T, certificate tls.Certificate, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// tunnel is a proxy's answer to CONNECT.
func tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}
}

func TestTheHandshakeIsLimitedAndTheReplyIsNot(t *testing.T) {
	const balancers = 200 // their list is longer than a handshake may be
	cloud := simcloud.New(simcloud.Options{})
	for range balancers {
		cloud.AddLoadBalancer(simcloud.Spec{})
	}
	plainProxy := httptest.NewServer(http.HandlerFunc(tunnel))
	defer plainProxy.Close()
	ofProxy, large, huge := heavycert.New(t, 0), heavycert.New(t, 24_000), heavycert.New(t, 250_000)
	for _, proxy := range []string{"", plainProxy.URL, serveTLS(t, ofProxy, http.HandlerFunc(tunnel))} {
		list := func(certificate tls.Certificate) (*Client, []lb.LoadBalancer, error) {
			creds := simCredentials(cloud)
			creds.AuthURL = simcloud.AuthURL(serveTLS(t, certificate, cloud))
			creds.Roots = credentials.OperatorRoots(append(heavycert.PEM(ofProxy), heavycert.PEM(certificate)...))
			transport := must(newTransport(creds)).(*http.Transport)
			t.Cleanup(transport.CloseIdleConnections)
			if proxy != "" { // the variables do not apply to loopback
				transport.Proxy = http.ProxyURL(must(url.Parse(proxy)))
			}
			client := must(NewClouds(Options{RequestsPerSecond: 1e6, Transport: transport}).Client(creds))
			found, err := client.LoadBalancers(t.Context(), lb.Routine, "")
			return client, found, err
		}
		client, found, err := list(large)
		if err != nil || len(found) != balancers {
			t.Fatalf("proxy %q, a large certificate: got %d load balancers and %v", proxy, len(found), err)
		}
		if provider := client.session.provider; provider.GetAuthResult() != nil || provider.EndpointLocator != nil {
			t.Error("the session keeps Keystone's reply")
		}
		if _, _, err := list(huge); err == nil || !strings.Contains(err.Error(), "the TLS handshake is too large; the server may send 32 KiB") {
			t.Errorf("proxy %q, a huge certificate: got %v", proxy, err)
		}
	}
}
