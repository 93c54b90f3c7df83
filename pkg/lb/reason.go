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

// Reason explains a state or a step. This one closed list serves Events,
// metrics and the command line; docs/states.md describes each.
type Reason string

// Reasons for being at rest.
const (
	InSync          Reason = "InSync"
	TimingsOwned    Reason = "TimingsOwned"
	Restored        Reason = "Restored"
	ClusterPaused   Reason = "ClusterPaused"
	ClusterDeleting Reason = "ClusterDeleting"
	UnknownProvider Reason = "UnknownProvider"
	ChangesNeeded   Reason = "ChangesNeeded"
)

// Reasons for a step, or for waiting.
const (
	MonitorMissing      Reason = "MonitorMissing"
	MonitorInError      Reason = "MonitorInError"
	PoolInError         Reason = "PoolInError"
	LeftPending         Reason = "LeftPending"
	MonitorDrifted      Reason = "MonitorDrifted"
	AlgorithmDrifted    Reason = "AlgorithmDrifted"
	WrongProbe          Reason = "WrongProbe"
	Scouting            Reason = "Scouting"
	ProbeWidened        Reason = "ProbeWidened"
	ProbeNarrowed       Reason = "ProbeNarrowed"
	OnTrial             Reason = "OnTrial"
	TrialPassed         Reason = "TrialPassed"
	Restoring           Reason = "Restoring"
	MachineDeleting     Reason = "MachineDeleting"
	MachineUpdating     Reason = "MachineUpdating"
	TimingsAdopted      Reason = "TimingsAdopted"
	LastMemberDrained   Reason = "LastMemberDrained"
	DrainUndone         Reason = "DrainUndone"
	SafetyOnly          Reason = "SafetyOnly"
	LoadBalancerBusy    Reason = "LoadBalancerBusy"
	WaitingForCAPO      Reason = "WaitingForCAPO"
	WaitingForMembers   Reason = "WaitingForMembers"
	WaitingForAmphora   Reason = "WaitingForAmphora"
	WaitingForPutBack   Reason = "WaitingForPutBack"
	WaitingForTurn      Reason = "WaitingForTurn"
	ClusterProvisioning Reason = "ClusterProvisioning"
	ControlPlaneRolling Reason = "ControlPlaneRolling"
)

// Reasons that are about one member.
const (
	MemberFailed    Reason = "MemberFailed"
	MemberRecovered Reason = "MemberRecovered"
	MemberFlapping  Reason = "MemberFlapping"
	MemberSetAside  Reason = "MemberSetAside"
	MemberPutBack   Reason = "MemberPutBack"
	SetAsideFailed  Reason = "SetAsideFailed"
	MembersUnseen   Reason = "MembersUnseen"
	StrayTraffic    Reason = "StrayTraffic"
	MemberReturning Reason = "MemberReturning"
	MemberReturned  Reason = "MemberReturned"
	MemberStuckOut  Reason = "MemberStuckOut"
)

// Reasons for staying on TCP, or for going back to it.
const (
	ProviderLacksHTTPS      Reason = "ProviderLacksHTTPS"
	OctaviaTooOld           Reason = "OctaviaTooOld"
	NoScouts                Reason = "NoScouts"
	TooFewMembers           Reason = "TooFewMembers"
	MembersUnreported       Reason = "MembersUnreported"
	MembersCheckedElsewhere Reason = "MembersCheckedElsewhere"
	AnonymousDenied         Reason = "AnonymousDenied"
	EndpointUnreachable     Reason = "EndpointUnreachable"
	EndpointNotReady        Reason = "EndpointNotReady"
	TimingsUnsafe           Reason = "TimingsUnsafe"
	QuotaExceeded           Reason = "QuotaExceeded"
	RolloutHalted           Reason = "RolloutHalted"
	SwapInterrupted         Reason = "SwapInterrupted"
	TrialFailed             Reason = "TrialFailed"
	FailedOpen              Reason = "FailedOpen"
	ReadyMemberFailing      Reason = "ReadyMemberFailing"
)

// Reasons for being blocked, or for not knowing.
const (
	LoadBalancerStuck    Reason = "LoadBalancerStuck"
	LoadBalancerInError  Reason = "LoadBalancerInError"
	LoadBalancerNotFound Reason = "LoadBalancerNotFound"
	RollbackFailed       Reason = "RollbackFailed"
	DrainFailed          Reason = "DrainFailed"
	WriteFight           Reason = "WriteFight"
	TimingsLeft          Reason = "TimingsLeft"
	WriteFailed          Reason = "WriteFailed"
	UnknownTags          Reason = "UnknownTags"
	InvalidConfig        Reason = "InvalidConfig"
	BadCredentials       Reason = "BadCredentials"
	Unguarded            Reason = "Unguarded"
	ControllerStopped    Reason = "ControllerStopped"
	CloudUnreachable     Reason = "CloudUnreachable"
)
