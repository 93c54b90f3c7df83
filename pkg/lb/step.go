package lb

// Action is a kind of step.
type Action string

// The actions. All but Preflight are writes.
const (
	// Preflight probes the endpoint and reads the quota.
	Preflight     Action = "preflight"
	UpdatePool    Action = "update-pool"
	UpdateMonitor Action = "update-monitor"
	DeleteMonitor Action = "delete-monitor"
	CreateMonitor Action = "create-monitor"
	UpdateMember  Action = "update-member"
	// UpdateListener sets its idle timeouts, or else enables a listener that is enabled already, which has an OVN provider write its backends anew.
	UpdateListener Action = "update-listener"
	// AddScouts gives each of some members a scout, in one change. RemoveScout deletes one.
	AddScouts   Action = "add-scouts"
	RemoveScout Action = "remove-scout"
	// ApplySpec and ReleaseSpec write the OpenStackCluster's monitor block.
	ApplySpec   Action = "apply-spec"
	ReleaseSpec Action = "release-spec"
)

// InKubernetes reports whether the action writes the OpenStackCluster, and not Octavia.
func (a Action) InKubernetes() bool { return a == ApplySpec || a == ReleaseSpec }

// Step is one thing to do. Of the fields after Action, only those of its action are set.
type Step struct {
	// Intent and Subject are the step's identity. Subject tells apart steps of one intent, such as by their member's id.
	Intent  Intent
	Subject string
	// Action follows from Intent.
	Action Action
	// Monitor is the whole wanted monitor, for UpdateMonitor and CreateMonitor.
	// With nil tags, an update keeps those that it has. A Preflight probes the endpoint if it has a path.
	Monitor Monitor
	// Tags is the pool's whole new set, or nil to keep it; Algorithm is empty to keep it.
	Tags      []string
	Algorithm string
	// Member is the whole wanted member for UpdateMember, and the scout for RemoveScout.
	Member Member
	// OtherPoolID is set if that member is not in the API port's pool.
	OtherPoolID string
	// Members are those that get a scout, for AddScouts.
	Members []Member
	// ListenerID and Idle are for UpdateListener.
	ListenerID string
	Idle       IdleTimeouts
	// Timing is for ApplySpec. For the intent StartTrial it is what the monitor has during the trial.
	Timing Timing
}

// RemovesChecks reports whether the step disables or deletes the monitor, after which every member gets traffic.
func (s Step) RemovesChecks() bool {
	return s.Intent == DisableHarmfulMonitor || s.Action == DeleteMonitor
}
