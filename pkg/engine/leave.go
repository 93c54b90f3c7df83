package engine

import (
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// leaveWithin is how long Leave goes on trying.
const leaveWithin = 20 * time.Second

// Leave is for a caller that will make no more passes. It puts back the members that are disabled, as they cannot step in when
// the others fail, and withdraws a probe that still waits for its scouts. It reports false if it fails, and makes no request if there is neither.
func (s *Session) Leave(ctx context.Context, t Target) bool {
	ctx, cancel := context.WithTimeout(ctx, leaveWithin)
	defer cancel()
	t.leaving = true
	minding := func() bool { return s.pursued != nil && plan.Minding(s.input(t, goal{want: *s.pursued})) }
	for pause := time.Duration(0); minding(); pause = time.Second {
		if !Sleep(ctx, pause) {
			return false
		}
		s.Pass(ctx, t, lb.Urgent)
	}
	return true
}
