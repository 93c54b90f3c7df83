package plan

import (
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/monitor"
	"github.com/lbhealth/lbhealth/pkg/plan/repair"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/writes"
)

// State is what one process has seen of one load balancer, and done to it. None of it is
// stored: a new process starts from the zero value, and waits longer or starts a trial again.
type State struct {
	History  rule.History
	Repair   repair.State
	Rotation rotation.Ledger
	Monitor  monitor.State

	want rule.Want
	// writeUnobserved is set from a write until an observation can show its effect.
	writeUnobserved bool
}

// Clone returns a state that shares nothing which changes.
func (s *State) Clone() *State {
	c := *s
	c.History.Writes, c.Rotation, c.Monitor = s.History.Writes.Clone(), s.Rotation.Clone(), s.Monitor.Clone()
	return &c
}

// BeginReconcile starts a run of steps towards this goal.
func (s *State) BeginReconcile(want rule.Want) {
	if s.want != want {
		s.want = want
		s.History.Writes.ResetCounts()
		s.Repair.ForgetRefusals()
	}
	s.History.Writes.BeginReconcile()
	s.History.Endpoint.Latest = rule.Sample{}
	s.Monitor.BeginReconcile()
}

// RecordObservation takes an observation, and returns what it shows of earlier writes.
func (s *State) RecordObservation(now time.Time, snapshot lb.Snapshot, cluster lb.Cluster) []writes.Result {
	o := s.History.RecordObservation(now, snapshot, cluster)
	s.Repair.RecordObservation(now, snapshot, s.want.Model)
	s.Rotation.RecordObservation(now, snapshot.Pool)
	s.Monitor.RecordObservation(o)
	s.writeUnobserved = s.writeUnobserved && snapshot.Busy()
	return s.History.Writes.Check(now, snapshot, cluster)
}

// RecordWrite takes a write and its reply. A conflict shows that nothing happened. After
// any other error the write may have happened, which the next observation will show.
func (s *State) RecordWrite(now time.Time, d rule.Decision, requestID string, err error) {
	if errors.Is(err, lb.ErrConflict) {
		return
	}
	if d.Step.Intent == lb.StartTrial {
		s.History.Writes.BeginReconcile() // what was tried before the trial says nothing of it
	}
	s.History.Writes.Add(writes.Write{Step: d.Step, Reason: d.Reason, Message: d.Message, SentAt: d.SentAt, At: now, Before: s.History.Pool, Err: err, RequestID: requestID})
	s.History.RecordWrite(d)
	s.Repair.RecordWrite(now, d, err)
	s.Rotation.RecordWrite(now, d, err, s.History.Pool)
	s.Monitor.RecordWrite(now, d, err, s.History.MonitorID)
	s.writeUnobserved = true
}

// RecordPreflight takes the result of a preflight.
func (s *State) RecordPreflight(step lb.Step, result rule.Preflight) {
	s.History.RecordAnswers(result.Answers)
	s.Monitor.RecordPreflight(step, result)
}

// RecordSample takes the endpoint's answers to a SampleRequest.
func (s *State) RecordSample(sample rule.Sample) {
	s.History.RecordSample(sample)
	s.Rotation.RecordSample(sample, s.History.Pool)
}
