package lb

import "time"

// Mode says how far lbhealth may go with a cluster.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
	Disable Mode = "disabled"
)

// Model names the way a provider counts probes and what it can do.
type Model string

// The models. A provider that follows neither has the empty model and is only observed.
const (
	Amphora Model = "amphora"
	OVN     Model = "ovn"
)

// ProbeChoice is the operator's choice of monitor type.
type ProbeChoice string

// The choices.
const (
	ProbeAuto  ProbeChoice = "auto"
	ProbeHTTPS ProbeChoice = "https"
	ProbeTCP   ProbeChoice = "tcp"
)

// Policy is the configuration in force for one load balancer, every layer merged.
type Policy struct {
	Mode          Mode
	Model         Model
	Probe         ProbeChoice
	Path          string
	ExpectedCodes string
	DetectWithin  time.Duration
	ReadmitWithin time.Duration
	// DetectionChosen is set if the operator has given DetectWithin, which then holds for every probe.
	DetectionChosen bool
	// ShutdownDelay is the API server's --shutdown-delay-duration, or nil if unknown.
	ShutdownDelay *time.Duration
	// Timing, if set, stands in place of the solver's.
	Timing *Timing
	// PoolAlgorithm is empty to leave the pool's alone.
	PoolAlgorithm string
	Drain         bool
	EjectOutliers bool
	// Endpoint is a HOST or HOST:PORT to try before the one that clients use, or empty.
	Endpoint string
	// IdleTimeout is zero to leave the listener's alone.
	IdleTimeout time.Duration
	// Origins says, by config key, where each value came from.
	Origins map[string]string
}

// Misplaced is one of a cluster's settings that was written as a label, or under a prefix such as lbhealth.io/.
type Misplaced struct {
	// Place says where it was found, as in "label lbhealth/mode". Setting is its name, as in "mode".
	Place, Setting, Value string
}
