//go:build e2e

package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/member"
)

const shipped = "../../../deploy/chart/files"

// TestPrometheus takes a cluster through a swap, a member's outage and a
// fail-open, which gives every panel of the dashboard something to show.
func TestPrometheus(t *testing.T) {
	t.Parallel()
	g := guard(t, nil, "defaults: {timings: {delay: 3, timeout: 2, maxRetries: 2, maxRetriesDown: 2}}")
	prometheus := startPrometheus(g)
	g.await(1, "monitor_replacements_total", `result="succeeded"`)
	g.await(3, "watched_members")
	g.wantRecoveries(0, 0)
	prometheus.await(`lbhealth_recoveries_total{kind="member"} == 0`)

	g.must(g.members[0].Set(member.NotReady))
	g.await(1, "pool_members", `status="failing"`)
	prometheus.await(`ALERTS{alertname="LBHealthMemberDown", machine="node-0"}`)
	g.must(g.members[0].Set(member.Ready))
	g.await(1, "member_recovery_duration_seconds_count")
	g.await(1, "endpoint_recovery_duration_seconds_count")
	prometheus.await(`increase(lbhealth_recoveries_total{kind="member"}[10m]) > 0`)
	g.await(3, "pool_members", `status="healthy"`)
	g.wantRecoveries(1, 0)

	// The watch cannot see this coming, so the pool does empty.
	g.must(g.members.Set(member.Incompatible))
	g.await(1, "fail_opens_total")
	g.must(g.members.Set(member.NotReady))
	prometheus.await(`ALERTS{alertname="LBHealthEndpointFailing"}`)
	g.must(g.members.Set(member.Ready))
	g.await(1, "pool_recovery_duration_seconds_count")

	lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(string(g.scrape()))
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, out)
	}

	prometheus.await("lbhealth_pool_recovery_duration_seconds_count")
	prometheus.await(`ALERTS{alertname="LBHealthFailedOpen"}`)
	prometheus.await(`absent(ALERTS{alertname!="LBHealthFailedOpen"})`)
	clusters := prometheus.query("lbhealth_cluster_state")
	if len(clusters) != 1 {
		t.Fatalf("cluster_state: %v", clusters)
	}
	variables := strings.NewReplacer(
		"$namespace", ".*", "$cluster_namespace", clusters[0].Metric["namespace"], "$cluster", clusters[0].Metric["cluster"],
		"$__rate_interval", "1m", "$__range", "10m", "$__interval", "2s",
	)
	for _, query := range dashboardQueries(g) {
		if !slices.ContainsFunc(prometheus.query(variables.Replace(query)), func(s sample) bool { return s.Value[1] != "NaN" }) {
			t.Errorf("no data for %s", query)
		}
	}
}

func dashboardQueries(g guarded) (queries []string) {
	g.t.Helper()
	data, err := os.ReadFile(filepath.Join(shipped, "dashboard.json"))
	g.must(err)
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Query string } }
	}
	g.must(json.Unmarshal(data, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if want := strings.Count(string(data), `"expr"`); len(queries) != want || want == 0 {
		g.t.Fatalf("found %d of the dashboard's %d queries", len(queries), want)
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.*), \w+\)$`).FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, match[1])
		}
	}
	return queries
}

type prometheus struct {
	g       guarded
	address string
}

func startPrometheus(g guarded) prometheus {
	g.t.Helper()
	rules, err := filepath.Abs(filepath.Join(shipped, "alerts.yaml"))
	g.must(err)
	p, dir := prometheus{g, g.freeAddress()}, g.t.TempDir()
	g.must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: lbhealth, honor_labels: true, static_configs: [{targets: [%q]}]}]
`, rules, g.metrics), 0o600))

	var log strings.Builder
	cmd := exec.CommandContext(g.t.Context(), "prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+p.address)
	cmd.Dir, cmd.Stderr = dir, &log
	g.must(cmd.Start())
	g.t.Cleanup(func() {
		_ = cmd.Wait() // killed by the end of the test's context
		if g.t.Failed() {
			g.t.Log(&log)
		}
	})
	return p
}

type sample struct {
	Metric map[string]string
	Value  [2]any
}

func (p prometheus) query(expr string) []sample {
	p.g.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expr}})
	p.g.must(err)
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []sample }
	}
	p.g.must(json.NewDecoder(response.Body).Decode(&reply))
	if reply.Error != "" {
		p.g.t.Fatalf("%s: %s", expr, reply.Error)
	}
	return reply.Data.Result
}

func (p prometheus) await(expr string) {
	p.g.t.Helper()
	p.g.must(cloudapi.Poll(p.g.t.Context(), expr, func() (bool, error) { return len(p.query(expr)) > 0, nil }))
}
