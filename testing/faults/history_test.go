package faults

import (
	"fmt"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// history is the record of one scenario, and all that the judge sees.
type history struct {
	scenario
	began   time.Time
	entries []entry
	// start, tuned and restored are the cloud at the start, and at rest after each phase.
	start, tuned, restored ending
	added                  []addedTag
	membersChanged         bool
	// oncePassed holds the indexes of members that were passing an HTTPS probe when the members changed.
	oncePassed []int
	// writes counts lbhealth's tries at writing to Octavia or to the spec.
	writes int
	// restless is set if an instance never came to rest.
	restless bool
}

// entry is a write, a request that met a fault, or a note.
type entry struct {
	simcloud.Request
	at        time.Time
	who, note string
	fault     fault
	restoring bool
	// before is the API port's pool just before a write.
	before *simcloud.Pool
	// poolReadAt is, for an update of that pool, when the writer had last read it.
	poolReadAt time.Time
}

type ending struct {
	*simcloud.State
	neighbour *simcloud.State
	spec      *lb.Spec
	// entries counts those so far, and afterwards holds those of one more resync of CAPO's.
	entries    int
	afterwards []entry
}

type addedTag struct {
	tag string
	at  time.Time
}

// ours returns the writes that lbhealth sent to Octavia.
func (h history) ours() (writes []entry) {
	for _, e := range h.entries {
		if e.note == "" && e.IsWrite() && e.who != capoName {
			writes = append(writes, e)
		}
	}
	return writes
}

func (h history) count(match func(entry) bool) (n int) {
	for _, e := range h.entries {
		if match(e) {
			n++
		}
	}
	return n
}

func (h history) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, h.scenario)
	for i, e := range h.entries {
		if i == h.tuned.entries {
			fmt.Fprintf(&b, "--- at rest: %s\n", describe(h.tuned.Pool()))
		}
		fmt.Fprintf(&b, "%9.3fs %-10s %s", e.at.Sub(h.began).Seconds(), e.who, e.note)
		if e.note == "" {
			fmt.Fprintf(&b, "%s -> %d %s", e.Route, e.Status, strings.TrimSpace(e.Body))
		}
		if e.fault != noFault {
			fmt.Fprintf(&b, " [%s]", e.fault)
		}
		b.WriteByte('\n')
	}
	fmt.Fprintf(&b, "--- restored: %s", describe(h.restored.Pool()))
	return strings.ReplaceAll(b.String(), `\u0026`, "&")
}

func describe(p *simcloud.Pool) string {
	return fmt.Sprintf("%s, in force %v, pool %s %s with tags %q", p.Monitor, p.Applied, p.Provisioning, p.Algorithm, p.Tags)
}
