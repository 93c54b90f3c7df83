//go:build e2e

package controller_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// These tests hold pkg/capo to what only a real API server decides: server-side
// apply, selectors, RBAC and watches. They need no cloud.

var (
	tuned   = lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}
	foreign = lb.Timing{Delay: 7, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 3}
	// fast is the profile of that name.
	fast = lb.Timing{Delay: 2, Timeout: 2, MaxRetries: 2, MaxRetriesDown: 3}
)

func newClient(t *testing.T, m *kube.Management) *capo.Client {
	t.Helper()
	cfg, err := clientcmd.BuildConfigFromFlags("", serviceAccountKubeconfig(t, m))
	must(t, err)
	client, err := capo.NewClient(cfg, nil)
	must(t, err)
	return client
}

func createCluster(t *testing.T, m *kube.Management, spec kube.ClusterSpec) *kube.Cluster {
	t.Helper()
	c, err := m.CreateCluster(t.Context(), spec)
	must(t, err)
	return c
}

func onlyCluster(t *testing.T, client *capo.Client, f capo.Filter) capo.Cluster {
	t.Helper()
	found, err := client.List(t.Context(), f)
	must(t, err)
	if len(found) != 1 {
		t.Fatalf("List(%+v) = %+v, want one cluster", f, found)
	}
	return found[0]
}

func TestClientListsAndFilters(t *testing.T) {
	forEachGeneration(t, func(t *testing.T, g kube.Generation) {
		m, ns := management(t, g), uniqueName()
		createCluster(t, m, kube.ClusterSpec{
			Namespace: ns, Name: "one", CloudName: "lab", LoadBalancerID: "id-1", Host: "127.0.0.9", Port: 7443,
			Labels: map[string]string{"shard": "a"}, Annotations: map[string]string{"lbhealth/probe": "tcp"},
			Machines: []string{"m0"}, APIServerArgs: map[string]string{"shutdown-delay-duration": "15s"},
		})
		two := createCluster(t, m, kube.ClusterSpec{
			Namespace: ns, Name: "two", CloudName: "lab", Labels: map[string]string{"cluster.x-k8s.io/watch-filter": "blue"},
		})
		must(t, two.Set(t.Context(), kube.CAPICluster, "gold", "metadata", "labels", "tier"))
		client := newClient(t, m)

		got := onlyCluster(t, client, capo.Filter{Namespace: ns, Name: "one"})
		want := capo.Cluster{
			Namespace: ns, Name: "one", Owner: got.Owner, Object: got.Object, LoadBalancerID: "id-1", Port: 7443, Endpoint: "127.0.0.9:7443",
			Annotations: map[string]string{"lbhealth/probe": "tcp"},
			Identity:    capo.Identity{Namespace: ns, Type: "Secret", Name: "one-cloud", CloudName: "lab"},
			Cluster: lb.Cluster{
				ShutdownDelay: new(15 * time.Second),
				Setup:         lb.Setup{AnonymousOn: true, Agent: got.Setup.Agent, Pings: got.Setup.Pings}, // doctor's tests check those two
				FloatingIPs:   []string{"127.0.0.9"},
				Machines:      []lb.Machine{{Name: "one-m0-machine", InfraName: "m0", Ready: true}},
			},
		}
		if g.HasMonitor() {
			want.Spec = &lb.Spec{Timing: lb.CAPODefault().Timing}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("List (-want +got):\n%s", diff)
		}
		if !strings.HasSuffix(got.Object.APIVersion, "/"+g.Version()) {
			t.Errorf("read as %s, want the storage version %s", got.Object.APIVersion, g.Version())
		}
		again, err := client.Get(t.Context(), got)
		must(t, err)
		if diff := cmp.Diff(got, again); diff != "" {
			t.Errorf("Get differs from List (-list +get):\n%s", diff)
		}
		for f, name := range map[capo.Filter]string{
			{Namespace: ns, Selector: "shard in (a)"}:                 "one",
			{Namespace: ns, ClusterSelector: "tier=gold"}:             "two",
			{Namespace: ns, WatchFilter: "blue"}:                      "two",
			{Namespace: ns, WatchFilter: "blue", Selector: "!absent"}: "two",
		} {
			if got := onlyCluster(t, client, f); got.Name != name {
				t.Errorf("List(%+v) found %s, want %s", f, got.Name, name)
			}
		}
	})
}

