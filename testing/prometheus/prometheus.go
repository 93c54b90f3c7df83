// Package prometheus runs a real Prometheus with the shipped rules, for one test.
package prometheus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// Server scrapes one lbhealth every two seconds. Its methods end the test if they fail.
type Server struct {
	t       *testing.T
	address string
}

// Start returns once the target, a HOST:PORT, has been scraped.
func Start(t *testing.T, target string) Server {
	t.Helper()
	s, dir := Server{t: t}, t.TempDir()
	root, err := binary.Root()
	s.must(err)
	s.address, err = binary.FreeAddress()
	s.must(err)
	config := filepath.Join(dir, "prometheus.yaml")
	s.must(os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: lbhealth, honor_labels: true, static_configs: [{targets: [%q]}]}]
`, filepath.Join(root, "deploy", "chart", "files", "alerts.yaml"), target), 0o600))
	binary.Command{Path: "prometheus", Args: []string{"--config.file=" + config, "--storage.tsdb.path=" + dir, "--web.listen-address=" + s.address}}.MustStart(t)
	s.must(cloudapi.Poll(t.Context(), "the first scrape", func() (bool, error) {
		var data struct{ Result []Sample }
		return s.get("query?query=lbhealth_build_info", &data) == nil && len(data.Result) > 0, nil
	}))
	return s
}

func (s Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s Server) get(path string, data any) error {
	response, err := http.Get("http://" + s.address + "/api/v1/" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Error == "" {
		return err
	}
	return fmt.Errorf("%s: %s", path, reply.Error)
}

// Sample is one series of a query's result. The second half of Value is the number, as text.
type Sample struct {
	Metric map[string]string
	Value  [2]any
}

// Query evaluates an expression now.
func (s Server) Query(expr string) []Sample {
	s.t.Helper()
	var data struct{ Result []Sample }
	s.must(s.get("query?query="+url.QueryEscape(expr), &data))
	return data.Result
}

// Await waits until an expression has a result.
func (s Server) Await(expr string) {
	s.t.Helper()
	s.must(cloudapi.Poll(s.t.Context(), expr, func() (bool, error) { return len(s.Query(expr)) > 0, nil }))
}

// Alert is one that fires.
type Alert struct {
	State               string
	Labels, Annotations map[string]string
}

// Firing leaves out the alerts that are only pending.
func (s Server) Firing() []Alert {
	s.t.Helper()
	var data struct{ Alerts []Alert }
	s.must(s.get("alerts", &data))
	return slices.DeleteFunc(data.Alerts, func(a Alert) bool { return a.State != "firing" })
}
