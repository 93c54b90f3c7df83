package twin

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// ovnProvider is the OVN provider of a history.
type ovnProvider struct {
	release simcloud.OVNRelease
	// agentLag is how long its agent takes to deal with a disable.
	agentLag time.Duration
	// noSubnet is set if the members name no subnet. The oldest providers then refuse a disable, and otherwise ignore it.
	noSubnet bool
}

func (o ovnProvider) String() string {
	return fmt.Sprintf("OVN %s (agent lag %s, members without a subnet %t)", o.release, o.agentLag, o.noSubnet)
}

// drawOnOVN always has something take a member out. The probe stays TCP there, so that is all the risk.
func drawOnOVN(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 2))
	s := scenario{
		seed: seed, servers: pick(r, 3, 3, 3, 3, 2, 5), hasSpec: chance(r, 0.6), sharedCertificate: chance(r, 0.1), watched: chance(r, 0.85) || *watchAll,
		changeTime: pick(r, 200*time.Millisecond, time.Second, 2*time.Second), heartbeat: time.Second,
		requalifyAfter: 2 * time.Minute, faultOdds: pick(r, 0, 0.1, 0.3),
		ovn: &ovnProvider{
			release:  pick(r, simcloud.OVN3, simcloud.OVN8, simcloud.OVN8, simcloud.OVN8, simcloud.OVN10, simcloud.OVN10),
			agentLag: pick(r, time.Second, time.Second, 10*time.Second, time.Minute), noSubnet: chance(r, 0.5),
		},
	}
	onset := pick(r, 0, time.Minute, time.Minute, time.Minute)
	spread := pick(r, 30*time.Second, 90*time.Second, 4*time.Minute)
	add := func(kind incidentKind) {
		s.incidents = append(s.incidents, incident{at: onset + upTo(r, spread), play: kind(r, s.servers)})
	}
	// It comes first, since a member is disabled only while the others are well.
	first := pick(r, oneFails, hypervisorDies, outlierThenTheRest, outlierThenTheRest, flapping, sharedStall, onlyTheDepartingServes, updateInPlace)
	s.incidents = append(s.incidents, incident{at: onset, play: first(r, s.servers)})
	for range pick(r, 0, 0, 1, 2) {
		add(pick(r, serversFail, serversFail, hypervisorDies))
	}
	for range pick(r, 0, 0, 1, 2) {
		add(pick(r, deletion, stuckDeletion, rollingUpdate, scaleDown, updateInPlace))
	}
	for _, i := range r.Perm(len(otherIncidents))[:pick(r, 0, 1, 2, 3)] {
		add(otherIncidents[i])
	}
	for _, i := range r.Perm(len(watchTroubles))[:pick(r, 0, 0, 1, 2)] {
		add(watchTroubles[i])
	}
	return s
}

// hypervisorDies takes a server that OVN then never ejects.
func hypervisorDies(r *rand.Rand, servers int) func(*world) {
	victim, length := r.IntN(servers), drawLength(r)
	return func(w *world) {
		w.killHypervisor(victim)
		time.Sleep(length)
		w.setAnswer(victim, simcloud.Refused) // it boots
		time.Sleep(10 * time.Second)
		w.setAnswer(victim, simcloud.Ready)
	}
}

// updateInPlace drains a member that then has to come back.
func updateInPlace(r *rand.Rand, servers int) func(*world) {
	victim, stopsAfter, downFor := r.IntN(servers), upTo(r, time.Minute), upTo(r, time.Minute)
	return func(w *world) { w.updateMachine(victim, stopsAfter, downFor) }
}
