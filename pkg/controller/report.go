package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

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
// Only the methods that use told, unread or toldBeforeUnread are confined to the worker's goroutine.
type reporter struct {
	log     *slog.Logger
	events  record.EventRecorder
	metrics *metrics.Cluster
	object  *health.Entry
	inbox   *inbox

	outages *recovery.Tracker
	api     apiNews
	// told is the reason of the latest Event about the monitor, so that a state is told once.
	told lb.Reason
	// unread says why the load balancer cannot be read. It is empty if it can.
	unread lb.Reason
	// toldBeforeUnread keeps the value of told while the load balancer cannot be read, so that the same state is not told again afterwards.
	toldBeforeUnread lb.Reason
}

func newReporter(o *Options, log *slog.Logger, object *health.Entry, in *inbox) *reporter {
	cluster := in.latestCluster()
	return &reporter{
		log: log, events: o.Events, object: object, inbox: in, metrics: o.Metrics.Cluster(cluster.Namespace, cluster.Name, in.report),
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
		r.inbox.incidents.Recovered(e.End)
		r.log.Info("recovered", "kind", e.Kind, "member", lb.Printable(e.Member), "seconds", e.Duration().Seconds())
	}
}

// tell tells what the tracker of outages has found.
func (r *reporter) tell(news recovery.News) {
	for _, e := range news.Events {
		r.member(e)
	}
	for _, stay := range news.Stays {
		r.metrics.LeftRotation(stay.Probe, r.inbox.status.Load().mode(), stay.Took)
		r.inbox.incidents.StayedInRotation(time.Now(), stay.Took)
		r.object.Changed()
	}
	if len(news.Recoveries) > 0 {
		r.recovered(news.Recoveries...)
	}
}

func (r *reporter) member(e recovery.Event) {
	r.say(e.Reason == lb.MemberFailed || e.Reason == lb.StrayTraffic, e.Reason, e.Message, "machine", e.Machine)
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
	r.metrics.CloudAnswered(s.At)
	for _, change := range changes {
		r.changed(change)
	}
	r.tell(r.outages.ObserveStatuses(s, r.inbox.latestCluster().Cluster))
	r.update()
}

// changed gives a change one Event when it starts, however many steps it takes. The state that follows gives that of its end.
func (r *reporter) changed(c engine.Change) {
	details := []any{"sentAt", c.SentAt}
	if c.Step.Action != "" { // a change of several steps has none
		details = append(details, "action", c.Step.Action)
	}
	switch {
	case c.Unmonitored > 0:
		r.metrics.Unmonitored(c.Unmonitored)
	case c.Trouble == engine.CloudTrouble:
		r.log.Warn(c.Message+"; this counts towards halting the cloud's roll-out", "reason", c.Reason)
	case c.Reason.Routine() && (c.Event == lb.NoEvent || r.told == lb.Changing):
		r.log.Debug(c.Message, details...)
	case c.Event == lb.NoEvent:
		if c.Step.Intent != lb.NoIntent {
			r.log.Info(c.Message, append(details, "reason", c.Reason)...)
		}
	case c.SentAt.IsZero():
		r.say(c.Event == lb.Warning, c.Reason, c.Message)
		r.inbox.incidents.Acted(time.Now(), c.Reason, c.Message)
	default:
		r.say(c.Event == lb.Warning, c.Reason, c.Message+" (sent at "+lb.Clock(c.SentAt)+")", details...)
		r.inbox.incidents.Acted(c.SentAt, c.Reason, c.Message)
	}
	r.metrics.Count(c.Counter)
	r.told = cmp.Or(c.Explains, r.told)
	if !c.EmptyAt.IsZero() {
		r.outages.WasEmpty(c.EmptyAt)
	}
}

// published tells where a reconcile left the cluster, if that is news.
func (r *reporter) published(s *status) {
	defer r.update()
	if s.Gone() {
		r.metrics.CloudAnswered(time.Time{})
	}
	if r.unread != "" && !s.Stale() {
		const message = "the load balancer can be read from Octavia again"
		r.say(false, lb.CloudRecovered, message)
		r.inbox.incidents.Acted(time.Now(), lb.CloudRecovered, message)
		if r.told == r.unread {
			r.told = r.toldBeforeUnread
		}
	}
	if r.unread == "" {
		r.toldBeforeUnread = r.told
	}
	r.unread = ""
	if s.Stale() {
		r.unread = s.Reason
	}
	switch s.Reason {
	case r.told:
		return
	case lb.Changing: // a wait that ends by itself, which a resync can go through with nothing changed
		r.log.Debug(s.Message, "state", s.State)
		return
	}
	// TCP is all that a control plane of one can have.
	alone := s.Reason == lb.TooFewMembers && len(s.Snapshot.Pool.Members) == 1
	helpless := s.State == lb.Blocked || s.State == lb.Unknown
	if r.told == "" && (s.Reason == lb.InSync || s.Reason == lb.Restored) {
		// Finding a cluster at rest is no news, or every restart would write an Event for each.
		r.log.Info(s.Message, "state", s.State, "reason", s.Reason)
	} else {
		r.say(helpless || s.State == lb.Fallback && !alone, s.Reason, s.Message, "state", s.State)
	}
	if helpless {
		r.inbox.incidents.Acted(time.Now(), s.Reason, s.Message)
	}
	r.told = s.Reason
}

// say writes a line to the log, and an Event on both the Cluster and the status object.
func (r *reporter) say(warning bool, reason lb.Reason, message string, details ...any) {
	level, kind := slog.LevelInfo, corev1.EventTypeNormal
	if warning {
		level, kind = slog.LevelWarn, corev1.EventTypeWarning
	}
	r.log.Log(context.Background(), level, message, append(details, "reason", reason)...)
	if r.events == nil {
		return
	}
	record := func(object *corev1.ObjectReference) {
		r.events.Eventf(object, kind, string(reason), "%.1000s", message)
	}
	c := r.inbox.latestCluster()
	record(&corev1.ObjectReference{APIVersion: c.Owner.APIVersion, Kind: c.Owner.Kind, Namespace: c.Namespace, Name: c.Name, UID: c.Owner.UID})
	r.object.Refer(record)
}
