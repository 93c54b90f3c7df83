//go:build e2e

package controller_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
)

const (
	wideCodes  = "200-599"
	widenedTag = "lbhealth/v1/widened"
)

// awaitCodes waits for the monitor to expect these codes, and checks that it has the tag only while they are wide.
func (w *workload) awaitCodes(id, codes string) {
	w.t.Helper()
	eventually(w.t, "the monitor to expect "+codes, func() (any, bool) {
		got := w.monitor()
		return got, got == nil || got.ID != id || got.ExpectedCodes == codes && got.Provisioning == "ACTIVE"
	})
	w.expectSameMonitor(id, codes)
	tags := w.monitor().Tags
	if tagged := slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, widenedTag) }); tagged != (codes == wideCodes) {
		w.t.Errorf("the monitor expects %s, and has the tags %q", codes, tags)
	}
}

func TestAWidenedProbeIsUnderstoodByTheNextProcess(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO015), kube.ClusterSpec{}, placement{})
	// These timings give a crowded lab the time to widen. testing/e2e/monitoring has the race with the default ones.
	config := configMap(t, "defaults: {timings: {delay: 5, timeout: 4, maxRetries: 2, maxRetriesDown: 8}}").path
	c := w.runWatching("--config", config)
	id := w.monitor().ID

	w.expectNoFailures("a shared fault that outlasts the controller", func() {
		must(t, w.servers.Set(member.LostKMS))
		w.awaitCodes(id, wideCodes)
		c.Kill()
		must(t, w.servers.Set(member.Ready))
		c = w.runWatching("--config", config)
		w.awaitCodes(id, defaultCodes)
	})

	w.expectNoFailures("another, and a restore while it lasts", func() {
		must(t, w.servers.Set(member.LostKMS))
		w.awaitCodes(id, wideCodes)
		c.Stop()
		w.expectSameMonitor(id, wideCodes)
		w.command("restore").MustRun(t, 0)
	})
	w.expectRestored()
	if tags := w.monitor().Tags; len(tags) > 0 {
		t.Errorf("the monitor still has the tags %q", tags)
	}
}
