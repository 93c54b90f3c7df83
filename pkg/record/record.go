// Package record is all that must outlive a process. It is stored in Octavia's tags, and this is the
// one package that knows their format. It is pure.
package record

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Record is what the pool's tags hold. It is on the pool because a monitor's tags are deleted with it.
// It is a value: edit a copy, and replace what its pointers refer to.
type Record struct {
	Original  *Original
	Identity  *Identity
	Trial     *Trial
	Rejection *Rejection
	Passes    *Passes
	// Fallback is the probe that was in force before a trial, if it sees more than TCP.
	Fallback *lb.Probe
	// Applied holds the timings that we have put in the OpenStackCluster's spec: the last, and the one before.
	// managedFields says the same, until the object is restored from a backup or CAPO is upgraded.
	Applied []lb.Timing
	// Resent is the timing last sent to OVN in full after one of CAPO's partial updates.
	Resent lb.Timing
	// Idle holds the listener's timeouts from before we changed them, or nil.
	Idle *lb.IdleTimeouts
	// Unknown holds lbhealth tags that this release cannot read.
	Unknown []string
	// Foreign holds everyone else's tags.
	Foreign []string
}

// Original is what restore brings back.
type Original struct {
	// Settings has no type if the pool had no monitor.
	Settings lb.Settings
	Disabled bool
	// Algorithm is empty unless we changed it.
	Algorithm string
}

// Identity carries a monitor's name and tags from its deletion to its
// successor. CAPO finds the monitor by name, and fails for good without it.
type Identity struct {
	Name string
	// Tags are kept only until a successor has them, so that none comes back after its owner removed it.
	Tags []string
	// From is the id of the monitor that they were taken from.
	From string
}

// Trial is a probe that has not proved itself yet.
type Trial struct {
	Probe lb.Probe
	// Serving lists the members that served before.
	Serving Members
	// Spare is how many of those may fail, as the preflight did not see them pass.
	Spare int
}

// Passes lists the members that have passed a probe.
type Passes struct {
	Probe   lb.Probe
	Members Members
}

// Members lists members by the start of their ids, as a tag has little room.
type Members []string

// ListOf returns the list of these members.
func ListOf(members []lb.Member) (list Members) {
	for _, m := range members {
		list = append(list, shortID(m.ID))
	}
	return list
}

// Has reports whether the member is on the list.
func (list Members) Has(m lb.Member) bool { return slices.Contains(list, shortID(m.ID)) }

func shortID(id string) string { return id[:min(len(id), 13)] }

// Empty reports whether the pool has no tag of lbhealth's.
func (r Record) Empty() bool { return len(r.fields()) == 0 && len(r.Unknown) == 0 }

// HasApplied reports whether we have put these timings in the spec, and not handed them over since.
func (r Record) HasApplied(t lb.Timing) bool { return slices.Contains(r.Applied, t) }

// WithOriginal returns the record with the monitor as the one to restore, unless it has one already.
func (r Record) WithOriginal(monitor *lb.Monitor) Record {
	if r.Original == nil {
		r.Original = &Original{}
		if monitor != nil {
			r.Original.Settings, r.Original.Disabled = Narrowed(monitor).Settings, monitor.Disabled
		}
	}
	return r
}

// BeforeDeleting returns the record with all that the monitor's deletion would lose.
func (r Record) BeforeDeleting(monitor *lb.Monitor) Record {
	missing, from := r.TagsMissingFrom(monitor), monitor.ID
	if len(missing) > 0 {
		from = r.Identity.From // if this monitor stays after all, it still has to get them
	}
	r.Identity = &Identity{Name: monitor.Name, Tags: slices.Concat(Narrowed(monitor).Tags, missing), From: from}
	return r.WithOriginal(monitor)
}

// TagsMissingFrom returns the tags of an earlier monitor that this one lacks.
func (r Record) TagsMissingFrom(monitor *lb.Monitor) []string {
	if r.Identity == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Identity.Tags), func(tag string) bool { return slices.Contains(monitor.Tags, tag) })
}

// WithoutCopiedTags returns the record without the earlier monitor's tags, if this one has them all.
func (r Record) WithoutCopiedTags(monitor *lb.Monitor) Record {
	if id := r.Identity; id != nil && len(r.TagsMissingFrom(monitor)) == 0 {
		r.Identity = &Identity{Name: id.Name, From: id.From}
	}
	return r
}

// HasOwnHTTPSProbe reports whether the pool is under an HTTPS probe that lbhealth put there, and that a restore would take away.
// A monitor in ERROR counts: HAProxy goes on with its last good settings.
func HasOwnHTTPSProbe(pool lb.Pool) bool {
	monitor := pool.Monitor
	if monitor == nil || monitor.Type != lb.HTTPS || monitor.Disabled {
		return false
	}
	original := Read(pool.Tags).Original
	return original != nil && original.Settings.Probe != monitor.Probe
}

// BeforeApplying returns the record that has to be stored before the spec gets these timings.
func (r Record) BeforeApplying(t lb.Timing, spec *lb.Spec) Record {
	if r.HasApplied(t) && (!spec.Ours || r.HasApplied(spec.Timing)) {
		return r
	}
	r.Applied = []lb.Timing{t}
	if spec.Ours && spec.Timing != t {
		r.Applied = append(r.Applied, spec.Timing) // they are there until the write has taken
	}
	return r
}
