// Package tuning turns objectives into monitor settings, and settings into
// predicted times. It is pure. docs/reference/tuning.md gives the formulas.
package tuning

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Fault is a way in which an API server fails.
type Fault string

// The faults.
const (
	Refused  Fault = "refused"   // the port is closed
	Dropped  Fault = "dropped"   // packets vanish
	Unready  Fault = "unready"   // /readyz answers 500 at once
	EtcdLost Fault = "etcd_lost" // /readyz answers 500 once its etcd check gives up
	Frozen   Fault = "frozen"    // hung before the TLS handshake ends
	Hung     Fault = "hung"      // hung after the TLS handshake
	// HypervisorDead is Dropped, but that the host's own OVN agent, which alone probes it, is gone too.
	HypervisorDead Fault = "hypervisor_dead"
)

// Faults lists every fault, in the order of reports.
func Faults() []Fault {
	return []Fault{Refused, Dropped, Unready, EtcdLost, Frozen, Hung, HypervisorDead}
}

// Never is the time to detect a fault that the probe cannot see. Adding to it overflows.
const Never time.Duration = math.MaxInt64

const (
	defaultConnectTimeout = 5 * time.Second // Octavia's timeout_member_connect
	etcdCheckTimeout      = 2 * time.Second // kube-apiserver's --etcd-readycheck-timeout
)

// Prediction holds worst-case times.
type Prediction struct {
	// Detect has, for every fault, the time from its start to the member's ejection.
	Detect map[Fault]time.Duration
	// Readmit is the time from the repair to the member's return.
	Readmit time.Duration
}

// WorstDetect returns the longest detection time over the faults that the
// probe can see, or Never if it sees none.
func (p Prediction) WorstDetect() time.Duration {
	worst := Never
	for _, d := range p.Detect {
		if d != Never && (worst == Never || d > worst) {
			worst = d
		}
	}
	return worst
}

// SeesReadiness reports whether the probe fails a server that listens but is not ready.
func (p Prediction) SeesReadiness() bool { return p.Detect[Unready] != Never }

// For returns the prediction for these servers. Hardened ones answer an anonymous request with 401 whatever their health.
func (p Prediction) For(servers Servers) Prediction {
	if servers.Hardened {
		p.Detect = maps.Clone(p.Detect)
		p.Detect[Unready], p.Detect[EtcdLost] = Never, Never
	}
	return p
}

// Predict returns the worst cases of any monitor, however odd. connectTimeout
// is the listener's timeout_member_connect, and 0 stands for Octavia's default.
// Nothing can be promised of an unknown model, so there every time is Never.
func Predict(m lb.Model, s lb.Settings, connectTimeout time.Duration) Prediction {
	p := Prediction{Detect: map[Fault]time.Duration{}, Readmit: Never}
	for _, f := range Faults() {
		p.Detect[f] = Never
	}
	var checks map[Fault]time.Duration
	switch m {
	case lb.Amphora:
		checks = haproxyChecks(s, connectTimeout)
		if check, seen := checks[Dropped]; seen {
			checks[HypervisorDead] = check
		}
	case lb.OVN:
		checks = map[Fault]time.Duration{Refused: 0, Dropped: seconds(s.Timeout)}
	default:
		return p
	}
	// Both checkers wait a full delay after each check has ended.
	for f, check := range checks {
		p.Detect[f] = repeat(s.MaxRetriesDown, seconds(s.Delay)+check)
	}
	p.Readmit = repeat(s.MaxRetries, seconds(s.Delay))
	return p
}

// haproxyChecks returns how long one failing check lasts, for each fault that the probe sees.
func haproxyChecks(s lb.Settings, connectTimeout time.Duration) map[Fault]time.Duration {
	if connectTimeout <= 0 {
		connectTimeout = defaultConnectTimeout
	}
	// The monitor's timeout plays no part until the connection, TLS included, is up.
	connect := min(seconds(s.Delay), connectTimeout)
	answer := max(connect, seconds(s.Timeout))

	switch s.Type {
	case lb.TCP, "TLS-HELLO": // recent Octavia renders TLS-HELLO as a plain TCP check
		return map[Fault]time.Duration{Refused: 0, Dropped: connect}
	case "PING":
		return map[Fault]time.Duration{Dropped: answer}
	case lb.HTTPS, "HTTP":
		checks := map[Fault]time.Duration{Refused: 0, Dropped: connect, Frozen: connect, Hung: answer}
		if s.Type != lb.HTTPS {
			checks[Frozen] = answer // the kernel completes a plain connection
		}
		unready, etcd := reports(s.Probe)
		if unready {
			checks[Unready] = 0
		}
		if etcd {
			checks[EtcdLost] = min(etcdCheckTimeout, answer)
		}
		return checks
	}
	return nil // UDP-CONNECT and SCTP say nothing about a TCP port
}

// reports says whether an HTTP probe fails on a server that is shutting down,
// and on one that has lost etcd.
func reports(p lb.Probe) (unready, etcd bool) {
	// Only a hardened server answers 401, but any answers 403 while it starts.
	if p.Accepts(403) || p.Accepts(500) {
		return false, false
	}
	path, query, _ := strings.Cut(p.Path, "?")
	// Octavia sends & as &amp;, so the server reads only the first term.
	term, _, _ := strings.Cut(query, "&")
	switch path {
	case "/readyz":
		// It has two etcd checks, and one term excludes only one.
		return term != "exclude=shutdown", true
	case "/healthz", "/livez":
		return false, term != "exclude=etcd"
	}
	return false, false
}

// seconds converts a monitor's field, which a cloud could report as anything.
func seconds(n int) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Second
}

// repeat returns the length of n periods, saturating just short of Never.
func repeat(n int, period time.Duration) time.Duration {
	count := time.Duration(max(n, 1))
	if period > (Never-1)/count {
		return Never - 1
	}
	return count * period
}
