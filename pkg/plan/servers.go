package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// The right timings depend on the servers, and on what the probe in force can see of them.

// A process that does not watch the servers asks this often whether they are hardened.
const anonymousAccessLasts = 5 * time.Minute

// anonymousAccess is what the servers were last seen to do with anonymous requests.
type anonymousAccess int

const (
	accessUnknown anonymousAccess = iota
	// accessOpen: every server has answered 200.
	accessOpen
	// accessRefused: a server has answered 401.
	accessRefused
)

// Watched notes what the member watch shows of anonymous access, and reports whether that has just been turned off or on.
func (p *Progress) Watched(r *verdict.Report) (changed bool) {
	was := p.access
	switch {
	case slices.ContainsFunc(r.Members, func(m verdict.Member) bool { return m.Status == statusUnauthorized }):
		p.access = accessRefused
	case len(r.Members) > 0 && !slices.ContainsFunc(r.Members, func(m verdict.Member) bool { return m.Status != statusOK }):
		p.access = accessOpen
	}
	return (was == accessRefused) != (p.access == accessRefused)
}

// sampledAccess notes the same from a sample of the endpoint.
func (p *Progress) sampledAccess(answers []lb.Answer) {
	somePassed := slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status == statusOK })
	allPassed := somePassed && !slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status != statusOK })
	reachedAll := servers(answers) >= len(p.pool.Members) || !p.ownCertificates && p.pool.Count(lb.Member.Healthy) == len(p.pool.Members)
	switch {
	case slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status == statusUnauthorized }):
		p.access = accessRefused
	case allPassed && reachedAll, somePassed && p.access == accessUnknown:
		p.access = accessOpen
	}
}

func (s *situation) accessNeedsSample() bool {
	asked := s.Progress.sampledAt
	return s.probing() && s.monitor.Accepts(statusUnauthorized) && !s.watchTellsApart() && (asked.IsZero() || s.elapsed(asked) >= anonymousAccessLasts)
}

// Servers returns what is known of the servers that the timings have to allow for.
func Servers(in Input) tuning.Servers {
	s := newSituation(in)
	return tuning.Servers{Hardened: s.hardened(), Lone: s.lone()}
}

// hardened reports whether a server refuses anonymous requests. Until we have asked, the timings in force say what the last process found.
func (s *situation) hardened() bool {
	if s.Cluster.AnonymousOff || s.Progress.access != accessUnknown {
		return s.Cluster.AnonymousOff || s.Progress.access == accessRefused
	}
	blind := s.Want.BlindTiming
	return s.probing() && s.monitor.Path != "" && s.monitor.Timing == blind && blind != s.Want.Settings.Timing
}

// lone reports whether the control plane has one server. It stays so while that is replaced, so that an upgrade changes no timings.
func (s *situation) lone() bool {
	beingReplaced := len(s.pool.Members) == 2 && s.Cluster.Rolling && s.monitor != nil && s.monitor.Timing == s.Want.LoneTiming
	return len(s.pool.Members) <= 1 || beingReplaced
}

// seesReadiness reports whether this probe would fail one of our servers that listens but is not ready.
func (s *situation) seesReadiness(probe lb.Probe) bool {
	return probe.Path != "" && !s.hardened() && tuning.Predict(s.Want.Model, lb.Settings{Probe: probe}, 0).SeesReadiness()
}

// timingFor returns the timings that the policy wants with this probe.
func (s *situation) timingFor(probe lb.Probe) lb.Timing {
	switch {
	case s.lone() && s.Want.LoneTiming != lb.Timing{}:
		return s.Want.LoneTiming
	case s.seesReadiness(probe):
		return s.Want.Settings.Timing
	}
	return cmp.Or(s.Want.BlindTiming, s.Want.Settings.Timing)
}

// wantedTiming returns those for the probe in force, or for the TCP one that an unmonitored pool gets.
func (s *situation) wantedTiming() lb.Timing { return s.timingFor(s.probe()) }
