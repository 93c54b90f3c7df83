package twin

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// moment is how things truly stand at one instant.
type moment struct {
	at         time.Time
	ours, twin dataPlane
	members
	settings
	apiAway, noRoute, staleStatuses bool
	// amphoraDiedAt is zero unless one of our amphorae is dead.
	amphoraDiedAt time.Time
	// wroteAt is the time of lbhealth's latest write.
	wroteAt time.Time
	// scouts is how many our pool has, and patient is set while its timings or the spec's are a trial's.
	scouts  int
	patient bool
	// fewMembers is set when at most one Machine stays.
	fewMembers bool
	// octaviaRefuses is set while a write of ours would not be carried out, for a reason that is not our own doing.
	octaviaRefuses bool
	// agentBehind is set while OVN's provider, in one of its middle releases, has yet to deal with a disable.
	agentBehind, onOVN bool

	// The rest is about the controller's process, whose fields explain it.
	running, hadCredentials, lostIdentity, hasToken, noLease bool
	heard                                                    secretState
	heardAt                                                  time.Time
}

// dataPlane is what one load balancer does with new connections.
type dataPlane struct {
	// probe is what checks the members; zero if nothing does.
	probe lb.Settings
	// rotation lists the servers that get new connections, as in " cp-0 cp-2".
	rotation string
	// reachable is set while an amphora answers at the VIP.
	reachable bool
	// serves is set if any of those serves clients.
	serves bool
	// looksEmpty is set if every connection hangs or is closed, as when all servers refuse
	// or none is in rotation; or if Octavia, which trails, still shows it so.
	looksEmpty bool
	// looksSick is set then too, and if any member fails the probe or is shown to.
	looksSick bool
}

// now is called with w.mu held.
func (w *world) now() moment {
	p, ours, spec := w.process, w.ours.State(), w.ours.Spec.Load()
	heldUp := ours.Provisioning.Pending() && (w.stalling || !w.lastChangeIsOurs || !w.amphoraDiedAt.IsZero())
	var wroteAt time.Time
	if n := len(w.writes); n > 0 {
		wroteAt = w.writes[n-1].at
	}
	return moment{
		at: time.Now(), wroteAt: wroteAt, ours: dataPlaneOf(ours), twin: dataPlaneOf(w.twin.State()), amphoraDiedAt: w.amphoraDiedAt,
		scouts: count(ours.Pool().Members, isScout), patient: spec != nil && spec.Timing.MaxRetriesDown == 10 || ours.Pool().Monitor != nil && ours.Pool().Monitor.MaxRetriesDown == 10,
		settings: w.settings, members: w.membersOf(ours.Pool()), apiAway: w.apiAway, noRoute: w.noRoute, staleStatuses: w.staleStatuses,
		fewMembers:     len(w.staying()) <= 1,
		octaviaRefuses: w.octaviaDown || w.writesDown || w.turnedAway || heldUp,
		agentBehind:    ours.AgentBehind(), onOVN: w.ovn != nil,
		running: p.endedAt.IsZero(), hadCredentials: p.hadCredentials, lostIdentity: p.lostIdentity, hasToken: p.hasToken,
		heard: p.heard, heardAt: p.heardAt, noLease: p.noLease,
	}
}

func dataPlaneOf(s *simcloud.State) (d dataPlane) {
	p := s.Pool()
	d.reachable = s.Reachable()
	if p.Applied != nil {
		d.probe = *p.Applied
	}
	closes, hangs := true, true
	for _, m := range p.InRotation() {
		closes = closes && m.Answer == simcloud.Refused
		hangs = hangs && (m.Answer == simcloud.Frozen || m.Answer == simcloud.Dropped)
		d.rotation += " " + machineOf(m)
		d.serves = d.serves || m.Answer.ServesClients() && d.reachable
	}
	d.looksEmpty = closes || hangs || p.Health == lb.Down
	d.looksSick = d.looksEmpty || slices.ContainsFunc(p.Members, func(m *simcloud.Member) bool { return !m.Up || m.Health == lb.Down })
	return d
}

func isDrained(m *simcloud.Member) bool { return m.Backup || m.Disabled }

// machineOf relies on CAPO's naming: a member's name ends with its Machine's.
func machineOf(m *simcloud.Member) string { return m.Name[len(m.Name)-len("cp-0"):] }

func (m moment) dataPlanes() string {
	probe := "no probe"
	if m.ours.probe.Type != "" {
		probe = m.ours.probe.String()
	}
	return "ours (" + probe + ") " + m.ours.String() + "; the twin " + m.twin.String()
}

func (d dataPlane) String() string {
	switch {
	case d.rotation == "":
		return "is EMPTY"
	case !d.serves:
		return "FAILS with" + d.rotation
	}
	return "serves with" + d.rotation
}
