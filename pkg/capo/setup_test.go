package capo

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// withObjects returns the stores of a cluster at rest, in which this kind can be read and has these objects.
func withObjects(t *testing.T, s stores, k kind, documents ...string) stores {
	s[k] = newStore(true)
	for _, document := range documents {
		if err := s[k].Add(layout{}.parse(k, object(t, document))); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func expectFinding(t *testing.T, name string, got lb.Finding, want lb.Presence, mention string) {
	t.Helper()
	if got.Status != want || !strings.Contains(got.Message, mention) {
		t.Errorf("%s: got %+v, want %s with %q", name, got, want, mention)
	}
}

func TestWhetherAClusterHasTheAgent(t *testing.T) {
	labelled := func(value string) string { return `metadata: {labels: {lbhealth/agent: "` + value + `"}}` }
	binding := func(set, applied string) []string {
		return []string{`{metadata: {namespace: ns, name: demo}, spec: {bindings: [{clusterResourceSetName: ` + set + `, resources: [{applied: ` + applied + `}]}]}}`}
	}
	for name, test := range map[string]struct {
		cluster  string
		bindings []string
		want     lb.Presence
		mention  string
	}{
		"stock":                  {"", nil, lb.Missing, "lbhealth/agent=true"},
		"applied":                {labelled("true"), binding("lbhealth-agent", "true"), lb.Present, ""},
		"not applied yet":        {labelled("true"), binding("lbhealth-agent", "false"), lb.Missing, "agent.namespaces"},
		"only another set":       {labelled("true"), binding("cni", "true"), lb.Missing, "agent.namespaces"},
		"bindings are forbidden": {labelled("true"), nil, lb.Unseen, "cannot be read"},
		"the plain manifest":     {labelled("manual"), nil, lb.Unseen, "by hand"},
		"not kubeadm":            {"spec: {controlPlaneRef: {kind: RKE2ControlPlane}}", nil, lb.Unseen, "kubeadm"},
	} {
		s := stored(t, infraV1beta1, changes{cluster: test.cluster})
		if test.bindings != nil {
			s = withObjects(t, s, bindings, test.bindings...)
		}
		expectFinding(t, name, s.join("ns/demo-infra").Setup.Agent, test.want, test.mention)
	}
}

func TestWhetherWorkersHaveQuickPings(t *testing.T) {
	const variables = `"HTTP2_READ_IDLE_TIMEOUT_SECONDS=10 HTTP2_PING_TIMEOUT_SECONDS=5"`
	var templates []string
	for name, spec := range map[string]string{
		"stock":   "{}",
		"file":    "{files: [{path: /etc/default/kubelet, content: " + variables + "}]}",
		"command": "{preKubeadmCommands: [" + variables + "]}",
		"half":    "{files: [{path: /etc/default/kubelet, content: HTTP2_PING_TIMEOUT_SECONDS=5}]}",
		"secret":  "{files: [{path: /etc/systemd/system/kubelet.service.d/20.conf, contentFrom: {secret: {name: a}}}]}",
	} {
		templates = append(templates, "{metadata: {namespace: ns, name: "+name+"}, spec: {template: {spec: "+spec+"}}}")
	}
	for uses, test := range map[string]struct {
		want    lb.Presence
		mention string
	}{
		"file command":      {lb.Present, ""},
		"file stock secret": {lb.Missing, "MachineDeployment md-stock wait"},
		"stock half":        {lb.Missing, "md-half and 1 more"},
		"file secret":       {lb.Unseen, "md-secret"},
		"absent":            {lb.Unseen, "md-absent"},
		"":                  {lb.Unseen, "no MachineDeployment"},
	} {
		var deployments []string
		for template := range strings.FieldsSeq(uses) {
			deployments = append(deployments, "{metadata: {namespace: ns, name: md-"+template+"}, "+
				"spec: {clusterName: demo, template: {spec: {bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: "+template+"}}}}}}")
		}
		s := withObjects(t, withObjects(t, stored(t, infraV1beta1, changes{}), configTemplates, templates...), machineDeployments, deployments...)
		expectFinding(t, uses, s.join("ns/demo-infra").Setup.Pings, test.want, test.mention)
		if told := s.affected(lookup[*configTemplate](s[configTemplates], "ns/file")); slices.Contains(told, "ns/demo-infra") != strings.Contains(uses, "file") {
			t.Errorf("%s: a change of the template file affects %q", uses, told)
		}
	}
	expectFinding(t, "without the rights", joined(t, infraV1beta1, changes{}).Setup.Pings, lb.Unseen, "cannot be read")
}

func TestOnlyAPlainSpecShowsThatReadyzIsOpen(t *testing.T) {
	for args, want := range map[string]bool{"{}": true, `{anonymous-auth: "false"}`: false, "{authentication-config: /etc/a.yaml}": false} {
		plane := `spec: {kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: ` + args + `}}}}`
		if got := joined(t, infraV1beta1, changes{plane: plane}).Setup.AnonymousOn; got != want {
			t.Errorf("%s: got %t", args, got)
		}
	}
}
