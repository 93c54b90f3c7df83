package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// APIState says whether a cluster's API is served.
type APIState string

// The states.
const (
	// Up: nothing is seen to fail.
	Up APIState = "up"
	// Degraded: a server fails, or some new connections do.
	Degraded APIState = "degraded"
	// Down: no new connection is served.
	Down APIState = "down"
	// APIUnknown: neither our own requests nor Octavia tell.
	APIUnknown APIState = "unknown"
)

// WorseThan orders the states: unknown, up, degraded, down.
func (s APIState) WorseThan(other APIState) bool {
	order := []APIState{APIUnknown, Up, Degraded, Down}
	return slices.Index(order, s) > slices.Index(order, other)
}

// Troubled reports whether the API is degraded or down.
func (s APIState) Troubled() bool { return s.WorseThan(Up) }

// Unreachable is the cause where servers answer us, and the load balancer sends them no connection.
const Unreachable = "unreachable from the load balancer"

// readmittedWithin is longer than a monitor needs to readmit a server that is well again, and Octavia to show that.
const readmittedWithin = 2 * time.Minute

// API is the one judgement of whether a cluster's API is served. All its text is safe to print.
type API struct {
	State APIState
	// ClientsFail is set if new connections fail. A failing server that is out of rotation costs them nothing.
	ClientsFail bool
	// Ready counts the servers that are.
	Ready int
	// Failing names the Machines whose servers fail, as far as they can be told apart.
	Failing []string
	// Cause is a few words, such as the checks of /readyz that fail. Message is the whole story.
	Cause, Message string
	// Since is when the trouble began, and DownSince when it became total. Each is zero if unknown.
	Since, DownSince time.Time
}

// trouble is what is wrong with one server.
type trouble struct {
	machine, cause string
	since          time.Time
}

// API judges from our own requests and the servers' own answers, and from Octavia's view where there are none.
func (in Input) API() API {
	pool, requests := in.Snapshot.Pool, in.Requests
	a := API{State: APIUnknown, ClientsFail: requests.Failing(), Since: requests.Since, DownSince: lb.Later(requests.Since, requests.ServedAt)}
	var troubles []trouble
	running, failByOwnAnswer := 0, 0
	for _, m := range pool.Members {
		readiness := in.Readiness(m)
		if readiness == Ready {
			a.Ready++
		}
		if readiness == Ready || readiness == Unseen {
			running++
		}
		if own := in.Own[m.ID]; own.Readiness == NotReady {
			failByOwnAnswer++
			a.DownSince = lb.Later(a.DownSince, own.Since)
		}
		if t, found := in.troubleWith(m, readiness); found {
			troubles = append(troubles, t)
		}
	}
	noneReady := failByOwnAnswer > 0 && failByOwnAnswer == len(pool.Members)
	emptied := !in.Stale && pool.Monitor.Working() && pool.Emptied()
	switch {
	case requests.Share == lb.AllFail, noneReady && requests.Share != lb.NoneFail, emptied && requests.Share == lb.NoRequests:
		a.State, a.ClientsFail = Down, true
	case requests.Failing() || len(troubles) > 0:
		a.State = Degraded
	case requests.Share == lb.NoneFail || running > 0:
		a.State = Up
	}
	if a.State.Troubled() {
		a.explain(in, troubles)
	}
	return a
}

// troubleWith leaves out the servers that are expected to fail: those that are leaving, and those that have yet to join.
func (in Input) troubleWith(m lb.Member, readiness Readiness) (trouble, bool) {
	pool, own := in.Snapshot.Pool, in.Own[m.ID]
	t := trouble{cause: cmp.Or(own.Problem, "ejected by the monitor"), since: own.Since}
	switch unreachable := own.WellFor >= readmittedWithin && m.Failing() && pool.Monitor.Working() && !in.Stale && !m.Returning(); {
	case readiness != NotReady && !unreachable, pool.ExpectedToFail(m, in.Cluster):
		return t, false
	case unreachable:
		t = trouble{cause: Unreachable}
	case in.Cluster.Rolling && !own.SeenWell && !m.SetAside():
		return t, false
	}
	t.machine = pool.MachineName(m, in.Cluster)
	return t, true
}

func (a *API) explain(in Input, troubles []trouble) {
	requests, servers := in.Requests, len(in.Snapshot.Pool.Members)
	slices.SortFunc(troubles, func(a, b trouble) int { return cmp.Compare(a.machine, b.machine) })
	var parts []string
	for _, t := range troubles {
		a.Failing = append(a.Failing, t.machine)
		if a.Cause == "" || a.Cause == lb.NoAnswer.String() { // a server without etcd is silent before it says so
			a.Cause = t.cause
		}
		if !t.since.IsZero() && (a.Since.IsZero() || t.since.Before(a.Since)) {
			a.Since = t.since
		}
		parts = append(parts, fmt.Sprintf("%s: %s", t.machine, t.cause))
	}
	answerUs := slices.ContainsFunc(in.Snapshot.Pool.Members, func(m lb.Member) bool { return in.Own[m.ID].Readiness == Ready })
	switch {
	case a.State == Down && answerUs && !requests.FromServer:
		a.Cause = Unreachable
		parts = []string{"servers answer on the connections that lbhealth holds, so /readyz does not fail; look at the way from the load balancer to them"}
	case a.State == Down && requests.FromServer && !answerUs:
		a.Ready, a.Cause = 0, requests.Cause
	case len(troubles) == 0 && requests.FromServer && !answerUs:
		a.Ready, a.Cause = max(0, min(a.Ready, servers-1)), requests.Cause
		parts = append(parts, "a server that cannot be told from the others fails: "+requests.Cause)
	}
	a.Cause = lb.Printable(cmp.Or(a.Cause, requests.Cause, lb.NoAnswer.String()))
	if len(parts) == 0 {
		parts = []string{a.Cause}
	}
	opening := "a server is not ready"
	switch {
	case a.State == Down:
		opening = "no new connection is served"
	case a.ClientsFail:
		opening = "some new connections fail, or did so moments ago"
	}
	a.Message = lb.Printable(fmt.Sprintf("%s (%.900s)", opening, strings.Join(parts, "; ")))
}

// SumUpRequests returns what a few requests that were sent together show. Silence alone may be the sender's lack of a route.
func SumUpRequests(answers []lb.Answer, pool lb.Pool) lb.Requests {
	failed := slices.DeleteFunc(slices.Clone(answers), lb.Answer.Served)
	switch {
	case !slices.ContainsFunc(answers, lb.Answer.Reached), len(failed) == 0 && pool.HidesMembers():
		return lb.Requests{}
	case len(failed) == 0:
		return lb.Requests{Share: lb.NoneFail}
	}
	telling := slices.MaxFunc(failed, func(a, b lb.Answer) int { return cmp.Compare(a.Status, b.Status) })
	r := lb.Requests{Share: lb.SomeFail, Cause: telling.Cause(), FromServer: telling.HasStatus()}
	if len(failed) == len(answers) && !pool.Sticky() {
		r.Share = lb.AllFail
	}
	return r
}
