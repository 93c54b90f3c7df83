package capo

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// object merges YAML documents, each over the last.
func object(t *testing.T, documents ...string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{Object: map[string]any{}}
	for _, document := range documents {
		var layer map[string]any
		if err := yaml.Unmarshal([]byte(document), &layer); err != nil {
			t.Fatal(err)
		}
		merge(u.Object, layer)
	}
	return u
}

func merge(base, layer map[string]any) {
	for name, value := range layer {
		from, isMap := value.(map[string]any)
		into, wasMap := base[name].(map[string]any)
		switch {
		case value == nil:
			delete(base, name)
		case isMap && wasMap:
			merge(into, from)
		default:
			base[name] = value
		}
	}
}

const (
	infraMetadata = `
kind: OpenStackCluster
metadata:
  namespace: ns
  name: demo-infra
  uid: u1
  resourceVersion: "7"
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: demo}]
`
	infraV1beta1 = infraMetadata + `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
spec: {apiServerLoadBalancer: {enabled: true}, identityRef: {name: cloud, cloudName: lab, region: one}}
status: {apiServerLoadBalancer: {id: lb-1}}`
	infraV1beta2 = infraMetadata + `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
spec: {apiServer: {managedLoadBalancer: {}}, identityRef: {name: cloud, cloudName: lab, region: one}}
status: {apiServerManagedLoadBalancer: {id: lb-1}}`
	clusterV1beta2 = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {namespace: ns, name: demo}
spec: {controlPlaneRef: {kind: KubeadmControlPlane, name: demo-plane}}
status: {initialization: {infrastructureProvisioned: true, controlPlaneInitialized: true}}`
	planeAtRest = `
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {namespace: ns, name: demo-plane}
spec: {replicas: 3}
status: {replicas: 3}`
	readyMachine = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {namespace: ns, name: demo-a}
spec: {clusterName: demo, infrastructureRef: {name: vm-a}}
status: {nodeRef: {name: a}, conditions: [{type: Ready, status: "True"}]}`

	deleted = `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`
	moved   = `metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}}`
)

// withoutSetup leaves that to setup_test.go.
var withoutSetup = cmpopts.IgnoreTypes(lb.Setup{})

// changes are laid over the objects of a cluster at rest.
type changes struct{ infra, cluster, plane, machine string }

func joined(t *testing.T, infra string, c changes) *Cluster {
	t.Helper()
	return stored(t, infra, c).join("ns/demo-infra")
}

