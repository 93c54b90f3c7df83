package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Reading is all that is known of one cluster.
type Reading struct {
	Cluster capo.Cluster
	engine.Report

	// Only the controller knows the rest.
	Verdicts        *verdict.Report
	EndpointFailing bool
}

// Describe returns the status, without what needs an earlier one: conditions, recoveries, and most times.
func Describe(r Reading) Status {
	snapshot := r.Snapshot
	s := Status{
		State: r.State, Reason: r.Reason, Message: r.Message, Settings: settings(r),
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
	if snapshot.ID == "" {
		return s
	}
	for i, address := range fleet.Addresses(r.Cluster, snapshot) {
		if i == 0 {
			s.LoadBalancer.Endpoint = lb.Printable(address)
		} else {
			s.LoadBalancer.OtherEndpoints = append(s.LoadBalancer.OtherEndpoints, lb.Printable(address))
		}
	}
	s.Pool = &Pool{ID: lb.Printable(snapshot.Pool.ID), Name: lb.Printable(snapshot.Pool.Name), Sticky: snapshot.Pool.Sticky()}
	s.describeMonitor(snapshot, r.Policy.Model, r.Hardened)
	s.Members, s.EndpointFailing, s.Checks = members(r), r.EndpointFailing, checks(r)
	if ProbeUnguarded(r.Policy.Mode, snapshot.Pool) {
		s.Checks = append(s.Checks, unguardedWarning(snapshot.Pool.Monitor.Probe))
	}
	s.ReadyMembers = fmt.Sprintf("%d/%d", s.count(isReady), len(s.Members))
	unseen := s.count(isUnseen)
	if unseen > 0 {
		s.ReadyMembers += fmt.Sprintf(" (%d unseen)", unseen)
	}
	s.ReadinessUnseen = unseen > 0 || r.Hardened || s.Widened()
	return s
}

// timingsOwned reports whether the spec's timings are somebody else's. Only the planner can tell that of orphaned ones.
func (r Reading) timingsOwned() bool {
	spec := r.Cluster.Spec
	return spec != nil && spec.Owner != "" && (!r.Cluster.Custody.Orphaned || r.Reason == lb.TimingsOwned || r.Reason == lb.TimingsUnsafe)
}

func (s *Status) describeMonitor(snapshot lb.Snapshot, model lb.Model, hardened bool) {
	m := snapshot.Pool.Monitor
	if m == nil {
		s.Probe = "none"
		return
	}
	s.Monitor = &Monitor{ID: lb.Printable(m.ID), Settings: m.Settings, Enabled: !m.Disabled, InError: m.Provisioning == lb.Failed}
	s.Probe, s.Timings = lb.Printable(m.Probe.String()), m.Timing.String()
	if !m.Working() || model == "" {
		return
	}
	prediction := tuning.Predict(model, m.Settings, snapshot.ConnectTimeout).For(tuning.Servers{Hardened: hardened})
	if worst := prediction.WorstDetect(); worst != tuning.Never {
		s.PredictedDetection = new(worst.Seconds())
	}
	s.UnseenFaults = slices.DeleteFunc(tuning.Faults(), func(f tuning.Fault) bool { return prediction.Detect[f] != tuning.Never })
}

// members returns them sorted by Machine.
func members(r Reading) []Member {
	var all []Member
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
		if member.Healthy() && member.Problem == "" {
			member.ReadinessUnseen = v.ReadinessUnseen(r.Snapshot.Pool, r.Hardened)
			member.Ready = !member.ReadinessUnseen
		}
		all = append(all, member)
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Healthy reports whether Octavia's monitor passes the member, and lbhealth does not know better.
func (m Member) Healthy() bool {
	return m.Status == lb.Online && !m.Disabled && !m.SetAside && !m.Returning
}

func isReady(m Member) bool { return m.Ready }

func isUnseen(m Member) bool { return m.ReadinessUnseen }

// Widened reports whether the pool's probe passes any answer.
func (s Status) Widened() bool { return s.Monitor != nil && s.Monitor.Widened() }

// WhyUnseen puts ReadinessUnseen in words.
func (s Status) WhyUnseen() string {
	if s.Widened() {
		return gate.UnseenWhileWidened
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

// HealthyMembers counts those that are Healthy.
func (s Status) HealthyMembers() int { return s.count(Member.Healthy) }

// checks leaves the endpoint to the reader's own requests, unless the watch has seen traffic stray.
func checks(r Reading) gate.Report {
	in := gate.Input{Snapshot: r.Snapshot, Cluster: r.Cluster.Cluster, Hardened: r.Hardened}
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
func settings(r Reading) []Setting {
	p := r.Policy
	if len(p.Origins) == 0 {
		return nil
	}
	shutdown, timings := "unknown", "solved"
	if p.ShutdownDelay != nil {
		shutdown = p.ShutdownDelay.String()
	}
	if p.Timing != nil {
		timings = p.Timing.String()
	}
	origins := maps.Clone(p.Origins)
	if r.timingsOwned() {
		timings, origins["timings"] = r.Cluster.Spec.Timing.String(), "the OpenStackCluster, set by "+r.Cluster.Spec.Owner
	}
	var all []Setting
	for _, pair := range [][2]string{
		{"mode", string(p.Mode)}, {"model", string(p.Model)}, {"probe", string(p.Probe)}, {"path", p.Path}, {"expectedCodes", p.ExpectedCodes},
		{"detectWithin", p.DetectWithin.String()}, {"readmitWithin", p.ReadmitWithin.String()}, {"shutdownDelay", shutdown},
		{"timings", timings}, {"poolAlgorithm", cmp.Or(p.PoolAlgorithm, "left alone")}, {"drain", strconv.FormatBool(p.Drain)},
		{"ejectOutliers", strconv.FormatBool(p.EjectOutliers)},
	} {
		all = append(all, Setting{Name: pair[0], Value: lb.Printable(pair[1]), From: lb.Printable(origins[pair[0]])})
	}
	return all
}
