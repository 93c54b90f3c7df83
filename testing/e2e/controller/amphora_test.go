//go:build e2e

package controller_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// A write to a dead amphora blocks its failover. The lab has no failover, so these are
// stand-ins for what lbhealth would see of one. New timings play the write that can wait.
func TestNoOptionalWriteWhileAnAmphoraMayBeDead(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Machines: threeMachines}, placement{tuned: true})
	proxy, config := w.putBehindProxy(), configMap(t, builtInConfig)
	c := w.runWatching("--config", config.path)
	expectHeldBack := func(what, newConfig, why string) {
		t.Helper()
		w.expectNoWrites(what, func() {
			time.Sleep(3 * time.Second) // for the watch to notice
			config.update(newConfig)
			c.awaitState(w, lb.Progressing, lb.Changing)
			w.awaitObject("message", why)
			time.Sleep(15 * time.Second)
		})
	}

	// A standby that takes over the address resets the connections that it does not know, and serves new ones.
	proxy.resetAll()
	w.expectNoFailures("after the reset", func() { expectHeldBack("after the reset", slowerConfig, "every connection") })
	w.awaitMonitor("HTTPS /readyz " + slower.String())
	c.awaitState(w, lb.Tuned, lb.InSync)

	// With no standby, the address goes silent.
	lab.MustVanish(t, w.site.address())
	expectHeldBack("while nothing answers", builtInConfig, "no API server answers")
}
