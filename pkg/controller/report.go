package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// story is what a guard needs to tell each change once.
type story struct {
	// told is the reason of the latest Event.
	told lb.Reason
	// A swap is several steps and one Event: cause is its first step, and replaced the monitor that went.
	cause    *plan.Decision
	replaced string
}

// These waits pass by themselves, and a resync can go through them with nothing changed.
var fleeting = []lb.Reason{lb.LoadBalancerBusy, lb.LeftPending, lb.WaitingForCAPO, lb.WaitingForMembers, lb.WaitingForTurn, lb.OnTrial}

// stepped counts and tells of one step.
func (g *guard) stepped(d plan.Decision, err error) {
	switch {
	case d.Step.Action == lb.Preflight, errors.Is(err, lb.ErrConflict):
		g.log.Debug(d.Message, "action", d.Step.Action, "error", err)
		return
	case err != nil:
		g.log.Warn("a step failed", "step", d.Message, "action", d.Step.Action, "error", err)
		return
	}
	g.log.Info(d.Message, "action", d.Step.Action, "reason", d.Reason)
	switch d.Step.Action {
	case lb.DeleteMonitor:
		g.deleted(d)
	case lb.CreateMonitor:
		g.created(d)
	case lb.UpdatePool:
		g.poolUpdated(d)
	default:
		g.corrected(d)
	}
}

func (g *guard) poolUpdated(d plan.Decision) {
	switch {
	case d.Step.Algorithm != "":
		g.corrected(d)
	case d.Urgent:
		g.story.cause = &d
	case d.Reason == lb.TrialPassed:
		g.metrics.Replaced(metrics.Succeeded)
	case d.Reason == lb.SwapInterrupted || d.Reason == lb.ProviderLacksHTTPS:
		g.metrics.Replaced(metrics.Failed)
		g.story = story{told: d.Reason}
		g.event(true, d.Reason, d.Message)
	}
}

func (g *guard) corrected(d plan.Decision) {
	if d.Reason != lb.Restoring {
		g.metrics.DriftCorrected()
	}
	g.story.told = d.Reason
	g.event(false, d.Reason, d.Message)
}

func (g *guard) deleted(d plan.Decision) {
	g.mu.Lock()
	g.story.replaced = g.snapshot.Pool.Monitor.String()
	g.mu.Unlock()
	g.story.cause = cmp.Or(g.story.cause, &d)
	switch {
	case d.Reason == lb.TrialFailed:
		g.metrics.Replaced(metrics.RolledBack)
		g.waves.rolledBack(g.waveOf, g)
	case d.Urgent:
		g.metrics.FailedOpen()
	}
}

func (g *guard) created(d plan.Decision) {
	cause := g.story.cause
	if g.story.replaced == "" {
		g.corrected(d)
		return
	}
	message := fmt.Sprintf("replace the monitor: %s -> %s", g.story.replaced, d.Step.Monitor.Settings)
	if cause.Step.Action == lb.UpdatePool {
		message += ", because " + cause.Message
	}
	// After a retreat at leisure, the outcome's own Event has yet to say why, and what to do.
	if g.story = (story{told: lb.WrongProbe}); cause.Urgent {
		g.story.told = cause.Reason
	}
	g.event(cause.Urgent, cause.Reason, lb.Printable(message))
}

// concluded records where a pass left the cluster.
func (g *guard) concluded(o engine.Outcome) {
	switch {
	case o.State == lb.Progressing && plan.InTrial(o.Snapshot.Pool):
		g.waves.hold(g.waveOf, g)
	case o.Reason != lb.WaitingForTurn:
		g.waves.leave(g.waveOf, g)
	}
	g.mu.Lock()
	g.state = o.State
	g.mu.Unlock()
	g.metrics.SetState(o.State, o.Reason)

	if o.Reason == g.story.told || o.State != lb.Blocked && slices.Contains(fleeting, o.Reason) {
		return
	}
	warning := o.State == lb.Blocked || o.State == lb.Unknown || o.State == lb.Fallback
	level := slog.LevelInfo
	if warning {
		level = slog.LevelWarn
	}
	g.log.Log(context.Background(), level, o.Message, "state", o.State, "reason", o.Reason)
	// Finding a cluster at rest is no news, or every restart would write an Event for each.
	atRest := o.Reason == lb.InSync || o.Reason == lb.Restored
	if !atRest || g.story.told != "" {
		g.event(warning, o.Reason, o.Message)
	}
	g.story.told = o.Reason
}

func (g *guard) event(warning bool, reason lb.Reason, message string) {
	if g.options.Events == nil {
		return
	}
	kind, object := corev1.EventTypeNormal, g.current().Object
	if warning {
		kind = corev1.EventTypeWarning
	}
	g.options.Events.Eventf(&object, kind, string(reason), "%.1000s", message)
}
