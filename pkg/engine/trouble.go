package engine

import (
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

const (
	// slowChange is far longer than a change takes on a sound cloud.
	slowChange = 2 * time.Minute
	// This many writes in a row that have no effect are more than a blip.
	failedWriteLimit = 4
)

// cloudTrouble finds signs that the cloud cannot carry out changes. Only trouble
// that begins while we watch counts: a large cloud always has some old wrecks.
type cloudTrouble struct {
	// sound is set if the last observation that was not pending had nothing in ERROR.
	sound        bool
	failedWrites int
}

func troubled(reason lb.Reason, message string) []Change {
	return []Change{{Reason: reason, Message: message, Trouble: CloudTrouble}}
}

func (t *cloudTrouble) inObservation(o observation) (found []Change) {
	switch s := o.snapshot; {
	case s.Busy() && o.now.Sub(o.pendingSince) < slowChange:
		return nil
	case s.Busy():
		found = troubled(lb.LoadBalancerStuck, "a change has been pending for "+slowChange.String())
	case s.Provisioning == lb.Failed:
		found = troubled(lb.LoadBalancerStuck, "the load balancer has gone into ERROR")
	case s.Pool.Provisioning == lb.Failed:
		found = troubled(lb.LoadBalancerStuck, "a change has left the pool in ERROR")
	case s.Pool.Monitor != nil && s.Pool.Monitor.Provisioning == lb.Failed:
		found = troubled(lb.LoadBalancerStuck, "a change has left the monitor in ERROR")
	}
	wasSound := t.sound
	if t.sound = found == nil; !wasSound {
		return nil
	}
	return found
}

func (t *cloudTrouble) inMissedWrite(w writes.Write, monitorDeleted bool) []Change {
	// A clear no, for a tenant's rights or quota or for what a provider lacks, is not the cloud's trouble. Nor is the spec.
	// But a cloud that lets us delete a monitor, and refuses every new one, must get no further swap.
	strandsPool := monitorDeleted && errors.Is(w.Err, lb.ErrRefused)
	if lb.TurnedAway(w.Err) && !strandsPool || w.Step.Action.InKubernetes() {
		return nil
	}
	if t.failedWrites++; t.failedWrites != failedWriteLimit {
		return nil
	}
	return troubled(lb.WriteFailed, "several writes in a row have had no effect")
}
