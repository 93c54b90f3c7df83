package lb

import (
	"slices"
	"strings"
	"time"
)

// Provisioning is Octavia's provisioning_status.
type Provisioning string

// The provisioning statuses that we tell apart.
const (
	Active        Provisioning = "ACTIVE"
	Failed        Provisioning = "ERROR"
	pendingUpdate Provisioning = "PENDING_UPDATE"
)

// Pending reports whether a change is under way.
func (p Provisioning) Pending() bool { return strings.HasPrefix(string(p), "PENDING") }

// Health is Octavia's operating_status. It trails the data plane by up to one heartbeat.
type Health string

// The operating statuses.
const (
	Online    Health = "ONLINE"
	Degraded  Health = "DEGRADED"
	Down      Health = "ERROR"
	Offline   Health = "OFFLINE"
	Draining  Health = "DRAINING"
	NoMonitor Health = "NO_MONITOR"
)

// LoadBalancer is what one entry of Octavia's list of load balancers tells.
type LoadBalancer struct {
	ID          string
	Name        string
	Description string
	ProjectID   string
	Provider    string
	VIP         string
	// AdditionalVIPs holds its other addresses, with spaces between, so that two readings can be compared with ==.
	AdditionalVIPs string
	// VIPPortID is the Neutron port that has the VIP.
	VIPPortID    string
	Provisioning Provisioning
	Health       Health
	// Revision is opaque. It changes when the load balancer or a part of it does.
	Revision string
}

// HasCAPOName reports whether the name is one that CAPO gives an API load balancer.
func (l LoadBalancer) HasCAPOName() bool {
	return strings.HasPrefix(l.Name, "k8s-clusterapi-cluster-") && strings.HasSuffix(l.Name, "-kubeapi")
}

// Addresses returns the load balancer's own addresses, the public ones first.
func (l LoadBalancer) Addresses(c Cluster) []string {
	return slices.Concat(c.FloatingIPs, strings.Fields(l.VIP), strings.Fields(l.AdditionalVIPs))
}

// Member is one API server in a pool.
type Member struct {
	ID           string
	Name         string
	Address      string
	Port         int
	Provisioning Provisioning
	Health       Health
	Disabled     bool
	Backup       bool
	Tags         []string
	// CheckedElsewhere is set when the monitor probes another address or port than clients get.
	CheckedElsewhere bool
}

// Healthy reports whether a monitor vouches for the member. Unmonitored is not healthy.
func (m Member) Healthy() bool { return m.Health == Online && !m.Disabled }

// Failing reports whether a monitor has ejected the member.
func (m Member) Failing() bool { return m.Health == Down && !m.Disabled }

// InError reports whether the member's last change failed. The API then shows the new values, and HAProxy keeps the old ones.
func (m Member) InError() bool { return m.Provisioning == Failed }

// Unchecked reports whether Octavia has yet to hear the result of a check of the member.
func (m Member) Unchecked() bool {
	return !m.Disabled && (m.Health == NoMonitor || m.Health == Offline)
}

// Pool is the default pool of the API listener.
type Pool struct {
	ID           string
	Name         string
	Algorithm    string
	Provisioning Provisioning
	Tags         []string
	// Monitor is nil when the pool has none.
	Monitor *Monitor
	Members []Member
	// Scouts are listed by Octavia among the members, but are none.
	Scouts []Member
	// Persistent is set when the pool has session persistence.
	Persistent bool
}

// Sticky reports whether all connections from one address go to one member, so that our own requests tell of that one alone.
func (p Pool) Sticky() bool {
	return (p.Persistent || p.Algorithm == "SOURCE_IP") && len(p.Members) > 1
}

// HidesMembers reports whether a server that cannot serve may be in rotation with neither our requests nor the monitor showing it.
func (p Pool) HidesMembers() bool {
	return p.Sticky() && (!p.Monitor.Working() || p.Monitor.Path == "")
}

