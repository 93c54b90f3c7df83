package repair

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// A write that is needed more often than this in an hour is being undone, or does not take.
const fightLimit = 3

// StopFight turns a write that keeps being needed into a report. Writes that restore
// service are exempt, and so are drains and those that follow the watch, which have a back-off of their own.
func (p Planner) StopFight(d *rule.Decision) *rule.Decision {
	if d.Kind != rule.Acting || d.RestoresService || d.SkipFullRead || d.FromWatch {
		return nil
	}
	earlier := p.History.Writes.Accepted(d.Step, p.Now)
	if len(earlier) < fightLimit {
		return nil
	}
	after := earlier[0].Add(writes.Kept).Sub(p.Now)
	if d.Step.Intent == lb.RepairMonitor || d.Step.Intent == lb.RepairPool {
		return rule.Block(lb.LoadBalancerStuck, after, "still in ERROR after %d repairs; ask the cloud's operator for Octavia's worker log. %s", fightLimit, p.factsForOperator())
	}
	return rule.Block(lb.WriteFight, after, "stopped after %d tries in an hour, as the change is undone or does not take (%s); find the other writer", fightLimit, d.Message)
}
