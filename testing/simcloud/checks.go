package simcloud

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Answer is how the server behind a member treats probes and clients.
type Answer int

// The answers.
const (
	// Ready answers 200 on /readyz.
	Ready Answer = iota
	// NotReady answers 500 on /readyz.
	NotReady
	// ShuttingDown answers 500 on /readyz, and still serves.
	ShuttingDown
	// Unauthorized answers 401 to every anonymous request.
	Unauthorized
	// Forbidden answers 403 to every anonymous request.
	Forbidden
	// Incompatible is ready for clients, but fails the TLS handshake of the load balancer's check.
	Incompatible
	// Frozen accepts a connection and says nothing.
	Frozen
	// Refused has its port closed.
	Refused
	// Dropped has vanished.
	Dropped
)

func (a Answer) String() string {
	return [...]string{"ready", "not ready", "shutting down", "unauthorized", "forbidden", "incompatible", "frozen", "refused", "dropped"}[a]
}

// ServesClients goes by what a client with credentials gets, whatever the probe makes of the server.
func (a Answer) ServesClients() bool {
	return a == Ready || a == Unauthorized || a == Forbidden || a == Incompatible
}

func (a Answer) connects() bool { return a != Refused && a != Dropped }

func (a Answer) toClient(path string) lb.Answer {
	path, _, _ = strings.Cut(path, "?")
	switch {
	case a == Refused:
		return lb.Answer{Problem: "connection refused"}
	case a == Dropped || a == Frozen:
		return lb.NoAnswer.Answer()
	case a == Unauthorized:
		return lb.Answer{Status: http.StatusUnauthorized}
	case a == Forbidden || path != "/readyz" && path != "/livez" && path != "/healthz" && path != "/version":
		return lb.Answer{Status: http.StatusForbidden}
	case path == "/readyz" && a == NotReady:
		return lb.Answer{Status: http.StatusInternalServerError, Checks: "etcd"}
	case path == "/readyz" && a == ShuttingDown:
		return lb.Answer{Status: http.StatusInternalServerError, ShuttingDown: true}
	}
	return lb.Answer{Status: http.StatusOK}
}

// Passes reports whether a server that answers so passes a probe.
func (a Answer) Passes(probe lb.Probe) bool {
	switch probe.Type {
	case "PING":
		return a != Dropped
	case "TLS-HELLO":
		return a.connects() && a != Frozen
	case "HTTP":
		return a.connects() && a != Frozen && expects(probe, http.StatusBadRequest)
	case lb.HTTPS:
		status := a.toClient(probe.Path).Status
		switch {
		case status == 0 || a == Incompatible:
			return false
		case probe.HTTPVersion == "1.1" && probe.DomainName == "":
			status = http.StatusBadRequest // no Host header
		case probe.Method != "" && status != http.StatusUnauthorized:
			status = http.StatusForbidden
		}
		return expects(probe, status)
	}
	return a.connects()
}

func expects(probe lb.Probe, status int) bool {
	code := strconv.Itoa(status)
	if low, high, isRange := strings.Cut(probe.ExpectedCodes, "-"); isRange {
		return low <= code && code <= high
	}
	return strings.Contains(probe.ExpectedCodes, code)
}

// check returns the result of one of the pool's checks, and how long it takes.
func (a Answer) check(p *Pool) (passed bool, takes time.Duration) {
	passed = a.Passes(p.Applied.Probe)
	switch {
	case passed || a != Dropped && a != Frozen:
		return passed, 0
	case p.Algorithm == "SOURCE_IP_PORT": // OVN
		return false, seconds(p.Applied.Timeout)
	}
	return false, min(seconds(p.Applied.Delay), p.Listener.ConnectTimeout)
}

// seconds is at least one, so that time moves on when OVN holds 0 or Unset.
func seconds(n int) time.Duration { return time.Duration(max(n, 1)) * time.Second }

// checker is the progress of the checks of one member.
type checker struct {
	// due is when the check in flight ends, or else when the next starts.
	due      time.Time
	inFlight bool
	passing  bool
	// streak counts the results in a row that disagree with Member.Up.
	streak int
	// unproven is set on a new member, which its first failure ejects.
	unproven bool
}

// checkUntil runs the checks that fall due by t. The next starts a delay after the last one ends.
func (p *Pool) checkUntil(t time.Time) {
	if p.Applied == nil {
		return
	}
	for _, m := range p.Members {
		for c := &m.checker; m.applied.present && !c.due.After(t); c.inFlight = !c.inFlight {
			takes := seconds(p.Applied.Delay)
			switch {
			case m.unprobed:
			case c.inFlight:
				m.count(c.passing, p.Applied.Timing)
			default:
				c.passing, takes = p.checkedAs(m).Answer.check(p)
			}
			c.due = c.due.Add(takes)
		}
	}
}

// checkedAs returns the member whose server the checks of m go to.
func (p *Pool) checkedAs(m *Member) *Member {
	return cmp.Or(p.memberAt(m.Address, m.MonitorPort), m)
}

func (m *Member) count(passed bool, timing lb.Timing) {
	c, needed := &m.checker, timing.MaxRetries
	if m.Up {
		needed = timing.MaxRetriesDown
	}
	if c.streak++; passed == m.Up || c.streak >= needed || c.unproven {
		m.Up, c.streak, c.unproven = passed, 0, false
	}
}
