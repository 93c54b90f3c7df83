//go:build e2e

package controller_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

func TestAnObservedProbeIsAProblem(t *testing.T) {
	t.Parallel()
	const warning = "the mode is observe, so nothing fails open"
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
	observing := configMap(t, "defaults: {mode: observe}").path
	w.command("apply").MustRun(t, 0)
	w.awaitMembersOnline()
	w.expectOutput(2, warning, "check", "--strict", "--config", observing)

	c := w.runElected("--config", observing)
	w.awaitObject("conditions", `"status":"True","type":"ProbeUnguarded"`)
	c.await("lbhealth_probe_unguarded")
	w.expectOutput(0, warning, "check")
	w.expectOutput(2, warning, "check", "--strict")
	w.expectOutput(2, warning, "check", "--strict", "--live") // it is the controller's mode that counts
	w.expectOutput(0, "Source: the controller", "check", "--strict", "--ignore=Guarded")
	w.expectOutput(0, warning, "status", "--problems")

	w.annotate(kube.CAPICluster, "lbhealth/mode", "enforce")
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.awaitObject("conditions", `"status":"False","type":"ProbeUnguarded"`)
	w.expectOutput(0, "a controller holds the lease", "check", "--strict")
	scraped, err := binary.Scrape(t.Context(), c.metrics)
	must(t, err)
	if series := seriesOf(scraped, "lbhealth_probe_unguarded"); len(series) > 0 {
		t.Errorf("still exported: %q", series)
	}
}
