package cli

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serve starts the controller's two HTTP servers.
func (r *runner) serve(registry prometheus.Gatherer, ready *atomic.Bool) (stop func(), err error) {
	metrics, health := http.NewServeMux(), http.NewServeMux()
	// A large fleet's scrape takes much memory, so few may run at once.
	metrics.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 3}))
	health.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	health.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "the clusters have not been listed yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	stopMetrics, err := r.listen("metrics-bind-address", r.metricsAddress, metrics)
	if err != nil {
		return nil, err
	}
	stopHealth, err := r.listen("health-probe-bind-address", r.healthAddress, health)
	if err != nil {
		stopMetrics()
		return nil, err
	}
	return func() {
		stopMetrics()
		stopHealth()
	}, nil
}

func (r *runner) listen(flag, address string, handler http.Handler) (stop func(), err error) {
	if address == "0" || address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	r.options.Log.Info("listening", "flag", flag, "address", listener.Addr().String())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends only by Close
	return func() { _ = server.Close() }, nil
}
