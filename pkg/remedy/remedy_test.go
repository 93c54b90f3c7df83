package remedy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, format string, args ...any) (o object) {
	t.Helper()
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// apply uses the API server's library.
func apply(o object, ops any) (patched object, err error) {
	document, _ := json.Marshal(o)
	text, _ := json.Marshal(ops)
	patch, err := jsonpatch.DecodePatch(text)
	if err == nil {
		document, err = patch.Apply(document)
	}
	if err == nil {
		err = json.Unmarshal(document, &patched)
	}
	return patched, err
}

func mustApply(t *testing.T, o object, ops any) object {
	t.Helper()
	patched, err := apply(o, ops)
	if err != nil {
		t.Fatalf("%v: %v", ops, err)
	}
	return patched
}

const (
	cluster = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: ns, name: demo}}"
	class   = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {namespace: ns, name: class}, spec: {patches: [{name: theirs}]}}"
	plane   = "{apiVersion: controlplane.cluster.x-k8s.io/%s, kind: KubeadmControlPlane, metadata: {namespace: ns, name: plane}, spec: {version: %s, kubeadmConfigSpec: %s}}"
	workers = "{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {namespace: ns, name: %s}, spec: {template: {spec: %s}}}"
)

func withFlags(flags string) string {
	return "{clusterConfiguration: {apiServer: {extraArgs: " + flags + "}}}"
}

// definitionsIn returns those of the patch that the remedy appends to the class, after checking that the class keeps its own.
func definitionsIn(t *testing.T, r Remedy) []any {
	t.Helper()
	patches := at[[]any](mustApply(t, parse(t, class), r.Patches[len(r.Patches)-1].Ops), "spec", "patches")
	if len(patches) != 2 || at[string](patches[0].(object), "name") != "theirs" || !strings.Contains(at[string](patches[1].(object), "enabledIf"), `.name "demo"`) {
		t.Fatalf("the class's patches are %v", patches)
	}
	return at[[]any](patches[1].(object), "definitions")
}

// patchedConfig returns the kubeadmConfigSpec after the remedy: on the control plane itself, or on its class's template.
func patchedConfig(t *testing.T, live object, wanted Wanted, inClass bool) object {
	t.Helper()
	if !inClass {
		r := For(Objects{Cluster: parse(t, cluster), ControlPlane: live}, wanted)
		return at[object](mustApply(t, live, r.Patches[0].Ops), "spec", "kubeadmConfigSpec")
	}
	definition := definitionsIn(t, For(Objects{Cluster: parse(t, cluster), Class: parse(t, class), ControlPlane: live}, wanted))[0].(object)
	for _, op := range at[[]any](definition, "jsonPatches") {
		if op.(object)["op"] == "test" || strings.ContainsAny(at[string](op.(object), "path"), "0123456789") {
			t.Errorf("Cluster API refuses %v", op)
		}
	}
	if selector := at[object](definition, "selector"); selector["kind"] != "KubeadmControlPlaneTemplate" || selector["apiVersion"] != live["apiVersion"] {
		t.Errorf("the selector is %v", selector)
	}
	template := object{"spec": object{"template": object{"spec": clone(live["spec"], true)}}}
	return at[object](mustApply(t, template, definition["jsonPatches"]), "spec", "template", "spec", "kubeadmConfigSpec")
}

func TestTheAPIServersKeepTheirOtherFlags(t *testing.T) {
	delay, both := Wanted{ShutdownDelay: "15s"}, Wanted{ShutdownDelay: "15s", OpenReadyz: true}
	const opened = "{profiling: 'no', shutdown-delay-duration: 15s, authentication-config: " + authenticationFile + "}"
	for name, test := range map[string]struct {
		version, config string
		wanted          Wanted
		want            string
	}{
		"nothing there":       {"v1beta2", "{}", delay, "{shutdown-delay-duration: 15s}"},
		"only empty defaults": {"v1beta1", "{clusterConfiguration: {apiServer: {}, dns: {}}}", delay, "{shutdown-delay-duration: 15s}"},
		"a map":               {"v1beta1", withFlags("{profiling: 'no', shutdown-delay-duration: 2s}"), delay, "{profiling: 'no', shutdown-delay-duration: 15s}"},
		"a list":              {"v1beta2", withFlags("[{name: profiling, value: 'no'}]"), delay, "{profiling: 'no', shutdown-delay-duration: 15s}"},
		"a short delay":       {"v1beta2", withFlags("[{name: shutdown-delay-duration, value: 2s}]"), delay, "{shutdown-delay-duration: 15s}"},
		"a hardened map":      {"v1beta1", withFlags("{anonymous-auth: 'false', profiling: 'no', oidc-issuer-url: 'https://a', oidc-client-id: b}"), both, opened},
		"a hardened list": {"v1beta2", withFlags("[{name: oidc-issuer-url, value: 'https://a'}, {name: profiling, value: 'no'}, " +
			"{name: anonymous-auth, value: 'false'}, {name: oidc-client-id, value: b}]"), both, opened},
	} {
		for _, inClass := range []bool{false, true} {
			config := patchedConfig(t, parse(t, plane, test.version, "v1.34.3", test.config), test.wanted, inClass)
			path, got := []string{"clusterConfiguration", "apiServer", "extraArgs"}, object{}
			for flag, value := range newEditor(config, false).flags(path...) {
				got[flag] = value
			}
			if diff := cmp.Diff(parse(t, "%s", test.want), got); diff != "" || len(at[[]any](config, path...))+len(at[object](config, path...)) != len(got) {
				t.Errorf("%s, in a class %t: %v (-want +got):\n%s", name, inClass, config, diff)
			}
			mounted := len(at[[]any](config, "files")) == 1 && len(at[[]any](config, "clusterConfiguration", "apiServer", "extraVolumes")) == 1
			if mounted != test.wanted.OpenReadyz {
				t.Errorf("%s, in a class %t: %v", name, inClass, config)
			}
		}
	}
}

