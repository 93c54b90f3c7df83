package lb

import "slices"

// DrainedTag marks a member that lbhealth has drained, so that restore can undo it.
const DrainedTag = "lbhealth/v1/drained"

// Drained reports whether lbhealth has taken the member out of rotation.
func (m Member) Drained() bool { return slices.Contains(m.Tags, DrainedTag) }
