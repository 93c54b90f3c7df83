package simcloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Spec describes a load balancer as CAPO would make it. Every field has a default.
type Spec struct {
	// Cluster is NAMESPACE/NAME; "default/demo" by default.
	Cluster string
	// Name replaces the name that CAPO derives from Cluster.
	Name string
	// Project is created if need be; DefaultProject by default.
	Project string
	Region  string
	// Provider is "amphora" by default. Any but "ovn" behaves as amphora does.
	Provider string
	// VIP is 127.0.0.1 by default. Nothing listens there without Serve.
	VIP string
	// Port is 6443 by default.
	Port            int
	AdditionalPorts []int
	// Members are three ready servers by default.
	Members []MemberSpec
	// SharedCertificate makes the members look like one server to Ask.
	SharedCertificate bool
	// OldAmphora is one from before Octavia 9.1. It never reports DRAINING, and forgets all health at each reload.
	OldAmphora bool
	// Monitor is lb.CAPODefault by default.
	Monitor *lb.Settings
	// Tags go on all but the monitors, as CAPO's do.
	Tags []string
}

// MemberSpec describes a member. Every field has a default.
type MemberSpec struct {
	// Machine ends the member's name; NAME-control-plane-N by default.
	Machine string
	Address string
	// Port is the listener's by default.
	Port   int
	Answer Answer
	// NoSubnet is as in Member.
	NoSubnet bool
}

// LoadBalancer steers and inspects one load balancer, behind the API's back.
type LoadBalancer struct {
	ID, Name, ProjectID, VIP string
	// PoolID and Port are those of the API port.
	PoolID string
	Port   int

	cloud *Cloud
	state *State
}

// AddLoadBalancer adds a load balancer that has been running for a while: it is
// ACTIVE, and its members' statuses agree with their answers.
func (c *Cloud) AddLoadBalancer(spec Spec) *LoadBalancer {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	namespace, cluster, _ := strings.Cut(cmp.Or(spec.Cluster, "default/demo"), "/")
	s := &State{
		Name:      cmp.Or(spec.Name, "k8s-clusterapi-cluster-"+namespace+"-"+cluster+"-kubeapi"),
		ProjectID: c.project(cmp.Or(spec.Project, DefaultProject)).ID, Region: cmp.Or(spec.Region, c.options.Regions[0]),
		Provider: cmp.Or(spec.Provider, "amphora"), VIP: cmp.Or(spec.VIP, "127.0.0.1"),
		Provisioning: lb.Active, Tags: slices.Clone(spec.Tags), createdAt: now.Add(-time.Hour),
		ovn: ovnProvider{c.options.OVN, c.options.OVNAgentLag},
	}
	s.ID, s.oldAmphora = c.newID(s), spec.OldAmphora
	if spec.SharedCertificate {
		s.certificate = s.ID
	}
	if spec.Members == nil {
		spec.Members = make([]MemberSpec, 3)
	}
	for _, port := range append([]int{cmp.Or(spec.Port, 6443)}, spec.AdditionalPorts...) {
		p := c.addPool(s, port, *cmp.Or(spec.Monitor, new(lb.CAPODefault())))
		for i, member := range spec.Members {
			member.Machine = cmp.Or(member.Machine, fmt.Sprintf("%s-control-plane-%d", cluster, i))
			c.addMember(s, p, member)
		}
		p.render(now, s.isOVN())
		for _, m := range p.Members {
			m.Up, _ = m.Answer.check(p)
			m.checker.unproven = false
		}
	}
	s.report(now)
	s.UpdatedAt, s.nextBeat = s.createdAt, now.Add(c.heartbeat(s))
	c.balancers = append(c.balancers, s)
	c.byProject[s.ProjectID] = append(c.byProject[s.ProjectID], s)
	return &LoadBalancer{s.ID, s.Name, s.ProjectID, s.VIP, s.Pool().ID, s.Pool().Listener.Port, c, s}
}

func (c *Cloud) addPool(s *State, port int, monitor lb.Settings) *Pool {
	name := fmt.Sprintf("%s-%d", s.Name, port)
	p := &Pool{
		ID: c.newID(s), Name: name, Algorithm: "ROUND_ROBIN", Provisioning: lb.Active, Tags: slices.Clone(s.Tags),
		Listener: Listener{
			ID: c.newID(s), Port: port, Provisioning: lb.Active, ConnectTimeout: 5 * time.Second,
			Idle: lb.IdleTimeouts{Client: lb.DefaultIdleTimeout, Member: lb.DefaultIdleTimeout},
		},
		Monitor: &lb.Monitor{ID: c.newID(s), Name: name, Settings: monitor, Provisioning: lb.Active},
	}
	if s.isOVN() {
		p.Algorithm = "SOURCE_IP_PORT"
	}
	s.Pools = append(s.Pools, p)
	return p
}

