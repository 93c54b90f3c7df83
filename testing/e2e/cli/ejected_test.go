//go:build e2e

package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// A new monitor starts every member at full health, so a swap could send clients to one that is dead.
func TestASwapSendsNoClientToAnEjectedMember(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	lab.MustVanish(t, s.servers[0].Address)
	untilEjected := s.during(func() { must(t, s.WaitForMembers(t.Context(), 1, "ERROR")) })
	if len(untilEjected.Slower(lab.ConnectTimeout)) == 0 {
		t.Fatal("no request waited for the vanished host, so waiting is no sign of a connection to it")
	}

	expectNoneSentThere := func(what string, step func()) {
		t.Helper()
		all := s.during(func() {
			step()
			time.Sleep(2 * time.Second) // for clients to meet what the last write left
		})
		failed, waited := all.Failures(), all.Slower(lab.ConnectTimeout)
		t.Logf("%s: of %d requests, %d failed and %d waited", what, len(all), len(failed), len(waited))
		if len(failed)+len(waited) > 0 {
			t.Errorf("%s: these requests failed: %v; and these waited for the vanished host: %v", what, failed, waited)
		}
		members, err := s.lab.API.Members(t.Context(), s.PoolID)
		must(t, err)
		if slices.ContainsFunc(members, func(m cloudapi.Member) bool { return m.Backup || !slices.Equal(m.Tags, []string{poolTag}) }) {
			t.Errorf("%s left a member changed: %+v", what, members)
		}
	}
	expectNoneSentThere("apply", func() { s.apply(0, "Tuned InSync") })
	s.expectMonitor(tunedHTTPS)
	expectNoneSentThere("restore", s.expectRestore)
}
