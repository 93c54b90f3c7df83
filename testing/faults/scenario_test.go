package faults

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

type capoMode string

const (
	noCAPO      capoMode = "no CAPO"
	createsOnly capoMode = "CAPO that only creates"
	reverts     capoMode = "CAPO that reverts"
	ownedSpec   capoMode = "CAPO with timings from Git"
)

type fault string

const (
	noFault       fault = ""
	crashBefore   fault = "crash before"
	crashAfter    fault = "crash after"
	sigterm       fault = "SIGTERM"
	lostRequest   fault = "lost request"
	lostReply     fault = "lost reply"
	slowRequest   fault = "slow request"
	noEffect      fault = "accepted, no effect"
	immutable     fault = "409 immutable"
	duplicate     fault = "409 has a monitor"
	throttled     fault = "429"
	serverError   fault = "503"
	errorAfter    fault = "500 after the effect"
	overQuota     fault = "quota"
	expiredToken  fault = "expired token"
	endsInError   fault = "ends in ERROR"
	stuckPending  fault = "stuck pending"
	leftPending   fault = "left pending"
	staleStatuses fault = "stale statuses"
)

var (
	readFaults  = []fault{crashBefore, sigterm, lostRequest, slowRequest, throttled, serverError, expiredToken}
	writeFaults = []fault{
		crashBefore, crashBefore, crashAfter, crashAfter, sigterm, lostRequest, lostReply, slowRequest, noEffect, immutable,
		duplicate, throttled, serverError, errorAfter, overQuota, expiredToken, endsInError, endsInError, stuckPending, leftPending, staleStatuses,
	}
)

// The settings are spelt out, so that the judge does not depend on the solver.
var (
	tcp           = lb.Probe{Type: lb.TCP}
	readyz        = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200,401"}
	healthz       = lb.Probe{Type: lb.HTTPS, Path: "/healthz", ExpectedCodes: "200"}
	capoTiming    = simworld.CAPOTiming
	gitTiming     = lb.Timing{Delay: 4, Timeout: 3, MaxRetriesDown: 3, MaxRetries: 3}
	amphoraTiming = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
	ovnTiming     = lb.Timing{Delay: 2, Timeout: 1, MaxRetriesDown: 2, MaxRetries: 10}
)

const (
	requalifyAfter = 10 * time.Minute
	// stormLength is how long things go wrong for, at the start of each phase.
	stormLength = 90 * time.Second
)

// scenario is all that a history depends on.
type scenario struct {
	seed uint64
	ovn  bool
	// oldAmphora is one on which scouts do not work.
	oldAmphora bool
	capo       capoMode
	// monitor is the one at the start, or nil. An empty name stands for CAPO's.
	monitor    *lb.Monitor
	members    []simcloud.Answer
	secondPort bool
	algorithm  string
	changeTime time.Duration
	heartbeat  time.Duration
	instances  int
	// gapRace is the chance that a monitor's deletion in a storm wakes CAPO.
	gapRace float64
	// scoutRace is the same for the scouts' creation.
	scoutRace float64
	// faults is the most that one process meets in one phase.
	faults int
	events []event

	// scripted, if set, gives the fault for lbhealth's nth write, in place of chance.
	scripted func(n int) fault
	// planted, if set, is a bug between the engine and the Octavia client.
	planted *bug
}

