//go:build e2e

package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/prometheus"
)

const shipped = "../../../deploy/chart/files"

// TestPrometheus takes a cluster through a swap, a member's outage and a
// fail-open, which gives every panel of the dashboard something to show.
func TestPrometheus(t *testing.T) {
	t.Parallel()
	g := guard(t, nil, "defaults: {timings: {delay: 3, timeout: 2, maxRetries: 2, maxRetriesDown: 2}}")
	server := prometheus.Start(t, g.metrics)
	g.await(1, "monitor_replacements_total", `result="succeeded"`)
	g.await(3, "watched_members")
	g.wantRecoveries(0, 0)
	server.Await(`lbhealth_recoveries_total{kind="member"} == 0`)

	g.must(g.members[0].Set(member.NotReady))
	g.await(1, "pool_members", `status="failing"`)
	server.Await(`ALERTS{alertname="LBHealthMemberDown", machine="node-0"}`)
	g.must(g.members[0].Set(member.Ready))
	g.await(1, "member_recovery_duration_seconds_count")
	g.await(1, "endpoint_recovery_duration_seconds_count")
	server.Await(`increase(lbhealth_recoveries_total{kind="member"}[10m]) > 0`)
	g.await(3, "pool_members", `status="healthy"`)
	g.wantRecoveries(1, 0)

	// The watch cannot see this coming, so the pool does empty.
	g.must(g.members.Set(member.Incompatible))
	g.await(1, "fail_opens_total")
	g.must(g.members.Set(member.NotReady))
	server.Await(`ALERTS{alertname="LBHealthAPIDown"}`)
	failingNow := regexp.MustCompile(`state=~"down\|degraded"`)
	for _, query := range dashboardQueries(g) {
		if failingNow.MatchString(query) {
			server.Await(strings.ReplaceAll(query, "$namespace", ".*"))
		}
	}
	g.must(g.members.Set(member.Ready))
	g.await(1, "pool_recovery_duration_seconds_count")

	lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(string(g.scrape()))
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, out)
	}

	server.Await("lbhealth_pool_recovery_duration_seconds_count")
	server.Await(`ALERTS{alertname="LBHealthFailedOpen"}`)
	server.Await(`absent(ALERTS{alertname!~"LBHealthFailedOpen|LBHealthErrorBudgetBurn"})`)
	clusters := server.Query("lbhealth_cluster_state")
	if len(clusters) != 1 {
		t.Fatalf("cluster_state: %v", clusters)
	}
	variables := strings.NewReplacer(
		"$namespace", ".*", "$cluster_namespace", clusters[0].Metric["namespace"], "$cluster", clusters[0].Metric["cluster"],
		"$__rate_interval", "1m", "$__range", "10m", "$__interval", "2s",
	)
	for _, query := range dashboardQueries(g) {
		if !failingNow.MatchString(query) && !slices.ContainsFunc(server.Query(variables.Replace(query)), func(s prometheus.Sample) bool { return s.Value[1] != "NaN" }) {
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
