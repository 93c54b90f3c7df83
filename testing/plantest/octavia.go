package plantest

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// These edits say what Octavia shows, and what its tags hold.

func Probe(p lb.Probe) Edit { return func(in *World) { in.Snapshot.Pool.Monitor.Probe = p } }

func Timing(t lb.Timing) Edit { return func(in *World) { in.Snapshot.Pool.Monitor.Timing = t } }

func API(minor int) Edit { return func(in *World) { in.Snapshot.APIMinor = minor } }

func NoMonitor(in *World) { in.Snapshot.Pool.Monitor = nil }

func MonitorOff(in *World) { in.Snapshot.Pool.Monitor.Disabled = true }

func MonitorError(in *World) { in.Snapshot.Pool.Monitor.Provisioning = lb.Failed }

func PoolError(in *World) { in.Snapshot.Pool.Provisioning = lb.Failed }

func BalancerError(in *World) { in.Snapshot.Provisioning = lb.Failed }

func Pending(in *World) { in.Snapshot.Provisioning = "PENDING_UPDATE" }

func MemberPending(in *World) { in.Snapshot.Pool.Members[2].Provisioning = "PENDING_CREATE" }

func MemberError(in *World) { in.Snapshot.Pool.Members[0].Provisioning = lb.Failed }

func LaterTag(in *World) {
	in.Snapshot.Pool.Tags = append(in.Snapshot.Pool.Tags, "lbhealth/v2/state?x=1")
}

// Members sets the health of the first members.
func Members(health ...lb.Health) Edit {
	return func(in *World) {
		for i, h := range health {
			in.Snapshot.Pool.Members[i].Health = h
		}
	}
}

var AllFail = Members(lb.Down, lb.Down, lb.Down)

func Drained(disabled bool) Edit {
	return func(in *World) {
		m := &in.Snapshot.Pool.Members[0]
		m.Tags, m.Disabled, m.Backup = []string{lb.DrainedTag}, disabled, !disabled
	}
}

func Stored(change func(*record.Record)) Edit {
	return func(in *World) {
		m := record.Read(in.Snapshot.Pool.Tags)
		change(&m)
		in.Snapshot.Pool.Tags = m.Tags()
	}
}

func Was(o record.Original) Edit { return Stored(func(m *record.Record) { m.Original = &o }) }

func Carried(tags ...string) Edit {
	return Stored(func(m *record.Record) { m.Identity = &record.Identity{Name: "check", From: "m0", Tags: tags} })
}

func TrialOf(spare int) Edit {
	return Several(Recorded, Carried(), Stored(func(m *record.Record) {
		m.Trial = &record.Trial{Probe: Readyz, Serving: []string{"a", "b", "c"}, Spare: spare}
	}))
}

func Rejected(cause record.Cause, monitor string, times int) Edit {
	return Stored(func(m *record.Record) {
		for range times {
			*m = m.Reject(record.Rejection{Probe: Readyz, Cause: cause, Monitor: monitor}, Noon, 10*time.Minute, lb.Probe{})
		}
	})
}

func Applied(timings ...lb.Timing) Edit {
	return Stored(func(m *record.Record) { m.Applied = timings })
}

// Passed records that these members have passed /readyz.
func Passed(ids ...string) Edit {
	return Stored(func(m *record.Record) { m.Passes = &record.Passes{Probe: Readyz, Members: ids} })
}

var (
	Recorded = Was(record.Original{Settings: lb.CAPODefault()})
	Tuned    = Several(Recorded, Carried(), Probe(Readyz), Passed("a", "b", "c"))
	Trying   = Several(TrialOf(0), Probe(Readyz))
)

func Sticky(in *World) { in.Snapshot.Pool.Persistent = true }

func Active(in *World) { in.Snapshot.Provisioning = lb.Active }

// Stalls has a change stay pending for so long, and leave the pool in ERROR.
func Stalls(d time.Duration) Edit {
	return Several(func(in *World) { in.Snapshot.Pool.Provisioning = "PENDING_UPDATE" }, Pending, After(d), After(0), Active, PoolError, After(0))
}

// Scouts sets the health of the first scouts.
func Scouts(health ...lb.Health) Edit {
	return func(in *World) {
		in.Snapshot.Pool.Scouts = slices.Clone(in.Snapshot.Pool.Scouts)
		for i, h := range health {
			in.Snapshot.Pool.Scouts[i].Health = h
		}
	}
}

func StrayScout(in *World) {
	in.Snapshot.Pool.Scouts = []lb.Member{{ID: "s", Name: "lbhealth-scout-a", Provisioning: lb.Active, Health: lb.Draining}}
}

func Expecting(codes string) Edit {
	return func(in *World) { in.Snapshot.Pool.Monitor.ExpectedCodes = codes }
}
