package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	clusterNameLabel = "cluster.x-k8s.io/cluster-name"
	fieldManager     = "test"
)

// ClusterSpec describes a workload cluster that is up and at rest.
type ClusterSpec struct {
	// Namespace, which is created if need be, and Name are the Cluster's.
	Namespace, Name string
	// Labels and Annotations go on the OpenStackCluster.
	Labels, Annotations map[string]string
	Paused              bool

	// CloudsYAML, if set, is written to the cluster's Secret.
	CloudsYAML []byte
	CloudName  string
	// Secret names a Secret that clusters share; by default each has its own.
	Secret string
	// ClusterIdentity names an OpenStackClusterIdentity to use in place of the Secret.
	ClusterIdentity string

	// LoadBalancerID goes in the status, unless it is empty.
	LoadBalancerID string
	// Host and Port are the control-plane endpoint. Port is 6443 by default.
	Host string
	Port int

	// InfraSpec replaces fields at the top of the OpenStackCluster's spec.
	InfraSpec map[string]any

	// Machines are the names of the OpenStackMachines, with which the members' names end.
	Machines []string
	// APIServerArgs are the KubeadmControlPlane's extraArgs.
	APIServerArgs map[string]string
}

// Cluster is a handle on the objects of one workload cluster. Its ClusterSpec
// stays as it was at creation.
type Cluster struct {
	ClusterSpec
	m *Management
}

// CreateCluster creates the Secret, Cluster, KubeadmControlPlane, Machines and
// OpenStackCluster. The last comes last, so that a watcher never sees half a cluster.
func (m *Management) CreateCluster(ctx context.Context, s ClusterSpec) (*Cluster, error) {
	c := &Cluster{ClusterSpec: s, m: m}
	if err := c.createAll(ctx); err != nil {
		return nil, fmt.Errorf("create cluster %s/%s: %w", s.Namespace, s.Name, err)
	}
	return c, nil
}

func (c *Cluster) createAll(ctx context.Context) error {
	if err := c.m.ensureNamespace(ctx, c.Namespace); err != nil {
		return err
	}
	if c.CloudsYAML != nil {
		if err := c.m.SetSecret(ctx, c.Namespace, c.SecretName(), c.CloudsYAML); err != nil {
			return err
		}
	}
	spec, status := c.capiCluster()
	owner, err := c.create(ctx, CAPICluster, c.newObject(CAPICluster, c.Name, spec, nil), status)
	if err != nil {
		return err
	}
	spec, status = c.controlPlane()
	if _, err := c.create(ctx, ControlPlane, c.newObject(ControlPlane, c.ObjectName(ControlPlane), spec, nil), status); err != nil {
		return err
	}
	for _, name := range c.Machines {
		if err := c.AddMachine(ctx, name, true); err != nil {
			return err
		}
	}
	spec, status = c.openStackCluster()
	maps.Copy(spec, c.InfraSpec)
	infra := c.newObject(OpenStackCluster, c.ObjectName(OpenStackCluster), spec, c.Labels)
	infra.SetAnnotations(c.Annotations)
	infra.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
	_, err = c.create(ctx, OpenStackCluster, infra, status)
	return err
}

// SetSecret creates or rotates a Secret of cloud credentials.
func (m *Management) SetSecret(ctx context.Context, namespace, name string, cloudsYAML []byte) error {
	secret := corev1apply.Secret(name, namespace).WithData(map[string][]byte{"clouds.yaml": cloudsYAML})
	_, err := m.Client.CoreV1().Secrets(namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager})
	return err
}

// SecretName returns the name of the cluster's Secret.
func (c *Cluster) SecretName() string { return cmp.Or(c.Secret, c.Name+"-cloud") }

// ObjectName returns the name of the cluster's one object of a kind. The names
// differ, as they do under a ClusterClass, so that mixing them up fails.
func (c *Cluster) ObjectName(kind Kind) string {
	return c.Name + map[Kind]string{OpenStackCluster: "-infra", ControlPlane: "-control-plane"}[kind]
}

// Generation returns that of the CRDs now installed.
func (c *Cluster) Generation() Generation { return c.m.Generation }

// Resource returns a client for a kind in the cluster's namespace.
func (c *Cluster) Resource(kind Kind) dynamic.ResourceInterface {
	return c.m.Dynamic.Resource(c.m.Generation.Resource(kind)).Namespace(c.Namespace)
}

func (c *Cluster) newObject(kind Kind, name string, spec object, labels map[string]string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: object{"spec": spec}}
	u.SetGroupVersionKind(c.m.Generation.Resource(kind).GroupVersion().WithKind(string(kind)))
	u.SetName(name)
	all := map[string]string{clusterNameLabel: c.Name}
	maps.Copy(all, labels)
	u.SetLabels(all)
	return u
}

