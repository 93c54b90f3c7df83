package recovery

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// settlesWithin is how long the member watch takes to date the start and the end of a fault. A counter cannot
// take back what it has counted, so time is counted only once it is this old.
const settlesWithin = 8 * time.Second

// Loss is a stretch of time that was observed, and how much of it clients lost.
type Loss struct {
	Until    time.Time
	Observed time.Duration
	// Failed weights each moment by the share of new connections that failed.
	Failed time.Duration
}

// Meter measures that for one endpoint. It counts time and not requests, since we send more of those in an outage.
//
// Where the member watch has seen failing members in rotation, their share of it is the loss: a few
// requests cannot tell a third from a half. Otherwise, and where all requests fail, the requests tell.
type Meter struct {
	// longestGap is the most time between two requests that still counts as observed.
	longestGap time.Duration
	// pending starts with the request up to which time has been counted.
	pending []probe
}

type probe struct {
	sent   time.Time
	failed bool
	// run counts the failures in a row up to this one. total is set if they are, or became, a totalRun.
	run   int
	total bool
}

// NewMeter is for requests that are this far apart at rest.
func NewMeter(interval time.Duration) *Meter { return &Meter{longestGap: 2*interval + lateBy} }

// Blind says that nothing is known of the endpoint now, as when we have no route.
func (m *Meter) Blind() { m.pending = nil }

// Observe takes the next request, and the latest verdicts on the pool. It returns what has become old enough to count.
func (m *Meter) Observe(sent time.Time, served bool, verdicts *verdict.Report, pool lb.Pool) (sum Loss) {
	m.add(probe{sent: sent, failed: !served})
	for ; len(m.pending) > 1 && sent.Sub(m.pending[1].sent) >= settlesWithin; m.pending = slices.Delete(m.pending, 0, 1) {
		from, until := m.pending[0], m.pending[1]
		if length := until.sent.Sub(from.sent); length <= m.longestGap {
			sum = Loss{Until: until.sent, Observed: sum.Observed + length, Failed: sum.Failed + lostBetween(from, until, verdicts, pool)}
		}
	}
	return sum
}

func (m *Meter) add(p probe) {
	if p.failed {
		if p.run = 1; len(m.pending) > 0 {
			p.run += m.pending[len(m.pending)-1].run
		}
	}
	m.pending = append(m.pending, p)
	if p.run >= totalRun {
		for i := max(0, len(m.pending)-totalRun); i < len(m.pending); i++ {
			m.pending[i].total = true
		}
	}
}

func lostBetween(from, until probe, verdicts *verdict.Report, pool lb.Pool) (lost time.Duration) {
	length := until.sent.Sub(from.sent)
	if from.total && until.total {
		return length
	}
	inRotation := 0
	for _, m := range pool.Members {
		v := verdicts.Of(m.ID)
		harm := v.Rotation.Within(from.sent, until.sent)
		if lost += harm; harm > 0 || pool.WhyOut(m) == "" && !v.LeftRotationBy(from.sent) {
			inRotation++
		}
	}
	if lost > 0 {
		return lost / time.Duration(inRotation)
	}
	// Each of the two requests stands for the half that is nearer to it.
	for _, p := range []probe{from, until} {
		if p.failed {
			lost += length / 2
		}
	}
	return lost
}