func TestUsersKeepTheirNames(t *testing.T) {
	const issuer = "anonymous-auth: 'false', oidc-issuer-url: 'https://idp', oidc-client-id: k8s, "
	files := []any{object{"path": "/ca.pem", "content": "PEM"}}
	for flags, want := range map[string]string{
		"":                           "claimMappings: {username: {claim: sub, prefix: 'https://idp#'}}",
		"oidc-username-claim: email": "claimMappings: {username: {claim: email, prefix: ''}}",
		"oidc-username-prefix: '-'":  "claimMappings: {username: {claim: sub, prefix: ''}}",
		"oidc-username-prefix: 'u:', oidc-groups-claim: roles, oidc-groups-prefix: 'g:', oidc-required-claim: 'hd=a,b', oidc-ca-file: /ca.pem": "" +
			"claimMappings: {username: {claim: sub, prefix: 'u:'}, groups: {claim: roles, prefix: 'g:'}}, claimValidationRules: [{claim: hd, requiredValue: 'a,b'}]",
	} {
		text, err := authentication("v1.33.1", newEditor(parse(t, "{flags: {%s}}", issuer+flags), false).flags("flags"), files)
		authority := map[bool]string{true: ", certificateAuthority: PEM"}[strings.Contains(flags, "ca-file")]
		whole := parse(t, "{apiVersion: apiserver.config.k8s.io/v1beta1, kind: AuthenticationConfiguration, "+
			"anonymous: {enabled: true, conditions: [{path: /readyz}, {path: /livez}]}, jwt: [{issuer: {url: 'https://idp', audiences: [k8s]%s}, %s}]}", authority, want)
		if diff := cmp.Diff(whole, parse(t, "%s", text)); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", flags, err, diff)
		}
	}
}

func TestWhatNoPatchCanOpenIsLeftAlone(t *testing.T) {
	for mention, test := range map[string]struct{ version, flags string }{
		"1.32":                    {"v1.31.9", "{anonymous-auth: 'false'}"},
		"--authentication-config": {"v1.34.3", "{authentication-config: /a.yaml}"},
		"--oidc-ca-file":          {"v1.34.3", "{anonymous-auth: 'false', oidc-issuer-url: 'https://a', oidc-ca-file: /in-the-image.pem}"},
		"kubeadm patch":           {"v1.34.3", "{}"},
	} {
		r := For(Objects{Cluster: parse(t, cluster), ControlPlane: parse(t, plane, "v1beta1", test.version, withFlags(test.flags))}, Wanted{OpenReadyz: true})
		if len(r.Patches) > 0 || len(r.ByHand) != 1 || !strings.Contains(r.ByHand[0], mention) {
			t.Errorf("%s: got %+v", mention, r)
		}
	}
}

func TestWorkersKeepTheirFiles(t *testing.T) {
	bare, full := parse(t, workers, "bare", "{}"), parse(t, workers, "full", "{files: [{path: /secret, content: hunter2}]}")
	r := For(Objects{Cluster: parse(t, cluster), Workers: []Workers{{Template: bare}, {Template: full}, {Template: full}}}, Wanted{})
	if len(r.Patches) != 2 || strings.Contains(fmt.Sprint(r), "hunter2") {
		t.Fatalf("got %+v", r)
	}
	for i, template := range []object{bare, full} {
		if files := at[[]any](mustApply(t, template, r.Patches[i].Ops), "spec", "template", "spec", "files"); len(files) != i+1 || !cmp.Equal(files[i], PingsFile()) {
			t.Errorf("got %v", files)
		}
	}
	if _, err := apply(full, r.Patches[0].Ops); err == nil {
		t.Error("the patch that starts the list has replaced one that came since")
	}

	inClass := func(all ...Workers) Remedy {
		return For(Objects{Cluster: parse(t, cluster), Class: parse(t, class), Workers: all}, Wanted{})
	}
	if definitions := definitionsIn(t, inClass(Workers{"a", bare}, Workers{"b", full}, Workers{"b", full})); len(definitions) != 2 {
		t.Errorf("for two classes of workers: %v", definitions)
	}
	if r := inClass(Workers{"a", bare}, Workers{"a", full}); len(r.Patches) > 0 || len(r.ByHand) != 1 {
		t.Errorf("for one class whose workers differ: %+v", r)
	}
}

func TestTheAgentComesFirst(t *testing.T) {
	objects := Objects{Cluster: parse(t, cluster), ControlPlane: parse(t, plane, "v1beta2", "v1.34.3", "{}"), NoAgentSet: true}
	r := For(objects, Wanted{Agent: true, AgentImage: "mine:v1", ShutdownDelay: "15s"})
	labels := at[object](mustApply(t, objects.Cluster, r.Patches[0].Ops), "metadata", "labels")
	selector := at[object](r.Create[1], "spec", "clusterSelector", "matchLabels")
	if !cmp.Equal(labels, selector) || !strings.Contains(at[string](r.Create[0], "data", "agent.yaml"), `image: "mine:v1"`) || len(r.ByHand) > 0 {
		t.Errorf("the labels are %v, and the remedy %+v", labels, r)
	}
	if r := For(objects, Wanted{Agent: true}); len(r.Create) > 0 || len(r.ByHand) != 1 {
		t.Errorf("with no image: %+v", r)
	}
}
