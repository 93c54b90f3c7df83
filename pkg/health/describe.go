package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Reading is the report on one cluster.
type Reading struct {
	Cluster capo.Cluster
	engine.Report
	// ReadAt is when Octavia last showed the load balancer, and Incidents is the cluster's log. Only a controller has them.
	ReadAt    time.Time
	Incidents *incident.Log
}

// Describe returns the status, without what needs an earlier one: conditions, recoveries, and most times.
func Describe(r Reading) Status {
	snapshot := r.Snapshot
	r.Machines, r.Rolling, r.Setup = r.Cluster.Machines, r.Cluster.Rolling, r.Cluster.Setup
	s := Status{
		API: describeAPI(r.API()), State: r.State, Reason: r.Reason, Message: r.Message, Settings: settings(r), Needs: needs.Evaluate(r.Needs()),
		LoadBalancer: LoadBalancer{
			ID: lb.Printable(r.Cluster.LoadBalancerID), Name: lb.Printable(snapshot.Name), Provider: lb.Printable(snapshot.Provider),
		},
	}
	if r.State != lb.Disabled {
		s.Advice = r.Solution.Advice
		if want := r.Solution.Timing; r.timingsOwned() && want != (lb.Timing{}) && want != r.Cluster.Spec.Timing {
			s.SpecYAML = r.Cluster.SpecYAML(want)
		}
	}
	if snapshot.ID == "" && !r.Stale() {
		return s
	}
	for i, address := range fleet.Addresses(r.Cluster, r.Policy, snapshot) {
		if i == 0 {
			s.LoadBalancer.Endpoint = lb.Printable(address)
		} else {
			s.LoadBalancer.OtherEndpoints = append(s.LoadBalancer.OtherEndpoints, lb.Printable(address))
		}
	}
	if s.EndpointFailing = r.Endpoint == recovery.Failing; snapshot.ID == "" {
		return s
	}
	s.Pool = &Pool{ID: lb.Printable(snapshot.Pool.ID), Name: lb.Printable(snapshot.Pool.Name), Sticky: snapshot.Pool.Sticky()}
	if r.Policy.Model == lb.Amphora {
		s.LoadBalancer.IdleTimeoutSeconds = int64(snapshot.Idle.Shortest().Seconds())
	}
	s.describeMonitor(r.Report)
	s.Members = members(r)
	switch {
	case r.Stale():
		s.LastRead = metav1.NewTime(lb.Later(r.ReadAt, snapshot.At))
	case r.ProbeUnguarded():
		s.Checks = append(checks(r), unguardedWarning(snapshot.Pool.Monitor.Probe))
	default:
		s.Checks = checks(r)
	}
	s.ReadyMembers = fmt.Sprintf("%d/%d", s.API.ReadyServers, len(s.Members))
	unseen := s.count(isUnseen)
	if unseen > 0 {
		s.ReadyMembers += fmt.Sprintf(" (%d unseen)", unseen)
	}
	s.ReadinessUnseen = unseen > 0 || r.Hardened || s.Widened()
	return s
}

func describeAPI(a gate.API) API {
	return API{State: a.State, ReadyServers: a.Ready, Cause: a.Cause, Message: a.Message}
}

// timingsOwned reports whether the spec's timings are somebody else's. Only the planner can tell that of orphaned ones.
func (r Reading) timingsOwned() bool {
	spec := r.Cluster.Spec
	return spec != nil && spec.Owner != "" && (!r.Cluster.Custody.Orphaned || r.Reason == lb.TimingsOwned)
}

func (s *Status) describeMonitor(r engine.Report) {
	m := r.Snapshot.Pool.Monitor
	if m == nil {
		s.Probe = "none"
		return
	}
	s.Monitor = &Monitor{ID: lb.Printable(m.ID), Settings: m.Settings, Enabled: !m.Disabled, InError: m.Provisioning == lb.Failed}
	s.Probe, s.Timings = lb.Printable(m.Probe.String()), m.Timing.String()
	prediction, known := r.Prediction()
	if !known {
		return
	}
	if worst := prediction.WorstDetect(); worst != tuning.Never {
		s.PredictedDetection = new(worst.Seconds())
	}
	s.UnseenFaults = slices.DeleteFunc(tuning.Faults(), func(f tuning.Fault) bool { return prediction.Detect[f] != tuning.Never })
}

