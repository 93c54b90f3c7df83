//go:build e2e

package controller_test

import (
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// during returns the requests that clients made during a step.
func (w *workload) during(step func()) traffic.Timeline {
	return traffic.During(w.t.Context(), traffic.Options{Address: w.site.address(), Rate: 5}, step)
}

// expectNoFailures checks that no client's request fails during a step.
func (w *workload) expectNoFailures(what string, step func()) {
	w.t.Helper()
	all := w.during(step)
	failed := all.Failures()
	w.t.Logf("%s: %d of %d requests failed", what, len(failed), len(all))
	if len(all) == 0 || len(failed) > 0 {
		w.t.Errorf("%s: these requests failed: %v", what, failed)
	}
}

// expectNoWrites checks that lbhealth asks Octavia for no change during a step.
func (w *workload) expectNoWrites(what string, step func()) {
	w.t.Helper()
	before := len(w.tap.Writes())
	step()
	if writes := w.tap.Writes()[before:]; len(writes) > 0 {
		w.t.Errorf("%s: lbhealth wrote %q", what, writes)
	}
}
