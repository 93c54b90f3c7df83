package simworld

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// Cluster is a load balancer with its API servers, and what Kubernetes knows of them.
type Cluster struct {
	*simcloud.LoadBalancer
	// Spec is the OpenStackCluster's monitor block. It holds nil before CAPO 0.13, which has none.
	Spec atomic.Pointer[lb.Spec]
	CAPO CAPO
	name string
}

// AddCluster adds a cluster in the namespace "default".
func (w World) AddCluster(name string, spec simcloud.Spec) *Cluster {
	spec.Cluster = "default/" + name
	c := &Cluster{LoadBalancer: w.AddLoadBalancer(spec), name: name}
	c.CAPO = CAPO{Sleep: time.Sleep, AwaitTurn: func() {}, cluster: c, woken: make(chan time.Duration, 1)}
	return c
}

// Object returns what lbhealth would read from Kubernetes. Each member has a Machine, which is ready if its server serves clients.
func (c *Cluster) Object() capo.Cluster {
	object := capo.Cluster{Namespace: "default", Name: c.name, LoadBalancerID: c.ID, Port: c.Port, Endpoint: c.name + ":6443"}
	object.Spec = c.Spec.Load()
	pool := c.State().Pool()
	for _, m := range pool.Members {
		if name, isCAPOs := strings.CutPrefix(m.Name, pool.Name+"-"); isCAPOs {
			object.Machines = append(object.Machines, lb.Machine{Name: name, InfraName: name, Ready: m.Answer.ServesClients()})
		}
	}
	return object
}

// ApplyTiming puts lbhealth's timings in the spec. With nil it leaves CAPO's there.
func (c *Cluster) ApplyTiming(timing *lb.Timing) {
	spec := lb.Spec{Timing: CAPOTiming}
	if timing != nil {
		spec = lb.Spec{Timing: *timing, Ours: true}
	}
	c.Spec.Store(&spec)
}
