package rule

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// View is what every rule sees: the input with its tags read, and the process's history. Rules do not change it.
type View struct {
	Input
	History *History
	Pool    lb.Pool
	// Monitor is nil if the pool has none.
	Monitor *lb.Monitor
	// Record is what the tags hold, and what this process has yet to store in them.
	Record record.Record
	stored record.Record
}

// NewView reads the input's tags.
func NewView(in Input, h *History) *View {
	stored := record.Read(in.Snapshot.Pool.Tags)
	v := &View{Input: in, History: h, Pool: in.Snapshot.Pool, Monitor: in.Snapshot.Pool.Monitor, Record: stored, stored: stored}
	if u := h.Unstored; u != nil {
		v.Record.Original, v.Record.Identity, v.Record.Rejection, v.Record.Fallback, v.Record.Trial = u.Original, u.Identity, u.Rejection, u.Fallback, nil
	}
	// Timings that have lost their field manager are still ours if our record says so.
	if spec := in.Cluster.Spec; spec != nil && in.Cluster.Custody.Orphaned && v.Record.HasApplied(spec.Timing) {
		v.Cluster.Spec = &lb.Spec{Timing: spec.Timing, Ours: true}
	}
	return v
}

// Store returns the step that puts r in the pool's tags, or nil if it is there already or cannot be stored.
func (v *View) Store(r record.Record, intent lb.Intent, reason lb.Reason, format string, args ...any) *Decision {
	tags := r.Tags()
	if !v.Snapshot.HasTags() || len(r.Unknown) > 0 || slices.Equal(tags, v.stored.Tags()) {
		return nil
	}
	return Act(intent, reason, lb.Step{Tags: tags}, format, args...)
}

// Phase returns how far a swap has come.
func (v *View) Phase() record.Phase { return v.Record.Phase(v.Monitor) }

// Since returns the time that has passed since then, or zero for the zero time.
func (v *View) Since(then time.Time) time.Duration {
	if then.IsZero() {
		return 0
	}
	return v.Now.Sub(then)
}

// Tuning reports whether optional changes are called for at all.
func (v *View) Tuning() bool {
	return !v.Want.Restore && !v.Want.GuardOnly && !v.SafetyOnly && !v.Cluster.Paused && !v.Cluster.Deleting
}

// OnOVN reports whether the provider is OVN, and not amphora.
func (v *View) OnOVN() bool { return v.Want.Model == lb.OVN }

// BalancerInError reports whether the load balancer is in ERROR, where Octavia takes no write.
func (v *View) BalancerInError() bool { return v.Snapshot.Provisioning == lb.Failed }

// Probing reports whether HAProxy asks more of the members than an open port.
func (v *View) Probing() bool { return v.Monitor.AsksMoreThanTCP() && !v.OnOVN() }

// Probe returns the monitor's probe as it is without a widening. An unmonitored pool has none.
func (v *View) Probe() lb.Probe {
	if v.Monitor == nil {
		return lb.Probe{}
	}
	return record.Narrowed(v.Monitor).Probe
}

// UnchangedMonitor returns what an update must send to leave the monitor as it is.
func (v *View) UnchangedMonitor() lb.Monitor {
	return lb.Monitor{ID: v.Monitor.ID, Name: v.Monitor.Name, Settings: v.Monitor.Settings, Disabled: v.Monitor.Disabled}
}

// Name returns what a message calls the member.
func (v *View) Name(m lb.Member) string { return verdict.Name(m, v.Pool, v.Cluster) }

// Departing reports whether the member is drained, or has a cause to be.
func (v *View) Departing(m lb.Member) bool {
	return m.Drained() || v.Pool.MachineOf(m, v.Cluster).Departing()
}

// StaysHealthy reports whether the monitor passes the member, and it is not on its way out of rotation.
func (v *View) StaysHealthy(m lb.Member) bool { return m.Healthy() && !m.SetAside() && !v.Departing(m) }

// ReadmissionTakes returns how long the monitor needs to let an ejected member back in. It is zero for any other.
func (v *View) ReadmissionTakes(m lb.Member) time.Duration {
	if !m.Failing() || !v.Monitor.Working() {
		return 0
	}
	return time.Duration(v.Monitor.MaxRetries*v.Monitor.Delay) * time.Second
}
