package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// A correction needed more often than this is being undone, or does not take.
	fightLimit  = 3
	fightWindow = time.Hour
)

// correction is a write that Octavia or Kubernetes accepted.
type correction struct {
	at, retryAt time.Time
	action      lb.Action
	reason      lb.Reason
	subject     string
}

// unlessFighting turns a write that keeps being needed into a report. Urgent
// writes are exempt, and so are drains and those to outliers, which have a back-off of their own.
func (s *situation) unlessFighting(d *Decision) *Decision {
	if d.Verdict != Act || d.Urgent || d.Immediate || d.watched {
		return d
	}
	same := slices.DeleteFunc(s.Progress.recent(s.Now), func(c correction) bool {
		return c.action != d.Step.Action || c.reason != d.Reason || c.subject != d.subject || !c.retryAt.Equal(s.Progress.retryAt)
	})
	if len(same) < fightLimit {
		return d
	}
	after := same[0].at.Add(fightWindow).Sub(s.Now)
	if d.Reason == lb.MonitorInError || d.Reason == lb.PoolInError {
		return block(d.Reason, after, "still in ERROR after %d repairs; ask the cloud's operator for Octavia's worker log. %s", fightLimit, s.forOperator())
	}
	return block(lb.WriteFight, after, "stopped after %d tries in an hour, as the change is undone or does not take (%s); find the other writer", fightLimit, d.Message)
}

func (p *Progress) recent(now time.Time) []correction {
	return slices.DeleteFunc(slices.Clone(p.corrections), func(c correction) bool { return now.Sub(c.at) >= fightWindow })
}
