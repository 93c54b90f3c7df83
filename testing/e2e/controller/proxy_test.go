//go:build e2e

package controller_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/kube"
)

// HAProxy closes every connection when its pool is empty. So does a proxy that has no route for us.
func TestAProxyThatClosesOurConnectionsCausesNoFailOpen(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{}, placement{tuned: true})
	proxy, id := w.putBehindProxy(), w.monitor().ID
	c := w.runWatching("--endpoint-probe-interval=1s")
	c.await("lbhealth_endpoint_state", `state="up"`)

	w.expectNoFailures("while the proxy refuses lbhealth", func() {
		proxy.refusing.Store(true)
		proxy.resetAll()
		c.await("lbhealth_endpoint_state", `state="failing"`)
		time.Sleep(20 * time.Second) // an empty pool is opened in half that
	})
	t.Logf("the proxy closed %d connections", proxy.refused.Load())
	w.expectSameMonitor(id, defaultCodes)
	w.expectMonitor(tunedMonitor)
}
