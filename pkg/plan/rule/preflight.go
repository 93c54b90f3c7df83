package rule

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Preflight is the result of the step of that name.
type Preflight struct {
	Answers []lb.Answer
	// Addresses are those that were known. If none answered, Answers are from the first.
	Addresses []string
	// OverQuota is set when a deleted monitor could not be replaced.
	OverQuota bool
	// MemberRoom is how many more members the project may have, or nil if no limit is known.
	MemberRoom *int
}

// PreflightOutcome is what the answers say of a probe.
type PreflightOutcome int

// The outcomes.
const (
	Passed PreflightOutcome = iota
	Refused
	NotReady
	Unreachable
)

// Judge asks that most answers pass the probe, and that none refuses its request.
func (p Preflight) Judge(probe lb.Probe) PreflightOutcome {
	switch {
	case p.Refusal(probe) != 0:
		return Refused
	case 2*len(probe.Passing(p.Answers)) > len(p.Answers):
		return Passed
	case slices.ContainsFunc(p.Answers, lb.Answer.HasStatus):
		return NotReady
	}
	return Unreachable
}

// Refusal returns the status with which a server refused the probe's request, or 0.
func (p Preflight) Refusal(probe lb.Probe) int {
	for _, a := range p.Answers {
		if slices.Contains([]int{401, 403, 404}, a.Status) && !probe.Accepts(a.Status) {
			return a.Status
		}
	}
	return 0
}
