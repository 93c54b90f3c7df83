package lb

import (
	"slices"
	"strings"
)

// ScoutTag marks a scout: a second entry for one of a pool's servers, which takes
// no traffic and shows what the load balancer itself makes of a new probe.
const ScoutTag = "lbhealth/v1/scout"

const scoutPrefix = "lbhealth-scout-"

// IsScout reports whether the entry is one of lbhealth's scouts, and so no member.
func (m Member) IsScout() bool { return slices.Contains(m.Tags, ScoutTag) }

// ScoutName is the name of the member's scout.
func (m Member) ScoutName() string { return scoutPrefix + m.ID }

// Scouted returns the id of the member that a scout stands for.
func (m Member) Scouted() string { return strings.TrimPrefix(m.Name, scoutPrefix) }
