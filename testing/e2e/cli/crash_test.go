//go:build e2e

package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

const (
	tagPool       = "PUT pools"
	updateMonitor = "PUT healthmonitors"
	deleteMonitor = "DELETE healthmonitors"
	createHTTPS   = "POST healthmonitors HTTPS"
	createTCP     = "POST healthmonitors TCP"
)

// The writes of apply on CAPO's default: the original is recorded, the timings
// are corrected, and the HTTPS probe goes on a trial that ends in one of two ways.
var (
	retiming = []string{tagPool, updateMonitor}
	trial    = slices.Concat(retiming, []string{tagPool, deleteMonitor, createHTTPS})
	swap     = slices.Concat(trial, []string{tagPool})
	rollback = slices.Concat(trial, []string{tagPool, deleteMonitor, createTCP})
)

// killAfter runs apply, and kills it once Octavia has accepted these writes and
// before it has heard of the last. Octavia cannot tell that from a kill just before the next.
func (s *site) killAfter(writes []string) {
	s.t.Helper()
	reached := s.proxy.stopAfter(writes)
	process := s.command("apply").MustStart(s.t)
	select {
	case <-reached:
		process.Kill()
	case <-process.Done():
		s.t.Fatalf("apply ended after %q, short of %q", s.proxy.writes(), writes)
	}
}

func TestKilledDuringASwap(t *testing.T) {
	t.Parallel()
	l := lab.MustOpen(t)
	for n := len(retiming) + 1; n <= len(swap); n++ {
		t.Run(fmt.Sprint(n, " ", swap[n-1]), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, l, lab.Spec{}, member.Ready)
			s.expectNoFailures("the crash and the next apply", func() {
				// The writes that open no gap share a load balancer, to spare the lab.
				if n == len(retiming)+1 {
					for i := range n {
						s.killAfter(swap[i : i+1])
					}
				} else {
					s.killAfter(swap[:n])
				}
				s.apply(0, "Tuned InSync")
			})
			s.expectMonitor(tunedHTTPS)
			s.expectServing()
			s.expectRestore()
		})
	}
}

func TestKilledDuringARollback(t *testing.T) {
	t.Parallel()
	l := lab.MustOpen(t)
	for n := len(trial); n <= len(rollback); n++ {
		t.Run(fmt.Sprint(n, " ", rollback[n-1]), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, l, lab.Spec{}, member.Incompatible)
			s.killAfter(rollback[:n])
			before := len(s.proxy.writes())
			if n == len(trial) {
				// A run that finds the pool empty already starts by disabling the monitor.
				must(t, s.WaitForMembers(t.Context(), 3, "ERROR"))
				s.killAfter([]string{updateMonitor})
			}

			s.apply(2, "Fallback TrialFailed")
			if writes := s.proxy.writes()[before:]; slices.Contains(writes, createHTTPS) {
				t.Errorf("the next apply repeated the outage: %q", writes)
			}
			s.expectMonitor(tunedTCP)
			s.expectServing()
			s.expectRestore()
		})
	}
}
