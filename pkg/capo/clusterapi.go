package capo

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The parsers below read Cluster API's v1beta1 and v1beta2 alike, since no
// field of one has another meaning in the other.

type capiCluster struct {
	header
	// object is the Cluster, as an owner reference names it.
	object                                  metav1.OwnerReference
	annotations                             map[string]string
	misplaced                               []lb.Misplaced
	paused, deleting, provisioning, rolling bool
	// nodeless is set for k0s, whose controllers run no kubelet unless asked to.
	nodeless   bool
	agentLabel string
}

func (c *capiCluster) DeepCopyObject() runtime.Object { return c }

func parseCluster(u *unstructured.Unstructured) *capiCluster {
	var kubeadm string
	ref := get[map[string]any](u.Object, "spec", "controlPlaneRef")
	if ref["kind"] == "KubeadmControlPlane" {
		kubeadm = get[string](ref, "name")
	}
	status := get[map[string]any](u.Object, "status")
	infrastructureUp := get[bool](status, "infrastructureReady") || get[bool](status, "initialization", "infrastructureProvisioned")
	// v1beta1's controlPlaneReady can fall back to false in an outage; the condition cannot.
	controlPlaneUp := get[bool](status, "controlPlaneReady") || get[bool](status, "initialization", "controlPlaneInitialized") ||
		anyTrue(status, "ControlPlaneInitialized")
	counts, ok := field[map[string]any](status, "controlPlane")
	if !ok {
		counts = get[map[string]any](status, "v1beta2", "controlPlane")
	}
	return &capiCluster{
		header:       newHeader(u, kubeadm),
		object:       metav1.OwnerReference{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Name: u.GetName(), UID: u.GetUID()},
		nodeless:     ref["kind"] == "K0sControlPlane",
		annotations:  ourAnnotations(u),
		misplaced:    misplacedSettings(u),
		agentLabel:   get[string](u.Object, "metadata", "labels", lb.AgentLabel),
		paused:       paused(u) || get[bool](u.Object, "spec", "paused"),
		deleting:     u.GetDeletionTimestamp() != nil,
		provisioning: !infrastructureUp || !controlPlaneUp,
		rolling:      countsDiffer(counts["replicas"], counts["desiredReplicas"], counts["upToDateReplicas"]),
	}
}

type controlPlane struct {
	header
	rolling bool
	// Neither is set where a file that we cannot see decides.
	anonymousOn, anonymousOff bool
	shutdownDelay             *time.Duration
}

func (c *controlPlane) DeepCopyObject() runtime.Object { return c }

// maxShutdownDelay keeps a tenant's value far from overflow. A longer one counts as unreadable.
const maxShutdownDelay = 365 * 24 * time.Hour

func parseControlPlane(u *unstructured.Unstructured) *controlPlane {
	status := get[map[string]any](u.Object, "status")
	// Ready and available counts are left out: they also fall when a machine is merely sick.
	plane := &controlPlane{
		header: newHeader(u, ""),
		rolling: anyTrue(status, "RollingOut", "ScalingUp", "ScalingDown") ||
			countsDiffer(status["replicas"], get[any](u.Object, "spec", "replicas"), status["updatedReplicas"], status["upToDateReplicas"]),
	}
	args := apiServerArgs(u)
	if allowed, err := strconv.ParseBool(args["anonymous-auth"]); err == nil {
		plane.anonymousOff = !allowed
	}
	plane.anonymousOn = !plane.anonymousOff && args["authentication-config"] == ""
	if text, set := args["shutdown-delay-duration"]; !set {
		plane.shutdownDelay = new(time.Duration)
	} else if delay, err := time.ParseDuration(text); err == nil && delay >= 0 && delay <= maxShutdownDelay {
		plane.shutdownDelay = &delay
	}
	return plane
}

// apiServerArgs reads v1beta1's map and v1beta2's list, in which the last of a name wins.
func apiServerArgs(u *unstructured.Unstructured) map[string]string {
	server := get[map[string]any](u.Object, "spec", "kubeadmConfigSpec", "clusterConfiguration", "apiServer")
	args := map[string]string{}
	for name, value := range get[map[string]any](server, "extraArgs") {
		args[name], _ = value.(string)
	}
	for _, arg := range objectsAt(server, "extraArgs") {
		args[get[string](arg, "name")] = get[string](arg, "value")
	}
	return args
}

type machine struct {
	header
	state lb.Machine
	// booting is set until the machine's VM is up, and joining until it has a Node or has failed.
	booting, joining bool
	// moving is set when clusterctl move, not a roll-out, is deleting the object.
	moving bool
}

func (m *machine) DeepCopyObject() runtime.Object { return m }

func parseMachine(u *unstructured.Unstructured) *machine {
	status := get[map[string]any](u.Object, "status")
	hasNode := get[string](status, "nodeRef", "name") != ""
	return &machine{
		header: newHeader(u, get[string](u.Object, "spec", "clusterName")),
		state: lb.Machine{
			Name:      u.GetName(),
			InfraName: get[string](u.Object, "spec", "infrastructureRef", "name"),
			Ready:     hasNode && anyTrue(status, "Ready") && !slices.ContainsFunc(conditions(status), doubtsServer),
			Deleting:  u.GetDeletionTimestamp() != nil,
			Updating:  anyTrue(status, "Updating"),

			InMaintenance: isTrue(u.GetAnnotations()[lb.DrainKey]) || isTrue(u.GetLabels()[lb.DrainKey]),
		},
		booting: status["phase"] == "Pending" || status["phase"] == "Provisioning",
		joining: !hasNode && status["phase"] != "Failed",
		moving:  hasAnnotation(u, moveAnnotation),
	}
}

func isTrue(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "true") }

// doubtsServer reports whether a Machine's condition is against its API server.
// In v1beta1, Ready covers none of these: it stays true while the VM exists.
func doubtsServer(condition map[string]any) bool {
	name := get[string](condition, "type")
	relevant := strings.HasPrefix(name, "APIServerPod") || strings.HasPrefix(name, "EtcdPod") ||
		strings.HasPrefix(name, "EtcdMember") || name == "NodeHealthy"
	return relevant && condition["status"] != "True"
}

// conditions includes those that late v1beta1 releases keep for v1beta2.
func conditions(status map[string]any) []map[string]any {
	return append(objectsAt(status, "conditions"), objectsAt(status, "v1beta2", "conditions")...)
}

func anyTrue(status map[string]any, names ...string) bool {
	return slices.ContainsFunc(conditions(status), func(c map[string]any) bool {
		return c["status"] == "True" && slices.Contains(names, get[string](c, "type"))
	})
}

// countsDiffer compares replica counts. An absent one says nothing.
func countsDiffer(actual any, others ...any) bool {
	return actual != nil && slices.ContainsFunc(others, func(other any) bool { return other != nil && other != actual })
}
