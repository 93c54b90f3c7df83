// Package needs says what a cluster lacks for a control-plane upgrade that no client notices. It is pure.
package needs

import (
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// The needs.
const (
	Monitor       = "Monitor"
	Route         = "Route"
	Readyz        = "Readyz"
	ShutdownDelay = "ShutdownDelay"
	Agent         = "Agent"
	Pings         = "Pings"
)

// Names returns them in the order of Evaluate.
func Names() []string { return []string{Monitor, Route, Readyz, ShutdownDelay, Agent, Pings} }

// Need is one of them, for one cluster.
type Need struct {
	Name       string `json:"name"`
	lb.Finding `json:",inline"`
}

// Input is what is known of a cluster.
type Input struct {
	State    lb.State
	Reason   lb.Reason
	Snapshot lb.Snapshot
	Policy   lb.Policy
	// Wanted is the monitor that the policy asks for.
	Wanted   tuning.Solution
	Setup    lb.Setup
	Endpoint recovery.EndpointState
	// Hardened is set if the servers refuse anonymous requests, and Open if one has answered 200 to one.
	Hardened, Open bool
}

// Evaluate returns every need. One has no status while our own requests have yet to show it.
func Evaluate(in Input) []Need {
	return []Need{
		{Monitor, in.monitor()}, {Route, in.route()}, {Readyz, in.readyz()}, {ShutdownDelay, in.shutdownDelay()},
		{Agent, orUnseen(in.Setup.Agent)}, {Pings, orUnseen(in.Setup.Pings)},
	}
}

var (
	present = lb.Finding{Status: lb.Present}
	unread  = lb.Finding{Status: lb.Unseen, Message: "the load balancer has not been read"}
)

func missing(message string) lb.Finding { return lb.Finding{Status: lb.Missing, Message: message} }

func orUnseen(f lb.Finding) lb.Finding {
	if f.Status == "" {
		return lb.Finding{Status: lb.Unseen, Message: "only the management cluster shows this"}
	}
	return f
}

func (in Input) monitor() lb.Finding {
	monitor := in.Snapshot.Pool.Monitor
	switch {
	case in.State == lb.Disabled || in.State == lb.Observing:
		return missing("lbhealth does not manage this load balancer; annotate the Cluster with lbhealth/mode=enforce")
	case in.Snapshot.ID == "" || in.State == lb.Unknown:
		return unread
	case in.State != lb.Tuned && (!monitor.Working() || monitor.Settings != in.Wanted.Settings):
		return missing(fmt.Sprintf("the monitor is not as wanted (%s); lbhealth status says why", in.Reason))
	case !in.Policy.Drain:
		return missing("departing Machines are not drained; set drain: true in the config")
	}
	return present
}

func (in Input) route() lb.Finding {
	switch {
	case in.Endpoint == recovery.Up || in.Endpoint == recovery.Failing || in.Open:
		return present
	case in.Snapshot.ID == "":
		return unread
	case in.Endpoint == "":
		return lb.Finding{}
	case in.Snapshot.Pool.HidesMembers():
		return lb.Finding{Status: lb.Unseen, Message: "the pool keeps all of the controller's connections on one server"}
	}
	return missing("the API endpoint has never served the controller; open the way, or name another address in the annotation lbhealth/endpoint")
}

func (in Input) readyz() lb.Finding {
	switch {
	case in.Hardened:
		return missing("the API servers refuse anonymous requests, so nothing sees whether one is ready")
	case in.Open || in.Setup.AnonymousOn:
		return present
	}
	return lb.Finding{}
}

func (in Input) shutdownDelay() lb.Finding {
	switch wanted := in.wantedShutdownDelay(); {
	case in.Policy.Model == "":
		return unread
	case wanted == 0:
		return present
	case in.Policy.ShutdownDelay == nil:
		return lb.Finding{Status: lb.Unseen, Message: "only kubeadm's flags are read; give the API servers' delay as shutdownDelay in the config"}
	default:
		delay := tuning.Format(wanted)
		return lb.Finding{Status: lb.Missing, Wanted: delay, Message: "a stopping API server closes its port before the monitor ejects it; it needs --shutdown-delay-duration=" + delay}
	}
}

// wantedShutdownDelay returns zero if the servers' delay is long enough, or the probe could not see it.
// It allows for a /readyz that has yet to be opened, so that one roll-out can bring both.
func (in Input) wantedShutdownDelay() time.Duration {
	policy := in.Policy
	if monitor := in.Snapshot.Pool.Monitor; in.Reason == lb.TimingsOwned && monitor != nil {
		policy.Timing = &monitor.Timing
	} else if !in.Hardened && in.Wanted.Timing != in.Wanted.Lone {
		return in.Wanted.WantedShutdownDelay // this is asked of every cluster at each scrape, so solve again only where that differs
	}
	solution, _ := tuning.Solve(policy, tuning.Servers{}, in.Snapshot.ConnectTimeout) // with no solution there is nothing to advise
	return solution.WantedShutdownDelay
}
