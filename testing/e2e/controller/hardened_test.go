//go:build e2e

package controller_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
)

func TestHardenedServersAreSoundButNeverReady(t *testing.T) {
	t.Parallel()
	for name, toldApart := range map[string]bool{"the watch tells them apart": true, "they share a certificate": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
			if !toldApart {
				w.servers.ShareCertificate()
			}
			for _, server := range w.servers {
				must(t, server.Set(member.Unauthorized))
			}
			c := w.runElected()
			c.awaitState(w, lb.Tuned, lb.InSync)
			w.awaitObject("reason", "InSync")
			w.awaitObject("conditions", `"status":"True","type":"Ready"`, `"reason":"ReadinessUnseen","status":"Unknown","type":"MembersReady"`)
			if row := w.kubectlGet(); !strings.Contains(row, "PROBE=HTTPS") || !strings.Contains(row, "API=up READY=0/2 (2 unseen)") {
				t.Errorf("kubectl shows %s", row)
			}

			for _, source := range []string{"--live=false", "--live"} {
				expectOutput(t, w.command("check", source), 0, "60 got HTTP 401, so readiness is unseen", "as the servers refuse anonymous requests")
				w.expectOutput(2, "readiness is unseen", "check", source, "--strict")
				expectOutput(t, w.command("status", source, "demo"), 0, "(dead or frozen servers only)", "Tuned (InSync), readiness unseen")
				expectOutput(t, w.command("status", source, "-o", "json", "--probe-endpoint=false"), 0, `"readinessUnseen": true`, `"etcd_lost"`)
				w.expectOutput(0, "No problems", "status", source, "--problems")
			}

			c.expectReadinessUnseen()

			// Neither a bad setting nor a silent cloud opens the servers.
			w.annotate(kube.CAPICluster, "lbhealth/probe", "tpc")
			c.awaitState(w, lb.Blocked, lb.InvalidConfig)
			c.expectReadinessUnseen()
			w.tap.Close()
			w.annotate(kube.CAPICluster, "lbhealth/probe", nil)
			c.awaitState(w, lb.Unknown, lb.CloudUnreachable)
			if toldApart {
				c.expectReadinessUnseen()
			}
			c.expectNoReadiness() // without the watch, Octavia's last word no longer even shows that a server runs
		})
	}
}

func (c *controller) expectReadinessUnseen() {
	c.t.Helper()
	c.await("lbhealth_member_readiness_unseen", label("machine", "demo-m1-machine"))
	c.expectNoReadiness()
}

func (c *controller) expectNoReadiness() {
	c.t.Helper()
	scraped, err := binary.Scrape(c.t.Context(), c.metrics)
	must(c.t, err)
	if ready := seriesOf(scraped, "lbhealth_member_ready{"); len(ready) > 0 {
		c.t.Errorf("readiness is exported: %q", ready)
	}
	for fault, seen := range map[string]bool{"unready": false, "etcd_lost": false, "frozen": true} {
		if got := scraped.Sum("lbhealth_predicted_detection_seconds", label("fault", fault)); math.IsInf(got, 1) == seen {
			c.t.Errorf("the predicted detection of %s is %g", fault, got)
		}
	}
}
