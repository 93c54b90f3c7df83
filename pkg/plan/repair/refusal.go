package repair

import (
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// askAgainAfter is how long a provider's refusal of monitors stands. Only an upgrade of the cloud changes its answer.
const askAgainAfter = 24 * time.Hour

// RefusesMonitors reports whether the reply to a step shows that the provider has no monitors at all, which CAPO tolerates.
// A pool whose monitor we have deleted is another matter: that step is tried again and again.
func RefusesMonitors(d rule.Decision, err error) bool {
	return d.Step.Intent == lb.AddMonitor && d.Step.Monitor.Type == lb.TCP && !d.RestoresService && errors.Is(err, lb.ErrRefused)
}

// ForgetRefusal lets the next reconcile try to create a monitor again.
func (s *State) ForgetRefusal() { s.refusedAt = time.Time{} }

// DoWithoutMonitor leaves a pool as it is while its provider's refusal stands.
func (p Planner) DoWithoutMonitor() *rule.Decision {
	left := askAgainAfter - p.Since(p.State.refusedAt)
	if p.Monitor != nil || p.State.refusedAt.IsZero() || left <= 0 {
		return nil
	}
	return rule.Decline(lb.ProviderLacksHTTPS, left, "the provider refuses even a TCP monitor, so the pool has none and failed servers keep their traffic; "+
		"that is for the cloud's operator to change, and lbhealth asks again once a day")
}
