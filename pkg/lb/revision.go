package lb

import (
	"fmt"
	"slices"
	"time"
)

// Octavia keeps no list of changes. This file tells from two snapshots whether there was one between them.

// Revisions give away any change after the snapshot that they are from.
type Revisions struct {
	// ReadAt is when that snapshot was begun.
	ReadAt             time.Time
	listener, balancer string
	health             Health
}

// Revisions returns those of the snapshot.
func (s Snapshot) Revisions() Revisions {
	return Revisions{s.Began, s.ListenerRevision, s.Revision, s.Health}
}

// MovedIn reports whether a later snapshot shows a change. It allows for the load balancer's own revision, which also moves with its health.
func (r Revisions) MovedIn(s Snapshot) bool {
	return s.ListenerRevision != r.listener || s.Revision != r.balancer && s.Health == r.health
}

// SettingsBesideScouts describes what adding scouts leaves alone. It gives away a change that
// follows ours so closely that the revisions take the two for one.
func (s Snapshot) SettingsBesideScouts() string {
	var members []string
	for _, m := range s.Pool.Members {
		members = append(members, fmt.Sprint(m.ID, m.Disabled, m.Backup, slices.Sorted(slices.Values(m.Tags))))
	}
	slices.Sort(members)
	monitorID := ""
	if s.Pool.Monitor != nil {
		monitorID = s.Pool.Monitor.ID
	}
	return fmt.Sprint(members, monitorID, s.Pool.Monitor, s.Pool.Algorithm, slices.Sorted(slices.Values(s.Pool.Tags)),
		s.ConnectTimeout, slices.Sorted(slices.Values(s.AllowedCIDRs)), s.OthersRevision)
}
