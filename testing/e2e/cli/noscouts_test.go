//go:build e2e

package cli

import (
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// In these tests the probe is wrong for the servers, so a trial without scouts would empty the pool.

// expectNoTrial runs apply, which must leave the monitor as it is.
func (s *site) expectNoTrial(why string) {
	s.t.Helper()
	original := s.expectMonitor(capoDefault)
	s.expectNoFailures("apply", func() { expectText(s.t, s.apply(0, "Fallback NoScouts"), why) })
	if writes := s.tap.Writes(); s.expectMonitor(capoDefault).ID != original.ID || slices.Contains(writes, deleteMonitor) {
		s.t.Errorf("the monitor was replaced: %q", writes)
	}
	s.expectNoWrites("the next apply", func() { s.apply(0, "Fallback NoScouts") })
}

func TestNoQuotaForEveryScoutMeansNoTrial(t *testing.T) {
	t.Parallel()
	project := lab.MustOpen(t).MustProject(t)
	s := newSite(t, project.Lab, lab.Spec{}, member.Incompatible)
	must(t, project.SetMemberQuota(t.Context(), 2*len(s.servers)-1))

	s.expectNoTrial("raise the quota")
	if writes := s.tap.Writes(); slices.Contains(writes, addScouts) {
		t.Errorf("a scout was sent: %q", writes)
	}
}

// The old image is a stand-in. The API is new, as it is in a cloud that was upgraded without failovers.
func TestAnAmphoraTooOldForScoutsGetsNoTrial(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Incompatible)
	must(t, s.ImitateOldImage())

	s.expectNoTrial("failover to a newer image")
}
