// Package listener plans the API listener's idle timeouts. It is pure.
package listener

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Planner has the rules. It needs no state.
type Planner struct{ *rule.View }

// Tune sets the timeouts, once the old ones are recorded. OVN has none, whatever Octavia shows.
func (p Planner) Tune() *rule.Decision {
	want := lb.IdleTimeouts{Client: p.Want.IdleTimeout, Member: p.Want.IdleTimeout}
	switch {
	case p.Want.IdleTimeout == 0, p.OnOVN(), !p.Snapshot.HasTags(), p.has(want):
		return nil
	case p.Suspended:
		return rule.Suspend()
	case p.Record.Idle == nil:
		r := p.Record
		r.Idle = new(p.Snapshot.Idle)
		return p.Store(r, lb.RecordOriginal, lb.Changing, "record the listener's idle timeouts: %s", r.Idle).About("listener")
	}
	return p.set(want)
}

// Restore brings back the recorded timeouts.
func (p Planner) Restore() *rule.Decision {
	if p.Record.Idle == nil || p.has(*p.Record.Idle) {
		return nil
	}
	return p.set(*p.Record.Idle)
}

// has does not trust a listener in ERROR, which shows the values of the change that failed.
func (p Planner) has(t lb.IdleTimeouts) bool {
	return p.Snapshot.Idle == t && (!p.Snapshot.ListenerInError || p.Record.Idle == nil)
}

func (p Planner) set(t lb.IdleTimeouts) *rule.Decision {
	step := lb.Step{ListenerID: p.Snapshot.ListenerID, Idle: t}
	return rule.Act(lb.SetIdleTimeouts, lb.Changing, step, "update the listener's idle timeouts: %s -> %s", p.Snapshot.Idle, t)
}
