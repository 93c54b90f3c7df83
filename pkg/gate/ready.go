package gate

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// This file has the one definition of a ready member. The status object, the command line and the metrics all use it.

// Readiness says whether an API server can serve. Whether it gets traffic is another question.
type Readiness int

// The answers.
const (
	// Unknown: the server has told us nothing, and no monitor reports on it.
	Unknown Readiness = iota
	Ready
	NotReady
	// Unseen: it is running, and nothing shows whether it is ready. A hardened server answers
	// 401 whatever its health, and a widened probe passes any answer.
	Unseen
)

// OwnAnswer is what a server itself has said. Its zero value is nothing.
type OwnAnswer struct {
	Readiness Readiness
	// Problem says in a few words what is wrong with one that is NotReady.
	Problem string

	// The rest comes only from the member watch. Since is when the problem began.
	Since time.Time
	// SeenWell is set if it has ever been well, and WellFor if it is.
	SeenWell bool
	WellFor  time.Duration
}

// Readiness goes by the server's own answer where we have it, and else by Octavia's.
func (in Input) Readiness(m lb.Member) Readiness {
	own, pool := in.Own[m.ID].Readiness, in.Snapshot.Pool
	monitored := pool.Monitor.Working() && !in.Stale // OVN leaves the last statuses in place when a monitor goes
	switch {
	case own == Ready || own == NotReady:
		return own
	case monitored && m.Failing(), m.SetAside(): // a TCP monitor goes on passing a server that a watch has found unready
		return NotReady
	case own == Unseen:
		return Unseen
	case !monitored || !m.Healthy():
		return Unknown
	case in.Hardened || pool.Widened():
		return Unseen
	}
	return Ready
}

// WatchedAnswers returns what the member watch has of each server, by member id. The report may be nil.
func WatchedAnswers(r *verdict.Report) map[string]OwnAnswer {
	own := map[string]OwnAnswer{}
	if r == nil {
		return own
	}
	for _, v := range r.Members {
		answer := OwnAnswer{SeenWell: v.SeenWell}
		switch v.State {
		case verdict.Well:
			answer.Readiness, answer.WellFor = Ready, r.At.Sub(v.Since)
		case verdict.Failing, verdict.Stopping:
			answer.Readiness, answer.Problem, answer.Since = NotReady, v.Problem(), v.Since
		case verdict.Refusing:
			answer.Readiness = Unseen
		}
		own[v.ID] = answer
	}
	return own
}

// SampledAnswers returns the same from requests through the load balancer.
func SampledAnswers(pool lb.Pool, answers []lb.Answer) map[string]OwnAnswer {
	own, byMember := map[string]OwnAnswer{}, pool.MembersAnswering(answers)
	// Servers that cannot be told apart have all failed, if there were enough requests to reach each and none got anything else.
	allFailed := len(answers) >= 2*len(pool.Members) && !pool.Sticky() &&
		!slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status < lb.StatusServerError })
	for _, m := range pool.Members {
		switch {
		case len(byMember[m.ID]) > 0:
			own[m.ID] = SumUp(byMember[m.ID]...)
		case byMember == nil && allFailed && pool.WhyOut(m) == "":
			own[m.ID] = SumUp(answers...)
		}
	}
	return own
}

// SumUp returns what one server's answers say. It fails if half of them do: one that is lost now and then may be our own doing.
func SumUp(answers ...lb.Answer) OwnAnswer {
	failed := slices.DeleteFunc(slices.Clone(answers), func(a lb.Answer) bool { return a.Served() && !a.ShuttingDown })
	switch {
	case 2*len(failed) >= len(answers):
		return OwnAnswer{Readiness: NotReady, Problem: failed[0].Cause()}
	case slices.ContainsFunc(answers, lb.Answer.Refused):
		return OwnAnswer{Readiness: Unseen}
	}
	return OwnAnswer{Readiness: Ready}
}
