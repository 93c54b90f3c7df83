package lb

import "time"

// Cluster is what Kubernetes knows of the cluster behind a load balancer. The
// zero value stands for a load balancer reached with cloud credentials alone.
type Cluster struct {
	// Paused covers Cluster API's pause and a clusterctl move.
	Paused bool
	// Deleting is set once the Cluster or the OpenStackCluster has a deletion timestamp.
	Deleting bool
	// Provisioning is set until the infrastructure and the control plane are first up.
	Provisioning bool
	// Rolling is set while control-plane machines are being added, replaced or removed.
	Rolling bool
	// AnonymousOff is set when the control plane's spec turns anonymous access off.
	AnonymousOff bool
	// ShutdownDelay is nil where the kind of control plane does not tell.
	ShutdownDelay *time.Duration
	Setup         Setup
	// Spec is nil where the OpenStackCluster CRD has no monitor block.
	Spec    *Spec
	Custody Custody
	// FloatingIPs are those that the load balancer is known to have.
	FloatingIPs []string
	// Machines are the control-plane machines; never workers.
	Machines []Machine
	// Retry is a digest of the annotation lbhealth/retry, or empty. A new one ends a probe's retry delay.
	Retry string
}

// Spec is the monitor block of an OpenStackCluster, which CAPO enforces.
type Spec struct {
	// Timing is what CAPO makes of the block: its defaults fill the gaps.
	Timing Timing
	// Ours is set when our field manager holds any of the four fields.
	Ours bool
	// Owner names the other managers that set any of the four; empty if none does.
	Owner string
}

// Custody is what else is known of who keeps a Spec.
type Custody struct {
	// Orphaned is set when its Owner is nobody real, as managedFields has lost the entry of whoever set the timings.
	Orphaned bool
	// PartlyOrphaned is set when its Owner sets some of the timings, and others have no manager.
	PartlyOrphaned bool
	// Adopted is set when other managers set all four.
	Adopted bool
	// Version is that of the OpenStackCluster as its Owner writes it, such as v1beta1.
	Version string
	// Copied is set when CAPO's conversion has saved a copy of the block, which a write in v1beta1 would bring back.
	Copied bool
}

// Machine is a control-plane Machine.
type Machine struct {
	Name string
	// InfraName is the name of its OpenStackMachine, which ends its member's name.
	InfraName string
	// Ready is set when Cluster API finds the machine and its API server healthy.
	Ready    bool
	Deleting bool
	// Updating is set while it is updated in place, which restarts its API server.
	Updating bool
	// InMaintenance is set while it has DrainKey.
	InMaintenance bool
}

// DrainKey is the annotation or label that, with the value true, takes a Machine's API server out for maintenance.
const DrainKey = "lbhealth/drain"

// DrainCause says why a Machine's API server should get no new connections.
type DrainCause struct {
	// Why completes the sentence "Machine NAME ...".
	Why string
	// ForGood is set if the server will not be needed again. A controller that stops undoes every other drain.
	ForGood bool
}

// DrainCause returns the zero value for a Machine that stays in service. This is the one list of causes.
func (m Machine) DrainCause() DrainCause {
	switch {
	case m.Deleting:
		return DrainCause{Why: "is being deleted", ForGood: true}
	case m.Updating:
		return DrainCause{Why: "is being updated in place"}
	case m.InMaintenance:
		return DrainCause{Why: "has " + DrainKey + "=true"}
	}
	return DrainCause{}
}

// Departing reports whether the Machine has a cause for a drain, whether or not it will come back.
func (m Machine) Departing() bool { return m.DrainCause() != DrainCause{} }
