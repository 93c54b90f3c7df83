// Package lb is the vocabulary that every other package shares: monitors,
// snapshots of a load balancer, policies, steps and reasons. It does no I/O.
//
// The packages under pkg serve the lbhealth command and are not a library.
package lb

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Timing holds a monitor's four numbers. Delay and Timeout are in seconds.
type Timing struct {
	Delay   int `json:"delay"`
	Timeout int `json:"timeout"`
	// MaxRetries is the number of successes that readmit a member ("up").
	MaxRetries int `json:"maxRetries"`
	// MaxRetriesDown is the number of failures that eject a member ("down").
	MaxRetriesDown int `json:"maxRetriesDown"`
}

// String writes delay/timeout/down/up.
func (t Timing) String() string {
	return fmt.Sprintf("%d/%d/%d/%d", t.Delay, t.Timeout, t.MaxRetriesDown, t.MaxRetries)
}

// ProbeType is Octavia's monitor type. A live monitor may have one that is not listed here.
type ProbeType string

// The monitor types that lbhealth chooses between.
const (
	TCP   ProbeType = "TCP"
	HTTPS ProbeType = "HTTPS"
)

// The statuses that lbhealth's HTTPS probe accepts.
const (
	// DefaultCodes has 401, so that turning anonymous access off cannot empty the pool. A server that allows it never answers 401.
	DefaultCodes = "200,401"
	// WideCodes keeps every server that answers at all in rotation, while none passes /readyz.
	WideCodes = "200-599"
)

// Probe is what a monitor asks of a member. Fields at Octavia's default (GET,
// HTTP/1.0) are empty, so that two probes can be compared with ==.
type Probe struct {
	Type          ProbeType `json:"type"`
	Path          string    `json:"path"`
	ExpectedCodes string    `json:"expectedCodes,omitempty"`
	Method        string    `json:"method,omitempty"`
	HTTPVersion   string    `json:"httpVersion,omitempty"`
	DomainName    string    `json:"domainName,omitempty"`
}

// String writes, for example, "TCP" or "HTTPS /readyz".
func (p Probe) String() string {
	parts := []string{string(p.Type), p.Method, p.Path, p.DomainName}
	if p.HTTPVersion != "" {
		parts = append(parts, "HTTP/"+p.HTTPVersion)
	}
	if p.ExpectedCodes != "" && p.ExpectedCodes != "200" && (p.Type != HTTPS || p.ExpectedCodes != DefaultCodes) {
		parts = append(parts, "expecting "+p.ExpectedCodes)
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// Accepts reports whether an HTTP status passes the probe. ExpectedCodes is a
// list ("200,401") or a range ("200-204").
func (p Probe) Accepts(status int) bool {
	code := strconv.Itoa(status)
	if low, high, isRange := strings.Cut(p.ExpectedCodes, "-"); isRange {
		return len(code) == len(low) && low <= code && code <= high
	}
	return slices.Contains(strings.Split(p.ExpectedCodes, ","), code)
}

// Passing returns the answers that pass the probe.
func (p Probe) Passing(answers []Answer) []Answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return !p.Accepts(a.Status) })
}

// Widened reports whether any answer passes the probe.
func (p Probe) Widened() bool { return p.ExpectedCodes == WideCodes }

// Widened reports whether the pool has a monitor that any answer passes.
func (p Pool) Widened() bool { return p.Monitor != nil && p.Monitor.Widened() }

// SameRequest reports whether two probes differ in their expected codes at most.
func (p Probe) SameRequest(other Probe) bool {
	other.ExpectedCodes = p.ExpectedCodes
	return p == other
}

// Covers reports whether every server that passes the other probe passes this one.
func (p Probe) Covers(other Probe) bool {
	if p == other || !p.SameRequest(other) {
		return p == other
	}
	for status := 100; status < 600; status++ {
		if other.Accepts(status) && !p.Accepts(status) {
			return false
		}
	}
	return true
}

// Settings is the behaviour of a monitor.
type Settings struct {
	Probe
	Timing
}

// String writes, for example, "HTTPS /readyz 5/4/2/2".
func (s Settings) String() string { return s.Probe.String() + " " + s.Timing.String() }

// CAPODefault returns the monitor that CAPO creates when its spec sets no timings.
func CAPODefault() Settings {
	return Settings{Probe{Type: TCP}, Timing{Delay: 10, Timeout: 5, MaxRetries: 5, MaxRetriesDown: 3}}
}

// Monitor is an Octavia health monitor.
type Monitor struct {
	ID   string
	Name string
	Settings
	Disabled     bool
	Provisioning Provisioning
	Tags         []string
}

// Working reports whether the monitor exists and its settings are in force. A
// monitor in ERROR shows values that were never applied.
func (m *Monitor) Working() bool {
	return m != nil && !m.Disabled && m.Provisioning != Failed
}

// String writes the settings and whatever keeps them from being in force.
func (m *Monitor) String() string {
	switch {
	case m == nil:
		return "no monitor"
	case m.Provisioning == Failed:
		return m.Settings.String() + " (in ERROR)"
	case m.Disabled:
		return m.Settings.String() + " (disabled)"
	}
	return m.Settings.String()
}

// AsksMoreThanTCP reports whether the monitor asks more of a member than an open port, and so may fail servers that could answer.
// One in ERROR counts: HAProxy goes on with its last good settings.
func (m *Monitor) AsksMoreThanTCP() bool { return m != nil && m.Type != TCP && !m.Disabled }
