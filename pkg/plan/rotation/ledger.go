package rotation

import (
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Ledger is what one process has done to each member. Its zero value is ready.
type Ledger struct {
	entries map[string]entry
	// asides are the latest tries at setting a member aside, and asideRefused is set if Octavia refused the last.
	asides       []aside
	asideRefused bool
	// disableMayLandUntil is set from a disable until it is seen to have happened.
	disableMayLandUntil time.Time
	// cannotDisable is set once the provider has refused or ignored a disable.
	cannotDisable bool
	// otherPorts paces the writes to members of other ports' pools, by the key that paced gives.
	otherPorts map[string]rule.Backoff
}

// entry is the ledger's line for one member.
type entry struct {
	// cause, at and why are those of the latest write that took it out, or put it back. puttingBack says which.
	cause       cause
	puttingBack bool
	at          time.Time
	why         string

	drains, putBacks rule.Backoff
	// undrains counts the drains that were undone, and asides the earlier tries at setting it aside in the hour before the latest.
	undrains, asides int
	// released is set while the latest write ended its time as a backup during a swap.
	released bool

	// These two are for OVN.
	disabled  disabling
	returning returning
}

// Clone returns a ledger that shares nothing which changes.
func (l Ledger) Clone() Ledger {
	l.entries, l.asides, l.otherPorts = maps.Clone(l.entries), slices.Clone(l.asides), maps.Clone(l.otherPorts)
	return l
}

func (l *Ledger) edit(id string, change func(*entry)) {
	if l.entries == nil {
		l.entries = map[string]entry{}
	}
	e := l.entries[id]
	change(&e)
	l.entries[id] = e
}

// RecordObservation takes the pool's members. It forgets those that have left.
func (l *Ledger) RecordObservation(now time.Time, pool lb.Pool) {
	maps.DeleteFunc(l.entries, func(id string, _ entry) bool {
		return !slices.ContainsFunc(pool.Members, func(m lb.Member) bool { return m.ID == id })
	})
	maps.DeleteFunc(l.otherPorts, func(_ string, b rule.Backoff) bool { return now.Sub(b.Next) >= forgetDrainsAfter })
	for _, m := range pool.Members {
		if _, known := l.entries[m.ID]; known || m.Disabled || m.Returning() {
			l.edit(m.ID, func(e *entry) { l.followDisable(e, now, m, pool) })
		}
	}
}

// RecordWrite takes a write that may have happened to the pool as it was last observed.
func (l *Ledger) RecordWrite(now time.Time, d rule.Decision, err error, pool lb.Pool) {
	switch step := d.Step; step.Intent {
	case lb.KeepOut, lb.EndKeepOut:
		l.edit(step.Subject, func(e *entry) { e.released = step.Intent == lb.EndKeepOut })
	case lb.DrainOtherPort, lb.UndrainOtherPort:
		l.recordOtherPort(now, step)
	case lb.EnableAgain, lb.RefreshListener, lb.ConfirmReturn, lb.GiveUpReturn:
		l.edit(step.Subject, func(e *entry) { e.returning.recordWrite(now, step.Intent, err) })
	default:
		if c := causeBehind(step.Intent); c != nil {
			l.edit(step.Subject, func(e *entry) { l.recordMove(e, c, now, d, err, pool) })
		}
	}
}

func (l *Ledger) recordMove(e *entry, c cause, now time.Time, d rule.Decision, err error, pool lb.Pool) {
	m, terms := d.Step.Member, c.terms()
	c.recordWrite(l, e, now, m, err)
	e.cause, e.puttingBack, e.at, e.why, e.released = c, !m.TakenOut(), now, d.Why, false
	switch {
	case !e.puttingBack:
		e.putBacks = rule.Backoff{}
	case err == nil:
		e.putBacks.Tried(now, terms.firstRetry)
	default:
		e.putBacks.Next = now.Add(terms.firstRetry)
	}
	if m.Disabled || m.Returning() {
		l.cannotDisable = l.cannotDisable || d.Step.Intent == terms.ignored.intent
		l.recordDisableOrEnable(e, now, m, err, pool)
	}
}
