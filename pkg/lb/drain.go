package lb

import "slices"

// These tags mark a member that lbhealth has taken out of rotation, so that any process can undo that.
const (
	// DrainedTag is for the member of a departing Machine.
	DrainedTag = "lbhealth/v1/drained"
	// SetAsideTag is for a member that fails while all others are well.
	SetAsideTag = "lbhealth/v1/set-aside"
	// ReturningTag replaces either on OVN, from the write that enables the member until traffic has reached it.
	ReturningTag = "lbhealth/v1/returning"
)

// Drained reports whether lbhealth has taken the member out of rotation because its Machine is departing.
func (m Member) Drained() bool { return slices.Contains(m.Tags, DrainedTag) }

// SetAside reports whether lbhealth has taken the member out of rotation as an outlier.
func (m Member) SetAside() bool { return slices.Contains(m.Tags, SetAsideTag) }

// TakenOut reports whether lbhealth has taken the member out of rotation, for either reason.
func (m Member) TakenOut() bool { return m.Drained() || m.SetAside() }

// Returning reports whether lbhealth has enabled the member again, and has yet to see traffic reach it.
func (m Member) Returning() bool { return slices.Contains(m.Tags, ReturningTag) }

// WhyOut says why Octavia should be sending the member no new connections. It is empty for one in rotation.
func (p Pool) WhyOut(m Member) string {
	serves := func(other Member) bool { return other.Healthy() && !other.Backup }
	switch {
	case m.Disabled:
		return "it is disabled"
	case m.Failing() && p.Monitor.Working():
		return "the monitor has ejected it"
	case m.Backup && slices.ContainsFunc(p.Members, serves):
		return "it is a backup"
	}
	return ""
}
