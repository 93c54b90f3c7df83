//go:build e2e

package monitoring_test

import (
	"math"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// CAPO's own monitor leaves the sick servers in rotation, and our requests are at their default pace.
func TestAvailabilityIsWhatAClientGets(t *testing.T) {
	t.Parallel()
	for name, sick := range map[string]int{"one server of three": 1, "all": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const rate, lasts = 10, time.Minute
			g := guard(t, nil, "defaults: {mode: observe}", "--endpoint-probe-interval", "10s")
			g.await(3, "watched_members")
			client, began := traffic.Start(t.Context(), traffic.Options{Address: g.Address(), Rate: rate}), time.Now()
			defer client.Stop()
			time.Sleep(5 * time.Second)
			g.must(g.members[:sick].Set(member.NotReady))
			time.Sleep(lasts)
			g.must(g.members.Set(member.Ready))
			g.await(time.Since(began).Seconds()+10, "endpoint_observed_seconds_total")

			truth, measured := float64(len(client.Stop().Failures()))/rate, g.scrape().Sum("lbhealth_endpoint_failed_seconds_total")
			t.Logf("the client lost %.1f s, and lbhealth counted %.1f s", truth, measured)
			if truth == 0 || math.Abs(measured-truth) > truth/10 {
				t.Error("that is more than 10% apart")
			}
		})
	}
}
