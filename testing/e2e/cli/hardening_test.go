//go:build e2e

package cli

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// No controller runs in these tests, so nothing would rescue a pool that the probe empties.

// hardenUnderTraffic turns anonymous access off on every server, and waits for longer than an ejection would take.
func (s *site) hardenUnderTraffic() {
	s.t.Helper()
	s.expectNoFailures("turning anonymous access off", func() {
		must(s.t, s.servers.Set(member.Unauthorized))
		time.Sleep(20 * time.Second)
	})
	s.expectServing()
}

func TestHardeningAfterApplyCostsNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	s.apply(0, "Tuned InSync")
	tuned := s.expectMonitor(tunedHTTPS)

	s.hardenUnderTraffic()

	s.expectNoFailures("the next apply", func() { s.apply(0, "Tuned InSync") })
	if s.expectMonitor(hardenedHTTPS).ID != tuned.ID {
		t.Errorf("the monitor was replaced: %q", s.tap.Writes())
	}
}

func TestAPoolOfTheLastReleaseIsUpdatedInPlace(t *testing.T) {
	t.Parallel()
	// This is what that release leaves: see pkg/plan/testdata/released.
	probe := cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "expected_codes": "200", "delay": 5, "timeout": 4, "max_retries": 2, "max_retries_down": 2}
	s := newSite(t, lab.MustOpen(t), lab.Spec{Monitor: probe}, member.Ready)
	tags := cloudapi.Object{"tags": []string{poolTag, "lbhealth/v1/original?timing=10/5/3/5&type=TCP"}}
	must(t, s.lab.API.Change(t.Context(), s.ID, http.MethodPut, "pools/"+s.PoolID, cloudapi.Object{"pool": tags}, nil))
	before := s.expectMonitor(tunedHTTPS)

	s.expectNoFailures("apply", func() { s.apply(0, "Tuned InSync") })
	if after := s.expectMonitor(tunedHTTPS); after.ID != before.ID || after.ExpectedCodes != "200,401" {
		t.Errorf("the monitor is %s and expects %s, want %s and 200,401", after.ID, after.ExpectedCodes, before.ID)
	}
	if accepted := s.accepted(); !slices.Equal(accepted, []string{updateMonitor}) {
		t.Errorf("wrote %q, want one update of the monitor", accepted)
	}

	s.hardenUnderTraffic()
}

func TestAHardenedClusterGetsAProbeThatSeesAFrozenServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Unauthorized)
	s.expectNoFailures("apply", func() { s.apply(0, "Tuned InSync") })
	s.expectMonitor(hardenedHTTPS)
	expectText(t, s.run(0, "status").Stdout, "readiness unseen")

	must(t, s.servers[0].Set(member.Frozen))
	must(t, s.WaitForMembers(t.Context(), 1, "ERROR"))
	s.expectNoFailures("after the ejection", func() { time.Sleep(3 * time.Second) })
}
