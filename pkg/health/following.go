package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	recoveriesKept = 5
	// A cloud's error can be long, and a condition's message has a limit.
	longestMessage = 1000
)

// following completes a status with what the stored one remembers. So a new process that finds all as it was writes nothing.
func (s Status) following(stored Status, now time.Time) Status {
	if stored.LoadBalancer.ID != s.LoadBalancer.ID {
		stored = Status{}
	}
	s.Message = fmt.Sprintf("%.*s", longestMessage, s.Message)
	if s.State == lb.Unknown && s.Reason != lb.LoadBalancerNotFound {
		s.keepLastReading(stored, now)
	}
	s.Members = slices.Clone(s.Members)
	for i, m := range s.Members {
		was := slices.IndexFunc(stored.Members, func(was Member) bool {
			return was.ID == m.ID && was.Ready == m.Ready && was.ReadinessUnseen == m.ReadinessUnseen
		})
		switch {
		case was >= 0:
			s.Members[i].Since = stored.Members[was].Since
		case m.Since.IsZero():
			s.Members[i].Since = metav1.NewTime(now)
		}
	}
	s.Needs = slices.Clone(s.Needs)
	for i, need := range s.Needs {
		if need.Status == "" {
			s.Needs[i].Finding = stored.need(need.Name)
		}
	}
	if s.Incidents == nil {
		s.Incidents = stored.Incidents
	}
	s.Recoveries = latest(slices.Concat(s.Recoveries, stored.Recoveries))
	s.Conditions = slices.Clone(stored.Conditions)
	for _, c := range s.conditions() {
		c.LastTransitionTime = metav1.NewTime(now)
		meta.SetStatusCondition(&s.Conditions, c)
	}
	return s
}

// keepLastReading is for a load balancer that is not being read. An earlier process may be the one that last saw its monitor.
func (s *Status) keepLastReading(stored Status, now time.Time) {
	if s.Pool == nil && stored.Probe != "" {
		s.Monitor, s.Probe, s.Timings, s.LastRead = stored.Monitor, stored.Probe, stored.Timings, metav1.NewTime(now)
	}
	if !stored.LastRead.IsZero() {
		s.LastRead = stored.LastRead
	}
}

// need stands in for one that our own requests have yet to show.
func (s Status) need(name string) lb.Finding {
	for _, need := range s.Needs {
		if need.Name == name {
			return need.Finding
		}
	}
	return lb.Finding{Status: lb.Unseen, Message: "none of the controller's requests to the API endpoint has shown this"}
}

// latest returns the last few recoveries, newest first, and each once.
func latest(all []Recovery) []Recovery {
	order := func(a, b Recovery) int {
		return cmp.Or(cmp.Compare(b.EndedAt.Unix(), a.EndedAt.Unix()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Machine, b.Machine))
	}
	slices.SortFunc(all, order)
	all = slices.CompactFunc(all, func(a, b Recovery) bool { return order(a, b) == 0 })
	return all[:min(len(all), recoveriesKept)]
}

// conditions has the three that Flux reads by convention, one for the servers, and one for the probe.
func (s Status) conditions() []metav1.Condition {
	ofState := func(name string, holds bool) metav1.Condition {
		c := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: string(s.Reason)}
		if holds {
			c.Status, c.Message = metav1.ConditionTrue, s.Message
		}
		return c
	}
	return []metav1.Condition{
		s.ready(),
		ofState("Reconciling", s.State == lb.Progressing && outOfSync(s.State, s.Reason)),
		ofState("Stalled", s.State == lb.Blocked),
		s.membersReady(),
		s.probeUnguarded(),
	}
}

func (s Status) probeUnguarded() metav1.Condition {
	c := metav1.Condition{Type: "ProbeUnguarded", Status: metav1.ConditionFalse, Reason: string(s.Reason)}
	if warning := s.UnguardedWarning(); warning != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "ObserveMode", warning.Message
	} else if s.State == lb.Unknown {
		c.Status = metav1.ConditionUnknown
	}
	return c
}

// ready holds where `lbhealth check` would pass, with the watch's verdicts in place of its requests.
// Hardened servers can never show that they are ready, so for them it is enough to pass the monitor.
func (s Status) ready() metav1.Condition {
	c := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: string(s.Reason), Message: s.Message}
	failed := slices.IndexFunc(s.Checks, func(c gate.Result) bool { return c.Status == gate.Fail })
	staying := s.count(func(m Member) bool { return !m.Drained })
	ready := s.count(func(m Member) bool { return m.Ready && !m.Drained })
	unseen := s.count(func(m Member) bool { return m.ReadinessUnseen && !m.Drained })
	switch {
	case s.State == lb.Unknown:
		c.Status = metav1.ConditionUnknown
	case outOfSync(s.State, s.Reason):
	case failed >= 0:
		c.Reason, c.Message = "CheckFailed", s.Checks[failed].Name+": "+s.Checks[failed].Message
	case s.Pool != nil && 2*(ready+unseen) <= staying:
		c.Reason, c.Message = membersNotReady, s.membersReady().Message
	case s.Widened() && 2*ready <= staying: // they all failed when last seen
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, readinessUnseen, s.WhyUnseen()
	default:
		c.Status = metav1.ConditionTrue
	}
	return c
}

const membersNotReady, readinessUnseen = "MembersNotReady", "ReadinessUnseen"

func (s Status) membersReady() metav1.Condition {
	c := metav1.Condition{Type: "MembersReady", Status: metav1.ConditionFalse}
	var unready []string
	for _, m := range s.Members {
		if !m.Ready && !m.ReadinessUnseen && !m.Drained {
			unready = append(unready, m.Machine)
		}
	}
	switch {
	case s.Pool == nil:
		c.Status, c.Reason = metav1.ConditionUnknown, string(s.Reason)
	case len(s.Members) == 0:
		c.Reason, c.Message = membersNotReady, "the pool has no members"
	case len(unready) > 0:
		c.Reason, c.Message = membersNotReady, fmt.Sprintf("not ready: %.*s", longestMessage, strings.Join(unready, ", "))
	case s.EndpointFailing:
		c.Reason, c.Message = "EndpointFailing", "the controller's requests through the load balancer fail"
	case s.count(func(m Member) bool { return m.ReadinessUnseen && !m.Drained }) > 0:
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, readinessUnseen, s.WhyUnseen()
	default:
		c.Status, c.Reason = metav1.ConditionTrue, "MembersReady"
	}
	return c
}
