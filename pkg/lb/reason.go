package lb

// State is where a cluster stands, in one word.
type State string

// The states.
const (
	// Tuned: the monitor is as wanted.
	Tuned State = "Tuned"
	// Fallback: the timings are right, but the probe is not the HTTPS one wanted.
	Fallback State = "Fallback"
	// Progressing: a change is due, under way, or waiting its turn.
	Progressing State = "Progressing"
	// Blocked: nothing will change until someone acts.
	Blocked   State = "Blocked"
	Observing State = "Observing"
	Paused    State = "Paused"
	Disabled  State = "Disabled"
	// Unknown: the load balancer could not be read.
	Unknown State = "Unknown"
)

// Reason explains a state or an Event. Each is something that a person can act on, or be glad of; the
// message has the details. This one closed list serves Events, metrics and the command line.
type Reason string

// Routine reports whether a step with this reason is only part of a change, or of the records that go with one.
func (r Reason) Routine() bool { return r == Changing || r == InSync || r == Restored }

// Reasons for being at rest.
const (
	InSync          Reason = "InSync"
	TimingsOwned    Reason = "TimingsOwned"
	Restored        Reason = "Restored"
	ClusterPaused   Reason = "ClusterPaused"
	ClusterDeleting Reason = "ClusterDeleting"
	ChangesNeeded   Reason = "ChangesNeeded"
)

// Reasons for work that is under way. Changing covers every step of a change, and every wait that ends by itself.
const (
	Changing            Reason = "Changing"
	ClusterProvisioning Reason = "ClusterProvisioning"
	ControlPlaneRolling Reason = "ControlPlaneRolling"
)

// Reasons for Events about the API, its servers and the cloud.
const (
	APIFailing      Reason = "APIFailing"
	APIRecovered    Reason = "APIRecovered"
	MemberFailed    Reason = "MemberFailed"
	MemberRecovered Reason = "MemberRecovered"
	MemberDrained   Reason = "MemberDrained"
	MemberSetAside  Reason = "MemberSetAside"
	MemberPutBack   Reason = "MemberPutBack"
	StrayTraffic    Reason = "StrayTraffic"
	CloudRecovered  Reason = "CloudRecovered"
)

// Reasons for doing without the HTTPS probe. Those that package record names are stored in Octavia's tags.
const (
	ProbeWidened        Reason = "ProbeWidened"
	FailedOpen          Reason = "FailedOpen"
	TrialFailed         Reason = "TrialFailed"
	ReadyMemberFailing  Reason = "ReadyMemberFailing"
	SwapInterrupted     Reason = "SwapInterrupted"
	AnonymousDenied     Reason = "AnonymousDenied"
	EndpointUnreachable Reason = "EndpointUnreachable"
	TooFewMembers       Reason = "TooFewMembers"
	NoScouts            Reason = "NoScouts"
	ProviderLacksHTTPS  Reason = "ProviderLacksHTTPS"
	QuotaExceeded       Reason = "QuotaExceeded"
	RolloutHalted       Reason = "RolloutHalted"
)

// Reasons for being blocked, or for not knowing.
const (
	LoadBalancerStuck    Reason = "LoadBalancerStuck"
	LoadBalancerNotFound Reason = "LoadBalancerNotFound"
	MemberStuckOut       Reason = "MemberStuckOut"
	RollbackFailed       Reason = "RollbackFailed"
	WriteFailed          Reason = "WriteFailed"
	WriteFight           Reason = "WriteFight"
	InvalidConfig        Reason = "InvalidConfig"
	BadCredentials       Reason = "BadCredentials"
	CloudUnreachable     Reason = "CloudUnreachable"
	Unguarded            Reason = "Unguarded"
)
