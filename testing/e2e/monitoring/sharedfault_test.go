//go:build e2e

package monitoring_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// The write has to reach HAProxy before the monitor's second check, 5 to 10 s after the fault.
// A crowded Octavia takes seconds for each request, so the Makefile runs this test while the lab is quiet.
func TestASharedFaultBesideADeadMemberCostsNoRequest(t *testing.T) {
	t.Parallel()
	tuned := cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "expected_codes": "200,401", "delay": 5, "timeout": 4, "max_retries": 2, "max_retries_down": 2}
	g := guard(t, tuned, "version: 1")
	g.await(3, "watched_members")
	before, err := g.Monitor(t.Context())
	g.must(err)
	lab.MustVanish(t, g.members[0].Address)
	g.must(g.WaitForMembers(t.Context(), 1, "ERROR"))
	alive := g.members[1:]

	clients := traffic.Start(t.Context(), traffic.Options{Address: g.Address()})
	defer clients.Stop()
	g.must(alive.Set(member.LostKMS))
	g.await(1, "cluster_state", `state="Fallback"`, `reason="ProbeWidened"`)
	time.Sleep(15 * time.Second) // longer than an ejection takes
	g.must(alive.Set(member.Ready))
	g.await(1, "cluster_state", `state="Tuned"`, `reason="InSync"`)
	g.must(cloudapi.Poll(t.Context(), "the last change to end", func() (bool, error) {
		m, err := g.Monitor(t.Context())
		return m != nil && m.Provisioning == "ACTIVE", err
	}))

	all := clients.Stop()
	failed, waited := all.Failures(), all.Slower(lab.ConnectTimeout)
	t.Logf("of %d requests, %d failed and %d waited", len(all), len(failed), len(waited))
	if len(failed)+len(waited) > 0 {
		t.Errorf("these requests failed: %v; and these waited for the dead member: %v", failed, waited)
	}
	after, err := g.Monitor(t.Context())
	g.must(err)
	if after.ID != before.ID || after.ExpectedCodes != before.ExpectedCodes || !slices.Equal(after.Tags, before.Tags) {
		t.Errorf("the monitor is %+v, want it as it was: %+v", *after, *before)
	}
}
