package controller

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// none is the priority of work that nobody has asked for.
const none lb.Priority = -1

// demand is the work that is wanted of a worker.
type demand struct {
	// reconcile is a whole observation, and the steps that it calls for.
	reconcile lb.Priority
	// statuses is one request for those of the members, which leads to a reconcile only if they have changed.
	statuses lb.Priority
}

var noDemand = demand{reconcile: none, statuses: none}

func (d demand) and(other demand) demand {
	return demand{reconcile: max(d.reconcile, other.reconcile), statuses: max(d.statuses, other.statuses)}
}

// mail is what has come in since the worker last took it.
type mail struct {
	demand
	// unchangedAt is when a list last agreed with the worker's observation.
	unchangedAt time.Time
	listFailed  bool
	// admitted is set when the cloud has room for the worker's backlog.
	admitted bool
	// judged is set when the member watch has verdicts that may call for a step.
	judged bool
}

// inbox holds the latest of each of a worker's inputs, and how urgent they are.
// Anyone may post, and no post blocks. Only the worker takes.
type inbox struct {
	// status is the worker's, by which a poster tells how urgent its news is.
	status atomic.Pointer[status]
	// verdicts are the member watch's latest. A reconcile reads them at each decision.
	verdicts atomic.Pointer[verdict.Report]
	// hang is the endpoint watch's latest, or nil.
	hang   atomic.Pointer[rule.Hang]
	posted chan struct{}
	// incidents is the cluster's log, which the reporter keeps.
	incidents incident.Log

	mu      sync.Mutex
	mail    mail
	cluster capo.Cluster
	// listed is the load balancer's entry in the list that was asked for at listedAt.
	listed   lb.LoadBalancer
	listedAt time.Time
	// endpoint and requests are what our requests through the load balancer show.
	endpoint recovery.EndpointState
	requests lb.Requests
	// alarmedAt is when the load balancer was last found closing every connection, or leaving each to hang.
	alarmedAt time.Time
	// interrupt makes the worker's present work give way.
	interrupt context.CancelFunc
}

func newInbox(cluster capo.Cluster) *inbox {
	in := &inbox{posted: make(chan struct{}, 1), cluster: cluster, mail: mail{demand: noDemand}, interrupt: func() {}}
	in.status.Store(&status{})
	in.verdicts.Store(&verdict.Report{})
	in.askForReconcile(lb.Backlog)
	return in
}

// post has edit change the inbox, and wakes the worker. Urgent news interrupts it.
func (in *inbox) post(edit func() demand) {
	in.mu.Lock()
	defer in.mu.Unlock()
	asked := edit()
	in.mail.demand = in.mail.and(asked)
	if asked.reconcile == lb.Urgent {
		in.interrupt()
	}
	select {
	case in.posted <- struct{}{}:
	default:
	}
}

// take empties the inbox. interrupt is called if urgent news comes before the next take.
func (in *inbox) take(interrupt context.CancelFunc) mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.mail
	in.mail, in.interrupt = mail{demand: noDemand}, interrupt
	return taken
}

func (in *inbox) latestCluster() capo.Cluster {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.cluster
}

// leastPriority is that of any reconcile, by the latest that anyone knows.
func (in *inbox) leastPriority() lb.Priority {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.status.Load()
	if s.mayFailOpen() && time.Since(in.alarmedAt) < 3*alarmEvery {
		return lb.Urgent
	}
	return s.leastPriority(in.cluster.Cluster, in.latestEntry(s))
}

// latestEntry returns the list's entry, or the worker's own reading if that is newer. in.mu is held.
func (in *inbox) latestEntry(s *status) lb.LoadBalancer {
	if s.Snapshot.At.After(in.listedAt) {
		return s.Snapshot.LoadBalancer
	}
	return in.listed
}

func (in *inbox) askForReconcile(p lb.Priority) {
	in.post(func() demand { return demand{reconcile: p, statuses: none} })
}

// wake has the worker read its mail, and asks for no work.
func (in *inbox) wake() { in.askForReconcile(none) }

func (in *inbox) postAdmission() {
	in.post(func() demand {
		in.mail.admitted = true
		return noDemand
	})
}

// postCluster is for the Kubernetes watch.
func (in *inbox) postCluster(cluster capo.Cluster) {
	in.post(func() demand {
		was := in.cluster
		in.cluster = cluster
		newlyDeparting := func(m lb.Machine) bool {
			return m.Departing() && !slices.ContainsFunc(was.Machines, func(old lb.Machine) bool { return old.Name == m.Name && old.Departing() })
		}
		if slices.ContainsFunc(cluster.Machines, newlyDeparting) {
			return demand{reconcile: lb.Urgent, statuses: none} // its etcd member goes, or its server stops, within seconds
		}
		was.Machines, was.Rolling = cluster.Machines, cluster.Rolling
		if in.status.Load().atRest() && reflect.DeepEqual(was, cluster) {
			return noDemand // no member is drained or failing, so no other change of a Machine calls for a step
		}
		return demand{reconcile: lb.Backlog, statuses: none}
	})
}

