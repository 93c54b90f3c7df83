package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/verdict"
	"github.com/lbhealth/lbhealth/pkg/watch"
)

// memberWatch connects a cluster's watch to the rest: its verdicts go to the worker's inbox, and
// what they mean to the reporter. It runs on the watch's goroutine, so that no reconcile delays it.
type memberWatch struct {
	controller *Controller
	inbox      *inbox
	reporter   *reporter
	endpoint   *endpointWatch

	// target is made once for each status, as every tick asks for it.
	target     watch.Target
	targetFrom *status

	// harming is set while a failing member is in rotation, and toldUnseen until more servers are watched.
	harming, toldUnseen bool
	watched             int
	// trackedAt is the time of the last report that the tracker of outages got.
	trackedAt time.Time
}

// trackAtRest is how often the tracker hears of members that stay well. Each second would take a twentieth of our CPU.
const trackAtRest = 5 * time.Second

// watchMembers starts the watch at the first observation, once the endpoint's has started.
func (w *worker) watchMembers() {
	if w.options.Dial == nil || w.endpoint == nil || w.members != nil {
		return
	}
	m := &memberWatch{controller: w.Controller, inbox: w.inbox, reporter: w.reporter, endpoint: w.endpoint}
	w.members = m
	w.running.Go(func() {
		// After a panic the watch starts again from nothing.
		for pause := time.Duration(0); engine.Sleep(w.ctx, pause); pause = time.Minute {
			w.contained(w.log, func() { watch.Run(w.ctx, m, w.dials, &w.lag) })
		}
	})
}

func (m *memberWatch) Target() watch.Target {
	if s := m.inbox.status.Load(); s != m.targetFrom {
		m.targetFrom, m.target = s, targetOf(s)
	}
	if m.target.Path != "" {
		m.target.Address = m.endpoint.route.Pick(m.targetFrom.addresses)
	}
	return m.target
}

// targetOf returns what to watch, without the address. If nothing is to be watched, even its Path is empty.
func targetOf(s *status) watch.Target {
	if s.Idle() || s.Gone() {
		return watch.Target{}
	}
	target := watch.Target{Path: s.path(), Pool: s.Snapshot.Pool}
	if s.Policy.Model != lb.OVN {
		target.ConnectTimeout = s.Snapshot.ConnectTimeout
	}
	return target
}

func (m *memberWatch) Dial(ctx context.Context, address string, timeout time.Duration) probe.Dialled {
	return m.controller.options.Dial(ctx, address, timeout)
}

func (m *memberWatch) Contain(f func()) { m.controller.contained(m.reporter.log, f) }

func (m *memberWatch) Answered(a lb.Answer) { m.reporter.metrics.MemberRequest(a) }

func (m *memberWatch) Late() {
	m.controller.lateTicks.Add(1)
	m.controller.options.Metrics.WatchLate()
}

func (m *memberWatch) Unseen(servers, inRotation int) {
	if m.toldUnseen {
		return
	}
	m.toldUnseen = true
	m.reporter.member(recovery.Event{Reason: lb.EndpointUnreachable, Message: fmt.Sprintf(
		"%d members are in rotation, and the servers that can be told apart through the load balancer number %d; no member is set aside until each "+
			"shows a certificate that names only itself, and new connections reach them all (ROUND_ROBIN, with no persistence)", inRotation, servers)})
}

func (m *memberWatch) Judged(r *verdict.Report) {
	was := m.inbox.verdicts.Load()
	m.inbox.postVerdicts(r)
	from, until := r.Harm()
	harming := !from.IsZero() && until.IsZero()
	if harming != m.harming || r.Silent && !was.Silent {
		m.endpoint.hurry()
	}
	m.harming = harming

	if !r.StaysWell(was) || r.At.Sub(m.trackedAt) >= trackAtRest {
		m.track(r)
	}
	if !r.SaysTheSameAs(was) {
		m.reporter.update()
	}
	m.toldUnseen, m.watched = m.toldUnseen && r.Watched() <= m.watched, r.Watched()
}

func (m *memberWatch) track(r *verdict.Report) {
	m.trackedAt = r.At
	m.reporter.tell(m.reporter.outages.ObserveVerdicts(r, m.Target().Pool, m.inbox.latestCluster().Cluster))
}
