package lb

// Intent is what a step is for. Code branches on a step's intent; its Reason and message are for people.
type Intent int

// The intents. Each needs a row in the table below.
const (
	NoIntent Intent = iota

	// Checks before a swap.
	CheckQuota
	CheckProbe

	// Repairs of what Octavia left pending or in ERROR.
	UnstickPool
	UnstickMonitor
	RepairPool
	RepairMonitor
	RepairMember

	// Changes in place.
	CorrectMonitor
	SetAlgorithm
	SetIdleTimeouts
	SetSpecTimings
	ReleaseSpecTimings
	RestoreMonitor
	WidenCodes
	NarrowCodes

	// Replacing a monitor, at leisure or because its probe does harm.
	RemoveMonitor
	AddMonitor
	DisableHarmfulMonitor
	RemoveHarmfulMonitor

	// The trial of a new probe, in order.
	SendTestScout
	RecordTrialTimings
	SetTrialTimingsInSpec
	StartTrial
	AddTrialMonitor
	UpdateTrialMonitor
	SendScouts
	PassTrial
	RecordFinalTimings
	EndTrialTimingsInSpec
	EndTrialTimings
	DismissScout

	// Giving a probe up.
	RecordRejection
	RecordInterruption
	RecordUnsupported
	RecordNoScouts

	// Bookkeeping in the pool's tags.
	RecordOriginal
	RecordTimings
	RecordResend
	RecordPasses
	RecordMonitorName
	RecordTagsCopied
	RemoveRecords

	// Taking a member out of rotation, and putting it back.
	Drain
	Undrain
	UndrainInTrouble
	UndrainIgnored
	SetAside
	PutBack
	PutBackInTrouble
	PutBackIgnored
	KeepOut
	EndKeepOut
	DrainOtherPort
	UndrainOtherPort

	// The rest of a member's return on OVN.
	EnableAgain
	RefreshListener
	ConfirmReturn
	GiveUpReturn

	intentCount
)

// EventType is the type of a Kubernetes Event.
type EventType int

// The types.
const (
	NoEvent EventType = iota
	Normal
	Warning
)

// Counter names a series of the metrics that counts what lbhealth has done.
type Counter int

// The counters.
const (
	NoCounter Counter = iota
	DriftsCorrected
	TrialsPassed
	TrialsRolledBack
	TrialsAbandoned
	FailOpens
	Drains
	DrainsFailed
	SetAsides
	SetAsidesFailed

	// CounterCount is the length of an array that is indexed by Counter.
	CounterCount
)

// IntentInfo is what follows from an intent.
type IntentInfo struct {
	Action Action
	// Event and Counter are for a write whose effect has been seen.
	Event   EventType
	Counter Counter
	// OpensSwap is set for the steps with which a change of the probe can begin. Their Event names the whole change.
	OpensSwap bool
	// Failure is set for a write that is reported by its member's name if it keeps failing.
	// Other writes that keep failing count against their cloud.
	Failure *MemberFailure
}

// MemberFailure says how to report a write to a member that keeps failing.
type MemberFailure struct {
	Verb    string
	Counter Counter
}

var (
	cannotDrain    = &MemberFailure{"drain", DrainsFailed}
	cannotUndrain  = &MemberFailure{"put back", NoCounter}
	cannotSetAside = &MemberFailure{"set aside", SetAsidesFailed}
	cannotPutBack  = &MemberFailure{"put back", NoCounter}
)