// postListing is for the project's poll. The entry is zero if the list has none.
func (in *inbox) postListing(askedAt time.Time, entry lb.LoadBalancer, afterFailure bool) {
	in.post(func() demand {
		s := in.status.Load()
		if askedAt.Before(s.Snapshot.At) {
			return noDemand
		}
		was, news := in.latestEntry(s), entry != in.listed && entry != s.Snapshot.LoadBalancer
		in.listed, in.listedAt, in.mail.listFailed = entry, askedAt, false
		switch {
		case news && entry.Health == lb.Down:
			return demand{reconcile: lb.Urgent, statuses: none}
		case news && (entry.Health != was.Health && was.ID != "" || entry.Health == lb.Degraded):
			return demand{reconcile: lb.Backlog, statuses: lb.Routine}
		case news, afterFailure && s.cannotRead:
			return demand{reconcile: lb.Backlog, statuses: none}
		case s.cannotRead || s.Snapshot.ID == "":
			return noDemand // a reconcile is due by its own back-off
		case entry.Health == s.Snapshot.Health:
			in.mail.unchangedAt = askedAt
		}
		// The entry does not change when a second member fails, nor when the API's
		// pool empties while another port's is down. Only the second is pressing.
		switch {
		case entry.Health == lb.Down && s.mayFailOpen():
			return demand{reconcile: none, statuses: lb.Routine}
		case entry.Health != lb.Online || !s.attention.AllOnline:
			return demand{reconcile: none, statuses: lb.Backlog}
		}
		return noDemand
	})
}

// postNoListing is for a poll whose list is late, or has failed so many times in
// a row. The worker then looks for itself, with its own credentials.
func (in *inbox) postNoListing(failures int) {
	in.post(func() demand {
		s := in.status.Load()
		in.mail.listFailed = in.mail.listFailed || failures > 0
		switch {
		case s.cannotRead:
			return noDemand // a reconcile is due by its own back-off
		case s.mayFailOpen() && in.endpoint != recovery.Up:
			return demand{reconcile: none, statuses: lb.Routine} // nothing else would notice an empty pool
		case failures > 1:
			return demand{reconcile: none, statuses: lb.Backlog}
		}
		return noDemand
	})
}

// postAlarm is for the endpoint watch, when the load balancer closes every connection.
func (in *inbox) postAlarm() {
	in.post(func() demand {
		in.alarmedAt = time.Now()
		if in.status.Load().retrying {
			return noDemand // the worker knows, and must not lose its back-off
		}
		return demand{reconcile: lb.Urgent, statuses: none}
	})
}

// postHang is for the endpoint watch, when every new connection hangs or gets a server's error.
func (in *inbox) postHang(h rule.Hang) {
	in.hang.Store(&h)
	in.postAlarm()
}

// postVerdicts is for the member watch. It asks for no work: the planner says whether any is due.
func (in *inbox) postVerdicts(r *verdict.Report) {
	was, s := in.verdicts.Swap(r), in.status.Load()
	// While all is well and nothing changes, no step can fall due.
	if r.SaysTheSameAs(was) && !r.Any(verdict.Failing) && !s.attention.FollowsWatch {
		return
	}
	in.post(func() demand {
		in.mail.judged = true
		return noDemand
	})
}

// hasRoute reports whether the endpoint watch has had an answer, even if its requests fail now.
func (in *inbox) hasRoute() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.endpoint == recovery.Up || in.endpoint == recovery.Failing
}

// setEndpoint is for the endpoint watch. It calls for no work, and reports whether anything has changed.
func (in *inbox) setEndpoint(state recovery.EndpointState, requests lb.Requests) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	changed := state != in.endpoint || requests != in.requests
	in.endpoint, in.requests = state, requests
	return changed
}

// report returns all that is known: the worker's last report, and the latest from Kubernetes and from the two watches.
func (in *inbox) report() engine.Report { return in.reading().Report }

func (in *inbox) reading() health.Reading {
	in.mu.Lock()
	defer in.mu.Unlock()
	r := in.status.Load().Report
	r.Machines, r.Rolling, r.Setup = in.cluster.Machines, in.cluster.Rolling, in.cluster.Setup
	r.Verdicts, r.Endpoint, r.Requests = in.verdicts.Load(), in.endpoint, in.requests
	return health.Reading{Cluster: in.cluster, Report: r, ReadAt: in.listedAt, Incidents: &in.incidents}
}

// currentReading leaves out the snapshot of a load balancer that is gone, or that nobody follows any more.
func (in *inbox) currentReading() health.Reading {
	r := in.reading()
	if r.Gone() || r.Idle() {
		r.Snapshot = lb.Snapshot{}
	}
	return r
}
