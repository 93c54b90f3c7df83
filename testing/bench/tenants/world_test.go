//go:build e2e

package tenants_test

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/lbhealth/lbhealth/testing/heavycert"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const members = 3

// world is a management cluster and a cloud.
type world struct {
	b        *testing.B
	m        *kube.Management
	cloud    *simcloud.Cloud
	plainURL string
}

// cluster says how one differs from an ordinary cluster of the namespace "tenant", with a Secret and a login of its own.
type cluster struct {
	namespace, secret, region, cloudURL string
	ca                                  []byte
	insecure                            bool
	// certificateSize is that of each API server's, and stall has them never finish a handshake.
	certificateSize int
	stall           bool
}

func newWorld(b *testing.B) *world {
	m, err := kube.Start(b.Context(), kube.CAPO014)
	w := &world{b: b, m: m, cloud: simcloud.New(simcloud.Options{NoRecording: true})}
	w.must(err)
	b.Cleanup(m.Stop)
	plain := httptest.NewServer(w.cloud)
	b.Cleanup(plain.Close)
	w.plainURL = plain.URL
	return w
}

func (w *world) must(err error) {
	w.b.Helper()
	if err != nil {
		w.b.Fatal(err)
	}
}

func (w *world) serve(handler http.Handler, config *tls.Config) *net.TCPAddr {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	w.must(err)
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }() // it ends only by Close
	w.b.Cleanup(func() { server.Close() })
	return listener.Addr().(*net.TCPAddr)
}

func (w *world) serveCloud(handler http.Handler, certificate tls.Certificate) (url string) {
	return "https://" + w.serve(handler, &tls.Config{Certificates: []tls.Certificate{certificate}}).String()
}

// serveEndpoint stands in for a load balancer and its API servers, whose certificates it shows in turn.
func (w *world) serveEndpoint(c cluster, machines []simcloud.MemberSpec) (port int) {
	var (
		certificates []tls.Certificate
		connections  atomic.Int64
	)
	for _, m := range machines {
		certificates = append(certificates, heavycert.New(w.b, c.certificateSize, m.Machine))
	}
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &certificates[connections.Add(1)%members], nil
	}}
	if c.stall {
		// In TLS 1.2 the server speaks last, so the client waits with the certificate parsed.
		config.MaxVersion = tls.VersionTLS12
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			stalling := config.Clone()
			stalling.VerifyConnection = func(tls.ConnectionState) error {
				_, err := io.Copy(io.Discard, hello.Conn)
				return cmp.Or(err, io.EOF)
			}
			return stalling, nil
		}
	}
	return w.serve(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "ok") }), config).Port
}

func (w *world) add(name string, c cluster) {
	namespace, secret := cmp.Or(c.namespace, "tenant"), cmp.Or(c.secret, name)
	var machines []simcloud.MemberSpec
	for i := range members {
		machines = append(machines, simcloud.MemberSpec{Machine: fmt.Sprint("m", i), Address: fmt.Sprint("127.0.1.", i+1), Port: 6443})
	}
	port := w.serveEndpoint(c, machines)
	balancer := w.cloud.AddLoadBalancer(simcloud.Spec{Cluster: namespace + "/" + name, Project: secret, Port: port, Members: machines})

	identity := map[string]any{"name": secret, "cloudName": "sim"}
	if c.region != "" {
		identity["region"] = c.region
	}
	_, err := w.m.CreateCluster(w.b.Context(), kube.ClusterSpec{
		Namespace: namespace, Name: name, CloudName: "sim", InfraSpec: map[string]any{"identityRef": identity},
		LoadBalancerID: balancer.ID, Host: balancer.VIP, Port: port,
	})
	w.must(err)
	data := map[string][]byte{"clouds.yaml": w.cloud.CloudsYAML(cmp.Or(c.cloudURL, w.plainURL), secret), "cacert": c.ca}
	if c.insecure {
		data["clouds.yaml"] = bytes.Replace(data["clouds.yaml"], []byte("    auth:"), []byte("    verify: false\n    auth:"), 1)
	}
	_, err = w.m.Client.CoreV1().Secrets(namespace).Apply(w.b.Context(), coreapply.Secret(secret, namespace).WithData(data), metav1.ApplyOptions{FieldManager: "bench"})
	w.must(err)
}
