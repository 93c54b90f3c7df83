package record

import "github.com/lbhealth/lbhealth/pkg/lb"

// Phase is how far a swap, or the withdrawal of a probe, has come. It is read
// from the pool's tags and its monitor alone, so every process sees the same.
// docs/design/architecture.md has the diagram.
type Phase string

// The phases.
const (
	// Steady: the pool has a monitor, and no swap is under way.
	Steady Phase = "Steady"
	// Recorded: the tags record a trial, but its probe is not in place.
	Recorded Phase = "Recorded"
	// Unmonitored: the pool has no monitor, so every member gets traffic.
	Unmonitored Phase = "Unmonitored"
	// OnTrial: the recorded probe is in place, and has yet to prove itself.
	OnTrial Phase = "OnTrial"
	// Opened: the probe emptied the pool and is disabled, so every member gets traffic.
	Opened Phase = "Opened"
	// Rejected: the probe is marked for deletion, but still in force.
	Rejected Phase = "Rejected"
)

// PhaseOf returns the pool's phase.
func PhaseOf(pool lb.Pool) Phase { return Read(pool.Tags).Phase(pool.Monitor) }

// Phase returns the phase of a pool with this record and this monitor.
func (r Record) Phase(monitor *lb.Monitor) Phase {
	if monitor == nil {
		return Unmonitored
	}
	opened := OpenedFor(monitor) != 0
	switch {
	case opened && monitor.Disabled && monitor.Provisioning != lb.Failed:
		return Opened
	case opened, monitor.Type != lb.TCP && r.Rejects(monitor):
		return Rejected
	case r.Trial == nil:
		return Steady
	case monitor.Probe == r.Trial.Probe && !monitor.Disabled:
		return OnTrial
	}
	return Recorded
}

// InTrial reports whether the pool's tags record a trial.
func InTrial(pool lb.Pool) bool { return Read(pool.Tags).Trial != nil }
