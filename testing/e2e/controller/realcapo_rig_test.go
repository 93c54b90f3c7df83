//go:build e2e

package controller_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/realcapo"
)

// managers are the binaries that the user has named.
var managers = map[kube.Generation]string{kube.CAPO014: os.Getenv("CAPO_0_14"), kube.CAPO015: os.Getenv("CAPO_0_15")}

// A realPlane is a management cluster with the real CAPO.
type realPlane struct {
	*kube.Management
	t       *testing.T
	manager *realcapo.Manager
}

func newRealPlane(t *testing.T, g kube.Generation) *realPlane {
	p := &realPlane{Management: privateManagement(t, g), t: t}
	p.install(g)
	return p
}

// install also upgrades.
func (p *realPlane) install(g kube.Generation) {
	if p.manager != nil {
		p.manager.Stop()
	}
	manager, err := realcapo.Start(p.t.Context(), p.Management, realcapo.CAPO(managers[g]), p.t.TempDir())
	must(p.t, err)
	p.manager, p.Generation = manager, g
	p.t.Cleanup(func() {
		manager.Stop()
		if log, _ := os.ReadFile(manager.LogFile); p.t.Failed() {
			p.t.Logf("the end of %s's log:\n%s", g, log[max(0, len(log)-6000):])
		}
	})
}

// newWorkload has CAPO make a load balancer with two ports, and a member for each of three machines.
// The tap sees its requests as well as lbhealth's.
func (p *realPlane) newWorkload() *workload {
	t, l := p.t, enterLab(p.t)
	w := &workload{t: t, m: p.Management, site: site{api: l.API, auth: l.Auth, cloudsYAML: l.CloudsYAML(""), cloudName: lab.Cloud}}
	w.tap = w.site.tap(t)
	for range 2 {
		port, err := lab.FreePort()
		must(t, err)
		w.site.ports = append(w.site.ports, port)
	}
	w.Cluster = createCluster(t, p.Management, kube.ClusterSpec{
		Namespace: uniqueName(), Name: "demo", CloudsYAML: w.cloudsYAML(), CloudName: lab.Cloud, Machines: []string{"m0", "m1", "m2"},
		APIServerArgs: map[string]string{"shutdown-delay-duration": "15s"}, InfraSpec: infraSpec(p.Generation, w.site.ports),
	})
	w.awaitLoadBalancer()
	for i, machine := range w.Machines {
		address := fmt.Sprint("127.0.0.", 11+i)
		for _, port := range w.site.ports {
			server, err := member.Start(fmt.Sprint(address, ":", port))
			must(t, err)
			t.Cleanup(server.Close)
			must(t, server.Identify(machine))
		}
		w.addOpenStackMachine(machine, address)
	}
	for _, pool := range w.pools() {
		eventually(t, "CAPO to add the members", func() (any, bool) {
			members, err := l.API.Members(t.Context(), pool)
			return fmt.Sprint(members, err), len(members) == len(w.Machines)
		})
	}
	must(t, l.API.Settle(t.Context(), w.site.id))
	w.awaitMembersOnline()
	return w
}

// infraSpec uses the lab's network, which has no way out.
func infraSpec(g kube.Generation, ports []int) map[string]any {
	network, balancer := object{"filter": object{"name": realcapo.Network}}, object{"enabled": true, "additionalPorts": ports[1:]}
	if g.Version() == "v1beta1" {
		return object{"network": network, "disableExternalNetwork": true, "disableAPIServerFloatingIP": true, "apiServerPort": ports[0], "apiServerLoadBalancer": balancer}
	}
	return object{"network": network, "enableExternalNetwork": false, "apiServer": object{"enableFloatingIP": false, "port": ports[0], "managedLoadBalancer": balancer}}
}

func (w *workload) awaitLoadBalancer() {
	eventually(w.t, "CAPO to make the load balancer", func() (any, bool) {
		infra, err := w.Get(w.t.Context(), kube.OpenStackCluster)
		must(w.t, err)
		w.site.vip, _, _ = unstructured.NestedString(infra.Object, "spec", "controlPlaneEndpoint", "host")
		for _, field := range []string{"apiServerLoadBalancer", "apiServerManagedLoadBalancer"} {
			if id, found, _ := unstructured.NestedString(infra.Object, "status", field, "id"); found {
				w.site.id = id
			}
		}
		return infra.Object["status"], w.site.vip != "" && w.site.id != ""
	})
	w.t.Cleanup(func() {
		// The lab is thrown away in the end, so a load balancer that is busy now may stay.
		_ = w.site.api.Do(context.Background(), http.MethodDelete, "loadbalancers/"+w.site.id+"?cascade=true", nil, nil)
	})
	w.site.name, w.site.poolID = "k8s-clusterapi-cluster-"+w.Namespace+"-demo-kubeapi", w.pools()[w.site.ports[0]]
}