func TestClientAppliesAndReleasesTimings(t *testing.T) {
	forEachGeneration(t, func(t *testing.T, g kube.Generation) {
		ctx, m, ns := t.Context(), management(t, g), uniqueName()
		objects := createCluster(t, m, kube.ClusterSpec{Namespace: ns, Name: "one", CloudName: "lab"})
		client := newClient(t, m)
		original := onlyCluster(t, client, capo.Filter{Namespace: ns})
		before, err := objects.Get(ctx, kube.OpenStackCluster)
		must(t, err)

		applied, err := client.ApplyTiming(ctx, original, &tuned)
		if !g.HasMonitor() {
			if err == nil {
				t.Error("applied timings to a CRD that has no monitor block")
			}
			return
		}
		must(t, err)
		if want := (lb.Spec{Timing: tuned, Ours: true}); *applied.Spec != want {
			t.Errorf("after apply, spec = %+v, want %+v", *applied.Spec, want)
		}
		if _, err := client.ApplyTiming(ctx, original, &foreign); !errors.Is(err, capo.ErrConflict) {
			t.Errorf("apply to a stale revision: %v, want a conflict", err)
		}

		released, err := client.ApplyTiming(ctx, applied, nil)
		must(t, err)
		after, err := objects.Get(ctx, kube.OpenStackCluster)
		must(t, err)
		if diff := cmp.Diff(before.Object["spec"], after.Object["spec"]); diff != "" || *released.Spec != *original.Spec {
			t.Errorf("release left %+v and this spec (-before +after):\n%s", *released.Spec, diff)
		}

		must(t, objects.ApplyTiming(ctx, "flux", foreign))
		owned, err := client.Get(ctx, released)
		must(t, err)
		if want := (lb.Spec{Timing: foreign, Owner: "flux"}); *owned.Spec != want {
			t.Errorf("spec = %+v, want %+v", *owned.Spec, want)
		}
		// Even a caller that has overlooked the owner cannot take the fields.
		owned.Spec = &lb.Spec{}
		if _, err := client.ApplyTiming(ctx, owned, &tuned); !errors.Is(err, capo.ErrConflict) {
			t.Errorf("apply over another manager: %v, want a conflict", err)
		}

		must(t, objects.Resource(kube.OpenStackCluster).Delete(ctx, before.GetName(), metav1.DeleteOptions{}))
		if _, err := client.ApplyTiming(ctx, owned, &tuned); err == nil {
			t.Error("apply brought a deleted object back")
		}
		if _, err := client.Get(ctx, owned); !errors.Is(err, capo.ErrGone) {
			t.Errorf("Get after deletion: %v, want ErrGone", err)
		}
	})
}

// A block written as {} holds only its defaulted enabled, which nobody owns.
func TestClientReleaseKeepsAnUnownedBlock(t *testing.T) {
	t.Parallel()
	ctx, g, ns := t.Context(), kube.CAPO015, uniqueName()
	m := management(t, g)
	objects := createCluster(t, m, kube.ClusterSpec{Namespace: ns, Name: "one", CloudName: "lab"})
	must(t, objects.Set(ctx, kube.OpenStackCluster, nil, "spec", "apiServer"))
	must(t, m.Apply(ctx, []byte(`{"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "OpenStackCluster",
		"metadata": {"namespace": "`+ns+`", "name": "one-infra"}, "spec": {"apiServer": {"managedLoadBalancer": {}}}}`)))
	client := newClient(t, m)

	applied, err := client.ApplyTiming(ctx, onlyCluster(t, client, capo.Filter{Namespace: ns}), &tuned)
	must(t, err)
	_, err = client.ApplyTiming(ctx, applied, nil)
	must(t, err)

	after, err := objects.Get(ctx, kube.OpenStackCluster)
	must(t, err)
	block, _, _ := unstructured.NestedMap(after.Object, g.LoadBalancerPath()...)
	if diff := cmp.Diff(map[string]any{"enabled": true}, block); diff != "" {
		t.Errorf("load balancer block (-want +got):\n%s", diff)
	}
}

// watched records what Watch reports for a namespace with one cluster.
type watched struct {
	mu      sync.Mutex
	history []*capo.Cluster
	synced  chan struct{}
}

func watchNamespace(t *testing.T, m *kube.Management, namespace string) *watched {
	w, client := &watched{synced: make(chan struct{})}, newClient(t, m)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- client.Watch(ctx, capo.Filter{Namespace: namespace}, slog.New(slog.NewTextHandler(t.Output(), nil)), func(_ string, c *capo.Cluster) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.history = append(w.history, c)
		}, func() { close(w.synced) })
	}()
	t.Cleanup(func() {
		cancel()
		must(t, <-done)
	})
	return w
}

func (w *watched) await(t *testing.T, what string, holds func(*capo.Cluster) bool) {
	t.Helper()
	eventually(t, what, func() (any, bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.history) == 0 {
			return "nothing", false
		}
		last := w.history[len(w.history)-1]
		return last, holds(last)
	})
}

func TestClientWatchesEveryKind(t *testing.T) {
	forEachGeneration(t, func(t *testing.T, g kube.Generation) {
		ctx, m, ns := t.Context(), management(t, g), uniqueName()
		objects := createCluster(t, m, kube.ClusterSpec{Namespace: ns, Name: "one", CloudName: "lab", Machines: []string{"m0", "m1"}})
		w := watchNamespace(t, m, ns)
		w.await(t, "the cluster", func(c *capo.Cluster) bool { return len(c.Machines) == 2 && !c.Rolling && !c.Provisioning })

		must(t, objects.SetMachineHealthy(ctx, "m1", false))
		w.await(t, "a sick machine", func(c *capo.Cluster) bool { return !c.Machines[1].Ready && !c.Rolling })
		must(t, objects.DeleteMachine(ctx, "m0"))
		w.await(t, "a deleting machine", func(c *capo.Cluster) bool { return c.Machines[0].Deleting && c.Rolling })
		must(t, objects.ReleaseMachine(ctx, "m0"))
		w.await(t, "one machine", func(c *capo.Cluster) bool { return len(c.Machines) == 1 && !c.Rolling })
		must(t, objects.SetReplicas(ctx, 2, 1))
		must(t, objects.SetAPIServerArgs(ctx, map[string]string{"anonymous-auth": "false"}))
		w.await(t, "a hardening roll-out", func(c *capo.Cluster) bool { return c.AnonymousOff && c.Rolling })
		must(t, objects.Set(ctx, kube.CAPICluster, true, "spec", "paused"))
		w.await(t, "a pause", func(c *capo.Cluster) bool { return c.Paused })
		must(t, objects.Set(ctx, kube.OpenStackCluster, "terraform", "metadata", "annotations", "cluster.x-k8s.io/managed-by"))
		w.await(t, "the cluster to leave scope", func(c *capo.Cluster) bool { return c == nil })
	})
}
