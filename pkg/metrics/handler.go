package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

const (
	// A large fleet's scrape takes much memory, so few may run at once.
	scrapesAtOnce = 3
	// longestPause is how long a scrape may give way in all. Prometheus waits 10 s by default.
	longestPause = 3 * time.Second
)

// Handler serves /metrics. A large fleet's scrape keeps a core busy for about half a second, so it calls giveWay
// between its steps. giveWay may block while more urgent work needs the CPU, but not past the deadline.
func (m *Metrics) Handler(giveWay func(deadline time.Time)) http.Handler {
	newPause := func() func() {
		deadline := time.Now().Add(longestPause)
		return func() { giveWay(deadline) }
	}
	gather := func() ([]*dto.MetricFamily, error) { return m.gather(newPause()) }
	scrape := promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scrape.ServeHTTP(pausingWriter{w, newPause()}, r) })
}

// pausingWriter holds up the encoder that writes to it.
type pausingWriter struct {
	http.ResponseWriter
	pause func()
}

func (w pausingWriter) Write(p []byte) (int, error) {
	w.pause()
	return w.ResponseWriter.Write(p)
}
