//go:build e2e

package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const everyOption = `
enabled: true
global: {anything: 1}
commonLabels: {owner: platform, app.kubernetes.io/name: ignored}
image: {repository: mine/lbhealth, tag: v2}
imagePullSecrets: [{name: pull}]
config: {defaults: {mode: enforce, detectWithin: 30}}
observeOnly: true
watchNamespace: team
identityNamespaces: [capo-system]
selector: env=prod
clusterSelector: tier=gold
watchFilter: blue
proxy: {httpsProxy: "http://proxy.example:3128", noProxy: .internal}
podDisruptionBudget: {enabled: true}
networkPolicy: {enabled: true, metricsFrom: [{podSelector: {matchLabels: {app: prometheus}}}]}
shards: [{name: a, selector: shard=a}, {name: rest, selector: "shard notin (a)"}]
allowedCloudHosts: ["*.cloud.example", keystone.example]
caCerts: "line one\nline two"
extraArgs: [--max-trials=1]
extraEnv: [{name: GOMEMLIMIT, value: 400MiB}]
replicas: 2
podSecurityContext: {runAsUser: null}
podAnnotations: {note: "true"}
podLabels: {team: "1"}
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
serviceMonitor: {enabled: true, labels: {release: prometheus}, relabelings: [{targetLabel: site, replacement: east}], metricRelabelings: [{action: labeldrop, regex: pod}]}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
`

// objects are keyed "Kind namespace/name".
type objects map[string]map[string]any

func parse(t *testing.T, manifests string) objects {
	t.Helper()
	all := objects{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var u unstructured.Unstructured
		if err := yaml.UnmarshalStrict([]byte(document+"\n"), &u.Object); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		if u.Object == nil {
			continue
		}
		key := fmt.Sprintf("%s %s/%s", u.GetKind(), u.GetNamespace(), u.GetName())
		if all[key] != nil {
			t.Fatalf("%s is there twice", key)
		}
		all[key] = u.Object
	}
	return all
}

func renderWith(t *testing.T, helm, chart, values string) (string, error) {
	cmd := exec.CommandContext(t.Context(), helm, "template", "lbhealth", chart, "--namespace", "ops", "--values", "-")
	cmd.Stdin = strings.NewReader(values)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("helm template: %w: %s", err, &stderr)
	}
	return stdout.String(), nil
}

func mustRender(t *testing.T, values string) objects {
	t.Helper()
	return mustRenderChart(t, "chart", values)
}

func mustRenderChart(t *testing.T, chart, values string) objects {
	t.Helper()
	manifests, err := renderWith(t, "helm", chart, values)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, manifests)
}

// get decodes an object, and fails on a field that its type does not have.
func get[T any](t *testing.T, all objects, key string) (typed T) {
	t.Helper()
	if all[key] == nil {
		t.Fatalf("no %s", key)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key], &typed, true); err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return typed
}

func (all objects) args(t *testing.T, deployment string) []string {
	t.Helper()
	return get[appsv1.Deployment](t, all, "Deployment ops/"+deployment).Spec.Template.Spec.Containers[0].Args
}

// rights lists what is bound to the ServiceAccount, as "NAMESPACE RESOURCE VERBS".
func (all objects) rights(t *testing.T) (rights []string) {
	t.Helper()
	for key := range all {
		if !strings.Contains(key, "RoleBinding ") || strings.HasSuffix(key, "-reader") {
			continue
		}
		binding := get[rbacv1.RoleBinding](t, all, key)
		same(t, key, binding.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "lbhealth", Namespace: "ops"}})
		role := get[rbacv1.Role](t, all, binding.RoleRef.Kind+" "+binding.Namespace+"/"+binding.RoleRef.Name)
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				rights = append(rights, strings.TrimSpace(fmt.Sprint(binding.Namespace, " ", resource, " ", rule.Verbs)))
			}
		}
	}
	slices.Sort(rights)
	return rights
}

