//go:build e2e

package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	rulesFile     = "chart/files/alerts.yaml"
	dashboardFile = "chart/files/dashboard.json"
	reasonsFile   = "../pkg/lb/reason.go"
)

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func alertRules(t *testing.T) []rule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, rulesFile)), &file))
	return slices.DeleteFunc(file.Groups[0].Rules, func(r rule) bool { return r.Alert == "" })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", rulesFile)
	run(t, "promtool", "test", "rules", "alerts_test.yaml")
}

func TestEachAlertHasARunbookEntryAndAUnitTest(t *testing.T) {
	t.Parallel()
	fired := matches(`alertname="(\w+)"`, read(t, "alerts_test.yaml"))
	var names []string
	for _, r := range alertRules(t) {
		names = append(names, r.Alert)
		if !slices.Contains(fired, r.Alert) {
			t.Errorf("no unit test fires %s", r.Alert)
		}
		if url := r.Annotations["runbook_url"]; !strings.HasSuffix(url, "/docs/alerts.md#"+strings.ToLower(r.Alert)) {
			t.Errorf("%s has the runbook_url %q", r.Alert, url)
		}
	}
	same(t, "runbook entries", matches(`(?m)^### (LBHealth\w+)`, read(t, "../docs/alerts.md")), slices.Compact(names))
}

func TestASharedProblemKeepsItsSeverity(t *testing.T) {
	t.Parallel()
	var critical []string
	shared := map[string][]string{}
	for _, r := range alertRules(t) {
		named := strings.Split(strings.Join(matches(`problem[=!]~?"([\w|]+)"`, r.Expr), "|"), "|")
		switch severity := r.Labels["severity"]; {
		case r.Alert == "LBHealthCloudFailing":
			shared[severity] = slices.Sorted(slices.Values(named))
		case severity == "critical" && strings.Contains(r.Expr, "lbhealth_own_problem"):
			critical = append(critical, named...)
		}
	}
	slices.Sort(critical)
	same(t, "the problems that the critical rule takes and the warning leaves out", shared, map[string][]string{"critical": critical, "warning": critical})
}

// Nothing lists the reasons that can go with Blocked, so this tries them all.
func TestEveryBlockedReasonRaisesOneAlert(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	series := []object{{"series": "lbhealth_build_info", "values": "1x20"}}
	var want []object
	for _, reason := range matches(`Reason = "(\w+)"`, read(t, reasonsFile)) {
		// Each has a cloud of its own, so that they share no problem.
		labels := fmt.Sprintf(`namespace="ns",cluster=%q,cloud=%[1]q`, reason)
		series = append(series,
			object{"series": fmt.Sprintf(`lbhealth_cluster_state{%s,state="Blocked",reason=%q}`, labels, reason), "values": "1x20"},
			object{"series": "lbhealth_last_observation_timestamp_seconds{" + labels + "}", "values": "0+60x20"})
		if r := lb.Reason(reason); r != lb.ClusterProvisioning && r != lb.ClusterDeleting { // these are waits, and always quiet
			want = append(want, object{"labels": fmt.Sprintf("{cloud=%q}", reason), "value": 1})
		}
	}
	if len(want) == 0 {
		t.Fatal("found no reasons")
	}
	rules, err := filepath.Abs(rulesFile)
	must(t, err)
	test, err := yaml.Marshal(object{"rule_files": []string{rules}, "tests": []object{{
		"interval": "1m", "input_series": series,
		"promql_expr_test": []object{{"expr": `count by (cloud) (ALERTS{alertstate="firing"})`, "eval_time": "15m", "exp_samples": want}},
	}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "test.yaml")
	must(t, os.WriteFile(path, test, 0o600))
	run(t, "promtool", "test", "rules", path)
}

// The rules' unit tests make up their input, so they cannot notice a renamed series or reason.
func TestQueriesUseOnlyWhatExists(t *testing.T) {
	t.Parallel()
	series, words := read(t, "../docs/metrics.md"), read(t, reasonsFile)+read(t, "../pkg/recovery/endpoint.go")
	for _, file := range []string{rulesFile, dashboardFile} {
		queries := read(t, file)
		for _, name := range matches(`[^:]lbhealth_(\w+?)(?:_bucket|_sum|_count)?\b`, queries) {
			if !strings.Contains(series, "| `"+name+"` |") {
				t.Errorf("%s uses lbhealth_%s, which does not exist", file, name)
			}
		}
		for _, list := range matches(`(?:reason|state)[=!][=~]?"([\w|]+)"`, queries) {
			for word := range strings.SplitSeq(list, "|") {
				if !strings.Contains(words, `= "`+word+`"`) {
					t.Errorf("%s uses the state or reason %s, which does not exist", file, word)
				}
			}
		}
	}
}

func TestQueriesKeepSameNamedClustersApart(t *testing.T) {
	t.Parallel()
	dashboard := read(t, dashboardFile)
	for _, labels := range matches(`(?:by|on) \(([^)]*\bcluster\b[^)]*)\)`, read(t, rulesFile)+dashboard) {
		if !strings.Contains(labels, "namespace") {
			t.Errorf("a query groups by (%s), without the namespace", labels)
		}
	}
	for _, query := range matches(`"expr": (.*\$cluster.*)`, dashboard) {
		if strings.Count(query, `cluster=\"$cluster\"`) != strings.Count(query, `namespace=\"$cluster_namespace\"`) {
			t.Errorf("a panel picks its cluster by name alone: %s", query)
		}
	}
}
