package faults

import (
	"net/http"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// Octavia has no transactions and no compare-and-swap, so some promises have
// limits. Each function here recognises exactly one; the judge excuses nothing else.

// overwrote reports whether lbhealth read the pool before this instant, and wrote its tags after it.
func (h history) overwrote(at time.Time) bool {
	return slices.ContainsFunc(h.ours(), func(e entry) bool {
		return e.Changed && e.Route == "PUT pools/ID" && e.poolReadAt.Before(at) && at.Before(e.at)
	})
}

// overwroteOther reports whether one instance did that to tags that the other had written.
func (h history) overwroteOther() bool {
	return slices.ContainsFunc(h.ours(), func(e entry) bool { return e.Changed && e.Route == "PUT pools/ID" && h.overwrote(e.at) })
}

// diedUnrecorded reports whether a rollback went ahead although its record could
// not be stored, and the process was killed before it could be.
func (h history) diedUnrecorded() bool {
	const refused, unrecorded = 1, 2
	stage := map[string]int{}
	for _, e := range h.entries {
		died := e.fault == crashBefore || e.fault == crashAfter
		switch {
		case e.Route == "PUT pools/ID" && e.Changed:
			stage[e.who] = 0
		case e.Route == "PUT pools/ID" && stage[e.who] != unrecorded:
			stage[e.who] = refused
		case e.Method == http.MethodDelete && e.Changed && stage[e.who] == refused:
			stage[e.who] = unrecorded
		}
		if died && stage[e.who] == unrecorded {
			return true
		}
	}
	return false
}

// lostRecord reports whether a deleted monitor's name and tags, or a probe's rest, can have been forgotten.
func (h history) lostRecord() bool { return h.diedUnrecorded() || h.overwroteOther() }

// blankedUnseen reports whether OVN accepted and dropped an update that repeated
// the monitor's timings. The API shows the same either way.
func (h history) blankedUnseen(restoring bool) bool {
	return h.ovn && slices.ContainsFunc(h.ours(), func(e entry) bool {
		return e.fault == noEffect && e.restoring == restoring && e.Route == "PUT healthmonitors/ID" && e.monitor().Delay == e.before.Monitor.Delay
	})
}

// withdrew reports whether lbhealth had to take a probe of this type back. Restore then leaves TCP.
func (h history) withdrew(kind lb.ProbeType) bool {
	return slices.ContainsFunc(h.ours(), func(e entry) bool {
		if !e.withdraws() || e.before.Monitor == nil || e.before.Monitor.Type != kind {
			return false
		}
		// Other types are also deleted just to make way for HTTPS.
		return kind == lb.HTTPS || e.before.Health == lb.Down || slices.ContainsFunc(e.before.Members, func(m *simcloud.Member) bool { return m.Failing() })
	})
}