// Count returns the number of members that match, as in Count(Member.Healthy).
func (p Pool) Count(match func(Member) bool) int {
	n := 0
	for _, m := range p.Members {
		if match(m) {
			n++
		}
	}
	return n
}

// Select returns the members that match, in a new slice.
func (p Pool) Select(match func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(p.Members), func(m Member) bool { return !match(m) })
}

// Emptied reports whether the monitor has ejected every member, so that Octavia sends clients nowhere.
// Octavia writes statuses one by one: after a swap, a dead member can be in ERROR while the others still show NO_MONITOR.
func (p Pool) Emptied() bool {
	mayServe := func(m Member) bool { return m.Healthy() || m.Health == NoMonitor && !m.Disabled && !m.InError() }
	return p.Count(Member.Failing) > 0 && p.Count(mayServe) == 0
}

// MemberOf returns the member that CAPO made for a machine. It goes by name
// alone, because a departed machine's address can pass to its successor.
func (p Pool) MemberOf(machine Machine) (Member, bool) {
	for _, m := range p.Members {
		if node := p.NodeName(m); node != m.Name && node == machine.InfraName {
			return m, true
		}
	}
	return Member{}, false
}

// Snapshot is one reading of a load balancer's API port.
type Snapshot struct {
	LoadBalancer
	// At is when the members' statuses had been read. The rest is no older than Began.
	At, Began time.Time
	// APIMinor is the N of the newest Octavia API version, 2.N.
	APIMinor int
	Port     int
	// These are of the port's listener.
	ListenerID, ListenerProtocol      string
	ListenerDisabled, ListenerInError bool
	Idle                              IdleTimeouts
	// AllowedCIDRs are the only sources that the listener accepts, if there are any.
	AllowedCIDRs []string
	// ListenerRevision is opaque. It moves with each change to the listener, its pool, monitor or members, but not with their health.
	// OthersRevision does the same for the other listeners.
	ListenerRevision, OthersRevision string
	// ConnectTimeout is the listener's timeout_member_connect.
	ConnectTimeout time.Duration
	Pool           Pool
	// OtherTimings are those of the monitors on the other ports that CAPO manages.
	OtherTimings []Timing
	// OtherPorts are those ports, in the same order.
	OtherPorts []int
	// OtherPools are their pools, with only the id, the name and the members.
	OtherPools []Pool
	// OthersPending is set while a listener, or the monitor of another port, is pending.
	OthersPending bool
	// Region is the one that the credentials name; empty for the catalog's first.
	Region string
}

// Busy reports whether Octavia would refuse a write because another is under
// way. It leaves out the listener, which OVN leaves pending for good.
func (s Snapshot) Busy() bool {
	monitor := s.Pool.Monitor
	return s.Provisioning.Pending() || s.Pool.Provisioning.Pending() || monitor != nil && monitor.Provisioning.Pending()
}

// LeftPending reports whether the pool or its monitor is pending although no
// change is under way. One reading can also show that by straddling a change's start.
func (s Snapshot) LeftPending() bool {
	monitor := s.Pool.Monitor
	return s.Provisioning == Active && (s.Pool.Provisioning == pendingUpdate || monitor != nil && monitor.Provisioning == pendingUpdate)
}

// PoolFor returns the pool that a step writes to. That of another port is empty once it is gone.
func (s Snapshot) PoolFor(step Step) Pool {
	if step.OtherPoolID == "" {
		return s.Pool
	}
	for _, pool := range s.OtherPools {
		if pool.ID == step.OtherPoolID {
			return pool
		}
	}
	return Pool{}
}

// HasTags reports whether Octavia's API has tags, which came with version 2.5.
func (s Snapshot) HasTags() bool { return s.APIMinor >= 5 }

// EveryPortHas reports whether the monitors of all the ports that CAPO manages have these timings.
func (s Snapshot) EveryPortHas(timing Timing) bool {
	differs := func(t Timing) bool { return t != timing }
	return s.Pool.Monitor != nil && !differs(s.Pool.Monitor.Timing) && !slices.ContainsFunc(s.OtherTimings, differs)
}
