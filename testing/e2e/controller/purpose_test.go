//go:build e2e

package controller_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// Everything else has stand-ins for API servers, which could not show this.
func TestARealAPIServerIsNotTakenForAWebSite(t *testing.T) {
	t.Parallel()
	hardened, err := kube.Start(t.Context(), kube.Generation{}, "--anonymous-auth=false")
	must(t, err)
	defer hardened.Stop()
	for want, m := range map[int]*kube.Management{200: management(t, kube.CAPO014), 401: hardened} {
		eventually(t, "an API server's answer", func() (any, bool) {
			answer := probe.Sample(t.Context(), m.Server.Address, "/readyz", 1)[0]
			return answer, answer.Status == want && !answer.NotKubernetes
		})
	}
}
