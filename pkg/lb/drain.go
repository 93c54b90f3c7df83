package lb

import "slices"

// These tags mark a member that lbhealth has taken out of rotation, so that any process can undo that.
const (
	// DrainedTag is for the member of a departing Machine.
	DrainedTag = "lbhealth/v1/drained"
	// SetAsideTag is for a member that fails while all others are well.
	SetAsideTag = "lbhealth/v1/set-aside"
	// KeptOutTag is for a member that the monitor had ejected before a swap, until the next monitor has judged it.
	KeptOutTag = "lbhealth/v1/kept-out"
	// ReturningTag replaces the first two on OVN, from the write that enables the member until traffic has reached it.
	ReturningTag = "lbhealth/v1/returning"
)

// Drained reports whether lbhealth has taken the member out of rotation because its Machine is departing.
func (m Member) Drained() bool { return slices.Contains(m.Tags, DrainedTag) }

// SetAside reports whether lbhealth has taken the member out of rotation as an outlier.
func (m Member) SetAside() bool { return slices.Contains(m.Tags, SetAsideTag) }

// KeptOut reports whether lbhealth has made an ejected member a backup for the time of a swap.
func (m Member) KeptOut() bool { return slices.Contains(m.Tags, KeptOutTag) }

// TakenOut reports whether lbhealth has drained the member, or set it aside.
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

// ExpectedToFail reports whether the member's Machine is departing, or it was taken out of rotation for another reason than a failure.
func (p Pool) ExpectedToFail(m Member, c Cluster) bool {
	return m.Drained() || m.Disabled && !m.SetAside() || p.MachineOf(m, c).Departing()
}
