// Package health is the LoadBalancerHealth object, in which the controller says what it
// knows of one cluster. No decision rests on it: it is for kubectl, pipelines and the command line.
//
// Describe turns a reading of a load balancer into a Status, for the controller and for the
// command line alike. The Publisher writes the objects, and the Client reads them.
package health

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

const kind = "LoadBalancerHealth"

var resource = schema.GroupVersionResource{Group: "lbhealth.lbhealth.github.io", Version: "v1alpha1", Resource: "loadbalancerhealths"}

// Object is a LoadBalancerHealth. It has its Cluster's namespace and name. Nobody changes one that has been returned.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            Status `json:"status"`
}

// DeepCopyObject lets an informer hold the object.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Key returns NAMESPACE/NAME.
func (o *Object) Key() string { return o.Namespace + "/" + o.Name }

// Status is where a cluster stands. deploy/chart/files/crd.yaml describes each field. All its
// text is safe to print. It has nothing that changes at rest, such as the time of the last reading.
type Status struct {
	State      lb.State           `json:"state"`
	Reason     lb.Reason          `json:"reason"`
	Message    string             `json:"message"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// These three are the columns of kubectl get.
	Probe        string `json:"probe,omitempty"`
	Timings      string `json:"timings,omitempty"`
	ReadyMembers string `json:"readyMembers,omitempty"`

	LoadBalancer LoadBalancer `json:"loadBalancer"`
	// Pool is nil, and the rest down to Checks empty, if the load balancer was not read.
	Pool               *Pool          `json:"pool,omitempty"`
	Monitor            *Monitor       `json:"monitor,omitempty"`
	PredictedDetection *float64       `json:"predictedDetectionSeconds,omitempty"`
	UnseenFaults       []tuning.Fault `json:"unseenFaults,omitempty"`
	// ReadinessUnseen is set if the servers refuse anonymous requests, or the probe is widened.
	ReadinessUnseen bool     `json:"readinessUnseen,omitempty"`
	Members         []Member `json:"members,omitempty"`
	EndpointFailing bool     `json:"endpointFailing,omitempty"`
	// Checks are those of `lbhealth check` that need no requests of the reader's own.
	Checks gate.Report `json:"checks,omitempty"`

	Recoveries []Recovery `json:"recoveries,omitempty"`
	Settings   []Setting  `json:"settings,omitempty"`
	Advice     []string   `json:"advice,omitempty"`
	SpecYAML   string     `json:"specYAML,omitempty"`
	// Lease is zero for a controller that runs without one.
	Lease Lease `json:"lease,omitzero"`
}

// LoadBalancer is the cluster's in Octavia.
type LoadBalancer struct {
	ID       string `json:"id,omitempty"`
	Name     string `json:"name,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Endpoint is the HOST:PORT that clients use, or that an annotation names. OtherEndpoints are tried if it is silent.
	Endpoint       string   `json:"endpoint,omitempty"`
	OtherEndpoints []string `json:"otherEndpoints,omitempty"`
}

// Pool is that of the API port.
type Pool struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Sticky is set if all connections from one address go to one member.
	Sticky bool `json:"sticky,omitempty"`
}

// Monitor is the pool's.
type Monitor struct {
	ID string `json:"id"`
	lb.Settings
	Enabled bool `json:"enabled"`
	InError bool `json:"inError,omitempty"`
}

// Member is one API server.
type Member struct {
	Machine string `json:"machine"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	Port    int    `json:"port"`
	// Status is Octavia's. Ready also takes in what the server itself answers.
	Status lb.Health `json:"status"`
	Ready  bool      `json:"ready"`
	// ReadinessUnseen is set in place of Ready if the member passes the monitor, but nothing shows whether it is ready.
	ReadinessUnseen bool `json:"readinessUnseen,omitempty"`
	// Since is when those two were first seen as they are. It is zero in a live reading.
	Since metav1.Time `json:"since,omitzero"`
	// Problem is what the member watch has against it.
	Problem string `json:"problem,omitempty"`

	Backup    bool `json:"backup,omitempty"`
	Disabled  bool `json:"disabled,omitempty"`
	Drained   bool `json:"drained,omitempty"`
	SetAside  bool `json:"setAside,omitempty"`
	Returning bool `json:"returning,omitempty"`
}

// Recovery is an outage that has ended.
type Recovery struct {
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
