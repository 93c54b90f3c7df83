package lb

// The label on a Cluster that says how it gets the node agent.
const (
	AgentLabel = "lbhealth/agent"
	// AgentBySet has the ClusterResourceSet AgentSetName install it.
	AgentBySet   = "true"
	AgentSetName = "lbhealth-agent"
	// AgentByHand says that it is installed in some other way, which the management cluster does not show.
	AgentByHand = "manual"
)

// Presence says whether a cluster has something that a quiet upgrade needs. It is empty until anybody has looked.
type Presence string

// The answers.
const (
	Present Presence = "ok"
	Missing Presence = "missing"
	Unseen  Presence = "unknown"
)

// Finding is a Presence, with why it is not Present.
type Finding struct {
	Status  Presence `json:"status"`
	Message string   `json:"message,omitempty"`
	// Wanted is the value to set, for a need that is Missing and has one.
	Wanted string `json:"wanted,omitempty"`
}

// Setup is what a cluster's objects show of those needs.
type Setup struct {
	// AnonymousOn is set if the control plane's spec leaves anonymous access as kubeadm has it.
	AnonymousOn  bool
	Agent, Pings Finding
}