// members returns them sorted by Machine.
func members(r Reading) []Member {
	var all []Member
	in := r.Gate()
	for _, m := range r.Snapshot.Pool.Members {
		member := Member{
			Machine: r.Snapshot.Pool.MachineName(m, r.Cluster.Cluster), ID: lb.Printable(m.ID), Name: lb.Printable(m.Name),
			Address: lb.Printable(m.Address), Port: m.Port, Status: lb.Health(lb.Printable(string(m.Health))),
			Backup: m.Backup, Disabled: m.Disabled, Drained: m.Drained(), SetAside: m.SetAside(), Returning: m.Returning(),
		}
		v := r.Verdicts.Of(m.ID)
		if v.State == verdict.Failing {
			member.Problem, member.Since = v.Problem(), metav1.NewTime(v.Since)
		}
		member.setReadiness(in, m)
		all = append(all, member)
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.ID, b.ID)) })
	return all
}

func (m *Member) setReadiness(in gate.Input, live lb.Member) {
	r := in.Readiness(live)
	m.Ready, m.ReadinessUnseen = r == gate.Ready, r == gate.Unseen || r == gate.Unknown && in.Stale
}

func isReady(m Member) bool { return m.Ready }

func isUnseen(m Member) bool { return m.ReadinessUnseen }

// Widened reports whether the pool's probe passes any answer.
func (s Status) Widened() bool { return s.Monitor != nil && s.Monitor.Widened() }

// WhyUnseen puts ReadinessUnseen in words.
func (s Status) WhyUnseen() string {
	switch {
	case s.Widened():
		return gate.UnseenWhileWidened
	case s.State == lb.Unknown:
		return "readiness is unseen, as Octavia cannot be read, and the servers' own answers do not tell"
	}
	return gate.UnseenWhenHardened
}

func (s Status) count(matches func(Member) bool) int {
	n := 0
	for _, m := range s.Members {
		if matches(m) {
			n++
		}
	}
	return n
}

// HealthyMembers counts those that are ready, and those that run although their readiness is unseen.
func (s Status) HealthyMembers() int {
	ready := s.count(isReady)
	if s.API.State.Troubled() { // it also knows of a failing server that cannot be named
		ready = min(ready, s.API.ReadyServers)
	}
	if s.State == lb.Unknown {
		return ready
	}
	return ready + s.count(isUnseen)
}

// checks leaves the endpoint to the reader's own requests, unless the watch has seen traffic stray.
func checks(r Reading) gate.Report {
	in := r.Gate()
	if outOfSync(r.State, r.Reason) {
		in.OutOfSync = r.Message
	}
	report := slices.DeleteFunc(gate.Evaluate(in), func(c gate.Result) bool { return c.Name == gate.EndpointReady || c.Name == gate.NoStrayTraffic })
	pool := r.Snapshot.Pool
	for _, m := range pool.Members {
		if why := pool.WhyOut(m); why != "" && r.Verdicts.Of(m.ID).Reach.Strays() {
			message := fmt.Sprintf("the controller's connections reach %s, although %s", pool.MachineName(m, in.Cluster), why)
			return append(report, gate.Result{Name: gate.NoStrayTraffic, Status: gate.Fail, Message: message})
		}
	}
	return report
}

// outOfSync spares a swap that waits for the control plane to stop rolling, as it must not hold up that very roll-out.
func outOfSync(state lb.State, reason lb.Reason) bool {
	return state == lb.Blocked || state == lb.Progressing && reason != lb.ControlPlaneRolling
}

// settings lists the policy's values by config key.
func settings(r Reading) (all []Setting) {
	if len(r.Policy.Origins) == 0 {
		return nil
	}
	for _, value := range config.Values(r.Policy) {
		if value.Key == "timings" && r.timingsOwned() {
			value.Text, value.Origin = r.Cluster.Spec.Timing.String(), "the OpenStackCluster, set by "+r.Cluster.Spec.Owner
		}
		all = append(all, Setting{Name: value.Key, Value: lb.Printable(value.Text), From: lb.Printable(value.Origin)})
	}
	return all
}
