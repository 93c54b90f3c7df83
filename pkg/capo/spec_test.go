package capo

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestSpecOwnership(t *testing.T) {
	const (
		oldPath = `{"f:apiServerLoadBalancer": {"f:monitor": {%s}}}`
		newPath = `{"f:apiServer": {"f:managedLoadBalancer": {"f:monitor": {%s}}}}`
		all     = `"f:delay": {}, "f:timeout": {}, "f:maxRetries": {}, "f:maxRetriesDown": {}`
		delay   = `"f:delay": {}`
		full    = `{delay: 5, timeout: 4, maxRetries: 1, maxRetriesDown: 2}`
	)
	entry := func(manager, operation, path, fields string) string {
		return fmt.Sprintf(`{manager: %q, operation: %s, fieldsV1: {"f:spec": %s}}`, manager, operation, fmt.Sprintf(path, fields))
	}
	set, defaults := lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 1, MaxRetriesDown: 2}, lb.CAPODefault().Timing
	for name, tc := range map[string]struct {
		block   string
		entries []string
		want    lb.Spec
		custody lb.Custody
	}{
		"an empty block has no owner": {`{}`, []string{entry("helm", "Update", newPath, `".": {}`)}, lb.Spec{Timing: defaults}, lb.Custody{}},
		"ours":                        {full, []string{entry("lbhealth", "Apply", newPath, all)}, lb.Spec{Timing: set, Ours: true}, lb.Custody{}},
		"ours at the old path":        {full, []string{entry("lbhealth", "Apply", oldPath, all)}, lb.Spec{Timing: set, Ours: true}, lb.Custody{}},
		"theirs at the old path":      {full, []string{entry("helm", "Update", oldPath, all)}, lb.Spec{Timing: set, Owner: "helm"}, lb.Custody{Adopted: true, Version: "v1beta1"}},
		"our name, but no apply":      {full, []string{entry("lbhealth", "Update", newPath, all)}, lb.Spec{Timing: set, Owner: "lbhealth"}, lb.Custody{Adopted: true, Version: "v1beta2"}},
		"shared three ways": {
			full,
			[]string{entry("lbhealth", "Apply", newPath, all), entry("helm", "Update", oldPath, delay), entry("argo\x1b", "Apply", newPath, all)},
			lb.Spec{Timing: set, Ours: true, Owner: "argo\ufffd, helm"}, lb.Custody{Adopted: true, Version: "v1beta2"},
		},
		"defaults fill zeros and gaps": {
			`{delay: 20, timeout: 0}`, []string{entry("flux", "Apply", newPath, `"f:delay": {}, "f:timeout": {}`)},
			lb.Spec{Timing: lb.Timing{Delay: 20, Timeout: 5, MaxRetries: 5, MaxRetriesDown: 3}, Owner: "flux"}, lb.Custody{Version: "v1beta2"},
		},
		"one is theirs, and the rest nobody's": {full, []string{entry("flux", "Apply", newPath, delay)}, lb.Spec{Timing: set, Owner: "flux"}, lb.Custody{PartlyOrphaned: true, Version: "v1beta2"}},
		"managedFields wiped":                  {full, nil, lb.Spec{Timing: set, Owner: unknownManager}, lb.Custody{Orphaned: true}},
		"and applied to since":                 {full, []string{entry("before-first-apply", "Update", newPath, all)}, lb.Spec{Timing: set, Owner: unknownManager}, lb.Custody{Orphaned: true}},
	} {
		metadata := "metadata: {managedFields: [" + strings.Join(tc.entries, ", ") + "]}\n"
		for infra, spec := range map[string]string{
			infraV1beta1: `spec: {apiServerLoadBalancer: {monitor: ` + tc.block + `}}`,
			infraV1beta2: `spec: {apiServer: {managedLoadBalancer: {monitor: ` + tc.block + `}}}`,
		} {
			if got := joined(t, infra, changes{infra: metadata + spec}); *got.Spec != tc.want || got.Custody != tc.custody {
				t.Errorf("%s, %s: got %+v and %+v, want %+v and %+v", name, got.Object.APIVersion, *got.Spec, got.Custody, tc.want, tc.custody)
			}
		}
	}
}

func TestSpecYAML(t *testing.T) {
	const want = `apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackCluster
metadata:
  name: demo-infra
  namespace: ns
spec:
  apiServer:
    managedLoadBalancer:
      monitor:
        delay: 5
        maxRetries: 1
        maxRetriesDown: 2
        timeout: 4
`
	if got := joined(t, infraV1beta2, changes{}).SpecYAML(lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 1, MaxRetriesDown: 2}); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestSpecYAMLIsForItsOwner(t *testing.T) {
	c, timing := *joined(t, infraV1beta2, changes{}), lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 1, MaxRetriesDown: 2}
	c.Spec, c.Custody = &lb.Spec{Owner: "helm"}, lb.Custody{Version: "v1beta1"}
	if got := c.SpecYAML(timing); !strings.Contains(got, "x-k8s.io/v1beta1\n") || !strings.Contains(got, "\n  apiServerLoadBalancer:\n    monitor:") {
		t.Errorf("for a chart that writes v1beta1, got:\n%s", got)
	}
	const want = classPatchHeading + `- op: add
  path: /spec/patches/-
  value:
    definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/apiServerLoadBalancer/monitor
        value:
          delay: 5
          maxRetries: 1
          maxRetriesDown: 2
          timeout: 4
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: OpenStackClusterTemplate
        matchResources:
          infrastructureCluster: true
    name: apiServerMonitor-5-4-2-1
`
	c.Spec = &lb.Spec{Owner: "capi-topology"}
	if got := c.SpecYAML(timing); got != want {
		t.Errorf("for a ClusterClass, got:\n%s\nwant:\n%s", got, want)
	}
}

// The client has no server here, so a request would panic.
func TestApplyTimingRefusesBeforeAnyRequest(t *testing.T) {
	c := *joined(t, infraV1beta2, changes{})
	c.Spec = &lb.Spec{Owner: "helm"}
	if _, err := new(Client).ApplyTiming(t.Context(), c, &lb.Timing{}); !errors.Is(err, ErrConflict) {
		t.Errorf("with another owner: %v, want a conflict", err)
	}
	c.Spec = nil
	if _, err := new(Client).ApplyTiming(t.Context(), c, nil); !errors.Is(err, errNoMonitorBlock) {
		t.Errorf("with no block: %v", err)
	}
}
