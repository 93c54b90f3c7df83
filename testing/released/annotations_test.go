package released

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// rejectedAtFirstRetry is what the release wrote when a trial failed while lbhealth/retry was "first".
const rejectedAtFirstRetry = "lbhealth/v1/rejected?codes=200&failures=1&interruptions=0&path=/readyz&reason=TrialFailed&retry=a7937b64&type=HTTPS&until=29990304T120000Z"

func TestAnnotations(t *testing.T) {
	w := newWorld(t, simcloud.Options{})
	ready := w.apiServer(member.Ready)
	// With the settings spelt out, a new default does not show here.
	config := w.file(`
defaults:
  expectedCodes: "200"
  timings: {delay: 10, timeout: 5, maxRetries: 5, maxRetriesDown: 3}
profiles:
  plain: {probe: tcp}`)
	var facts []string
	note := func(name string, o objects) {
		r := lbhealth(t.Context(), "status", w.kubeconfig(o), "--config", config, "--cloud-qps=10000", "-o=json").results(t)[0]
		fact := fmt.Sprintf("%s: %s, endpoint %s", name, r.standing(), r.Endpoint.State)
		for _, key := range slices.Sorted(maps.Keys(r.Origins)) {
			if strings.HasPrefix(r.Origins[key], "annotation") {
				fact += fmt.Sprintf(", %s from %s", key, r.Origins[key])
			}
		}
		facts = append(facts, fact)
	}

	plain := w.loadBalancer(simcloud.Spec{}, ready)
	note("none", objects{LoadBalancer: plain})
	for _, annotation := range []string{
		"lbhealth/mode: enforce", "lbhealth/mode: observe", "lbhealth/mode: disabled", "lbhealth/mode: wrong",
		"lbhealth/probe: auto", "lbhealth/probe: https", "lbhealth/probe: tcp",
		"lbhealth/profile: plain", "lbhealth/profile: fast", "lbhealth/profile: missing", "lbhealth/unknown: x",
	} {
		note(annotation+" on the Cluster", objects{LoadBalancer: plain, ClusterAnnotations: annotation})
		note(annotation+" on the OpenStackCluster", objects{LoadBalancer: plain, OpenStackClusterAnnotations: annotation})
	}
	note("lbhealth/mode: disabled on the Cluster, and observe on the OpenStackCluster",
		objects{LoadBalancer: plain, ClusterAnnotations: "lbhealth/mode: disabled", OpenStackClusterAnnotations: "lbhealth/mode: observe"})

	silent := w.loadBalancer(simcloud.Spec{}, w.apiServer(member.Stopped))
	note("none, with a silent endpoint", objects{LoadBalancer: silent})
	note("lbhealth/endpoint: HOST:PORT, with a silent endpoint",
		objects{LoadBalancer: silent, ClusterAnnotations: fmt.Sprintf("lbhealth/endpoint: %q", ready)})

	rejected := w.loadBalancer(simcloud.Spec{}, ready)
	rejected.Edit(func(s *simcloud.State) { s.Pool().Tags = []string{rejectedAtFirstRetry} })
	note("lbhealth/retry: as when the trial failed", objects{LoadBalancer: rejected, ClusterAnnotations: "lbhealth/retry: first"})
	note("lbhealth/retry: new since the trial failed", objects{LoadBalancer: rejected, ClusterAnnotations: "lbhealth/retry: second"})

	compareWithGolden(t, "annotations", facts)
}
