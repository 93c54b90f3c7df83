package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// reporter tells people of one cluster, in Events, logs, metrics and its status object. It decides nothing.
// Only metrics, object, recovered, watched and member may be used outside the worker's goroutine.
type reporter struct {
	log     *slog.Logger
	events  record.EventRecorder
	metrics *metrics.Cluster
	object  *health.Entry
	cluster func() capo.Cluster

	outages *recovery.Tracker
	// measured reports whether the member watch has a better figure for one of those outages.
	measured func(recovery.Recovery) bool
	// told is the reason of the latest Event, so that a state is told once.
	told lb.Reason
}

func newReporter(o Options, log *slog.Logger, object *health.Entry, cluster func() capo.Cluster) *reporter {
	return &reporter{
		log: log, events: o.Events, object: object, cluster: cluster, metrics: o.Metrics.Cluster(cluster().Namespace, cluster().Name),
		outages: recovery.NewTracker(max(time.Minute, 4*o.PollInterval), o.Plan.Heartbeat), measured: func(recovery.Recovery) bool { return false },
	}
}

func (r *reporter) connected(client *octavia.Client, creds credentials.Credentials) {
	r.metrics.SetCloud(client.Cloud())
	r.log.Debug("using credentials", "source", creds.Source, "cloud", client.Cloud(), "keystone", client.Place())
	for _, warning := range creds.Warnings {
		r.log.Warn(lb.Printable(warning), "source", creds.Source)
	}
}

// closeObject is for a worker that has made its last write to Octavia. The status object goes with a cluster
// that is gone, and otherwise says that the controller has stopped. Without the lease, it is the next leader's to write.
func (w *worker) closeObject() {
	switch {
	case w.life.Err() == nil:
		w.object.Close()
	case !w.safetyOnly.Load():
		w.object.Stop()
	}
}

// listed takes what the project's poll has to say beyond its demands.
func (r *reporter) listed(m mail) {
	if !m.unchangedAt.IsZero() {
		r.metrics.Unchanged(m.unchangedAt)
		r.recovered(slices.DeleteFunc(r.outages.Unchanged(m.unchangedAt), r.measured)...)
	}
	if m.listFailed {
		r.metrics.PollFailed()
	}
}

func (r *reporter) recovered(ended ...recovery.Recovery) {
	r.metrics.Recovered(ended...)
	for _, e := range ended {
		r.object.Recovered(e)
		r.log.Info("recovered", "kind", e.Kind, "member", lb.Printable(e.Member), "seconds", e.Duration().Seconds())
	}
}

// watched tells what the member watch has found.
func (r *reporter) watched(news verdict.News) {
	for _, e := range news.Events {
		r.member(e)
	}
	for _, stay := range news.Stays {
		r.metrics.LeftRotation(stay.Probe, stay.Took)
	}
	if len(news.Recoveries) > 0 {
		r.recovered(news.Recoveries...)
	}
}

func (r *reporter) member(e verdict.Event) {
	warning := e.Reason == lb.MemberFailed || e.Reason == lb.MemberFlapping || e.Reason == lb.StrayTraffic
	r.log.Log(context.Background(), levelOf(warning), e.Message, "reason", e.Reason, "machine", e.Machine)
	r.event(warning, e.Reason, e.Message)
}

func levelOf(warning bool) slog.Level {
	if warning {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// replied logs a step's reply, which does not yet say what came of it.
func (r *reporter) replied(d rule.Decision, err error) {
	if err == nil || d.Step.Action == lb.Preflight || errors.Is(err, lb.ErrConflict) || errors.Is(err, context.Canceled) {
		r.log.Debug("sent a step", "step", d.Message, "action", d.Step.Action, "error", err)
		return
	}
	r.log.Warn("a step failed", "step", d.Message, "action", d.Step.Action, "error", err)
}

func (r *reporter) observed(was, next *status, changes []engine.Change) {
	pool, cluster := next.snapshot.Pool, r.cluster().Cluster
	r.object.Changed()
	r.metrics.Observed(next.snapshot, next.policy.Model)
	r.metrics.SetMembership(pool, cluster.Machines)
	r.metrics.SetProbeUnguarded(health.ProbeUnguarded(next.policy.Mode, pool))
	if was.phase != next.phase {
		r.log.Debug("the phase has changed", "from", was.phase, "to", next.phase)
	}
	for _, change := range changes {
		r.changed(change)
	}
	r.recovered(slices.DeleteFunc(r.outages.Observe(next.snapshot), r.measured)...)
}

// changed logs every step, and gives each change one Event however many steps it took.
func (r *reporter) changed(c engine.Change) {
	switch {
	case c.Unmonitored > 0:
		r.metrics.Unmonitored(c.Unmonitored)
	case c.Step.Intent != lb.NoIntent:
		r.log.Info(c.Message, "action", c.Step.Action, "reason", c.Reason)
	case c.Trouble == engine.CloudTrouble:
		r.log.Warn(c.Message+"; this counts towards halting the cloud's roll-out", "reason", c.Reason)
	case c.Event == lb.Warning && c.Explains == "":
		r.log.Warn(c.Message, "reason", c.Reason)
	}
	r.metrics.Count(c.Counter)
	if c.Event != lb.NoEvent {
		r.event(c.Event == lb.Warning, c.Reason, c.Message)
	}
	r.told = cmp.Or(c.Explains, r.told)
	if !c.EmptyAt.IsZero() {
		r.outages.WasEmpty(c.EmptyAt)
	}
}

// These waits pass by themselves, and a resync can go through them with nothing changed.
var fleeting = []lb.Reason{
	lb.LoadBalancerBusy, lb.LeftPending, lb.WaitingForCAPO, lb.WaitingForMembers, lb.WaitingForTurn, lb.OnTrial, lb.SafetyOnly, lb.MemberReturning,
	lb.WaitingForPutBack,
}

// concluded tells where a pass left the cluster, if that is news.
func (r *reporter) concluded(s *status) {
	r.metrics.SetState(s.state, s.reason)
	r.metrics.SetHardened(s.hardened)
	r.object.Changed()
	if s.reason == r.told || s.state != lb.Blocked && slices.Contains(fleeting, s.reason) {
		return
	}
	// TCP is all that a control plane of one can have.
	alone := s.reason == lb.TooFewMembers && len(s.snapshot.Pool.Members) == 1
	warning := s.state == lb.Blocked || s.state == lb.Unknown || s.state == lb.Fallback && !alone
	r.log.Log(context.Background(), levelOf(warning), s.message, "state", s.state, "reason", s.reason)
	// Finding a cluster at rest is no news, or every restart would write an Event for each.
	atRest := s.reason == lb.InSync || s.reason == lb.Restored
	if !atRest || r.told != "" {
		r.event(warning, s.reason, s.message)
	}
	r.told = s.reason
}

func (r *reporter) event(warning bool, reason lb.Reason, message string) {
	if r.events == nil {
		return
	}
	kind, object := corev1.EventTypeNormal, r.cluster().Object
	if warning {
		kind = corev1.EventTypeWarning
	}
	r.events.Eventf(&object, kind, string(reason), "%.1000s", message)
}
