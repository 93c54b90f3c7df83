package engine

import (
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// leaveWithin is how long Leave goes on trying. Undoing a trial takes about ten changes.
const leaveWithin = time.Minute

// Unfinished reports whether the session has work under way that is not safe to leave. It makes no request.
func (s *Session) Unfinished(t Target) bool {
	return s.pursued != nil && plan.Unfinished(s.input(t, goal{want: *s.pursued, leaving: true}))
}

// Leave is for a caller that will make no more passes. It finishes or undoes our trial, and puts back the members
// that need a controller to mind them. It asks for the target before each try, and reports false if it has to give up.
func (s *Session) Leave(ctx context.Context, target func(context.Context) Target) bool {
	ctx, cancel := context.WithTimeout(ctx, leaveWithin)
	defer cancel()
	for pause := time.Duration(0); Sleep(ctx, pause); pause = time.Second {
		t := target(ctx)
		t.leaving = true
		o := s.Pass(ctx, t, lb.Urgent)
		if !s.Unfinished(t) {
			return true
		}
		if o.State == lb.Blocked && o.Err == nil {
			break // only a person can help
		}
	}
	return false
}
