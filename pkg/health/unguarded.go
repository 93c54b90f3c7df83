package health

import (
	"fmt"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

func unguardedWarning(probe lb.Probe) gate.Result {
	return gate.Result{Name: gate.Guarded, Status: gate.Warn, Message: lb.Printable(fmt.Sprintf(
		"the mode is observe, so nothing fails open if every server fails lbhealth's probe, %s; set the mode to enforce, or run `lbhealth restore`", probe))}
}

// UnguardedWarning returns the check Guarded if the status has it, which it does only for an unguarded probe.
func (s Status) UnguardedWarning() *gate.Result {
	for _, check := range s.Checks {
		if check.Name == gate.Guarded {
			return &check
		}
	}
	return nil
}
