package health

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

const kind = "LoadBalancerHealth"

var resource = schema.GroupVersionResource{Group: "lbhealth.lbhealth.github.io", Version: "v1alpha1", Resource: "loadbalancerhealths"}

// LoadBalancerHealth is what lbhealth knows of the API load balancer of the Cluster of the same name. Editing it changes nothing.
//
// +kubebuilder:resource:path=loadbalancerhealths,shortName=lbhealth,categories=cluster-api
// +kubebuilder:printcolumn:name=API,type=string,JSONPath=.status.api.state
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=.status.readyMembers
// +kubebuilder:printcolumn:name=Cause,type=string,JSONPath=.status.api.cause
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=.status.state
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=.status.reason
// +kubebuilder:printcolumn:name=Probe,type=string,JSONPath=.status.probe
// +kubebuilder:printcolumn:name=Timings,type=string,JSONPath=.status.timings
// +kubebuilder:printcolumn:name=Last-Read,type=date,JSONPath=.status.lastRead
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Provider,type=string,JSONPath=.status.loadBalancer.provider,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.message,priority=1
type LoadBalancerHealth struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            Status `json:"status"`
}

// Object is short for LoadBalancerHealth. It has its Cluster's namespace and name. Nobody changes one that has been returned.
type Object = LoadBalancerHealth

// DeepCopyObject lets an informer hold the object.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Key returns NAMESPACE/NAME.
func (o *Object) Key() string { return o.Namespace + "/" + o.Name }

// Status is where a cluster stands.
// ---
// All its text is safe to print. It has nothing that changes at rest, such as the time of the last reading.
type Status struct {
	// Whether the cluster's API is served.
	API API `json:"api"`
	// That of the monitor: Tuned, Fallback, Progressing, Blocked, Observing, Paused, Disabled or Unknown.
	State lb.State `json:"state"`
	// Why the cluster is in that state.
	Reason lb.Reason `json:"reason"`
	// The same in words, with what to do.
	Message string `json:"message"`
	// Ready, Reconciling, Stalled, MembersReady and ProbeUnguarded.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// What the monitor asks of a member.
	Probe string `json:"probe,omitempty"`
	// The monitor's delay/timeout/down/up.
	Timings string `json:"timings,omitempty"`
	// Ready members, of all, and for how many readiness is unseen.
	ReadyMembers string `json:"readyMembers,omitempty"`

	LoadBalancer LoadBalancer `json:"loadBalancer"`
	// Set only while Octavia cannot be read. The pool, its monitor and the members' statuses are then as they were at this time.
	LastRead metav1.Time `json:"lastRead,omitzero"`
	// The pool of the API port. Absent if this controller has not read the load balancer, or does not follow it.
	// ---
	// The fields from here down to Checks are then empty too, but for the last known monitor.
	Pool *Pool `json:"pool,omitempty"`
	// The pool's health monitor, if it has one.
	Monitor *Monitor `json:"monitor,omitempty"`
	// The longest that the monitor takes to eject a member. Computed, not measured.
	PredictedDetection *float64 `json:"predictedDetectionSeconds,omitempty"`
	// The faults that the monitor never sees.
	UnseenFaults []tuning.Fault `json:"unseenFaults,omitempty"`
	// The monitor cannot tell a ready server from another, as the servers refuse anonymous requests or the probe is widened.
	ReadinessUnseen bool     `json:"readinessUnseen,omitempty"`
	Members         []Member `json:"members,omitempty"`
	// The controller's requests through the load balancer fail.
	EndpointFailing bool `json:"endpointFailing,omitempty"`
	// The checks of `lbhealth check` that need no requests of its own.
	Checks gate.Report `json:"checks,omitempty"`

	// What a quiet upgrade needs, as `lbhealth doctor` shows it. Each is ok, missing or unknown.
	Needs []needs.Need `json:"needs,omitempty"`

	// The last twenty times that the API was degraded or down, newest first.
	Incidents []incident.Incident `json:"incidents,omitempty"`
	// The last five outages that have ended, newest first.
	Recoveries []Recovery `json:"recoveries,omitempty"`
	// The value of each config key, and where it comes from.
	Settings []Setting `json:"settings,omitempty"`
	// What to change elsewhere.
	Advice []string `json:"advice,omitempty"`
	// What the owner of the timings would commit to get the recommended ones.
	SpecYAML string `json:"specYAML,omitempty"`
	// The controller's Lease. A controller that is killed cannot say so here. While nobody holds the Lease, this status is not kept up to date.
	// ---
	// It is zero for a controller that runs without one.
	Lease Lease `json:"lease,omitzero"`
}

