package controller

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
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
	// failures counts the passes in a row that have failed.
	failures int
	// withdrawOnly is set if the last pass had to do with credentials that are no longer the cluster's.
	withdrawOnly bool
	// promptedAt is when the member watch last called for a pass.
	promptedAt time.Time
	timer      *time.Timer
}

func newWorker(life context.Context, c *Controller, cluster capo.Cluster) *worker {
	w := &worker{
		Controller: c, life: life, done: make(chan struct{}), inbox: newInbox(cluster), due: noDemand,
		log: c.options.Log.With("cluster", fleet.Name(cluster)), loadBalancerID: cluster.LoadBalancerID,
	}
	w.ctx, w.stop = context.WithCancel(life)
	w.object = c.options.Objects.Follow(cluster.Namespace, cluster.Name, w.inbox.currentReading)
	w.ticket = c.rollout.Join(func() { w.inbox.askForPass(lb.Routine) })
	return w
}

// follows reports whether the cluster is still the one that the worker was made for.
func (w *worker) follows(c capo.Cluster) bool {
	was := w.inbox.latestCluster()
	return w.ctx.Err() == nil && c.Name == was.Name && c.Object.UID == was.Object.UID && c.LoadBalancerID == was.LoadBalancerID
}

func (w *worker) run() {
	w.reporter = newReporter(w.options, w.log, w.object, w.inbox)
	w.session = engine.Session{
		Options: w.options.Plan, Sample: w.options.Sample,
		OnObservation: w.observed, OnReply: w.reporter.replied,
	}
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
			w.due.pass = max(w.due.pass, lb.Backlog)
		case <-w.inbox.posted:
		}
		if !w.contained(w.log, w.turn) {
			w.due = noDemand
			w.timer.Reset(w.retryDelay())
		}
	}
}

// turn reads the mail, and does the work that is due if it can be done now. It never
// waits in the backlog: what it waits for comes as mail, and urgent mail can come first.
func (w *worker) turn() {
	interrupt, cancel := context.WithCancel(w.ctx)
	defer cancel()
	mail := w.inbox.take(cancel)
	w.reporter.listed(mail)
	w.due, w.inLine = w.due.and(mail.demand), w.inLine && !mail.admitted
	if w.takeSecret() {
		w.due.pass = max(w.due.pass, lb.Backlog)
	}
	if mail.judged {
		w.due.pass = max(w.due.pass, w.prompted())
	}
	if w.due == noDemand {
		return
	}
	if o, idle := w.idle(); idle {
		w.due = noDemand
		w.conclude(o)
		return
	}

	mayStart := func(p lb.Priority) bool { return p > lb.Backlog || p == lb.Backlog && mail.admitted }
	if w.due.pass != none {
		w.due.pass = max(w.due.pass, w.inbox.leastPriority())
	}
	if mayStart(w.due.look) && !mayStart(w.due.pass) {
		w.look(interrupt)
	}
	if w.due.pass != none && !w.readSecret(w.due.pass) {
		return
	}
	client := w.access.client()
	switch {
	case w.due == noDemand:
	case mayStart(w.due.pass) || client == nil && w.due.pass != none:
		priority := max(w.due.pass, lb.Routine)
		w.due = noDemand
		w.pass(interrupt, priority)
	case client == nil:
		w.due = noDemand // there is nothing to look with
	case !w.inLine:
		w.joinBacklog(client)
	}
}

