package engine

import (
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// leaveWithin is how long Leave goes on trying. Undoing a trial takes about ten changes.
const leaveWithin = time.Minute

// UnsafeToExit reports whether the session has work under way that is not safe to leave. It makes no request.
func (s *Session) UnsafeToExit(t Target) bool {
	return s.pursued != nil && s.state.UnsafeToExit(s.input(t, goal{want: *s.pursued}))
}

// Leave is for a caller that will reconcile no more. It finishes or undoes our trial, and puts back the members
// that need a controller. It asks for the target before each try, and reports false if it has to give up.
func (s *Session) Leave(ctx context.Context, target func(context.Context) Target) bool {
	ctx, cancel := context.WithTimeout(ctx, leaveWithin)
	defer cancel()
	for pause := time.Duration(0); Sleep(ctx, pause); pause = time.Second {
		t := target(ctx)
		t.leaving = true
		report := s.Reconcile(ctx, t, lb.Urgent)
		if !s.UnsafeToExit(t) {
			return true
		}
		if report.State == lb.Blocked && report.Err == nil {
			break // only a person can help
		}
	}
	return false
}
