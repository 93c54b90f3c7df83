package simcloud

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Unset stands in Pool.Applied for a timing that a partial update has blanked in OVN.
const Unset = -1

// State is a load balancer as Octavia's database and its data plane have it.
type State struct {
	ID, Name, ProjectID, Region, Provider, VIP string
	// FloatingIP is what Neutron has on the VIP's port, if anything.
	FloatingIP string
	// AdditionalVIPs are only shown. No traffic passes them.
	AdditionalVIPs []string
	Description    string
	// NoMonitors has the provider answer 501 to each new monitor, as OVN did before it had any.
	NoMonitors bool

	Provisioning lb.Provisioning
	Health       lb.Health
	Tags         []string
	// UpdatedAt moves with the load balancer's own two statuses, not with a member's.
	UpdatedAt time.Time
	// Pools has one pool for each listener; the API port's comes first.
	Pools []*Pool

	ovn        ovnProvider
	createdAt  time.Time
	nextBeat   time.Time
	change     *change
	held       bool
	failing    bool
	stale      bool
	oldAmphora bool
	// amphoraDead is set while an amphora, active or standby, cannot be configured.
	amphoraDead bool
	// amphoraDown is set while no amphora serves the VIP, and failovers counts the times that another took it over.
	amphoraDown bool
	failovers   int
	// certificate is the one that the members share, if they do.
	certificate string
	// real is set while Serve probes the members, in place of their Answers.
	real bool
}

// Listener is the listener whose default pool a Pool is.
type Listener struct {
	ID           string
	Port         int
	Provisioning lb.Provisioning
	// ConnectTimeout is timeout_member_connect.
	ConnectTimeout time.Duration
	Idle           lb.IdleTimeouts
	// Protocol is TCP if empty.
	Protocol string
	// UpdatedAt moves with each change that the API makes to the listener, or to what hangs from it.
	UpdatedAt time.Time
}

// Pool is a pool and what hangs from it.
type Pool struct {
	ID, Name, Algorithm string

	Listener     Listener
	Provisioning lb.Provisioning
	Health       lb.Health
	Tags         []string
	// Monitor is what the API shows, or nil.
	Monitor *lb.Monitor
	// Applied is what the data plane probes with, or nil. It trails Monitor
	// while a change is pending, and after one has failed.
	Applied *lb.Settings
	Members []*Member
	// Persistent keeps Ask and Dial on one member, as session persistence by source address does.
	Persistent bool

	turn int
}

// Member is a pool member and the server behind it. Its Health is Octavia's
// view, which trails Up by as much as a heartbeat.
type Member struct {
	lb.Member
	Weight      int
	MonitorPort int
	// NoSubnet marks a member created without subnet_id, which OVN3 cannot update.
	NoSubnet bool
	Answer   Answer
	// Up is the data plane's verdict. An unmonitored member is up.
	Up bool

	// unprobed is set while its hypervisor is dead.
	unprobed bool
	// offlineUntil is when OVN8 stops having it on record as OFFLINE.
	offlineUntil time.Time
	applied      rendering
	checker      checker
	// restarts counts the times that SetAnswer has closed the server's port, and with it every connection.
	restarts int
}

// rendering is what the data plane has been told about a member.
type rendering struct{ present, disabled, backup, weightless bool }

// Pool returns the API port's pool.
func (s *State) Pool() *Pool { return s.Pools[0] }

func (s *State) isOVN() bool { return s.Provider == "ovn" }

func (s *State) clone() *State {
	copied := *s
	copied.Tags = slices.Clone(s.Tags)
	copied.Pools = nil
	for _, p := range s.Pools {
		copied.Pools = append(copied.Pools, p.clone())
	}
	return &copied
}

func (p *Pool) clone() *Pool {
	copied := *p
	copied.Tags = slices.Clone(p.Tags)
	if p.Monitor != nil {
		copied.Monitor = new(*p.Monitor)
		copied.Monitor.Tags = slices.Clone(p.Monitor.Tags)
	}
	if p.Applied != nil {
		copied.Applied = new(*p.Applied)
	}
	copied.Members = nil
	for _, m := range p.Members {
		member := *m
		member.Tags = slices.Clone(m.Tags)
		copied.Members = append(copied.Members, &member)
	}
	return &copied
}

// poolOf returns the pool that has this id, or whose listener or monitor has.
func (s *State) poolOf(id string) *Pool {
	for _, p := range s.Pools {
		if p.ID == id || p.Listener.ID == id || p.Monitor != nil && p.Monitor.ID == id {
			return p
		}
	}
	return nil
}

func (p *Pool) member(id string) *Member {
	for _, m := range p.Members {
		if m.ID == id {
			return m
		}
	}
	return nil
}

// InRotation returns the members that get new connections. Backups do only
// when no other is up, and with none up the pool fails closed.
func (p *Pool) InRotation() []*Member {
	var active, backups []*Member
	for _, m := range p.Members {
		switch {
		case !m.Up || !m.applied.present || m.applied.disabled || m.applied.weightless:
		case m.applied.backup:
			backups = append(backups, m)
		default:
			active = append(active, m)
		}
	}
	if len(active) == 0 {
		return backups
	}
	return active
}

// candidates returns the rotation, starting with the member whose turn it is.
func (p *Pool) candidates() []*Member {
	members := p.InRotation()
	if len(members) == 0 {
		return nil
	}
	if !p.Persistent && p.Algorithm != "SOURCE_IP" {
		p.turn++
	}
	first := p.turn % len(members)
	return slices.Concat(members[first:], members[:first])
}