// The steps that remove a monitor have no Event here. Together with the new monitor they get one, from package engine.
var intents = [intentCount]IntentInfo{
	CheckQuota: {Action: Preflight},
	CheckProbe: {Action: Preflight},

	UnstickPool:    {Action: UpdatePool, Event: Normal, Counter: DriftsCorrected},
	UnstickMonitor: {Action: UpdateMonitor, Event: Normal, Counter: DriftsCorrected},
	RepairPool:     {Action: UpdatePool, Event: Normal, Counter: DriftsCorrected},
	RepairMonitor:  {Action: UpdateMonitor, Event: Normal, Counter: DriftsCorrected},
	RepairMember:   {Action: UpdateMember},

	CorrectMonitor:     {Action: UpdateMonitor, Event: Normal, Counter: DriftsCorrected},
	SetAlgorithm:       {Action: UpdatePool, Event: Normal, Counter: DriftsCorrected},
	SetIdleTimeouts:    {Action: UpdateListener, Event: Normal, Counter: DriftsCorrected},
	SetSpecTimings:     {Action: ApplySpec, Event: Normal, Counter: DriftsCorrected},
	ReleaseSpecTimings: {Action: ReleaseSpec, Event: Normal},
	RestoreMonitor:     {Action: UpdateMonitor, Event: Normal},
	WidenCodes:         {Action: UpdateMonitor, Event: Warning},
	NarrowCodes:        {Action: UpdateMonitor, Event: Normal},

	RemoveMonitor:         {Action: DeleteMonitor},
	AddMonitor:            {Action: CreateMonitor, Event: Normal, Counter: DriftsCorrected},
	DisableHarmfulMonitor: {Action: UpdateMonitor},
	RemoveHarmfulMonitor:  {Action: DeleteMonitor},

	SendTestScout:         {Action: AddScouts, OpensSwap: true},
	RecordTrialTimings:    {Action: UpdatePool, OpensSwap: true},
	SetTrialTimingsInSpec: {Action: ApplySpec, OpensSwap: true},
	StartTrial:            {Action: UpdatePool, OpensSwap: true},
	AddTrialMonitor:       {Action: CreateMonitor, Event: Normal, Counter: DriftsCorrected},
	UpdateTrialMonitor:    {Action: UpdateMonitor, Event: Normal, Counter: DriftsCorrected},
	SendScouts:            {Action: AddScouts},
	PassTrial:             {Action: UpdatePool, Counter: TrialsPassed},
	RecordFinalTimings:    {Action: UpdatePool},
	EndTrialTimingsInSpec: {Action: ApplySpec},
	EndTrialTimings:       {Action: UpdateMonitor},
	DismissScout:          {Action: RemoveScout},

	RecordRejection:    {Action: UpdatePool},
	RecordInterruption: {Action: UpdatePool, Event: Warning, Counter: TrialsAbandoned},
	RecordUnsupported:  {Action: UpdatePool, Event: Warning, Counter: TrialsAbandoned},
	RecordNoScouts:     {Action: UpdatePool},

	RecordOriginal:    {Action: UpdatePool},
	RecordTimings:     {Action: UpdatePool},
	RecordResend:      {Action: UpdatePool},
	RecordPasses:      {Action: UpdatePool},
	RecordMonitorName: {Action: UpdatePool},
	RecordTagsCopied:  {Action: UpdatePool},
	RemoveRecords:     {Action: UpdatePool},

	Drain:            {Action: UpdateMember, Event: Normal, Counter: Drains, Failure: cannotDrain},
	Undrain:          {Action: UpdateMember, Event: Normal, Failure: cannotUndrain},
	UndrainInTrouble: {Action: UpdateMember, Event: Warning, Failure: cannotUndrain},
	UndrainIgnored:   {Action: UpdateMember, Event: Warning, Counter: DrainsFailed, Failure: cannotUndrain},
	SetAside:         {Action: UpdateMember, Event: Normal, Counter: SetAsides, Failure: cannotSetAside},
	PutBack:          {Action: UpdateMember, Event: Normal, Failure: cannotPutBack},
	PutBackInTrouble: {Action: UpdateMember, Event: Warning, Failure: cannotPutBack},
	PutBackIgnored:   {Action: UpdateMember, Event: Warning, Counter: SetAsidesFailed, Failure: cannotPutBack},
	KeepOut:          {Action: UpdateMember},
	EndKeepOut:       {Action: UpdateMember},
	DrainOtherPort:   {Action: UpdateMember, Failure: cannotDrain},
	UndrainOtherPort: {Action: UpdateMember, Failure: cannotUndrain},

	EnableAgain:     {Action: UpdateMember, Failure: cannotUndrain},
	RefreshListener: {Action: UpdateListener},
	ConfirmReturn:   {Action: UpdateMember, Event: Normal, Failure: cannotUndrain},
	GiveUpReturn:    {Action: UpdateMember, Failure: cannotUndrain},
}

// Info returns the intent's row of the table.
func (i Intent) Info() IntentInfo { return intents[i] }