// event is something that others do during the first storm.
type event struct {
	at   time.Duration
	what string
	do   func(*world)
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func chance(r *rand.Rand, p float64) bool { return r.Float64() < p }

func draw(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{
		seed: seed, ovn: chance(r, 0.2), capo: pick(r, noCAPO, createsOnly, reverts, reverts, ownedSpec),
		members: make([]simcloud.Answer, pick(r, 3, 3, 3, 3, 3, 2, 5, 1)), secondPort: chance(r, 0.2),
		changeTime: pick[time.Duration](r, 100, 200, 200, 200, 900) * time.Millisecond, heartbeat: pick[time.Duration](r, 2, 2, 10) * time.Second,
		instances: pick(r, 1, 1, 1, 2), gapRace: pick(r, 0, 0.4, 1), faults: pick(r, 1, 2, 3, 6),
	}
	if !s.ovn && chance(r, 0.15) {
		s.algorithm = "LEAST_CONNECTIONS"
	}
	switch r.IntN(10) {
	case 0, 1:
		s.members[r.IntN(len(s.members))] = pick(r, simcloud.Refused, simcloud.Dropped, simcloud.NotReady, simcloud.Frozen, simcloud.Incompatible)
	case 2, 3:
		all := pick(r, simcloud.Incompatible, simcloud.Incompatible, simcloud.Forbidden)
		for i := range s.members {
			s.members[i] = all
		}
	}
	s.monitor = s.drawMonitor(r)
	for range pick(r, 0, 1, 1, 2) {
		s.events = append(s.events, s.drawEvent(r))
	}
	s.scoutRace = pick(r, 0, 0.5, 1)
	if chance(r, 0.1) {
		at := time.Duration(r.Int64N(int64(stormLength)))
		s.events = append(s.events, event{at, "anonymous access goes off", func(w *world) { w.setAnswer(simcloud.Unauthorized) }})
	}
	s.oldAmphora = !s.ovn && chance(r, 0.05)
	// The last release made its probe with fewer codes.
	if s.monitor != nil && s.monitor.Probe == readyz && chance(r, 0.5) {
		s.monitor.ExpectedCodes = "200"
	}
	return s
}

func (s scenario) drawMonitor(r *rand.Rand) *lb.Monitor {
	m := &lb.Monitor{Settings: lb.Settings{Probe: tcp, Timing: capoTiming}, Provisioning: lb.Active}
	switch {
	case s.capo == ownedSpec:
		m.Timing = gitTiming
	case s.capo != reverts && chance(r, 0.3):
		m.Timing = pick(r, gitTiming, amphoraTiming)
	}
	if chance(r, 0.3) {
		m.Tags = []string{"owner=team a/b", "cost&centre?7"}
	}
	if s.capo == noCAPO && chance(r, 0.5) { // CAPO fails for good on any other name
		m.Name = "api check é&=?"
	}
	switch r.IntN(12) {
	case 0:
		return nil
	case 1:
		m.Disabled = true
	case 2:
		if m.Provisioning = lb.Failed; s.seed%2 == 0 && !s.ovn {
			m.Delay = 0 // fails every change to the load balancer but its own repair
		}
	case 3, 4:
		// A probe that the members already failed would be no work of ours.
		probe := pick(r, readyz, healthz, lb.Probe{Type: "TLS-HELLO"})
		if !s.ovn && all(s.members, func(a simcloud.Answer) bool { return a.Passes(probe) }) {
			m.Probe = probe
		}
	}
	return m
}

func (s scenario) drawEvent(r *rand.Rand) event {
	at, member := time.Duration(r.Int64N(int64(pick(r, 5*time.Second, stormLength)))), r.IntN(len(s.members))
	switch r.IntN(6) {
	case 0, 1:
		answer := pick(r, simcloud.Forbidden, simcloud.Incompatible, simcloud.NotReady)
		return event{at, fmt.Sprintf("all members turn %s", answer), func(w *world) { w.setAnswer(answer) }}
	case 2:
		answer := pick(r, simcloud.Forbidden, simcloud.Dropped, simcloud.Refused, simcloud.NotReady)
		return event{at, fmt.Sprintf("member %d turns %s", member, answer), func(w *world) { w.setAnswer(answer, member) }}
	case 3:
		return event{at, "all members turn ready", func(w *world) { w.setAnswer(simcloud.Ready) }}
	case 4:
		return event{at, "CAPO resyncs", func(w *world) { w.wakeCAPO(0) }}
	}
	return event{at, "somebody tags the pool", (*world).addTag}
}

func (s scenario) String() string {
	return fmt.Sprintf("seed %d: OVN %t, old amphora %t, %s, %s, members %q, %d instances, heartbeat %s, changes take %s",
		s.seed, s.ovn, s.oldAmphora, s.capo, s.monitor, s.members, s.instances, s.heartbeat, s.changeTime)
}

func all[T any](items []T, match func(T) bool) bool {
	for _, item := range items {
		if !match(item) {
			return false
		}
	}
	return true
}