// pools returns their ids, by port.
func (w *workload) pools() map[int]string {
	listeners, err := w.site.api.Listeners(w.t.Context(), w.site.id)
	must(w.t, err)
	pools := map[int]string{}
	for _, listener := range listeners {
		pools[listener.Port] = listener.PoolID
	}
	return pools
}

// addOpenStackMachine also makes its OpenStackServer, running and paused, so that CAPO creates no VM.
func (w *workload) addOpenStackMachine(name, address string) {
	ctx, g := w.t.Context(), w.Generation()
	machine, err := w.Resource(kube.Machine).Get(ctx, "demo-"+name+"-machine", metav1.GetOptions{})
	must(w.t, err)
	const image, labels = "{id: 00000000-0000-4000-8000-000000000000}", "{cluster.x-k8s.io/cluster-name: demo}"
	must(w.t, w.m.Apply(ctx, fmt.Appendf(nil, `
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: OpenStackServer
metadata: {namespace: %s, name: %s, labels: %s, annotations: {cluster.x-k8s.io/paused: ""}}
spec: {flavor: small, image: %s, sshKeyName: "", ports: [{}], identityRef: {name: %s, cloudName: lab}}`, w.Namespace, name, labels, image, w.SecretName())))
	servers := g.Resource(kube.OpenStackCluster)
	servers.Version, servers.Resource = "v1alpha1", "openstackservers"
	running := fmt.Appendf(nil, `{"status": {"ready": true, "instanceID": %q, "instanceState": "ACTIVE"}}`, address)
	_, err = w.m.Dynamic.Resource(servers).Namespace(w.Namespace).Patch(ctx, name, types.MergePatchType, running, metav1.PatchOptions{}, "status")
	must(w.t, err)

	flavor := map[string]string{"v1beta1": "small", "v1beta2": "{filter: {name: small}}"}[g.Version()]
	must(w.t, w.m.Apply(ctx, fmt.Appendf(nil, `
apiVersion: infrastructure.cluster.x-k8s.io/%s
kind: OpenStackMachine
metadata:
  namespace: %s
  name: %s
  labels: %s
  ownerReferences: [{apiVersion: %s, kind: Machine, name: %s, uid: %s}]
spec: {flavor: %s, image: %s}`, g.Version(), w.Namespace, name, labels, machine.GetAPIVersion(), machine.GetName(), machine.GetUID(), flavor, image)))
}

// deleteOpenStackMachine is Cluster API's part, once a Machine has been drained.
func (w *workload) deleteOpenStackMachine(name string) {
	machines := w.Generation().Resource(kube.OpenStackCluster)
	machines.Resource = "openstackmachines"
	must(w.t, w.m.Dynamic.Resource(machines).Namespace(w.Namespace).Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// expectOtherPort checks the monitor of the additional port.
func (w *workload) expectOtherPort(want string) {
	w.t.Helper()
	monitor, err := w.site.api.Monitor(w.t.Context(), w.pools()[w.site.ports[1]])
	must(w.t, err)
	if monitor.String() != want {
		w.t.Errorf("the additional port's monitor is %s, want %s", monitor, want)
	}
}

// expectRealRest wakes CAPO and lbhealth three times. Neither may write to Octavia, the spec or the status object.
func (w *workload) expectRealRest() {
	w.t.Helper()
	state := func() string {
		infra, err := w.Get(w.t.Context(), kube.OpenStackCluster)
		must(w.t, err)
		spec, _ := json.Marshal(infra.Object["spec"])
		return fmt.Sprint(string(spec), strings.Join(w.tap.Writes(), "\n"), w.object().GetResourceVersion())
	}
	w.awaitSettled()
	before := state()
	for i := range 3 {
		// CAPO lists the listeners once for each of the two ports, and lbhealth once.
		lists := func() int { return len(w.tap.Routes("GET listeners")) }
		was := lists()
		w.annotate(kube.OpenStackCluster, "example.org/wake", fmt.Sprint(i))
		eventually(w.t, "CAPO to reconcile", func() (any, bool) { return lists(), lists() >= was+3 })
	}
	w.awaitSettled()
	if after := state(); after != before {
		w.t.Errorf("something was written at rest; before:\n%s\nafter:\n%s", before, after)
	}
}