func (all objects) policy(t *testing.T) lb.Policy {
	t.Helper()
	parsed, err := config.Parse("config.yaml", []byte(get[corev1.ConfigMap](t, all, "ConfigMap ops/lbhealth").Data["config.yaml"]))
	if err != nil {
		t.Fatal(err)
	}
	policy, err := parsed.Policy(config.Selection{Provider: "amphora"})
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestChartLints(t *testing.T) {
	t.Parallel()
	run(t, "helm", "lint", "--strict", "chart")
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	all := mustRender(t, "")
	same(t, "mode", all.policy(t).Mode, lb.Enforce)
	same(t, "rights", all.rights(t), []string{
		"clusterresourcesetbindings [list watch]", "clusters [get list watch]", "customresourcedefinitions [get]", "events [create patch]",
		"kubeadmconfigtemplates [list watch]", "kubeadmcontrolplanes [get list watch]", "loadbalancerhealths [get list watch create update delete]",
		"machinedeployments [list watch]", "machines [get list watch]", "namespaces [get]",
		"openstackclusteridentities [get]", "openstackclusters [get list watch patch]",
		"ops leases [get create update]", "secrets [get]", "subjectaccessreviews [create]", "tokenreviews [create]",
	})
	for key := range all {
		if kind, _, _ := strings.Cut(key, " "); slices.Contains([]string{"ServiceMonitor", "PrometheusRule", "NetworkPolicy", "PodDisruptionBudget", "Secret"}, kind) {
			t.Errorf("%s has not been asked for", key)
		}
	}
	pod := get[appsv1.Deployment](t, all, "Deployment ops/lbhealth").Spec.Template.Spec
	same(t, "toleration", pod.Tolerations[0], corev1.Toleration{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule})
	same(t, "spread", pod.TopologySpreadConstraints[0].TopologyKey, "kubernetes.io/hostname")
	same(t, "variables", pod.Containers[0].Env, nil)
}

func TestObserveOnly(t *testing.T) {
	t.Parallel()
	same(t, "mode", mustRender(t, "observeOnly: true").policy(t).Mode, lb.Observe)
	policy := mustRender(t, everyOption).policy(t)
	same(t, "mode over the config's", policy.Mode, lb.Observe)
	same(t, "the rest of the config", policy.DetectWithin, 30*time.Second)
}

func TestSingleNamespace(t *testing.T) {
	t.Parallel()
	same(t, "rights", mustRender(t, everyOption).rights(t), []string{
		"capo-system secrets [get]", "customresourcedefinitions [get]", "namespaces [get]",
		"openstackclusteridentities [get]", "ops leases [get create update]", "subjectaccessreviews [create]",
		"team clusterresourcesetbindings [list watch]", "team clusters [get list watch]", "team events [create patch]",
		"team kubeadmconfigtemplates [list watch]", "team kubeadmcontrolplanes [get list watch]",
		"team loadbalancerhealths [get list watch create update delete]", "team machinedeployments [list watch]",
		"team machines [get list watch]", "team openstackclusters [get list watch patch]", "team secrets [get]",
		"tokenreviews [create]",
	})
}

func TestEveryoneMayReadTheLeasesAndNoMore(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	same(t, "rules", get[rbacv1.Role](t, all, "Role ops/lbhealth-lease-reader").Rules, []rbacv1.PolicyRule{{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{"lbhealth-a", "lbhealth-rest"}, Verbs: []string{"get"},
	}})
	view := get[rbacv1.ClusterRole](t, all, "ClusterRole /lbhealth-team-view")
	same(t, "aggregation", view.Labels["rbac.authorization.k8s.io/aggregate-to-view"], "true")
}

func TestEachShardHasItsOwnSelectorLeaseAndPods(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	shards := map[string]string{"lbhealth-a": "shard=a", "lbhealth-rest": "shard notin (a)"}
	service := get[corev1.Service](t, all, "Service ops/lbhealth-metrics")
	for name, selector := range shards {
		same(t, name, all.args(t, name), []string{
			"run", "--config=/etc/lbhealth/config.yaml", "--leader-elect", "--leader-election-id=" + name,
			"--leader-election-namespace=ops", "--diagnostics-address=:8443", "--health-probe-bind-address=:8081",
			"--namespace=team", "--selector=env=prod," + selector, "--cluster-selector=tier=gold", "--watch-filter=blue",
			"--allowed-cloud-hosts=*.cloud.example,keystone.example", "--ca-certs=/etc/lbhealth/ca-certs.pem", "--max-trials=1",
		})
		pod := labels.Set(get[appsv1.Deployment](t, all, "Deployment ops/"+name).Spec.Template.Labels)
		same(t, name+" is scraped", labels.SelectorFromSet(service.Spec.Selector).Matches(pod), true)
		budget := get[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget ops/"+name).Spec
		spread := get[appsv1.Deployment](t, all, "Deployment ops/"+name).Spec.Template.Spec.TopologySpreadConstraints
		own := get[appsv1.Deployment](t, all, "Deployment ops/"+name).Spec.Selector
		same(t, name+"'s budget and spread", []any{budget.Selector, budget.MaxUnavailable.IntVal, spread[0].LabelSelector, spread[1].LabelSelector}, []any{own, int32(1), own, own})
		for other := range shards {
			owns := get[appsv1.Deployment](t, all, "Deployment ops/"+other).Spec.Selector.MatchLabels
			same(t, other+" owns the pods of "+name, labels.SelectorFromSet(owns).Matches(pod), other == name)
		}
	}
	if all["Deployment ops/lbhealth"] != nil {
		t.Error("an unsharded Deployment runs beside the shards")
	}
}

func TestPodOptions(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	deployment := get[appsv1.Deployment](t, all, "Deployment ops/lbhealth-a").Spec
	pod := deployment.Template
	same(t, "options", []any{
		*deployment.Replicas, pod.Spec.Containers[0].Image, pod.Spec.ImagePullSecrets[0].Name, pod.Spec.Containers[0].Env[2].Value,
		pod.Annotations["note"], pod.Labels["team"], pod.Spec.PriorityClassName, pod.Spec.NodeSelector["pool"], len(pod.Spec.Tolerations),
		pod.Spec.SecurityContext.RunAsUser == nil, get[corev1.ConfigMap](t, all, "ConfigMap ops/lbhealth").Data["ca-certs.pem"],
	}, []any{int32(2), "mine/lbhealth:v2", "pull", "400MiB", "true", "1", "high", "system", 1, true, "line one\nline two\n"})
}

func TestADigestPinsTheImage(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("ab", 32)
	pod := get[appsv1.Deployment](t, mustRender(t, "image: {tag: v2, digest: '"+digest+"'}"), "Deployment ops/lbhealth").Spec.Template.Spec
	same(t, "image", pod.Containers[0].Image, "lbhealth:v2@"+digest)
}

func TestNetworkOptions(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	pod := get[appsv1.Deployment](t, all, "Deployment ops/lbhealth-a").Spec.Template
	same(t, "variables", pod.Spec.Containers[0].Env[:2], []corev1.EnvVar{
		{Name: "HTTPS_PROXY", Value: "http://proxy.example:3128"}, {Name: "NO_PROXY", Value: "$(KUBERNETES_SERVICE_HOST),.internal"},
	})
	policy := get[networkingv1.NetworkPolicy](t, all, "NetworkPolicy ops/lbhealth").Spec
	same(t, "it selects the pods", labels.SelectorFromSet(policy.PodSelector.MatchLabels).Matches(labels.Set(pod.Labels)), true)
	same(t, "who may scrape", policy.Ingress[1].From[0].PodSelector.MatchLabels["app"], "prometheus")
	same(t, "egress, which failing open needs", policy.Egress, []networkingv1.NetworkPolicyEgressRule{{}})
}

func TestNamesAndLabels(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	for key, object := range all {
		got := (&unstructured.Unstructured{Object: object}).GetLabels()
		same(t, key, []string{got["owner"], got["app.kubernetes.io/name"]}, []string{"platform", "lbhealth"})
	}
	deployment := get[appsv1.Deployment](t, all, "Deployment ops/lbhealth-a").Spec
	same(t, "the pods' label, and the selector's size", []any{deployment.Template.Labels["owner"], len(deployment.Selector.MatchLabels)}, []any{"platform", 3})

	for values, name := range map[string]string{"nameOverride: guard": "lbhealth-guard", "fullnameOverride: guard": "guard"} {
		all := mustRender(t, values)
		same(t, values, get[appsv1.Deployment](t, all, "Deployment ops/"+name).Spec.Template.Spec.ServiceAccountName, name)
		same(t, "its lease", get[rbacv1.Role](t, all, "Role ops/"+name+"-lease-reader").Rules[0].ResourceNames, []string{name})
	}
}

func TestAsAConditionalSubchart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	must(t, os.CopyFS(filepath.Join(parent, "charts/lbhealth"), os.DirFS("chart")))
	must(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(
		"{apiVersion: v2, name: addons, version: 1.0.0, dependencies: [{name: lbhealth, version: '*', condition: lbhealth.enabled}]}"), 0o600))
	on := mustRenderChart(t, parent, "{global: {domain: example}, lbhealth: {enabled: true, observeOnly: true}}")
	same(t, "mode", on.policy(t).Mode, lb.Observe)
	same(t, "objects while it is off", len(mustRenderChart(t, parent, "lbhealth: {enabled: false}")), 0)
}

