package controller

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/rollout"
)

// worker looks after one cluster's load balancer.
type worker struct {
	// Anyone may use these.
	*Controller
	// life ends with the controller, and ctx with the cluster too.
	life, ctx      context.Context
	stop           context.CancelFunc
	done           chan struct{}
	inbox          *inbox
	object         *health.Entry
	log            *slog.Logger
	loadBalancerID string

	// The rest belongs to the worker's own goroutine, and so has no lock.
	session  engine.Session
	ticket   *rollout.Ticket
	access   access
	reporter *reporter
	endpoint *endpointWatch
	members  *memberWatch
	// polled is the poll that tells us of the load balancer.
	polled subscription
	// due is the work that has been asked for and is not done yet.
	due demand
	// inLine is set while we wait for the cloud to admit our backlog.
	inLine bool
	// failures counts the reconciles in a row that have failed.
	failures int
	// withdrawOnly is set if the last reconcile had to do with credentials that are no longer the cluster's.
	withdrawOnly bool
	// dueFromWatchAt is when the member watch last called for a reconcile.
	dueFromWatchAt time.Time
	timer          *time.Timer
}

func newWorker(life context.Context, c *Controller, cluster capo.Cluster) *worker {
	w := &worker{
		Controller: c, life: life, done: make(chan struct{}), inbox: newInbox(cluster), due: noDemand,
		log: c.options.Log.With("cluster", fleet.Name(cluster)), loadBalancerID: cluster.LoadBalancerID,
	}
	w.ctx, w.stop = context.WithCancel(life)
	w.object = c.options.Objects.Follow(cluster.Namespace, cluster.Name, w.inbox.currentReading)
	w.ticket = c.rollout.Join(cluster.Namespace, func() { w.inbox.askForReconcile(lb.Routine) })
	return w
}

// follows reports whether the cluster is still the one that the worker was made for.
func (w *worker) follows(c capo.Cluster) bool {
	was := w.inbox.latestCluster()
	return w.ctx.Err() == nil && c.Name == was.Name && c.Object.UID == was.Object.UID && c.LoadBalancerID == was.LoadBalancerID
}

// run spends almost all its time in its select. It keeps no large value on its stack, which a fleet has thousands of.
func (w *worker) run() {
	w.reporter = newReporter(&w.options, w.log, w.object, w.inbox)
	w.session.Options, w.session.Sample = w.options.Plan, w.options.Sample
	w.session.OnObservation, w.session.OnReply = w.observed, w.reporter.replied
	w.timer = time.NewTimer(w.options.SyncPeriod)
	defer w.reporter.metrics.Forget()
	defer w.closeObject()
	defer w.ticket.Leave()
	defer w.subscribe(nil)
	defer w.contained(w.log, w.leave)
	for w.ctx.Err() == nil {
		select {
		case <-w.ctx.Done():
			return
		case <-w.timer.C:
			w.due.reconcile = max(w.due.reconcile, lb.Backlog)
		case <-w.inbox.posted:
		}
		if !w.contained(w.log, w.work) {
			w.due = noDemand
			w.timer.Reset(w.retryDelay())
		}
	}
}

// work reads the mail, and does the work that is due if it can be done now. It never
// waits in the backlog: what it waits for comes as mail, and urgent mail can come first.
func (w *worker) work() {
	interrupt, cancel := context.WithCancel(w.ctx)
	defer cancel()
	mail := w.inbox.take(cancel)
	w.reporter.listed(mail)
	w.due, w.inLine = w.due.and(mail.demand), w.inLine && !mail.admitted
	if w.takeSecret() {
		w.due.reconcile = max(w.due.reconcile, lb.Backlog)
	}
	if mail.judged {
		w.due.reconcile = max(w.due.reconcile, w.dueFromWatch())
	}
	if w.due != noDemand {
		w.startDueWork(interrupt, mail.admitted)
	}
}

// startDueWork starts work of the lowest priority only once the cloud has admitted it.
func (w *worker) startDueWork(interrupt context.Context, admitted bool) {
	if o, idle := w.idle(); idle {
		w.due = noDemand
		w.publish(o)
		return
	}

	mayStart := func(p lb.Priority) bool { return p > lb.Backlog || p == lb.Backlog && admitted }
	if w.due.reconcile != none {
		w.due.reconcile = max(w.due.reconcile, w.inbox.leastPriority())
	}
	if mayStart(w.due.statuses) && !mayStart(w.due.reconcile) {
		w.readStatuses(interrupt)
	}
	if w.due.reconcile != none && !w.readSecret(w.due.reconcile) {
		return
	}
	client := w.access.client()
	switch {
	case w.due == noDemand:
	case mayStart(w.due.reconcile) || client == nil && w.due.reconcile != none:
		priority := max(w.due.reconcile, lb.Routine)
		w.due = noDemand
		w.reconcile(interrupt, priority)
	case client == nil:
		w.due = noDemand // there is nothing to look with
	case !w.inLine:
		w.joinBacklog(client)
	}
}

// dueFromWatch returns the priority of the reconcile that the member watch's verdicts call for, or none.
func (w *worker) dueFromWatch() lb.Priority {
	if w.failures > 0 && time.Since(w.dueFromWatchAt) < 2*alarmEvery {
		return none // the verdicts come each second, and must not undo the back-off
	}
	priority, due := w.session.DueFromWatch(w.fullTarget(nil))
	if !due {
		return none
	}
	w.dueFromWatchAt = time.Now()
	return priority
}

// idle returns the outcome for a cluster whose cloud is not to be asked at all.
func (w *worker) idle() (engine.Report, bool) {
	if o, idle := fleet.Idle(w.inbox.latestCluster()); idle {
		return o, true
	}
	// A disabled cluster is restored once, and then left alone.
	s := w.inbox.status.Load()
	if s.State != lb.Disabled {
		return engine.Report{}, false
	}
	policy, err := w.target(nil).Policy(s.Snapshot.Provider)
	return engine.Report{State: lb.Disabled, Reason: lb.Restored, Message: s.Message}, err == nil && policy.Mode == lb.Disable
}

func (w *worker) joinBacklog(client *octavia.Client) {
	w.inLine = true
	w.running.Go(func() {
		_ = client.Admit(w.ctx) // it fails only when the worker has stopped
		w.inbox.postAdmission()
	})
}

// nextReconcile returns when the next reconcile is due, unless something calls for one sooner.
func (w *worker) nextReconcile(o engine.Report) time.Duration {
	if o.Err != nil {
		return w.retryDelay()
	}
	w.failures = 0
	if o.After > 0 && o.After < w.options.SyncPeriod {
		return o.After
	}
	return jittered(w.options.SyncPeriod)
}

// retryDelay counts a failure, and backs off less where clients may be waiting.
func (w *worker) retryDelay() time.Duration {
	w.failures++
	longest := 2 * time.Minute
	switch {
	case w.inbox.leastPriority() > lb.Backlog:
		longest = 10 * time.Second
	case w.access.client() == nil:
		longest = 15 * time.Second // we cannot tell, and a retry only reads the Secret
	}
	return jittered(min(time.Second<<min(w.failures, 10), longest))
}

// jittered spreads out clusters that started together.
func jittered(d time.Duration) time.Duration { return d - d/4 + rand.N(d/2+1) }
