package twin

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// scenario is all that a seed decides.
type scenario struct {
	seed    uint64
	servers int
	// hasSpec is set for CAPO 0.13 and later, which enforce the timings in the OpenStackCluster.
	hasSpec           bool
	sharedCertificate bool
	changeTime        time.Duration
	heartbeat         time.Duration
	requalifyAfter    time.Duration
	// gapRace is the chance that CAPO reconciles just after a monitor is deleted.
	gapRace float64
	// faultOdds is the chance that one of lbhealth's writes meets a fault, until the last incident is over.
	faultOdds float64
	incidents []incident
	// watched is set if the member watch is on, and startsOnTCP if the cluster has `probe: tcp` from the start.
	watched, startsOnTCP bool
	// ovn is nil on amphora.
	ovn *ovnProvider

	// planted, if set, is a bug between the controller and its collaborators.
	planted func(*collaborators)
}

// incident is something that happens to the cluster. Incidents overlap, each in a goroutine of its own.
type incident struct {
	at time.Duration
	// play returns when the incident is over.
	play func(*world)
}

func draw(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{
		seed: seed, servers: pick(r, 3, 3, 3, 3, 2, 5), hasSpec: chance(r, 0.6), sharedCertificate: chance(r, 0.3),
		changeTime: pick(r, 200*time.Millisecond, time.Second, 2*time.Second), heartbeat: pick(r, 2*time.Second, 10*time.Second, 10*time.Second),
		requalifyAfter: pick(r, 2*time.Minute, 10*time.Minute), gapRace: pick(r, 0, 0, 0.4), faultOdds: pick(r, 0, 0.1, 0.3),
	}
	// Most trouble finds the cluster tuned; some finds it in its first swap. It
	// comes close together, since one incident alone is seldom a test.
	onset := pick(r, 0, 4*time.Minute, 4*time.Minute, 4*time.Minute)
	spread := pick(r, 30*time.Second, 90*time.Second, 4*time.Minute)
	add := func(kind incidentKind) {
		s.incidents = append(s.incidents, incident{at: onset + upTo(r, spread), play: kind(r, s.servers)})
	}
	// Chance alone seldom makes a crisis, so most seeds get one, late enough to meet the other incidents.
	crisis := pick(r, allFailTheProbe, allFailTheProbe, onlyTheDepartingServes, onlyTheEjectedServes, serversFail)
	s.incidents = append(s.incidents, incident{at: onset + spread/2 + upTo(r, spread/2), play: crisis(r, s.servers)})
	for range pick(r, 0, 0, 1, 2) {
		add(serversFail)
	}
	for range pick(r, 0, 0, 1, 2) {
		add(pick(r, machineIncidents...))
	}
	// Each of these comes at most once, so that the end of one never cuts another short.
	others := slices.Clone(otherIncidents)
	r.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for _, kind := range others[:pick(r, 0, 1, 2, 3, 3, 4)] {
		add(kind)
	}
	if seed%2 == 0 && !*watchAll {
		if seed%4 == 0 && chance(r, 0.4) {
			add(hardening)
		}
		return s
	}
	// Under TCP, nothing but lbhealth brings clients back to a member that it has set aside.
	s.watched, s.startsOnTCP = true, chance(r, 0.3)
	// An outlier needs all others well, so it comes ahead of the crisis.
	s.incidents = append(s.incidents, incident{at: max(0, onset-upTo(r, 30*time.Second)), play: pick(r, outlierIncidents...)(r, s.servers)})
	if chance(r, 0.4) {
		s.incidents = slices.Delete(s.incidents, 0, 1) // or in its place
	}
	for _, i := range r.Perm(len(watchTroubles))[:pick(r, 0, 1, 1, 2)] {
		add(watchTroubles[i])
	}
	switch r.IntN(10) {
	case 0:
		add(hardening)
	case 1:
		add(sharedFault)
	case 2:
		drawAmphoraLoss(r, &s)
	}
	return s
}

func (s scenario) String() string {
	provider := "amphora"
	if s.ovn != nil {
		provider = s.ovn.String()
	}
	return fmt.Sprintf("seed %d: %s, %d servers, shared certificate %t, timings in the spec %t, changes take %s, heartbeat %s, requalify after %s, watch %t, probe: tcp %t",
		s.seed, provider, s.servers, s.sharedCertificate, s.hasSpec, s.changeTime, s.heartbeat, s.requalifyAfter, s.watched, s.startsOnTCP)
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func chance(r *rand.Rand, p float64) bool { return r.Float64() < p }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }
