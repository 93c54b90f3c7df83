package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The rules of this file and of outlier.go are the member reconciler. They compare the
// members that should be out of rotation with those that are, at every observation.

const (
	// A drain that does not take is repeated after this long, doubling.
	firstDrainRetry, longestDrainRetry = 500 * time.Millisecond, 5 * time.Minute
	// An undo is repeated after this long. It doubles only if Octavia accepted the last.
	firstUndoRetry = 5 * time.Second
	// A member that was put back stays for this long, doubling, so that it cannot flap.
	firstStay, longestStay = 30 * time.Second, time.Hour
	// Both back-offs start afresh for a member that has needed no write for this long since it could last be drained.
	forgetWritesAfter = time.Hour
)

// memberWrites is what this process has asked for one member.
type memberWrites struct {
	drains, undos       int
	nextDrain, nextUndo time.Time
	// undoing is set while the latest write was an undo.
	undoing bool
	aside   asideWrites
}

// tookDrain notes a drain, or its undo.
func (p *Progress) tookDrain(now time.Time, m lb.Member, err error) {
	w := p.memberWrites[m.ID]
	if m.Drained() && now.Sub(w.nextDrain) >= forgetWritesAfter {
		w.drains, w.undos = 0, 0
	}
	w.undoing, w.aside = !m.Drained(), asideWrites{}
	switch {
	case w.undoing && err != nil:
		w.nextUndo, w.nextDrain = now.Add(firstUndoRetry), now.Add(firstStay)
	case w.undoing:
		w.nextUndo = now.Add(min(doubled(firstUndoRetry, w.undos), longestDrainRetry))
		w.nextDrain = now.Add(min(doubled(firstStay, w.undos), longestStay))
		w.undos++
	case errors.Is(err, lb.ErrRefused):
		w.nextDrain = now.Add(longestStay)
	default:
		w.nextDrain, w.nextUndo = now.Add(min(doubled(firstDrainRetry, w.drains), longestDrainRetry)), time.Time{}
		w.drains++
	}
	p.wrote(m.ID, w)
}

// wrote makes a new map, as Foresee shares the old one.
func (p *Progress) wrote(id string, w memberWrites) {
	all := map[string]memberWrites{}
	maps.Copy(all, p.memberWrites)
	all[id] = w
	p.memberWrites = all
	p.pass.members = append(slices.Clone(p.pass.members), id)
}

// Drain returns the step that stops new connections to a departing machine's
// member. It is Settled when there is nothing to do, or no staying member is
// healthy. Decide asks more of the staying members than this does.
func Drain(pool lb.Pool, model lb.Model, c lb.Cluster, machine lb.Machine) Decision {
	m, found := pool.MemberOf(machine)
	others := pool.Count(func(other lb.Member) bool { return other.ID != m.ID && staysHealthy(other, pool, c) })
	if !found || !machine.Departing() || c.Deleting || c.Paused || !drainable(m, model) || others == 0 {
		return Decision{}
	}
	how := "it is now a backup, used only if all others are down"
	if model == lb.OVN { // it ignores backup and weight
		m.Disabled, how = true, "it is now disabled"
	} else {
		m.Backup = true
	}
	m.Tags = append(withoutOurTags(m), lb.DrainedTag)
	reason, why := lb.MachineDeleting, "deleted"
	if !machine.Deleting {
		reason, why = lb.MachineUpdating, "updated in place"
	}
	return *act(reason, lb.Step{Action: lb.UpdateMember, Member: m}, "drain member %s, as Machine %s is being %s: %s", m.Name, machine.Name, why, how).urgently()
}

func withoutOurTags(m lb.Member) []string {
	return slices.DeleteFunc(slices.Clone(m.Tags), func(tag string) bool {
		return tag == lb.DrainedTag || tag == lb.SetAsideTag || tag == lb.KeptOutTag || tag == lb.ReturningTag
	})
}

// drainable leaves alone a member that somebody else has taken out of rotation. One in ERROR shows a drain that was never applied.
func drainable(m lb.Member, model lb.Model) bool {
	if model == lb.OVN && m.Disabled {
		return false
	}
	if m.Drained() {
		return m.Provisioning == lb.Failed
	}
	return m.SetAside() || m.KeptOut() || !m.Disabled && !m.Backup
}

// memberDeparting drains the member of a Machine that is being deleted, or updated in place.
func memberDeparting(s *situation) *Decision {
	if !s.stayingMemberServes() {
		return nil
	}
	for _, m := range s.awaitingDrain() {
		if s.Now.Before(s.Progress.memberWrites[m.ID].nextDrain) || slices.Contains(s.Progress.pass.members, m.ID) {
			continue
		}
		if s.disables() && !s.mayDisable(m) {
			continue
		}
		d := Drain(s.pool, s.Want.Model, s.Cluster, s.pool.MachineOf(m, s.Cluster))
		// It is optional, so unlike its undo it may be held back or given up.
		d.Urgent, d.Committed, d.Immediate = false, false, true
		return &d
	}
	return nil
}

func (s *situation) awaitingDrain() []lb.Member {
	if !s.tuning() || !s.Want.Drain || s.disables() && !s.everDisables() {
		return nil
	}
	return s.members(func(m lb.Member) bool {
		return drainable(m, s.Want.Model) && s.pool.MachineOf(m, s.Cluster).Departing()
	})
}

// drainUnsafe puts drained members back once no staying member is known to
// serve. HAProxy does turn to a backup, but not while sick servers pass its check.
func drainUnsafe(s *situation) *Decision {
	if s.Snapshot.Provisioning == lb.Failed || !s.drainsMustEnd() {
		return nil
	}
	d := s.undrainNext(anyMember, lb.LastMemberDrained, "no member that stays is known to serve")
	if d == nil {
		return nil
	}
	d.Immediate = true
	return d.urgently()
}

func (s *situation) drainsMustEnd() bool {
	if s.probeMindsDrains() || s.nothingGetsThrough() {
		return s.pool.Count(s.staysHealthy) == 0
	}
	return !s.stayingMemberServes()
}

// probeMindsDrains reports whether the endpoint need not be asked about a drain: the probe
// ejects sick members, and the backup then steps in. A new drain is checked all the same.
func (s *situation) probeMindsDrains() bool {
	return s.ejectsUnready() && len(s.Progress.pass.members) == 0
}

// ejectsUnready reports whether the monitor takes a server out that listens but cannot serve.
func (s *situation) ejectsUnready() bool {
	return s.probing() && s.monitor.Working() && s.seesReadiness(s.monitor.Probe)
}

// drainNeedless puts back a member that should not be drained any more. One
// whose Machine is gone stays out, until CAPO removes it.
func drainNeedless(s *situation) *Decision {
	if !s.Want.Drain {
		return s.undrainNext(anyMember, lb.DrainUndone, "draining is turned off")
	}
	stays := func(m lb.Member) bool {
		machine := s.pool.MachineOf(m, s.Cluster)
		return machine.Name != "" && !machine.Departing()
	}
	if d := s.undrainNext(stays, lb.DrainUndone, "its Machine is not being deleted or updated"); d != nil {
		return d
	}
	return s.undrainNext(s.undoFailed, lb.DrainUndone, "Octavia failed to do so before")
}

// undrainedFirst puts drained members back before a step that takes the monitor
// away. Without a probe sick servers look healthy, and would get all the traffic.
func (s *situation) undrainedFirst(d *Decision) *Decision {
	if d.Step.Action != lb.DeleteMonitor && !d.Opens() {
		return d
	}
	undo := s.undrainNext(anyMember, lb.DrainUndone, "the monitor is about to go")
	if undo == nil {
		return d
	}
	undo.Urgent, undo.Committed, undo.Immediate = d.Urgent, d.Committed, d.Immediate
	return undo
}

// undrainNext returns the undo of the first drained member that matches. Each
// gets one try in a pass, so that a failing undo cannot hold up a withdrawal.
func (s *situation) undrainNext(matches func(lb.Member) bool, reason lb.Reason, why string) *Decision {
	for _, m := range s.members(s.outOfRotation) {
		w := s.Progress.memberWrites[m.ID]
		triedInThisPass := w.undoing && slices.Contains(s.Progress.pass.members, m.ID)
		if matches(m) && !s.Now.Before(w.nextUndo) && !triedInThisPass {
			d := s.undrain(m, reason)
			d.Message += ", as " + why
			return d
		}
	}
	return nil
}

func anyMember(lb.Member) bool { return true }

func (s *situation) undrain(m lb.Member, reason lb.Reason) *Decision {
	m.Backup, m.Disabled = false, false
	m.Tags = withoutOurTags(m)
	d := act(reason, lb.Step{Action: lb.UpdateMember, Member: m}, "put member %s back in rotation", m.Name)
	if s.disables() { // this is only the first write of its return
		m.Tags = append(m.Tags, lb.ReturningTag)
		d = act(reason, lb.Step{Action: lb.UpdateMember, Member: m}, "enable %s", s.name(m)).committing()
	}
	d.subject = m.ID
	return d
}

// outOfRotation reports whether a drain of ours is in force on the member.
func (s *situation) outOfRotation(m lb.Member) bool { return m.Drained() || s.undoFailed(m) }

// undoFailed allows for a change that ends in ERROR: the API shows its values, and HAProxy keeps the old ones.
func (s *situation) undoFailed(m lb.Member) bool {
	return m.Provisioning == lb.Failed && s.Progress.memberWrites[m.ID].undoing
}

// stayingMemberServes reports whether a member that is not leaving is known to serve clients.
func (s *situation) stayingMemberServes() bool {
	if s.pool.Count(s.staysHealthy) == 0 {
		return false
	}
	ready := s.pool.Count(func(m lb.Member) bool { return s.staysHealthy(m) && s.pool.MachineOf(m, s.Cluster).Ready }) > 0
	// A sticky pool may be keeping all our requests on a member that is leaving.
	oneServer := s.pool.Sticky() && s.leavingInRotation() > 0
	if latest, fresh := s.freshSample(); fresh && s.Progress.everAnswered && !oneServer {
		return s.provesStayingMember(latest, ready)
	}
	// The endpoint tells us nothing. After a withdrawal, members are known to
	// have failed, and a Machine that is ready may only be slow to say so.
	justWithdrawn := s.memory.rejection != nil && s.memory.rejection.failures > 0 && s.Now.Before(s.memory.rejection.until)
	return s.ejectsUnready() || ready && !justWithdrawn
}

// provesStayingMember reports whether the good answers cannot all have come from departing members.
func (s *situation) provesStayingMember(latest sample, machineReady bool) bool {
	good := slices.DeleteFunc(slices.Clone(latest.answers), func(a lb.Answer) bool {
		// A server that refuses anonymous requests does so whatever its health.
		refusedButSound := a.Served() && !a.ShuttingDown && (machineReady || s.ejectsUnready())
		return a.Status != statusOK && !refusedButSound
	})
	leaving := s.leavingInRotation()
	if leaving == 0 {
		return len(good) > 0
	}
	// Where the servers look alike, all that can be asked is that nobody fails.
	return servers(good) > leaving || !s.Progress.ownCertificates && len(good) == latest.requests
}

func (s *situation) leavingInRotation() int {
	return s.pool.Count(func(m lb.Member) bool {
		drainInForce := m.Drained() && m.Provisioning != lb.Failed
		return s.departing(m) && !drainInForce && !m.Failing()
	})
}

// drainsNeedSample reports whether starting a drain, or keeping one, depends on the endpoint.
func (s *situation) drainsNeedSample() bool {
	keeping := s.pool.Count(s.outOfRotation) > 0 && !s.probeMindsDrains()
	return s.pool.Count(s.staysHealthy) > 0 && (keeping || len(s.awaitingDrain()) > 0)
}

// drainsNeedConfirming reports whether a small sample is too little to act on.
// Among other clients' connections, a few of ours can all reach one member.
func (s *situation) drainsNeedConfirming() bool {
	if !s.drainsNeedSample() || !s.Progress.everAnswered {
		return false
	}
	if s.stayingMemberServes() {
		return s.Progress.doubted && len(s.awaitingDrain()) > 0
	}
	allServed := !slices.ContainsFunc(s.Progress.sample.answers, func(a lb.Answer) bool { return !a.Served() })
	return s.pool.Count(s.outOfRotation) > 0 || allServed
}

// nextLookAtDrains returns when a member's write is due again or the endpoint should be asked, or zero.
func (s *situation) nextLookAtDrains() time.Duration {
	var looks []time.Duration
	for _, m := range s.awaitingDrain() {
		due := s.Progress.memberWrites[m.ID].nextDrain.Sub(s.Now)
		if due <= 0 && !slices.Contains(s.Progress.pass.members, m.ID) {
			due = endpointPoll // it waits for a staying member
		}
		looks = append(looks, max(due, firstDrainRetry))
	}
	for _, m := range s.members(s.outOfRotation) {
		if w := s.Progress.memberWrites[m.ID]; w.undoing {
			looks = append(looks, max(w.nextUndo.Sub(s.Now), firstUndoRetry))
		} else if !s.ejectsUnready() {
			looks = append(looks, endpointPoll)
		}
	}
	if len(looks) == 0 {
		return 0
	}
	return slices.Min(looks)
}

func (s *situation) members(match func(lb.Member) bool) []lb.Member {
	return slices.DeleteFunc(slices.Clone(s.pool.Members), func(m lb.Member) bool { return !match(m) })
}

func (s *situation) departing(m lb.Member) bool {
	return m.Drained() || s.pool.MachineOf(m, s.Cluster).Departing()
}

func (s *situation) staysHealthy(m lb.Member) bool { return staysHealthy(m, s.pool, s.Cluster) }

func staysHealthy(m lb.Member, pool lb.Pool, c lb.Cluster) bool {
	return m.Healthy() && !m.TakenOut() && !pool.MachineOf(m, c).Departing()
}
