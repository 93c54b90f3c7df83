package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// serve starts the controller's two HTTP servers.
func (r *runner) serve(scrape http.Handler, kube *rest.Config, ready *atomic.Bool) (stop func(), err error) {
	health := http.NewServeMux()
	health.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	health.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "the clusters have not been listed yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	stopMetrics, err := r.serveMetrics(scrape, kube)
	if err != nil {
		return nil, err
	}
	stopHealth, err := r.listen("health-probe-bind-address", r.healthAddress, health, nil)
	if err != nil {
		stopMetrics()
		return nil, err
	}
	return func() {
		stopMetrics()
		stopHealth()
	}, nil
}

// serveMetrics serves /metrics in one of two ways: to anyone, or as Cluster API does, over HTTPS to those with the right.
func (r *runner) serveMetrics(scrape http.Handler, kube *rest.Config) (stop func(), err error) {
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", scrape)
	switch {
	case r.diagnosticsAddress == "":
		return r.listen("metrics-bind-address", r.metricsAddress, metrics, nil)
	case r.metricsAddressGiven:
		r.options.Log.Warn("--diagnostics-address is ignored, as --metrics-bind-address is given, which asks for no token")
		return r.listen("metrics-bind-address", r.metricsAddress, metrics, nil)
	case r.diagnosticsAddress == "0":
		return func() {}, nil
	case kube == nil:
		return nil, errors.New("--diagnostics-address needs a management cluster to review tokens; without one, use --metrics-bind-address")
	}
	authenticated, err := newMetricsAuth(kube, r.options.Log, metrics)
	if err != nil {
		return nil, fmt.Errorf("--diagnostics-address: %w", err)
	}
	certificate, err := selfSignedCertificate()
	if err != nil {
		return nil, fmt.Errorf("--diagnostics-address: make a certificate: %w", err)
	}
	return r.listen("diagnostics-address", r.diagnosticsAddress, authenticated, &tls.Config{Certificates: []tls.Certificate{certificate}})
}

func selfSignedCertificate() (tls.Certificate, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// listen serves HTTPS if it is given a TLS config, and otherwise HTTP.
func (r *runner) listen(flag, address string, handler http.Handler, secure *tls.Config) (stop func(), err error) {
	if address == "0" || address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	r.options.Log.Info("listening", "flag", flag, "address", listener.Addr().String())
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		// Anyone who can reach the port can cause a failed handshake, and each is logged.
		ErrorLog: slog.NewLogLogger(r.options.Log.Handler(), slog.LevelDebug),
	}
	go func() { _ = server.Serve(listener) }() // it ends only by Close
	return func() { _ = server.Close() }, nil
}
