// Package recovery turns successive observations of one cluster into outages
// with a duration. Tracker follows the members and their pool, and Endpoint what a client gets.
package recovery

import "time"

// Kind says what recovered.
type Kind string

// The kinds.
const (
	// OfMember is a member seen failing until seen healthy.
	OfMember Kind = "member"
	// OfPool is no healthy member until at least one.
	OfPool Kind = "pool"
	// OfEndpoint is the first failed request until requests succeed steadily.
	OfEndpoint Kind = "endpoint"
)

// Recovery is an outage whose start and end were both seen.
type Recovery struct {
	Kind Kind
	// Member is the member's name, for OfMember.
	Member     string
	Start, End time.Time
}

// Duration is how long the outage lasted.
func (r Recovery) Duration() time.Duration { return r.End.Sub(r.Start) }
