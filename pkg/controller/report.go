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
)

// reporter tells people of one cluster, in Events, logs, metrics and its status object. It decides nothing.
// Only metrics, object, outages, recovered, tell and member may be used outside the worker's goroutine.
type reporter struct {
	log     *slog.Logger
	events  record.EventRecorder
	metrics *metrics.Cluster
	object  *health.Entry
	cluster func() capo.Cluster

	outages *recovery.Tracker
	// told is the reason of the latest Event, so that a state is told once.
	told lb.Reason
}

func newReporter(o *Options, log *slog.Logger, object *health.Entry, in *inbox) *reporter {
	cluster := in.latestCluster()
	return &reporter{
		log: log, events: o.Events, object: object, cluster: in.latestCluster, metrics: o.Metrics.Cluster(cluster.Namespace, cluster.Name, in.report),
		outages: recovery.NewTracker(max(time.Minute, 4*o.PollInterval), o.Plan.Heartbeat),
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
		r.metrics.CloudAnswered(m.unchangedAt)
		r.tell(r.outages.StatusesUnchanged(m.unchangedAt))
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

// tell tells what the tracker of outages has found.
func (r *reporter) tell(news recovery.News) {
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

func (r *reporter) member(e recovery.Event) {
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

func (r *reporter) observed(s lb.Snapshot, changes []engine.Change) {
	r.object.Changed()
	r.metrics.CloudAnswered(s.At)
	for _, change := range changes {
		r.changed(change)
	}
	r.tell(r.outages.ObserveStatuses(s, r.cluster().Cluster))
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

// These waits end by themselves, and a resync can go through them with nothing changed.
var briefWaits = []lb.Reason{
	lb.LoadBalancerBusy, lb.LeftPending, lb.WaitingForCAPO, lb.WaitingForMembers, lb.WaitingForTurn, lb.OnTrial, lb.SafetyOnly, lb.MemberReturning,
	lb.WaitingForPutBack,
}

// published tells where a reconcile left the cluster, if that is news.
func (r *reporter) published(s *status) {
	if s.Reason == lb.LoadBalancerNotFound {
		r.metrics.CloudAnswered(time.Time{})
	}
	r.object.Changed()
	if s.Reason == r.told || s.State != lb.Blocked && slices.Contains(briefWaits, s.Reason) {
		return
	}
	// TCP is all that a control plane of one can have.
	alone := s.Reason == lb.TooFewMembers && len(s.Snapshot.Pool.Members) == 1
	warning := s.State == lb.Blocked || s.State == lb.Unknown || s.State == lb.Fallback && !alone
	r.log.Log(context.Background(), levelOf(warning), s.Message, "state", s.State, "reason", s.Reason)
	// Finding a cluster at rest is no news, or every restart would write an Event for each.
	atRest := s.Reason == lb.InSync || s.Reason == lb.Restored
	if !atRest || r.told != "" {
		r.event(warning, s.Reason, s.Message)
	}
	r.told = s.Reason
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