// stored can read none of the kinds that only inform.
func stored(t *testing.T, infra string, c changes) (s stores) {
	t.Helper()
	for k, u := range [kinds]*unstructured.Unstructured{
		openStackClusters: object(t, infra, c.infra),
		clusters:          object(t, clusterV1beta2, c.cluster),
		controlPlanes:     object(t, planeAtRest, c.plane),
		machines:          object(t, readyMachine, c.machine),
	} {
		if s[k] = newStore(u != nil); u == nil {
			continue
		}
		if err := s[k].Add(layout{hasMonitor: true}.parse(kind(k), u)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestJoinReadsBothVersions(t *testing.T) {
	for version, tc := range map[string]struct{ infra, port string }{
		"v1beta1": {infraV1beta1, `spec: {apiServerPort: 7443}`},
		"v1beta2": {infraV1beta2, `spec: {apiServer: {port: 7443}}`},
	} {
		want := &Cluster{
			Namespace: "ns", Name: "demo", LoadBalancerID: "lb-1", Port: 7443,
			Identity: Identity{Namespace: "ns", Type: "Secret", Name: "cloud", CloudName: "lab", Region: "one"},
			Cluster: lb.Cluster{
				ShutdownDelay: new(time.Duration),
				Spec:          &lb.Spec{Timing: lb.CAPODefault().Timing},
				Machines:      []lb.Machine{{Name: "demo-a", InfraName: "vm-a", Ready: true}},
			},
		}
		want.Owner.APIVersion, want.Owner.Kind, want.Owner.Name = "cluster.x-k8s.io/v1beta2", "Cluster", "demo"
		want.Object.APIVersion, want.Object.Kind = infrastructureGroup+"/"+version, "OpenStackCluster"
		want.Object.Namespace, want.Object.Name, want.Object.UID, want.Object.ResourceVersion = "ns", "demo-infra", "u1", "7"
		if diff := cmp.Diff(want, joined(t, tc.infra, changes{infra: tc.port}), withoutSetup); diff != "" {
			t.Errorf("%s (-want +got):\n%s", version, diff)
		}
	}
}

func TestOutOfScope(t *testing.T) {
	for name, c := range map[string]changes{
		"managed by another":     {infra: `metadata: {annotations: {cluster.x-k8s.io/managed-by: ""}}`},
		"no load balancer":       {infra: `spec: {apiServerLoadBalancer: null}`},
		"load balancer disabled": {infra: `spec: {apiServerLoadBalancer: {enabled: false}}`},
		"no owner yet":           {infra: `metadata: {ownerReferences: null}`},
		"another group's owner":  {infra: `metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Cluster, name: demo}]}`},
		"owner is missing":       {cluster: `metadata: {name: other}`},
	} {
		if got := joined(t, infraV1beta1, c); got != nil {
			t.Errorf("%s: got %+v, want nil", name, got)
		}
	}
}

func TestJoinFollowsEachField(t *testing.T) {
	args := func(value string) string {
		return `spec: {kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: ` + value + `}}}}`
	}
	machineWith := func(condition string) string {
		return `status: {conditions: [{type: Ready, status: "True"}, ` + condition + `]}`
	}
	const otherPlane = "spec: {controlPlaneRef: {kind: RKE2ControlPlane}}\n"
	const k0s = "spec: {controlPlaneRef: {kind: K0sControlPlane}}"
	var (
		nothing      = func(*Cluster) {}
		isPaused     = func(c *Cluster) { c.Paused = true }
		deleting     = func(c *Cluster) { c.Deleting = true }
		provisioning = func(c *Cluster) { c.Provisioning = true }
		rolling      = func(c *Cluster) { c.Rolling = true }
		sick         = func(c *Cluster) { c.Machines[0].Ready = false }
		hardened     = func(c *Cluster) { c.AnonymousOff, c.ShutdownDelay = true, new(70*time.Second) }
		unknownDelay = func(c *Cluster) { c.ShutdownDelay = nil }
		otherRolling = func(c *Cluster) { c.ShutdownDelay, c.Rolling = nil, true }
	)
	for name, tc := range map[string]struct {
		changes
		effect func(*Cluster)
	}{
		"the endpoint's port wins": {
			changes{infra: `spec: {apiServerPort: 1, controlPlaneEndpoint: {host: "fd00::1", port: 443}}`},
			func(c *Cluster) { c.Port, c.Endpoint = 443, "[fd00::1]:443" },
		},
		"an endpoint without a host": {changes{infra: `spec: {controlPlaneEndpoint: {host: "", port: 443}}`}, nothing},
		"the OpenStackCluster's annotations win": {
			changes{
				infra:   `metadata: {annotations: {lbhealth/mode: observe, other/mode: x}}`,
				cluster: `metadata: {annotations: {lbhealth/mode: disabled, lbhealth/probe: tcp}}`,
			},
			func(c *Cluster) {
				c.Annotations = map[string]string{"lbhealth/mode": "observe", "lbhealth/probe": "tcp"}
			},
		},

		"paused by spec":          {changes{cluster: `spec: {paused: true}`}, isPaused},
		"paused by presence":      {changes{infra: `metadata: {annotations: {cluster.x-k8s.io/paused: "false"}}`}, isPaused},
		"OpenStackCluster moving": {changes{infra: moved}, isPaused},
		"Cluster moving":          {changes{cluster: moved}, isPaused},
		"Machine moving":          {changes{machine: moved}, isPaused},
		"OpenStackCluster going":  {changes{infra: deleted}, deleting},
		"Cluster going":           {changes{cluster: deleted}, deleting},

		"no status yet":     {changes{cluster: `status: null`}, provisioning},
		"no control plane":  {changes{cluster: `status: {initialization: {controlPlaneInitialized: false}}`}, provisioning},
		"no infrastructure": {changes{cluster: `status: {initialization: null, controlPlaneReady: true}`}, provisioning},
		"v1beta1 up":        {changes{cluster: `status: {initialization: null, infrastructureReady: true, controlPlaneReady: true}`}, nothing},
		"v1beta1 up once, and now down": {changes{cluster: `status: {initialization: null, infrastructureReady: true,
  controlPlaneReady: false, conditions: [{type: ControlPlaneInitialized, status: "True"}]}`}, nothing},

		"scaling":                {changes{plane: `spec: {replicas: 5}`}, rolling},
		"outdated in v1beta1":    {changes{plane: `status: {updatedReplicas: 0}`}, rolling},
		"outdated in v1beta2":    {changes{plane: `status: {upToDateReplicas: 2}`}, rolling},
		"rolling by condition":   {changes{plane: `status: {v1beta2: {conditions: [{type: RollingOut, status: "True"}]}}`}, rolling},
		"merely unhealthy":       {changes{plane: `status: {readyReplicas: 2, unavailableReplicas: 1, availableReplicas: 2, upToDateReplicas: 3}`}, nothing},
		"workers rolling":        {changes{cluster: `status: {conditions: [{type: RollingOut, status: "True"}]}`}, nothing},
		"machine joining":        {changes{machine: `status: {nodeRef: null}`}, func(c *Cluster) { sick(c); rolling(c) }},
		"machine failed to join": {changes{machine: `status: {nodeRef: null, phase: Failed}`}, sick},
		"machine leaving":        {changes{machine: deleted}, func(c *Cluster) { c.Machines[0].Deleting, c.Rolling = true, true }},
		"another cluster's":      {changes{machine: `spec: {clusterName: other}`}, func(c *Cluster) { c.Machines = nil }},

		"another kind of plane": {changes{cluster: otherPlane}, unknownDelay},
		"it rolls, in v1beta2":  {changes{cluster: otherPlane + `status: {controlPlane: {desiredReplicas: 3, replicas: 4}}`}, otherRolling},
		"it rolls, in v1beta1":  {changes{cluster: otherPlane + `status: {v1beta2: {controlPlane: {replicas: 3, upToDateReplicas: 1}}}`}, otherRolling},

		"k0s has no Nodes":   {changes{cluster: k0s, machine: `status: {nodeRef: null, phase: Provisioned}`}, func(c *Cluster) { unknownDelay(c); sick(c) }},
		"but waits for a VM": {changes{cluster: k0s, machine: `status: {nodeRef: null, phase: Provisioning}`}, func(c *Cluster) { otherRolling(c); sick(c) }},
		"updated in place":   {changes{machine: machineWith(`{type: Updating, status: "True"}`)}, func(c *Cluster) { c.Machines[0].Updating, c.Rolling = true, true }},
		"no longer updated":  {changes{machine: machineWith(`{type: Updating, status: "False"}`)}, nothing},
		"a retry is asked for": {changes{cluster: `metadata: {annotations: {lbhealth/retry: abc}}`}, func(c *Cluster) {
			c.Annotations, c.Retry = map[string]string{"lbhealth/retry": "abc"}, "ba7816bf"
		}},

		"machine not ready":  {changes{machine: `status: {conditions: [{type: Ready, status: "False"}]}`}, sick},
		"server sick":        {changes{machine: machineWith(`{type: APIServerPodHealthy, status: "False"}`)}, sick},
		"etcd unknown":       {changes{machine: machineWith(`{type: EtcdMemberHealthy, status: Unknown}`)}, sick},
		"sick in the future": {changes{machine: `status: {v1beta2: {conditions: [{type: APIServerPodReady, status: "False"}]}}`}, sick},
		"not up to date":     {changes{machine: machineWith(`{type: UpToDate, status: "False"}`)}, nothing},

		"args as a map": {changes{plane: args(`{anonymous-auth: "false", shutdown-delay-duration: 1m10s}`)}, hardened},
		"args as a list": {changes{plane: args(`[{name: anonymous-auth, value: "true"}, {name: anonymous-auth, value: "False"},
  {name: shutdown-delay-duration, value: 70s}]`)}, hardened},
		"anonymous on":         {changes{plane: args(`{anonymous-auth: "true"}`)}, nothing},
		"a delay of centuries": {changes{plane: args(`{shutdown-delay-duration: 2562047h}`)}, unknownDelay},
		"an unreadable delay":  {changes{plane: args(`{shutdown-delay-duration: "15"}`)}, unknownDelay},
	} {
		want := joined(t, infraV1beta1, changes{})
		tc.effect(want)
		if diff := cmp.Diff(want, joined(t, infraV1beta1, tc.changes), withoutSetup); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