func TestMonitoringOptions(t *testing.T) {
	t.Parallel()
	all := mustRender(t, everyOption)
	monitor := unstructured.Unstructured{Object: all["ServiceMonitor ops/lbhealth"]}
	same(t, "label", monitor.GetLabels()["release"], "prometheus")
	selector, _, _ := unstructured.NestedStringMap(monitor.Object, "spec", "selector", "matchLabels")
	same(t, "selector", selector, get[corev1.Service](t, all, "Service ops/lbhealth-metrics").Spec.Selector)
	same(t, "it selects the Service", labels.SelectorFromSet(selector).Matches(labels.Set(get[corev1.Service](t, all, "Service ops/lbhealth-metrics").Labels)), true)
	endpoints, _, _ := unstructured.NestedSlice(monitor.Object, "spec", "endpoints")
	same(t, "endpoints", endpoints, []any{map[string]any{
		"port": "metrics", "interval": "30s", "honorLabels": true,
		"scheme": "https", "tlsConfig": map[string]any{"insecureSkipVerify": true},
		"authorization": map[string]any{"credentials": map[string]any{"name": "lbhealth-scraper", "key": "token"}},
		"relabelings":   []any{map[string]any{"targetLabel": "site", "replacement": "east"}}, "metricRelabelings": []any{map[string]any{"action": "labeldrop", "regex": "pod"}},
	}})

	var rules any
	if err := yaml.Unmarshal([]byte(read(t, "chart/files/alerts.yaml")), &rules); err != nil {
		t.Fatal(err)
	}
	same(t, "rules", all["PrometheusRule ops/lbhealth"]["spec"], rules)
	same(t, "dashboard", get[corev1.ConfigMap](t, all, "ConfigMap ops/lbhealth-dashboard").Data["lbhealth.json"], read(t, "chart/files/dashboard.json"))
}

func TestMetricsAreOpenOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	for extraArgs, open := range map[string]bool{
		"[]": false, "null": false, "[--metrics-bind-address=:8080]": true, "[--metrics-bind-address, ':8080']": true,
	} {
		all := mustRender(t, "{serviceMonitor: {enabled: true}, extraArgs: "+extraArgs+"}")
		port := map[bool]int32{true: 8080, false: 8443}[open]
		container := get[appsv1.Deployment](t, all, "Deployment ops/lbhealth").Spec.Template.Spec.Containers[0]
		same(t, extraArgs+": ports", []int32{container.Ports[0].ContainerPort, get[corev1.Service](t, all, "Service ops/lbhealth-metrics").Spec.Ports[0].Port}, []int32{port, port})
		endpoints, _, _ := unstructured.NestedSlice(all["ServiceMonitor ops/lbhealth"], "spec", "endpoints")
		same(t, extraArgs+": the flag, the scheme, the token and the right to review it", []bool{
			slices.Contains(container.Args, "--diagnostics-address=:8443"), endpoints[0].(map[string]any)["scheme"] == "https",
			all["Secret ops/lbhealth-scraper"] != nil, slices.Contains(all.rights(t), "tokenreviews [create]"),
		}, []bool{!open, !open, !open, !open})
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	t.Parallel()
	for values, mention := range map[string]string{
		"observeonly: true":                                                "observeonly",
		"config: {mode: observe}":                                          "mode",
		"config: {defaults: {prob: tcp}}":                                  "prob",
		"config: {providers: {ovn: {probe: udp}}}":                         "probe",
		"config: {profiles: {a: {model: ovn}}}":                            "model",
		"image: {digest: latest}":                                          "digest",
		"watchNamespace: A_b":                                              "watchNamespace",
		"shards: [{name: a}]":                                              "selector",
		"shards: [{name: a, selector: x=1}, {name: a, selector: x=2}]":     "used twice",
		"{observeOnly: true, config: {providers: {ovn: {mode: enforce}}}}": "providers.ovn.mode",
	} {
		for _, helm := range []string{"helm", "helm3"} {
			if _, err := renderWith(t, helm, "chart", values); err == nil || !strings.Contains(err.Error(), mention) {
				t.Errorf("%s, %s: error %v does not mention %q", helm, values, err, mention)
			}
		}
	}
}
