package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Samples is the number of answers that EndpointReady needs to tell one bad
// member in three from two, even under random balancing.
const Samples = 60

// The two reasons for which passing the monitor is no sign that a server is ready.
const (
	UnseenWhenHardened = "readiness is unseen, as the servers refuse anonymous requests"
	UnseenWhileWidened = "readiness is unseen, as the probe is widened to pass any answer"
)

func loadBalancerActive(in Input) (Status, string) {
	s := in.Snapshot
	switch {
	case s.Provisioning != lb.Active:
		return Fail, fmt.Sprintf("load balancer %s is %s", cmp.Or(s.Name, s.ID), s.Provisioning)
	case s.Pool.Provisioning != lb.Active:
		return Fail, fmt.Sprintf("pool %s is %s", cmp.Or(s.Pool.Name, s.Pool.ID), s.Pool.Provisioning)
	}
	return Pass, "the load balancer and its pool are ACTIVE"
}

func monitorInSync(in Input) (Status, string) {
	pool := in.Snapshot.Pool
	if in.OutOfSync != "" {
		return Fail, fmt.Sprintf("pool %s: %s", cmp.Or(pool.Name, pool.ID), in.OutOfSync)
	}
	return Pass, pool.Monitor.String()
}

func memberQuorum(in Input) (Status, string) {
	c := takeCensus(in)
	switch {
	case 2*c.healthy <= c.total:
		return Fail, c.String()
	case in.Snapshot.Pool.Widened():
		return Warn, c.String() + "; " + UnseenWhileWidened
	case in.Hardened:
		return Pass, c.String() + "; " + UnseenWhenHardened
	}
	return Pass, c.String()
}

func allMembersOnline(in Input) (Status, string) {
	c := takeCensus(in)
	if c.total == 0 || c.healthy < c.total {
		return Warn, c.String()
	}
	return Pass, c.String()
}

// census counts the members that stay, and of those the ones that get traffic and are not known to be unready.
// A drained one is on its way out, and counts neither for nor against.
type census struct {
	healthy, total int
	problems       []string
}

func takeCensus(in Input) census {
	var c census
	for _, m := range in.Snapshot.Pool.Members {
		if m.Drained() {
			continue
		}
		c.total++
		if problem := problemWith(m, in); problem != "" {
			c.problems = append(c.problems, label(m, in.Snapshot.Pool, in.Cluster.Machines)+" "+problem)
		} else {
			c.healthy++
		}
	}
	slices.Sort(c.problems)
	return c
}

// problemWith also names a ready server that is out of rotation, since clients cannot count on it during the next step.
func problemWith(m lb.Member, in Input) string {
	switch {
	case m.SetAside():
		return "is set aside, as it failed while the others were well"
	case m.Disabled:
		return "is disabled"
	case m.Returning():
		return "is enabled again, and no traffic has been seen to reach it"
	case !in.Snapshot.Pool.Monitor.Working(), m.Health == lb.NoMonitor:
		return "is not monitored"
	case !m.Healthy():
		return "is " + string(m.Health)
	case in.Readiness(m) == NotReady:
		return "is not ready (" + cmp.Or(in.Own[m.ID].Problem, "by its own answer") + ")"
	}
	return ""
}

func (c census) String() string {
	count := fmt.Sprintf("%d of %d members are healthy", c.healthy, c.total)
	return strings.Join(append([]string{count}, c.problems...), "; ")
}

// label names a member by its Machine, if it has one.
func label(m lb.Member, pool lb.Pool, machines []lb.Machine) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(pool.MachineOf(m, lb.Cluster{Machines: machines}).Name, m.Name, m.ID), m.Address)
}

// endpointReady sees an unready server behind a TCP monitor even if the servers
// cannot be told apart. Failures that a minority of members explains are a warning.
// So is a refusal, which shows that a server is there, but not that it is ready.
func endpointReady(in Input) (Status, string) {
	sent := len(in.Answers)
	if sent == 0 {
		return Fail, "no request reached the endpoint"
	}
	failed, causes, refusals := 0, map[string]int{}, map[int]int{}
	for _, answer := range in.Answers {
		if answer.Refused() {
			refusals[answer.Status]++
		} else if !answer.Served() {
			failed++
			causes[answer.Cause()]++
		}
	}
	outcome := "were served"
	if len(refusals) > 0 {
		outcome = "reached a running server"
	}
	message := fmt.Sprintf("%d of %d requests through the load balancer %s", sent-failed, sent, outcome)
	for _, status := range slices.Sorted(maps.Keys(refusals)) {
		message += fmt.Sprintf("; %d got HTTP %d, so readiness is unseen", refusals[status], status)
	}
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		message += fmt.Sprintf("; %d failed: %s", causes[cause], cause)
	}
	pool := in.Snapshot.Pool
	if pool.Sticky() {
		message += "; the pool keeps all that come from one address on one server"
	}
	switch {
	case !slices.ContainsFunc(in.Answers, func(a lb.Answer) bool { return !a.Unsent() }):
		return Fail, "the endpoint cannot be checked from here, which says nothing of its clients: " + in.Answers[0].Problem
	case !slices.ContainsFunc(in.Answers, wasAccepted) && pool.Count(lb.Member.Healthy) > 0:
		return Fail, fmt.Sprintf("cannot tell from here whether clients are served: Octavia shows members ONLINE, but no connection from this machine gets through (%s); "+
			"run this where the endpoint can be reached, name another address (--endpoint, or the annotation lbhealth/endpoint), or pass --ignore=EndpointReady", in.Answers[0].Cause())
	case failed == 0 && pool.HidesMembers():
		return Warn, message + ", so nothing shows whether the others are ready"
	case failed == 0 && len(refusals) > 0:
		return Warn, message
	case failed == 0:
		return Pass, message
	case failed == sent || failed > minorityFailures(sent, len(pool.Members)):
		return Fail, message
	}
	return Warn, message
}

// wasAccepted reports whether a connection got past any firewall.
func wasAccepted(a lb.Answer) bool { return a.Reached() || a.Failure == lb.NoAnswer }

// minorityFailures is the most failures that the largest minority of members
// can cause: its share of the requests, plus three standard deviations for
// random balancing. A pool too small to have a minority is allowed stray ones.
func minorityFailures(requests, members int) int {
	const strayShare = 0.02
	n := float64(requests)
	share := max(float64((members-1)/2)/float64(max(members, 1)), strayShare)
	return int(n*share + 3*math.Sqrt(n*share*(1-share)))
}
