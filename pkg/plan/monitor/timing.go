package monitor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// CAPO acts on a spec change within seconds; past this, something is wrong with it.
const capoTakesAtMost = 2 * time.Minute

// setTimings corrects the four numbers, and puts a disabled or failed TCP monitor back in force. Any other probe needs a trial for that.
func (p Planner) setTimings() *rule.Decision {
	spec, want := p.Cluster.Spec, p.WantedTiming()
	inSpec, inPlace, recording := lb.SetSpecTimings, lb.CorrectMonitor, lb.RecordTimings
	endsTrial := spec != nil && p.isTrialTiming(spec.Timing) || spec == nil && p.isTrialTiming(p.Monitor.Timing)
	if endsTrial {
		inSpec, inPlace, recording = lb.EndTrialTimingsInSpec, lb.EndTrialTimings, lb.RecordFinalTimings
	}
	r := p.Record
	var d *rule.Decision
	switch {
	case spec != nil && spec.Owner == "" && spec.Timing != want:
		r = r.BeforeApplying(want, spec)
		d = rule.Act(inSpec, lb.Changing, lb.Step{Timing: want}, "set the OpenStackCluster's timings: %s -> %s%s", spec.Timing, want, p.otherPorts())
	case p.Monitor.Type == lb.TCP && !p.Monitor.Working():
		d = p.sendTimings(lb.CorrectMonitor)
	case spec != nil:
		return p.waitForCAPO(spec.Ours)
	case p.Monitor.Working() && p.Monitor.Timing != want:
		d = p.sendTimings(inPlace)
	default:
		return nil
	}
	// A trial's timings are our own doing, and slower than CAPO's.
	if p.Suspended && p.Monitor.Working() && !endsTrial {
		return rule.Suspend()
	}
	d.About(want.String()) // timings that follow the servers are no fight
	if r.Original != nil {
		return cmp.Or(p.Store(r, recording, d.Reason, "record the new timings: %s", want), d)
	}
	return cmp.Or(p.Store(r.WithOriginal(p.Monitor), recording, d.Reason, "record the original settings: %s", p.Monitor), d)
}

// otherPorts says which other monitors a change of the spec reaches: CAPO has one block for all ports.
func (p Planner) otherPorts() string {
	var ports []string
	for _, port := range slices.Sorted(slices.Values(p.Snapshot.OtherPorts)) {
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

// waitForCAPO waits for the spec to reach every port. Until then CAPO is awake and writing, which is the worst moment to delete the monitor.
func (p Planner) waitForCAPO(weCausedIt bool) *rule.Decision {
	timing := p.Cluster.Spec.Timing
	switch {
	case p.Snapshot.EveryPortHas(timing):
		if weCausedIt {
			return p.resendOnOVN(timing)
		}
		return nil
	case p.Cluster.Spec.Owner != "" && p.Monitor.Working() && p.isTrialTiming(p.Monitor.Timing):
		return p.sendTimings(lb.EndTrialTimings) // they never were in the spec, so nothing has woken CAPO
	case p.Since(p.State.capoBehindSince) >= capoTakesAtMost:
		return rule.Block(lb.WriteFailed, rule.LookAgain, "CAPO has not brought Octavia to its spec's %s in %s; check that it is running", timing, capoTakesAtMost)
	}
	return rule.Wait(rule.CAPO, lb.Changing, rule.PollAgain, "waiting for CAPO to bring Octavia to %s", timing)
}

// CAPO sends only the numbers that changed, and older OVN providers then
// blank the others, unseen by the API. So resendOnOVN sends the same four again, once.
func (p Planner) resendOnOVN(timing lb.Timing) *rule.Decision {
	r := p.Record
	if !p.OnOVN() || r.Resent == timing || !p.Snapshot.HasTags() {
		return nil
	}
	if p.State.resent != timing {
		d := p.sendTimings(lb.CorrectMonitor)
		d.Message = rule.Say("send OVN all four timings after CAPO's partial update: %s", timing)
		return d
	}
	r.Resent = timing
	return p.Store(r, lb.RecordResend, lb.InSync, "record that OVN has all four timings")
}

// setAlgorithm sets the configured algorithm, and records the original in the same write.
func (p Planner) setAlgorithm() *rule.Decision {
	step := lb.Step{Algorithm: p.Want.Algorithm}
	if step.Algorithm == "" || step.Algorithm == p.Pool.Algorithm {
		return nil
	}
	if p.Suspended {
		return rule.Suspend()
	}
	if p.Snapshot.HasTags() {
		r := p.Record.WithOriginal(p.Monitor)
		original := *r.Original
		original.Algorithm, r.Original = cmp.Or(original.Algorithm, p.Pool.Algorithm), &original
		step.Tags = r.Tags()
	}
	return p.algorithmStep(step)
}

func (p Planner) algorithmStep(step lb.Step) *rule.Decision {
	return rule.Act(lb.SetAlgorithm, lb.Changing, step, "update the pool's algorithm: %s -> %s", p.Pool.Algorithm, step.Algorithm)
}
