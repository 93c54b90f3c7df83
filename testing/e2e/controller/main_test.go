//go:build e2e

// Package controller_test runs the lbhealth binary, with the rights of the shipped
// ServiceAccount, against a real kube-apiserver and the lab's real Octavia. CAPO
// is a stand-in (testing/fakecapo), and so are the workload clusters' API
// servers (testing/member). Nothing plays Cluster API: the tests set its objects.
// A test whose placement is simulated uses testing/simcloud in place of the lab,
// unless -lab-only is given.
package controller_test

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// patience bounds every wait for something that should happen. It allows for a
// lab that other tests keep busy.
const patience = 4 * time.Minute

var generations = []kube.Generation{kube.CAPO012, kube.CAPO014, kube.CAPO015}

// shared holds a management cluster for each generation, started on first use.
// Tests keep apart by namespace.
var shared = map[kube.Generation]func() (*kube.Management, error){}

func TestMain(m *testing.M) {
	var started sync.Map
	for _, g := range generations {
		shared[g] = sync.OnceValues(func() (*kube.Management, error) {
			management, err := startManagement(g)
			if management != nil {
				started.Store(g, management)
			}
			return management, err
		})
	}
	defer started.Range(func(_, management any) bool {
		management.(*kube.Management).Stop()
		return true
	})
	m.Run()
}

// startManagement also installs the shipped manifest. Its pods never run, as there is no kubelet.
func startManagement(g kube.Generation) (*kube.Management, error) {
	m, err := kube.Start(context.Background(), g)
	if err != nil {
		return nil, err
	}
	if err := install(context.Background(), m); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func install(ctx context.Context, m *kube.Management) error {
	manifest, err := os.ReadFile("../../../deploy/install.yaml")
	if err != nil {
		return err
	}
	return m.Apply(ctx, manifest)
}

func management(t *testing.T, g kube.Generation) *kube.Management {
	t.Helper()
	m, err := shared[g]()
	must(t, err)
	return m
}

// privateManagement is for a test that changes the CRDs.
func privateManagement(t *testing.T, g kube.Generation) *kube.Management {
	t.Helper()
	m, err := startManagement(g)
	must(t, err)
	t.Cleanup(m.Stop)
	return m
}

func serviceAccountKubeconfig(t *testing.T, m *kube.Management) string {
	t.Helper()
	path, err := m.Kubeconfig(t.Context(), "lbhealth-system", "lbhealth")
	must(t, err)
	return path
}

func forEachGeneration(t *testing.T, test func(*testing.T, kube.Generation)) {
	t.Parallel()
	for _, g := range generations {
		t.Run(g.String(), func(t *testing.T) {
			t.Parallel()
			test(t, g)
		})
	}
}

// uniqueName keeps load balancers apart, in a lab that may outlive the run.
func uniqueName() string { return "e2e-" + strings.ToLower(rand.Text()[:8]) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until check holds. check also describes what it saw, for the failure.
func eventually(t *testing.T, what string, check func() (seen any, ok bool)) {
	t.Helper()
	var seen any
	// Not the test's context, which has ended when its clean-ups run.
	err := wait.Pace{Pause: 100 * time.Millisecond, SlowingTo: 2 * time.Second, Limit: patience}.Until(context.Background(), what, func() (ok bool, _ error) {
		seen, ok = check()
		return ok, nil
	})
	if err != nil {
		t.Fatalf("%v; last saw %+v", err, seen)
	}
}
