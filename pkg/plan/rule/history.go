package rule

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// History is what one process has seen and done that more than one planner needs.
type History struct {
	Writes   writes.Ledger
	Endpoint Endpoint
	// Pool is from the latest observation, and FirstSeen is the time of the first.
	Pool      lb.Pool
	FirstSeen time.Time
	// ChecksSince is when the monitor was first seen with its present id and settings. Either change restarts its count of failures.
	ChecksSince time.Time
	// MonitorID and settings are those of the last monitor that was seen.
	MonitorID string
	settings  lb.Settings
	// Unstored is a withdrawal's record that is not in the pool's tags yet. A withdrawal
	// does not wait for that write, so we keep it here and store it afterwards.
	Unstored *record.Record
}

// RecordObservation takes a reading of the load balancer.
func (h *History) RecordObservation(now time.Time, s lb.Snapshot, c lb.Cluster) Observation {
	o := Observation{Now: now, Snapshot: s, Cluster: c, Stored: record.Read(s.Pool.Tags), First: h.FirstSeen.IsZero()}
	h.Pool, h.Endpoint.ownAddresses = s.Pool, s.Addresses(c)
	lb.TrackSince(&h.FirstSeen, now, true)
	// The count of repeated writes starts again with each retry delay, so that our own retries do not look like a fight.
	h.Writes.SetPeriod(time.Time{})
	if r := o.Stored.Rejection; r != nil {
		h.Writes.SetPeriod(r.Until)
		if h.Unstored != nil && h.Unstored.Rejection.Monitor == r.Monitor {
			h.Unstored = nil
		}
	}
	if m := s.Pool.Monitor; m != nil && (m.ID != h.MonitorID || m.Settings != h.settings) {
		h.MonitorID, h.settings, h.ChecksSince, o.NewChecks = m.ID, m.Settings, now, true
	}
	return o
}

// RecordWrite takes a write that may have happened.
func (h *History) RecordWrite(d Decision) {
	switch {
	case d.Withdrawal != nil && d.Withdrawal.Record != nil:
		h.Unstored = d.Withdrawal.Record
	case d.Step.Intent == lb.RemoveRecords:
		h.Unstored = nil
	case d.Step.Action == lb.UpdateMember && d.Step.Member.TakenOut():
		h.Endpoint.Latest = Sample{} // the endpoint now leads to other members
	}
}
