package lb

import "slices"

// These tags mark a member that lbhealth has taken out of rotation, so that any process can undo that.
const (
	// DrainedTag is for the member of a departing Machine.
	DrainedTag = "lbhealth/v1/drained"
	// SetAsideTag is for a member that fails while all others are well.
	SetAsideTag = "lbhealth/v1/set-aside"
)

// Drained reports whether lbhealth has taken the member out of rotation because its Machine is departing.
func (m Member) Drained() bool { return slices.Contains(m.Tags, DrainedTag) }

// SetAside reports whether lbhealth has taken the member out of rotation as an outlier.
func (m Member) SetAside() bool { return slices.Contains(m.Tags, SetAsideTag) }

// TakenOut reports whether lbhealth has taken the member out of rotation, for either reason.
func (m Member) TakenOut() bool { return m.Drained() || m.SetAside() }
