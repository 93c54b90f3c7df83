package repair

import (
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// A refusal stands for this long, or until the settings change. Only an upgrade of the cloud gives a provider monitors.
const monitorsRefusedFor, updateRefusedFor = 24 * time.Hour, time.Hour

// refusals is what Octavia has said that it will not do.
type refusals struct {
	// monitorsAt is when the provider said that it has no monitors, or zero.
	monitorsAt time.Time
	// The rest is the latest update that it refused.
	updateAt time.Time
	intent   lb.Intent
	answer   string
}

func (r *refusals) record(now time.Time, d rule.Decision, err error) {
	switch {
	case RefusesMonitors(d, err):
		r.monitorsAt = now
	case canWait(&d) && errors.Is(err, lb.ErrRefused):
		r.updateAt, r.intent, r.answer = now, d.Step.Intent, err.Error()
	}
}

// canWait reports whether the step is an update that no client is waiting for. Writes to members have a back-off of their own.
func canWait(d *rule.Decision) bool {
	updates := []lb.Action{lb.UpdateMonitor, lb.UpdatePool, lb.UpdateListener}
	return d.Urgency == rule.Urgency{} && slices.Contains(updates, d.Step.Action)
}

// RefusesMonitors reports whether the reply to a step shows that the provider has no monitors at all, which CAPO tolerates.
// A pool whose monitor we have deleted is another matter: that step is tried again and again.
func RefusesMonitors(d rule.Decision, err error) bool {
	return d.Step.Intent == lb.AddMonitor && d.Step.Monitor.Type == lb.TCP && !d.RestoresService && errors.Is(err, lb.ErrRefused)
}

// ForgetRefusals lets the next reconcile send any write again.
func (s *State) ForgetRefusals() { s.refused = refusals{} }

// DoWithoutMonitor leaves a pool as it is while its provider's refusal stands.
func (p Planner) DoWithoutMonitor() *rule.Decision {
	left := monitorsRefusedFor - p.Since(p.State.refused.monitorsAt)
	if p.Monitor != nil || p.State.refused.monitorsAt.IsZero() || left <= 0 {
		return nil
	}
	return rule.Decline(lb.ProviderLacksHTTPS, left, "the provider refuses even a TCP monitor, so the pool has none and failed servers keep their traffic; "+
		"that is for the cloud's operator to change, and lbhealth asks again once a day")
}

// StopIfRefused turns an update that Octavia has lately refused into a report.
func (p Planner) StopIfRefused(d *rule.Decision) *rule.Decision {
	refused := p.State.refused
	left := updateRefusedFor - p.Since(refused.updateAt)
	if !canWait(d) || d.Step.Intent != refused.intent || left <= 0 {
		return nil
	}
	return rule.Block(lb.WriteFailed, left, "%s; lbhealth asks again in an hour, or when its settings change", refused.answer)
}
