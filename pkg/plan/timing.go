package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// CAPO acts on a spec change within seconds; past this, something is wrong with it.
const capoPatience = 2 * time.Minute

// wrongTiming corrects the four numbers, and puts a disabled or failed TCP
// monitor back in force. Any other probe needs a trial for that.
func wrongTiming(s *situation) *Decision {
	spec, want := s.Cluster.Spec, s.wantedTiming()
	reason := lb.MonitorDrifted
	if spec != nil && s.isPatient(spec.Timing) || spec == nil && s.isPatient(s.monitor.Timing) {
		reason = lb.Scouting
	}
	var d *Decision
	switch {
	case spec != nil && spec.Owner == "" && spec.Timing != want:
		d = act(reason, lb.Step{Action: lb.ApplySpec, Timing: want}, "set the OpenStackCluster's timings: %s -> %s%s", spec.Timing, want, s.otherPorts())
	case s.monitor.Type == lb.TCP && !s.monitor.Working():
		d = s.update(s.monitor.Probe, lb.MonitorDrifted)
	case spec != nil:
		return s.awaitCAPO(spec.Ours)
	case s.monitor.Working() && s.monitor.Timing != want:
		d = s.update(s.monitor.Probe, reason)
	default:
		return nil
	}
	// Patient timings are our own doing, and slower than CAPO's.
	if s.Suspended && s.monitor.Working() && reason != lb.Scouting {
		return suspended()
	}
	d.subject = want.String() // timings that follow the servers are no fight
	m := s.memory
	if d.Step.Action == lb.ApplySpec {
		m = s.applying(want)
	}
	if s.memory.original != nil {
		return cmp.Or(s.remember(m, d.Reason, "record the new timings: %s", want), d)
	}
	return cmp.Or(s.remember(m.keeping(s.monitor), d.Reason, "record the original settings: %s", s.monitor), d)
}

// otherPorts says which other monitors a change of the spec reaches: CAPO has one block for all ports.
func (s *situation) otherPorts() string {
	var ports []string
	for _, port := range slices.Sorted(slices.Values(s.Snapshot.OtherPorts)) {
		ports = append(ports, strconv.Itoa(port))
	}
	switch len(ports) {
	case 0:
		return ""
	case 1:
		return ", which CAPO also gives to port " + ports[0]
	}
	return ", which CAPO also gives to the ports " + strings.Join(ports, ", ")
}

// awaitCAPO waits for the spec to reach every port. Until then CAPO is awake
// and writing, which is the worst moment to delete the monitor.
func (s *situation) awaitCAPO(weCausedIt bool) *Decision {
	timing := s.Cluster.Spec.Timing
	switch {
	case carriedOut(s.Snapshot, timing):
	case s.Cluster.Spec.Owner != "" && s.monitor.Working() && s.isPatient(s.monitor.Timing):
		return s.update(s.monitor.Probe, lb.Scouting) // they never were in the spec, so nothing has woken CAPO
	case s.elapsed(s.Progress.capoSince) >= capoPatience:
		return block(lb.WaitingForCAPO, lookAgain, "CAPO has not brought Octavia to its spec's %s in %s; check that it is running", timing, capoPatience)
	default:
		return wait(lb.WaitingForCAPO, pollAgain, "waiting for CAPO to bring Octavia to %s", timing)
	}
	// CAPO sends only the numbers that changed, and older OVN providers then
	// blank the others, unseen by the API. Send the same four again, once.
	if s.Want.Model != lb.OVN || !weCausedIt || s.memory.resent == timing || s.Snapshot.APIMinor < tagsSince {
		return nil
	}
	if s.Progress.resent != timing {
		d := s.update(s.monitor.Probe, lb.MonitorDrifted)
		d.Message = say("send OVN all four timings after CAPO's partial update: %s", timing)
		return d
	}
	m := s.memory
	m.resent = timing
	return s.remember(m, lb.InSync, "record that OVN has all four timings")
}

func carriedOut(s lb.Snapshot, timing lb.Timing) bool {
	differs := func(t lb.Timing) bool { return t != timing }
	return s.Pool.Monitor != nil && !differs(s.Pool.Monitor.Timing) && !slices.ContainsFunc(s.OtherTimings, differs)
}

// wrongAlgorithm sets the configured algorithm, and records the original in the same write.
func wrongAlgorithm(s *situation) *Decision {
	want := s.Want.Algorithm
	if want == "" || want == s.pool.Algorithm {
		return nil
	}
	if s.Suspended {
		return suspended()
	}
	step := lb.Step{Action: lb.UpdatePool, Algorithm: want}
	if s.Snapshot.APIMinor >= tagsSince {
		m := s.memory.keeping(s.monitor)
		if was := *m.original; was.algorithm == "" {
			was.algorithm = s.pool.Algorithm
			m.original = &was
		}
		step.Tags = m.tags()
	}
	return act(lb.AlgorithmDrifted, step, "update the pool's algorithm: %s -> %s", s.pool.Algorithm, want)
}
