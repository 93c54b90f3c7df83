package twin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

// This file stands in for the control plane's servers, and for what Cluster API
// and CAPO do with their Machines. Both load balancers get every change at once.

// server is one API server and its Machine.
type server struct {
	machine lb.Machine
	answer  simcloud.Answer
	// The Machine's readiness follows the answer at readinessDue.
	readinessDue time.Time
	joining      bool
	// leftEtcd is set once Cluster API has removed its etcd member, which nothing repairs.
	leftEtcd bool
	gone     bool
}

// departure is how a deletion goes.
type departure struct {
	etcdLeavesAfter, memberLeavesAfter time.Duration
	stuck                              stuckAt
}

type stuckAt int

const (
	notStuck stuckAt = iota
	stuckServing
	stuckWithoutEtcd
)

// newServer is called with w.mu held.
func (w *world) newServer(answer simcloud.Answer) (*server, simcloud.MemberSpec) {
	name := fmt.Sprint("cp-", len(w.plane))
	s := &server{machine: lb.Machine{Name: name, InfraName: name, Ready: answer.ServesClients()}, answer: answer}
	w.plane = append(w.plane, s)
	return s, simcloud.MemberSpec{Machine: name, Address: fmt.Sprint("192.0.2.", len(w.plane)), Answer: answer, NoSubnet: w.ovn != nil && w.ovn.noSubnet}
}

func (s *server) isBehind(m *simcloud.Member) bool { return strings.HasSuffix(m.Name, s.machine.Name) }

// eachMember calls f with the server's place in each load balancer.
func (w *world) eachMember(s *server, f func(l *simworld.Cluster, index int)) {
	for _, l := range []*simworld.Cluster{w.ours, w.twin} {
		f(l, slices.IndexFunc(l.State().Pool().Members, s.isBehind))
	}
}

func (w *world) setAnswer(index int, answer simcloud.Answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.plane[index]
	if !s.gone && (!s.leftEtcd || !answer.ServesClients()) {
		w.turn(s, answer)
	}
}

func (w *world) killHypervisor(index int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.plane[index]; !s.gone {
		w.note("world", "the hypervisor of "+s.machine.Name+" dies")
		w.turn(s, simcloud.Dropped)
		w.eachMember(s, (*simworld.Cluster).KillHypervisor)
	}
}

// turn is called with w.mu held.
func (w *world) turn(s *server, answer simcloud.Answer) {
	w.upset(fmt.Sprintf("%s turns %s", s.machine.Name, answer))
	s.answer, s.readinessDue = answer, time.Now().Add(upTo(w.dice, time.Minute))
	w.eachMember(s, func(l *simworld.Cluster, index int) { l.SetAnswer(answer, index) })
}

// followServers brings each Machine's readiness up to date, once that is due. w.mu is held.
func (w *world) followServers() {
	for _, s := range w.plane {
		ready := s.answer.ServesClients()
		if s.gone || s.machine.Ready == ready || w.apiAway || time.Now().Before(s.readinessDue) {
			continue
		}
		s.machine.Ready = ready
		w.note("world", fmt.Sprintf("Machine %s is ready: %t", s.machine.Name, ready))
		w.publish()
	}
}

// reconciling reports whether Cluster API and CAPO are at work on the cluster. w.mu is held.
func (w *world) reconciling() bool { return !w.apiAway && !w.settings.paused }

// addMachine puts the member in the pool while its server still boots, as CAPO does.
func (w *world) addMachine(boot time.Duration, answer simcloud.Answer) {
	var s *server
	w.when(w.reconciling, func() {
		var member simcloud.MemberSpec
		s, member = w.newServer(simcloud.Refused)
		s.joining = true
		w.upset(s.machine.Name + " joins the pool")
		w.ours.AddMember(member)
		w.twin.AddMember(member)
		w.publish()
	})
	time.Sleep(boot)
	w.locked(func() { w.turn(s, answer) })
	w.when(w.reconciling, func() {
		s.joining = false
		w.publish()
	})
}

// deleteMachine follows Cluster API's order: the timestamp, the etcd member, the pool member. It spares the last Machine.
func (w *world) deleteMachine(index int, d departure) {
	var s *server
	w.when(w.apiIsUp, func() {
		victim := w.plane[index]
		if victim.machine.Deleting || len(w.staying()) == 1 {
			return
		}
		s = victim
		s.machine.Deleting = true
		w.upset("Machine " + s.machine.Name + " is deleted")
		w.publish()
	})
	if s == nil || d.stuck == stuckServing {
		return
	}
	time.Sleep(d.etcdLeavesAfter)
	w.when(w.reconciling, func() {
		s.leftEtcd = true
		if s.answer.ServesClients() {
			w.turn(s, simcloud.NotReady)
		}
	})
	if d.stuck == stuckWithoutEtcd {
		return
	}
	time.Sleep(d.memberLeavesAfter)
	w.when(w.reconciling, func() {
		s.gone, w.leftAt[s.machine.Name] = true, time.Now()
		w.upset(s.machine.Name + " leaves the pool")
		w.eachMember(s, (*simworld.Cluster).RemoveMember)
		w.publish()
	})
}

// updateMachine updates a Machine in place, which restarts its server.
func (w *world) updateMachine(index int, stopsAfter, downFor time.Duration) {
	setUpdating := func(on bool) {
		w.when(w.reconciling, func() {
			machine := &w.plane[index].machine
			machine.Updating = on
			w.upset(fmt.Sprintf("Machine %s is being updated: %t", machine.Name, on))
			w.publish()
		})
	}
	setUpdating(true)
	time.Sleep(stopsAfter)
	w.setAnswer(index, simcloud.Refused)
	time.Sleep(downFor)
	w.setAnswer(index, simcloud.Ready)
	setUpdating(false)
}

// staying names the Machines that are not being deleted. w.mu is held.
func (w *world) staying() (names []string) {
	for _, s := range w.plane {
		if !s.machine.Deleting {
			names = append(names, s.machine.Name)
		}
	}
	return names
}
