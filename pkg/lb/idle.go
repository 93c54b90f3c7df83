package lb

import (
	"fmt"
	"time"
)

// DefaultIdleTimeout is Octavia's, which CAPO leaves as it is.
const DefaultIdleTimeout = 50 * time.Second

// IdleTimeouts are a listener's timeout_client_data and timeout_member_data. An amphora ends a connection that is quiet for as long as either.
type IdleTimeouts struct{ Client, Member time.Duration }

// Shortest returns how long a connection may be quiet.
func (t IdleTimeouts) Shortest() time.Duration { return min(t.Client, t.Member) }

func (t IdleTimeouts) String() string {
	if t.Client == t.Member {
		return t.Client.String()
	}
	return fmt.Sprintf("%s for clients and %s for members", t.Client, t.Member)
}