// prompted returns the priority of the pass that the member watch's verdicts call for, or none.
func (w *worker) prompted() lb.Priority {
	if w.failures > 0 && time.Since(w.promptedAt) < 2*alarmEvery {
		return none // the verdicts come each second, and must not undo the back-off
	}
	priority, due := w.session.DueFromWatch(w.passTarget(nil))
	if !due {
		return none
	}
	w.promptedAt = time.Now()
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

func (w *worker) target(client *octavia.Client) engine.Target {
	return fleet.Target(w.options.Source, w.inbox.latestCluster, client, w.config.Load(), w.options.Profile)
}

// passTarget adds all that a decision depends on.
func (w *worker) passTarget(client *octavia.Client) engine.Target {
	t := w.target(client)
	t.Verdicts, t.Hang, t.Suspended = w.inbox.verdicts.Load, w.inbox.hang.Load, w.ticket.Suspended
	t.SafetyOnly = func() bool { return w.withdrawOnly || w.safetyOnly.Load() }
	// A pass can take minutes, and has to see a reload that makes the mode observe.
	t.Policy = func(provider string) (lb.Policy, error) { return w.target(nil).Policy(provider) }
	return t
}

// look reads the members' statuses, and calls for a pass if they have changed.
func (w *worker) look(interrupt context.Context) {
	asked, seenAt := w.due.look, w.inbox.status.Load().Snapshot.At
	w.due.look = none
	client := w.access.client()
	if client == nil || !w.session.StatusesChanged(interrupt, w.target(client)) {
		return
	}
	w.due.pass = max(w.due.pass, w.inbox.leastPriority())
	if w.inbox.status.Load().Snapshot.At.Equal(seenAt) {
		w.due.pass = max(w.due.pass, asked) // the look did not get what was asked for
	}
}

// pass has the engine observe the load balancer and take its steps.
func (w *worker) pass(interrupt context.Context, priority lb.Priority) {
	started, denied := time.Now(), context.Background()
	if w.access.reading != nil {
		denied = w.access.reading.denied
	}
	o := w.access.try(func(client *octavia.Client, withdrawOnly bool) engine.Report {
		w.withdrawOnly = withdrawOnly
		t := w.passTarget(client)
		t.Interrupt, t.Denied = interrupt, denied
		w.ticket.Stage(&t, client.Place())
		return w.session.Reconcile(w.ctx, t, priority)
	})
	interrupted := errors.Is(o.Err, context.Canceled) && (interrupt.Err() != nil || denied.Err() != nil)
	w.options.Metrics.Passed(time.Since(started), o.Err, interrupted)
	if !interrupted { // otherwise another pass follows, or the worker has stopped
		w.conclude(o)
	}
}

// leave finishes or undoes what is not safe to leave with nobody to mind it.
func (w *worker) leave() {
	client := w.access.client()
	if client == nil || !w.session.UnsafeToExit(w.passTarget(client)) {
		return
	}
	left := w.session.Leave(context.WithoutCancel(w.ctx), func(ctx context.Context) engine.Target {
		w.rereadCluster(ctx)
		return w.passTarget(client)
	})
	if !left {
		w.log.Warn("cannot end a trial, or put a member back, before stopping; the next process will, or `lbhealth restore`")
	}
}

// rereadCluster stands in for the Kubernetes watch, once that has stopped. If the API server does not answer, what it last said stands.
func (w *worker) rereadCluster(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	known := w.inbox.latestCluster()
	if fresh, err := w.options.Source.Get(ctx, known); err == nil && fresh.Object.UID == known.Object.UID {
		w.inbox.postCluster(fresh)
	}
}

// observed hears of each of the engine's observations.
func (w *worker) observed(s lb.Snapshot, changes []engine.Change) {
	t := w.target(nil)
	next := *w.inbox.status.Load()
	next.Policy, _ = t.Policy(s.Provider) // the reconcile reports an invalid one
	next.Snapshot, next.attention, next.addresses = s, plan.AttentionFor(s.Pool, next.Policy.Mode), t.Addresses(s)
	was := w.inbox.status.Swap(&next)

	w.ticket.Observed(s.Pool, changes)
	w.reporter.observed(s, changes)
	w.watchEndpoint(was, &next)
	w.watchMembers()
}

// conclude publishes where a pass left the cluster, and sets the time of the next.
func (w *worker) conclude(o engine.Report) {
	next := *w.inbox.status.Load()
	last := next.Report
	next.Report = o
	next.Snapshot, next.Policy = last.Snapshot, last.Policy // the last observation stands, even if this reconcile made none
	if o.Snapshot.ID == "" {                                // a reconcile that could read nothing has learnt nothing of the servers
		next.Hardened = last.Hardened
	}
	next.blind = o.State == lb.Unknown && w.access.reserve == nil
	next.retrying = o.Err != nil && w.inbox.leastPriority() == lb.Urgent
	w.inbox.status.Store(&next)

	w.ticket.Concluded(o)
	w.reporter.concluded(&next)
	if next.idle() {
		w.access = access{}
	}
	w.subscribe(w.access.client())
	w.timer.Reset(w.nextPass(o))
}

// nextPass returns when the next pass is due, unless something calls for one sooner.
func (w *worker) nextPass(o engine.Report) time.Duration {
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
