package capo

import (
	"net/http"
	"strings"
	"testing"
)

func TestListPagesAndSorts(t *testing.T) {
	s, client := newServer(t)
	s.setCRD(t, infraCRD, "v1beta1", "spec", "apiServerLoadBalancer", "enabled")
	s.setCRD(t, clusterCRD, "v1beta2")
	s.setList(infraV1beta1s,
		object(t, infraV1beta1),
		object(t, infraV1beta1, `metadata: {name: orphan, ownerReferences: null}`),
		object(t, infraV1beta1, `metadata: {name: z, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: alpha}]}`))
	s.setList(clusterV1beta2s, object(t, clusterV1beta2), object(t, clusterV1beta2, `metadata: {name: alpha}`))

	got, err := client.List(t.Context(), Filter{})
	if err != nil {
		t.Fatal(err)
	}
	if len(got) != 2 || got[0].Name != "alpha" || got[1].Name != "demo" {
		t.Fatalf("got %+v, want alpha and demo", got)
	}
	if c := got[0]; c.Spec != nil || c.ShutdownDelay != nil || c.Machines != nil {
		t.Errorf("with no monitor block, control plane CRD or Machine CRD, got %+v", c)
	}
}

func TestListSaysWhatIsWrong(t *testing.T) {
	s, client := newServer(t)
	expect := func(f Filter, want string) {
		t.Helper()
		if _, err := client.List(t.Context(), f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect(Filter{Selector: "a in"}, `selector "a in"`)
	expect(Filter{WatchFilter: "a,b"}, `watch filter "a,b"`)
	expect(Filter{Name: "ns/demo"}, `"ns/demo" is not a valid cluster name`)
	expect(Filter{Namespace: "../x"}, `"../x" is not a valid namespace`)
	expect(Filter{}, "no CRD openstackclusters.infrastructure.cluster.x-k8s.io")
	s.set(infraCRD, http.StatusForbidden)
	s.set("/apis/"+infrastructureGroup, http.StatusForbidden)
	expect(Filter{}, "get CRD openstackclusters")
	s.setCRD(t, infraCRD, "v1alpha7")
	expect(Filter{}, "stores version v1alpha7")
	s.setCRD(t, infraCRD, "v1beta1")
	expect(Filter{}, "no CRD clusters.cluster.x-k8s.io")
}

func TestQueryNarrowsOnTheServer(t *testing.T) {
	got, err := Filter{Namespace: "ns", Selector: "shard=a", WatchFilter: "blue", Name: "demo"}.query()
	want := query{
		namespace: "ns",
		labels: [kinds]string{
			openStackClusters:  "cluster.x-k8s.io/watch-filter=blue,shard=a",
			machines:           "cluster.x-k8s.io/control-plane,cluster.x-k8s.io/cluster-name=demo",
			machineDeployments: "cluster.x-k8s.io/cluster-name=demo",
		},
		fields: [kinds]string{clusters: "metadata.name=demo", bindings: "metadata.name=demo"},
	}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