func (c *Cloud) addMember(s *State, p *Pool, spec MemberSpec) *Member {
	m := &Member{Answer: spec.Answer, NoSubnet: spec.NoSubnet, Weight: 1, Member: lb.Member{
		ID: c.newID(s), Name: p.Name + "-" + spec.Machine, Tags: slices.Clone(s.Tags),
		Address: cmp.Or(spec.Address, fmt.Sprintf("127.0.0.%d", 11+len(p.Members))), Port: cmp.Or(spec.Port, p.Listener.Port),
		Provisioning: lb.Active, Health: lb.Offline,
	}}
	if p.Monitor == nil {
		m.Health = lb.NoMonitor
	}
	p.Members = append(p.Members, m)
	return m
}

// locked runs f on the load balancer as it is now.
func (l *LoadBalancer) locked(f func(*State)) {
	l.cloud.mu.Lock()
	defer l.cloud.mu.Unlock()
	l.cloud.advance(l.state, time.Now())
	f(l.state)
}

// State returns a copy of the load balancer as it is now.
func (l *LoadBalancer) State() (copied *State) {
	l.locked(func(s *State) { copied = s.clone() })
	return copied
}

// AnswerOf returns how the member at this index answers. It costs far less than State.
func (l *LoadBalancer) AnswerOf(index int) (answer Answer) {
	l.locked(func(s *State) { answer = s.Pool().Members[index].Answer })
	return answer
}

// Edit changes the load balancer at once, as if someone else's write had just
// finished. The data plane follows, except for a monitor put in ERROR.
func (l *LoadBalancer) Edit(edit func(*State)) {
	l.locked(func(s *State) {
		edit(s)
		s.UpdatedAt = time.Now()
		for _, p := range s.Pools {
			if p.Monitor != nil {
				p.Monitor.ID = cmp.Or(p.Monitor.ID, l.cloud.newID(nil))
				l.cloud.owners[p.Monitor.ID] = s
			}
			if s.change == nil && (p.Monitor == nil || p.Monitor.Provisioning != lb.Failed) {
				p.render(s.UpdatedAt, s.isOVN())
			}
		}
	})
}

// SetAnswer sets how the API port's members at these indexes, or else all of them, answer from now on.
func (l *LoadBalancer) SetAnswer(answer Answer, indexes ...int) {
	l.locked(func(s *State) {
		for i, m := range s.Pool().Members {
			if len(indexes) == 0 || slices.Contains(indexes, i) {
				m.Answer, m.unprobed = answer, false
				if answer == Refused {
					m.restarts++
				}
			}
		}
	})
}

// AddMember adds a member to the API port's pool at once.
func (l *LoadBalancer) AddMember(spec MemberSpec) {
	l.editMembers(func(s *State) { l.cloud.addMember(s, s.Pool(), spec) })
}

// RemoveMember removes a member from the API port's pool at once.
func (l *LoadBalancer) RemoveMember(index int) {
	l.editMembers(func(s *State) { s.Pool().Members = slices.Delete(s.Pool().Members, index, index+1) })
}

func (l *LoadBalancer) editMembers(edit func(*State)) {
	l.Edit(func(s *State) {
		if edit(s); s.isOVN() {
			s.ovn.refresh(s.Pool(), time.Now())
		}
	})
}

// Hold keeps changes pending. Hold(false) lets them go, stalled ones too.
func (l *LoadBalancer) Hold(on bool) {
	l.locked(func(s *State) {
		if s.held = on; !on && s.change != nil {
			s.change.due = time.Now()
		}
	})
}

// FailChanges makes changes end with the changed object in ERROR.
func (l *LoadBalancer) FailChanges(on bool) { l.locked(func(s *State) { s.failing = on }) }

// LoseHeartbeats leaves the statuses that Octavia shows as they are, whatever the members do.
func (l *LoadBalancer) LoseHeartbeats(on bool) { l.locked(func(s *State) { s.stale = on }) }

// Ask models one anonymous GET of path, on a new connection to the API port.
func (l *LoadBalancer) Ask(path string) lb.Answer {
	answer := lb.ConnectionClosed.Answer()
	answer.Peer = l.VIP
	closed := answer
	l.locked(func(s *State) {
		if s.amphoraDown {
			answer = lb.NoConnection.Answer()
			return
		}
		for _, m := range s.Pool().candidates() {
			// HAProxy tries another member when it cannot connect; OVN does not.
			if answer = m.Answer.toClient(path); answer.Status != 0 {
				shown := s.certificateOf(m)
				answer.Server, answer.Names = shown.Digest, strings.Join(slices.Concat(shown.Addresses, shown.Names), " ")
			}
			if answer.TimedOut() && (!s.isOVN() || m.Answer.connects()) {
				answer.Peer = l.VIP
			}
			if m.Answer.connects() || s.isOVN() {
				return
			}
			if m.Answer == Refused { // HAProxy has accepted the connection by then, so it can only close it
				answer = closed
			}
		}
	})
	return answer
}

// Delete removes the load balancer and all its parts.
func (l *LoadBalancer) Delete() {
	l.locked(func(s *State) {
		c, same := l.cloud, func(other *State) bool { return other == s }
		c.balancers = slices.DeleteFunc(c.balancers, same)
		c.byProject[s.ProjectID] = slices.DeleteFunc(c.byProject[s.ProjectID], same)
		delete(c.owners, s.ID)
	})
}
