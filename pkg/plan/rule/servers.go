package rule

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

// RecordVerdicts notes what the member watch shows of anonymous access, and reports whether that has just been turned off or on.
func (e *Endpoint) RecordVerdicts(r *verdict.Report) (changed bool) {
	e.EverAnswered = e.EverAnswered || r.HasRoute
	was := e.access
	switch {
	case slices.ContainsFunc(r.Members, func(m verdict.Member) bool { return m.Status == lb.StatusUnauthorized }):
		e.access = accessRefused
	case len(r.Members) > 0 && !slices.ContainsFunc(r.Members, func(m verdict.Member) bool { return m.Status != lb.StatusOK }):
		e.access = accessOpen
	}
	return (was == accessRefused) != (e.access == accessRefused)
}

// learnAccess notes the same from a sample of the endpoint.
func (e *Endpoint) learnAccess(answers []lb.Answer, pool lb.Pool) {
	somePassed := slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status == lb.StatusOK })
	allPassed := somePassed && !slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status != lb.StatusOK })
	reachedAll := lb.CountServers(answers) >= len(pool.Members) || !e.OwnCertificates && pool.Count(lb.Member.Healthy) == len(pool.Members)
	switch {
	case slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status == lb.StatusUnauthorized }):
		e.access = accessRefused
	case allPassed && reachedAll, somePassed && e.access == accessUnknown:
		e.access = accessOpen
	}
}

// AccessNeedsSample reports whether it is time to ask if the servers are hardened.
func (v *View) AccessNeedsSample() bool {
	asked := v.History.Endpoint.SampledAt
	return v.Probing() && v.Monitor.Accepts(lb.StatusUnauthorized) && !v.WatchTellsMembersApart() && (asked.IsZero() || v.Since(asked) >= anonymousAccessLasts)
}

// Servers returns what is known of the servers that the timings have to allow for.
func (v *View) Servers() tuning.Servers {
	return tuning.Servers{Hardened: v.Hardened(), Lone: v.lone()}
}

// Hardened reports whether a server refuses anonymous requests. Until we have asked, the timings in force say what the last process found.
func (v *View) Hardened() bool {
	if access := v.History.Endpoint.access; v.Cluster.AnonymousOff || access != accessUnknown {
		return v.Cluster.AnonymousOff || access == accessRefused
	}
	blind := v.Want.BlindTiming
	return v.Probing() && v.Monitor.Path != "" && v.Monitor.Timing == blind && blind != v.Want.Settings.Timing
}

// lone reports whether the control plane has one server. It stays so while that is replaced, so that an upgrade changes no timings.
func (v *View) lone() bool {
	beingReplaced := len(v.Pool.Members) == 2 && v.Cluster.Rolling && v.Monitor != nil && v.Monitor.Timing == v.Want.LoneTiming
	return len(v.Pool.Members) <= 1 || beingReplaced
}

// SeesReadiness reports whether this probe would fail one of our servers that listens but is not ready.
func (v *View) SeesReadiness(probe lb.Probe) bool {
	return probe.Path != "" && !v.Hardened() && tuning.Predict(v.Want.Model, lb.Settings{Probe: probe}, 0).SeesReadiness()
}

// TimingFor returns the timings that the policy wants with this probe.
func (v *View) TimingFor(probe lb.Probe) lb.Timing {
	switch {
	case v.lone() && v.Want.LoneTiming != lb.Timing{}:
		return v.Want.LoneTiming
	case v.SeesReadiness(probe):
		return v.Want.Settings.Timing
	}
	return cmp.Or(v.Want.BlindTiming, v.Want.Settings.Timing)
}

// WantedTiming returns those for the probe in force, or for the TCP one that an unmonitored pool gets.
func (v *View) WantedTiming() lb.Timing { return v.TimingFor(v.Probe()) }