func (c *Cluster) create(ctx context.Context, kind Kind, u *unstructured.Unstructured, status object) (*unstructured.Unstructured, error) {
	created, err := c.Resource(kind).Create(ctx, u, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	if err != nil || status == nil {
		return created, err
	}
	return created, c.patch(ctx, kind, u.GetName(), object{"status": status}, "status")
}

func (c *Cluster) patch(ctx context.Context, kind Kind, name string, patch object, subresource ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	_, err = c.Resource(kind).Patch(ctx, name, types.MergePatchType, body, options, subresource...)
	return err
}

// Get reads the Cluster, OpenStackCluster or KubeadmControlPlane.
func (c *Cluster) Get(ctx context.Context, kind Kind) (*unstructured.Unstructured, error) {
	return c.Resource(kind).Get(ctx, c.ObjectName(kind), metav1.GetOptions{})
}

// Set sets one field, outside the status, of the Cluster, OpenStackCluster or
// KubeadmControlPlane. nil removes it.
func (c *Cluster) Set(ctx context.Context, kind Kind, value any, path ...string) error {
	return c.patch(ctx, kind, c.ObjectName(kind), nest(value, path...))
}

// SetAPIServerArgs sets extraArgs of the KubeadmControlPlane. It starts no roll-out.
func (c *Cluster) SetAPIServerArgs(ctx context.Context, args map[string]string) error {
	return c.Set(ctx, ControlPlane, c.m.Generation.kubeadmConfig(args), "spec", "kubeadmConfigSpec")
}

// SetReplicas sets the counts in the KubeadmControlPlane's status, as a roll-out does.
func (c *Cluster) SetReplicas(ctx context.Context, replicas, upToDate int) error {
	return c.patch(ctx, ControlPlane, c.ObjectName(ControlPlane), object{"status": c.m.Generation.replicaCounts(replicas, upToDate)}, "status")
}

// ApplyTiming sets the monitor block server-side and by force, as a GitOps tool would.
func (c *Cluster) ApplyTiming(ctx context.Context, manager string, t lb.Timing) error {
	name := c.ObjectName(OpenStackCluster)
	u := c.newObject(OpenStackCluster, name, nest(object{"monitor": t}, c.m.Generation.LoadBalancerPath()[1:]...), nil)
	_, err := c.Resource(OpenStackCluster).Apply(ctx, name, u, metav1.ApplyOptions{FieldManager: manager, Force: true})
	return err
}

// Timing returns the monitor block as it is written, with zero for what is absent.
func (c *Cluster) Timing(ctx context.Context) (lb.Timing, error) {
	u, err := c.Get(ctx, OpenStackCluster)
	if err != nil {
		return lb.Timing{}, err
	}
	number := func(name string) int {
		n, _, _ := unstructured.NestedInt64(u.Object, append(c.m.Generation.LoadBalancerPath(), "monitor", name)...)
		return int(n)
	}
	return lb.Timing{Delay: number("delay"), Timeout: number("timeout"), MaxRetries: number("maxRetries"), MaxRetriesDown: number("maxRetriesDown")}, nil
}

// machineName differs from the OpenStackMachine's, so that mixing them up fails.
func (c *Cluster) machineName(infraName string) string { return c.Name + "-" + infraName + "-machine" }

// AddMachine creates a control-plane Machine for the OpenStackMachine of this
// name. Unless it has joined, it has no Node until SetMachineHealthy.
func (c *Cluster) AddMachine(ctx context.Context, infraName string, joined bool) error {
	u := c.newObject(Machine, c.machineName(infraName), c.machineSpec(infraName), map[string]string{"cluster.x-k8s.io/control-plane": ""})
	u.SetFinalizers([]string{"cluster.x-k8s.io/machine"})
	var status object
	if joined {
		status = c.m.Generation.machineStatus(infraName, true)
	}
	_, err := c.create(ctx, Machine, u, status)
	return err
}

// SetMachineHealthy records that the machine has joined, and whether its API server is healthy.
func (c *Cluster) SetMachineHealthy(ctx context.Context, infraName string, healthy bool) error {
	return c.patch(ctx, Machine, c.machineName(infraName), object{"status": c.m.Generation.machineStatus(infraName, healthy)}, "status")
}

// SetMachineUpdating records that the healthy machine is being updated in place, or no longer is.
func (c *Cluster) SetMachineUpdating(ctx context.Context, infraName string, updating bool) error {
	status := c.m.Generation.machineStatus(infraName, true)
	status["conditions"] = append(status["conditions"].([]object), condition("Updating", updating))
	return c.patch(ctx, Machine, c.machineName(infraName), object{"status": status}, "status")
}

// DeleteMachine gives the Machine its deletion timestamp. It stays until ReleaseMachine.
func (c *Cluster) DeleteMachine(ctx context.Context, infraName string) error {
	return c.Resource(Machine).Delete(ctx, c.machineName(infraName), metav1.DeleteOptions{})
}

// ReleaseMachine removes the Machine's finalizer, which ends its deletion.
func (c *Cluster) ReleaseMachine(ctx context.Context, infraName string) error {
	return c.patch(ctx, Machine, c.machineName(infraName), nest(nil, "metadata", "finalizers"))
}
