package metrics

import (
	"math"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// collectReport makes the gauges that say how a cluster stands now.
func collectReport(emit emitter, r engine.Report) {
	if r.Endpoint != "" {
		emit(endpointState, 1, "state", string(r.Endpoint))
	}
	if isWatched(r) {
		emit(watchedMembers, float64(r.Verdicts.Watched()))
		if strays := r.Verdicts.Strays(); strays > 0 {
			emit(strayMembers, float64(strays))
		}
	}
	if r.Snapshot.ID == "" || r.Gone() {
		return
	}
	collectMembers(emit, r)
	collectMonitor(emit, r)
	collectNeeds(emit, r)
	// Only the first reconcile tells whether the servers are hardened.
	if isWatched(r) && r.State != "" && !r.Deleting {
		collectReadiness(emit, r.Gate())
	}
}

func isWatched(r engine.Report) bool { return r.Verdicts != nil && !r.Verdicts.At.IsZero() }

// collectMembers gives Octavia's view of them.
func collectMembers(emit emitter, r engine.Report) {
	pool := r.Snapshot.Pool
	monitored := pool.Monitor.Working()
	for _, status := range []string{"healthy", "failing", "drained", "set_aside", "other"} {
		emit(poolMembers, float64(pool.Count(func(m lb.Member) bool { return statusOf(m, monitored) == status })), "status", status)
	}
	emit(standbyMembers, float64(pool.Count(func(m lb.Member) bool { return m.TakenOut() && monitored && m.Healthy() })))
	if len(r.Machines) > 0 {
		emit(membershipMismatches, float64(len(gate.Mismatches(pool, r.Machines))))
	}
}

func statusOf(m lb.Member, monitored bool) string {
	switch {
	case m.Drained():
		return "drained"
	case monitored && m.Failing():
		return "failing"
	case m.SetAside():
		return "set_aside"
	case monitored && m.Healthy():
		return "healthy"
	}
	return "other"
}

func collectMonitor(emit emitter, r engine.Report) {
	var probe lb.ProbeType
	if monitor := r.Snapshot.Pool.Monitor; monitor.Working() {
		probe = monitor.Type
	}
	emit(monitorPresent, oneIf(probe != ""), "probe", probeLabel(probe))
	if r.ProbeUnguarded() {
		emit(probeUnguarded, 1)
	}
	if r.Policy.Model == "" {
		return
	}
	prediction, known := r.Prediction()
	for _, fault := range tuning.Faults() {
		detect := math.Inf(1)
		if d := prediction.Detect[fault]; known && d != tuning.Never {
			detect = d.Seconds()
		}
		emit(predictedDetection, detect, "fault", string(fault))
	}
	if known {
		emit(predictedReadmission, prediction.Readmit.Seconds())
	}
}

func collectNeeds(emit emitter, r engine.Report) {
	if r.State == "" { // the first reconcile has yet to end
		return
	}
	for _, need := range needs.Evaluate(r.Needs()) {
		if need.Status == lb.Present || need.Status == lb.Missing {
			emit(upgradeNeedMet, oneIf(need.Status == lb.Present), "need", need.Name)
		}
	}
}

// collectReadiness leaves out the members that are expected to fail.
func collectReadiness(emit emitter, in gate.Input) {
	// Two equal series would fail the whole scrape, so of names that print alike the one that is not ready stands.
	pool, byMachine := in.Snapshot.Pool, map[string]gate.Readiness{}
	for _, m := range pool.Members {
		if name := lb.Printable(pool.MachineName(m, in.Cluster)); !pool.ExpectedToFail(m, in.Cluster) && byMachine[name] != gate.NotReady {
			byMachine[name] = in.Readiness(m)
		}
	}
	for machine, readiness := range byMachine {
		switch readiness {
		case gate.Ready, gate.NotReady:
			emit(memberReady, oneIf(readiness == gate.Ready), "machine", machine)
		case gate.Unseen:
			emit(memberReadinessUnseen, 1, "machine", machine)
		}
	}
}