// API says whether clients are served.
type API struct {
	// up, degraded (a server or some new connections fail), down (no new connection is served) or unknown.
	State gate.APIState `json:"state"`
	// How many servers are ready.
	ReadyServers int `json:"readyServers"`
	// What is wrong, in a few words, such as the checks of /readyz that fail.
	Cause string `json:"cause,omitempty"`
	// The same with each Machine.
	Message string `json:"message,omitempty"`
}

// LoadBalancer is the cluster's load balancer in Octavia.
type LoadBalancer struct {
	ID       string `json:"id,omitempty"`
	Name     string `json:"name,omitempty"`
	Provider string `json:"provider,omitempty"`
	// The host and port that clients use, or that the setting endpoint names.
	Endpoint string `json:"endpoint,omitempty"`
	// The addresses to try if that one is silent.
	OtherEndpoints []string `json:"otherEndpoints,omitempty"`
	// How long a connection may be quiet before the load balancer ends it. OVN has no such limit.
	IdleTimeoutSeconds int64 `json:"idleTimeoutSeconds,omitempty"`
}

// Pool is that of the API port.
type Pool struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// All connections from one address go to one member.
	Sticky bool `json:"sticky,omitempty"`
}

// Monitor is the pool's.
type Monitor struct {
	ID          string `json:"id"`
	lb.Settings `json:",inline"`
	Enabled     bool `json:"enabled"`
	InError     bool `json:"inError,omitempty"`
}

// Member is one API server.
type Member struct {
	Machine string `json:"machine"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	Port    int    `json:"port"`
	// Its operating status in Octavia.
	Status lb.Health `json:"status"`
	// The monitor passes it, and so do its own answers.
	Ready bool `json:"ready"`
	// Nothing shows whether it is ready.
	// ---
	// It is set in place of Ready.
	ReadinessUnseen bool `json:"readinessUnseen,omitempty"`
	// When ready and readinessUnseen were first seen as they are.
	// ---
	// It is zero in a live reading.
	Since metav1.Time `json:"since,omitzero"`
	// How it fails by its own answers, such as the checks of /readyz that it names.
	Problem string `json:"problem,omitempty"`

	Backup   bool `json:"backup,omitempty"`
	Disabled bool `json:"disabled,omitempty"`
	// Out of rotation, as its Machine is being deleted or updated, or is in maintenance.
	Drained bool `json:"drained,omitempty"`
	// Out of rotation, as it failed while all others were well.
	SetAside bool `json:"setAside,omitempty"`
	// On OVN, enabled again and not yet reached by traffic.
	Returning bool `json:"returning,omitempty"`
}

// Recovery is an outage that has ended.
type Recovery struct {
	// member, pool or endpoint.
	Kind    recovery.Kind `json:"kind"`
	Machine string        `json:"machine,omitempty"`
	EndedAt metav1.Time   `json:"endedAt"`
	Seconds float64       `json:"seconds"`
}

// Setting is the value of one config key.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	From  string `json:"from,omitempty"`
}

// Lease names the one that the controller holds while it keeps the object true.
type Lease struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (l Lease) String() string { return l.Namespace + "/" + l.Name }

// Setting returns the value of a config key, or "" if there is none.
func (s Status) Setting(name string) string {
	for _, setting := range s.Settings {
		if setting.Name == name {
			return setting.Value
		}
	}
	return ""
}
