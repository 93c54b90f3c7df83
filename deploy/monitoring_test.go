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
	var all []rule
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return slices.DeleteFunc(all, func(r rule) bool { return r.Alert == "" })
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
		if r.Annotations["summary"] == "" || r.Annotations["description"] == "" {
			t.Errorf("%s lacks a summary or a description", r.Alert)
		}
		if url := r.Annotations["runbook_url"]; !strings.HasSuffix(url, "/docs/reference/alerts.md#"+strings.ToLower(r.Alert)) {
			t.Errorf("%s has the runbook_url %q", r.Alert, url)
		}
	}
	if len(names) > 10 {
		t.Errorf("%d alerts are more than people will learn", len(names))
	}
	same(t, "runbook entries", slices.Sorted(slices.Values(matches(`(?m)^### (LBHealth\w+)`, read(t, "../docs/reference/alerts.md")))), slices.Sorted(slices.Values(names)))
}

// Nothing lists the reasons that can go with Blocked, so this tries them all.
func TestEveryBlockedReasonRaisesOneAlert(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	series := []object{{"series": "lbhealth_build_info", "values": "1x20"}}
	var want []object
	for _, reason := range matches(`Reason = "(\w+)"`, read(t, reasonsFile)) {
		labels := fmt.Sprintf(`namespace="ns",cluster=%q,cloud=%[1]q`, reason)
		series = append(series,
			object{"series": fmt.Sprintf(`lbhealth_cluster_state{%s,state="Blocked",reason=%q}`, labels, reason), "values": "1x20"},
			object{"series": "lbhealth_last_observation_timestamp_seconds{" + labels + "}", "values": "0+60x20"})
		if r := lb.Reason(reason); r != lb.ClusterProvisioning && r != lb.ClusterDeleting { // these are waits, and always quiet
			label := "cluster"
			if r == lb.RolloutHalted {
				label = "cloud"
			}
			want = append(want, object{"labels": fmt.Sprintf("{%s=%q}", label, reason), "value": 1})
		}
	}
	if len(want) == 0 {
		t.Fatal("found no reasons")
	}
	rules, err := filepath.Abs(rulesFile)
	must(t, err)
	test, err := yaml.Marshal(object{"rule_files": []string{rules}, "tests": []object{{
		"interval": "1m", "input_series": series,
		"promql_expr_test": []object{{"expr": `count by (cloud, cluster) (ALERTS{alertstate="firing"})`, "eval_time": "16m", "exp_samples": want}},
	}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "test.yaml")
	must(t, os.WriteFile(path, test, 0o600))
	run(t, "promtool", "test", "rules", path)
}

// The rules' unit tests make up their input, so they cannot notice a renamed series or reason.
func TestQueriesUseOnlyWhatExists(t *testing.T) {
	t.Parallel()
	series, words := read(t, "../docs/reference/metrics.md"), read(t, reasonsFile)+read(t, "../pkg/gate/api.go")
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

func TestOneValueRenamesTheLabelsEverywhere(t *testing.T) {
	t.Parallel()
	rendered := run(t, "helm", "template", "lbhealth", "chart", "--show-only", "templates/monitoring.yaml",
		"--set", "serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true,metricLabelPrefix=workload_")
	var scrape, queries string
	for object := range strings.SplitSeq(rendered, "\n---\n") {
		if strings.Contains(object, "kind: ServiceMonitor") {
			scrape = object
		} else {
			queries += object
		}
	}
	if !strings.Contains(scrape, "replacement: workload_${1}") || !strings.Contains(scrape, "action: labeldrop") {
		t.Errorf("the scrape does not rename them:\n%s", scrape)
	}
	if left := matches(`(?:[({,] ?|labels\.)(?:namespace|cluster)\b[^:](.{0,20})`, queries); len(left) > 0 {
		t.Errorf("they are not renamed before %q", left)
	}
	if words := matches(`([a-z]+ workload_\w+)`, queries); len(words) > 0 {
		t.Errorf("words of a sentence are renamed: %q", words)
	}
}
