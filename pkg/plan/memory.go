package plan

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// memory is all that must outlive a process. It is stored in the pool's tags,
// because a monitor's tags die with it. It is a value: edit a copy, and replace
// what its pointers refer to.
type memory struct {
	original  *original
	identity  *identity
	trial     *trial
	rejection *rejection
	passes    *passes
	// fallback is the probe that was in force before a trial, if it sees more than TCP.
	fallback *lb.Probe
	// applied holds the timings that we have put in the OpenStackCluster's spec, which had none: the last, and
	// the one before. managedFields says the same, until the object is restored from a backup or CAPO is upgraded.
	applied []lb.Timing
	// resent is the timing last sent to OVN in full after one of CAPO's partial updates.
	resent lb.Timing
	// unknown holds lbhealth tags that this release cannot read.
	unknown []string
	// foreign holds everyone else's tags.
	foreign []string
}

// original is what restore brings back.
type original struct {
	// settings has no type if the pool had no monitor.
	settings lb.Settings
	disabled bool
	// algorithm is empty unless we changed it.
	algorithm string
}

// identity carries a monitor's name and tags from its deletion to its
// successor. CAPO finds the monitor by name, and fails for good without it.
type identity struct {
	name string
	// tags are kept only until a successor has them, so that none comes back after its owner removed it.
	tags []string
	// from is the id of the monitor that they were taken from.
	from string
}

// trial is a probe that has not proved itself yet.
type trial struct {
	probe lb.Probe
	// serving holds the id prefixes of the members that served before.
	serving []string
	// spare is how many of those may fail, as the preflight did not see them pass.
	spare int
}

// served reports whether the member got traffic before the trial.
func (t *trial) served(m lb.Member) bool { return slices.Contains(t.serving, shortID(m.ID)) }

// passes lists the members that have passed a probe, by id prefix.
type passes struct {
	probe   lb.Probe
	members []string
}

// rejection keeps a probe from being tried again too soon.
type rejection struct {
	probe  lb.Probe
	reason lb.Reason
	until  time.Time
	// monitor is the id of the monitor to remove, so that a withdrawal survives a crash.
	monitor string
	// failures and interruptions count so far, and make the back-off grow.
	failures, interruptions int
	// retry is the cluster's Retry at the time. Any other asks for a new trial.
	retry string
}

const (
	// An interrupted swap is retried this often before it gets a long retry delay.
	quickRetries = 2
	quickRetry   = 5 * time.Second
	// A failed trial can cost clients a short outage, so it is repeated far more rarely than a fail-open is undone.
	trialPenalty = 6
	longestDelay = 7 * 24 * time.Hour
	// After this long past its retry delay, a rejection no longer lengthens the next.
	forgetAfter = 30 * 24 * time.Hour
)

// reject ends any trial and records why the probe was given up, and when it may be tried again.
func (m memory) reject(in Input, probe lb.Probe, reason lb.Reason, monitorID string) memory {
	now, base := in.Now, in.Options.RequalifyAfter
	next := rejection{probe: probe, reason: reason, monitor: monitorID, retry: in.Cluster.Retry}
	if last := m.rejection; last != nil && last.probe == probe && now.Sub(last.until) < forgetAfter {
		next.failures, next.interruptions = last.failures, last.interruptions
	}
	if last := m.rejection; last == nil || last.reason != reason {
		next.interruptions = 0 // only those in a row count
	}
	var delay time.Duration
	switch reason {
	case lb.SwapInterrupted:
		next.interruptions++
		delay = doubled(quickRetry, next.interruptions-1)
		if next.interruptions > quickRetries {
			delay = doubled(max(base, time.Hour), next.interruptions-quickRetries-1)
		}
	case lb.NoScouts: // nothing has failed the probe
		next.interruptions++
		delay = doubled(trialPenalty*min(base, longestDelay), next.interruptions-1)
	case lb.TrialFailed, lb.ProviderLacksHTTPS:
		next.failures++
		delay = doubled(trialPenalty*min(base, longestDelay), next.failures-1)
	default:
		next.failures++
		delay = doubled(base, next.failures-1)
	}
	next.until = now.Add(delay).Truncate(time.Second).UTC()
	// There is room for one rejection. When the probe that we fell back on fails too, the wanted one must go on resting.
	if last := m.rejection; last != nil && last.probe != probe && last.probe == in.Want.Settings.Probe && last.probe.Type == probe.Type &&
		last.failures > 0 && now.Before(last.until) {
		next = *last
		next.monitor = monitorID
	}
	if m.fallback != nil && (*m.fallback == probe || m.trial == nil && m.fallback.Path != "") {
		m.fallback = nil
	}
	m.trial, m.rejection = nil, &next
	return m
}

// trialPassed ends the trial. Earlier failures are still counted, so that a probe cannot flap.
func (m memory) trialPassed() memory {
	last := m.rejection
	m.trial, m.rejection = nil, nil
	// What later fails the new probe may well fail another path too, but never a mere handshake.
	if m.fallback != nil && m.fallback.Path != "" {
		m.fallback = nil
	}
	if last != nil && last.failures > 0 {
		kept := *last
		kept.interruptions = 0
		m.rejection = &kept
	}
	return m
}

func doubled(d time.Duration, times int) time.Duration {
	for ; times > 0 && 0 < d && d < longestDelay; times-- {
		d *= 2
	}
	return min(d, longestDelay)
}

// condemns reports whether the withdrawal of this very monitor has been recorded.
func (m memory) condemns(monitor *lb.Monitor) bool {
	return m.rejection != nil && m.rejection.monitor == monitor.ID
}

// keeping returns the memory with what a write is about to destroy: the
// original settings, unless they are known already.
func (m memory) keeping(monitor *lb.Monitor) memory {
	if m.original == nil {
		m.original = &original{}
		if monitor != nil {
			m.original.settings, m.original.disabled = narrowed(monitor).Settings, monitor.Disabled
		}
	}
	return m
}

// carrying returns the memory ready for the monitor's deletion.
func (m memory) carrying(monitor *lb.Monitor) memory {
	owed, from := m.tagsOwed(monitor), monitor.ID
	if len(owed) > 0 && m.identity.from != from {
		from = m.identity.from // if this monitor stays after all, it still has to get them
	}
	m.identity = &identity{name: monitor.Name, tags: slices.Concat(narrowed(monitor).Tags, owed), from: from}
	return m.keeping(monitor)
}

// fallingBackOn returns the memory ready to bring the monitor's probe back, if that sees more than TCP.
func (m memory) fallingBackOn(monitor *lb.Monitor) memory {
	m.fallback = nil
	if monitor.Type != lb.TCP && !seesLessThanTCP(monitor) {
		m.fallback = new(narrowed(monitor).Probe)
	}
	return m
}

// tagsOwed returns the tags of an earlier monitor that this one lacks.
func (m memory) tagsOwed(monitor *lb.Monitor) []string {
	if m.identity == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.identity.tags), func(tag string) bool { return slices.Contains(monitor.Tags, tag) })
}

// handedOver returns the memory without the tags that it carried, if the monitor has them.
func (m memory) handedOver(monitor *lb.Monitor) memory {
	if id := m.identity; id != nil && len(m.tagsOwed(monitor)) == 0 {
		m.identity = &identity{name: id.name, from: id.from}
	}
	return m
}

func shortID(id string) string { return id[:min(len(id), 13)] }
