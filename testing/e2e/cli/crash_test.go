//go:build e2e

package cli

import (
	"slices"
	"sync"
	"testing"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/tap"
)

const (
	tagPool       = "PUT pools/ID"
	updateMonitor = "PUT healthmonitors/ID"
	deleteMonitor = "DELETE healthmonitors/ID"
	createHTTPS   = "POST healthmonitors HTTPS"
	createTCP     = "POST healthmonitors"
	addScouts     = "PUT pools/ID/members"
	updateMember  = "PUT pools/ID/members/ID"
	removeScout   = "DELETE pools/ID/members/ID"
)

// The writes of apply on CAPO's default. The HTTPS probe goes on a trial that ends in one of two ways.
var (
	// firstScout shows that the amphora reports on scouts.
	firstScout = []string{addScouts, removeScout}
	trial      = slices.Concat(firstScout, []string{tagPool, deleteMonitor, createHTTPS, addScouts})
	tidying    = []string{removeScout, removeScout, removeScout}
	swap       = slices.Concat(trial, []string{tagPool, updateMonitor}, tidying)
	rollback   = slices.Concat(trial, []string{updateMonitor, tagPool, deleteMonitor, createTCP}, tidying, []string{tagPool})
)

// killAfter runs apply, and kills it once Octavia has accepted these writes and
// before it has heard of the last. Octavia cannot tell that from a kill just before the next.
func (s *site) killAfter(writes ...string) {
	s.t.Helper()
	var mu sync.Mutex
	awaited, reached := writes, make(chan struct{})
	s.tap.After(func(r tap.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if len(awaited) == 0 || r.Route != awaited[0] || !r.Accepted() {
			return true
		}
		if awaited = awaited[1:]; len(awaited) == 0 {
			close(reached)
		}
		return len(awaited) > 0
	})
	process := s.command("apply").MustStart(s.t)
	select {
	case <-reached:
		process.Kill()
	case <-process.Done():
		s.t.Fatalf("apply ended after %q, short of %q", s.tap.Writes(), writes)
	}
}

// crashes are the runs that are killed on one load balancer, one after the other, each after its writes.
type crashes [][]string

// Between them, the cases kill a run after each write of a swap. They share load balancers, to spare the lab.
func TestKilledDuringASwap(t *testing.T) {
	t.Parallel()
	l := lab.MustOpen(t)
	for name, runs := range map[string]crashes{
		"before the probe is in place": {{addScouts}, {removeScout}, {tagPool}, {deleteMonitor}},
		"before the scouts are":        {{createHTTPS}},
		"before their verdict":         {{createHTTPS, addScouts}},
		"after it":                     {{createHTTPS, addScouts, tagPool}, {updateMonitor}, {removeScout}, {removeScout}, {removeScout}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, l, lab.Spec{}, member.Ready)
			s.expectNoFailures("the crashes and the next apply", func() {
				for _, writes := range runs {
					s.killAfter(writes...)
				}
				s.apply(0, "Tuned InSync")
			})
			s.expectMonitor(tunedHTTPS)
			s.expectServing()
		})
	}
}

func TestKilledDuringARollback(t *testing.T) {
	t.Parallel()
	l := lab.MustOpen(t)
	t.Run("after each write", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, l, lab.Spec{}, member.Incompatible)
		s.expectNoFailures("the crashes and the next apply", func() {
			s.killAfter(rollback[:len(trial)+1]...)
			for _, write := range rollback[len(trial)+1:] {
				s.killAfter(write)
			}
			s.apply(2, "Fallback TrialFailed")
		})
		if accepted := s.accepted(); !slices.Equal(accepted, rollback) {
			t.Errorf("wrote %q, want %q", accepted, rollback)
		}
		s.expectMonitor(capoDefault)
		s.expectServing()
		s.expectRestore()
	})
	t.Run("before the verdict, and then restored", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, l, lab.Spec{}, member.Incompatible)
		s.expectNoFailures("the crash and the restore", func() {
			s.killAfter(trial...)
			s.expectRestore()
		})
	})
}
