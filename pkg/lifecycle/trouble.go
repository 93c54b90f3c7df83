package lifecycle

import (
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// slowChange is far longer than a change takes on a sound cloud.
	slowChange = 2 * time.Minute
	// The engine observes a slow change again within this time, unless it cannot read Octavia.
	longestGap = slowChange + 30*time.Second
	// This many writes in a row that have no effect are more than a blip.
	failedWriteLimit = 4
)

// troubleWatch finds signs that the cloud cannot carry out changes. Only trouble
// that begins while we watch counts: a large cloud always has some old wrecks.
type troubleWatch struct {
	// sound is set if the last observation that was not pending had nothing in ERROR.
	sound bool
	// pendingAt is the latest time at which the change that began at pendingSince was known to be under way.
	pendingSince, pendingAt time.Time
	failedWrites            int
}

func troubled(reason lb.Reason, message string) []Transition {
	return []Transition{{Kind: Troubled, Reason: reason, Message: message}}
}

// sent starts the clock, as the engine may not observe a slow change for minutes.
func (w *troubleWatch) sent(now time.Time) { w.pendingSince, w.pendingAt = now, now }

func (w *troubleWatch) saw(now time.Time, s lb.Snapshot) []Transition {
	if s.Busy() {
		// After a gap, this may well be another change.
		if w.pendingSince.IsZero() || now.Sub(w.pendingAt) > longestGap {
			w.pendingSince = now
		}
		w.pendingAt = now
		if w.sound && now.Sub(w.pendingSince) >= slowChange {
			w.sound = false
			return troubled(lb.LoadBalancerStuck, "a change has been pending for "+slowChange.String())
		}
		return nil
	}
	var found []Transition
	switch {
	case s.Provisioning == lb.Failed:
		found = troubled(lb.LoadBalancerInError, "the load balancer has gone into ERROR")
	case s.Pool.Provisioning == lb.Failed:
		found = troubled(lb.PoolInError, "a change has left the pool in ERROR")
	case s.Pool.Monitor != nil && s.Pool.Monitor.Provisioning == lb.Failed:
		found = troubled(lb.MonitorInError, "a change has left the monitor in ERROR")
	}
	wasSound := w.sound
	w.sound, w.pendingSince = found == nil, time.Time{}
	if !wasSound {
		return nil
	}
	return found
}

func (w *troubleWatch) missed(write write) []Transition {
	// A tenant's rights and quota are not the cloud's trouble, and nor is the spec.
	if errors.Is(write.err, lb.ErrDenied) || errors.Is(write.err, lb.ErrQuota) || write.Step.Action == lb.ApplySpec || write.Step.Action == lb.ReleaseSpec {
		return nil
	}
	w.failedWrites++
	if w.failedWrites != failedWriteLimit {
		return nil
	}
	return troubled(lb.WriteFailed, "several writes in a row have had no effect")
}
