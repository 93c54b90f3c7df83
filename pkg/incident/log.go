package incident

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// Kept is how many incidents a cluster has. The other limits keep its status object small, whatever its servers do.
	Kept                                     = 20
	mostActions, mostMachines, longestAction = 12, 9, 300
	// An incident goes on if trouble returns within this long. Until then it also takes what is found out late.
	rejoinWithin = time.Minute
)

// Log holds one cluster's incidents. Its zero value is ready, and it is safe for concurrent use.
type Log struct {
	mu sync.Mutex
	// incidents are oldest first.
	incidents []Incident
	// lost is the latest one's exact loss, and recoveredAt the latest end of one of its parts.
	lost        time.Duration
	recoveredAt time.Time
	resumed     bool
}

// current returns the incident that something which happened at this time belongs to, or nil.
func (l *Log) current(at time.Time) *Incident {
	if len(l.incidents) == 0 {
		return nil
	}
	if last := &l.incidents[len(l.incidents)-1]; last.Lasts() || at.Sub(last.End.Time) < rejoinWithin {
		return last
	}
	return nil
}

// Observe takes the latest judgement of the API. While that is unknown, an incident neither begins nor ends.
func (l *Log) Observe(now time.Time, api gate.API, mode lb.Mode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.current(now)
	switch {
	case api.State.Troubled():
		if i == nil {
			l.incidents = newest(append(l.incidents, Incident{Start: metav1.NewTime(cmp.Or(api.Since, now)), Mode: mode}))
			i, l.lost = &l.incidents[len(l.incidents)-1], 0
		}
		i.End = metav1.Time{}
		i.add(api.State, api.Cause, api.Failing)
		if api.State == gate.Down && i.DownAt.IsZero() {
			i.DownAt = metav1.NewTime(lb.Later(cmp.Or(api.DownSince, now), i.Start.Time))
		}
	case api.State == gate.Up && i != nil && i.Lasts():
		// It takes a while to be sure of a recovery, so its own time is the better one.
		if i.End = metav1.NewTime(now); l.recoveredAt.After(i.Start.Time) && now.Sub(l.recoveredAt) < rejoinWithin {
			i.End = metav1.NewTime(l.recoveredAt)
		}
		l.showLoss(i)
	}
}

func newest(all []Incident) []Incident { return slices.Delete(all, 0, max(0, len(all)-Kept)) }

func (i *Incident) add(state gate.APIState, cause string, machines []string) {
	// A server without etcd is silent before it says so.
	if state.WorseThan(i.API) || state == i.API && i.Cause == lb.NoAnswer.String() {
		i.API, i.Cause = state, cause
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(i.Machines, machines))))
	i.Machines = all[:min(len(all), mostMachines)]
}

// Recovered says when a server, or the endpoint, was well again.
func (l *Log) Recovered(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recoveredAt = lb.Later(l.recoveredAt, at)
}

// Acted adds an action, if it belongs to an incident. Of too many, the first ones and the last are kept.
func (l *Log) Acted(at time.Time, reason lb.Reason, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.current(at); i != nil {
		i.act(Action{At: metav1.NewTime(at), Reason: reason, Message: fmt.Sprintf("%.*s", longestAction, message)})
	}
}

// act keeps the order of time, as a write is told only once its effect has been seen.
func (i *Incident) act(a Action) {
	all := append(slices.Clone(i.Actions), a)
	slices.SortStableFunc(all, func(a, b Action) int { return a.At.Compare(b.At.Time) })
	i.Actions = slices.Delete(all, min(len(all), mostActions)-1, len(all)-1)
}

// Lost adds what clients lost up to a time. It reports whether that shows in List.
func (l *Log) Lost(until time.Time, failed time.Duration) (shows bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.current(until)
	if i == nil {
		return false
	}
	l.lost += failed
	if i.LostSeconds == nil {
		i.LostSeconds, shows = new(0.0), true
	}
	// Each new figure costs a write to Kubernetes, so that of an incident which lasts moves in ever larger steps.
	if failed > 0 && (!i.Lasts() || l.lost.Seconds() >= 1.5**i.LostSeconds+5) {
		l.showLoss(i)
		return true
	}
	return shows
}

func (l *Log) showLoss(i *Incident) {
	if i.LostSeconds != nil {
		i.LostSeconds = tenths(l.lost.Seconds())
	}
}

func tenths(seconds float64) *float64 { return new(math.Round(10*seconds) / 10) }

// StayedInRotation notes for how long a failing server got new connections that another could have served.
func (l *Log) StayedInRotation(now time.Time, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.current(now); i != nil {
		i.stayed(tenths(took.Seconds()))
	}
}

func (i *Incident) stayed(seconds *float64) {
	if seconds != nil && (i.InRotationSeconds == nil || *seconds > *i.InRotationSeconds) {
		i.InRotationSeconds = seconds
	}
}

// Resume takes the incidents that an earlier process has stored, newest first. Only its first call counts.
func (l *Log) Resume(now time.Time, stored []Incident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.resumed
	if l.resumed = true; !first || len(stored) == 0 {
		return
	}
	earlier := slices.Clone(stored)
	slices.Reverse(earlier)
	last := &earlier[len(earlier)-1]
	if last.Lasts() { // if it still does, it is rejoined
		last.End, last.Interrupted = metav1.NewTime(now), true
	}
	if len(l.incidents) <= 1 && (len(l.incidents) == 0 || l.incidents[0].Start.Sub(last.End.Time) < rejoinWithin) {
		if last.LostSeconds != nil {
			l.lost += time.Duration(*last.LostSeconds * float64(time.Second))
		}
		for _, own := range l.incidents {
			last.join(own)
		}
		l.incidents = nil
	}
	l.incidents = newest(append(earlier, l.incidents...))
}

// join adds the part that this process has seen.
func (i *Incident) join(part Incident) {
	i.End, i.Interrupted, i.LostSeconds = part.End, true, cmp.Or(i.LostSeconds, part.LostSeconds)
	i.DownAt = cmp.Or(i.DownAt, part.DownAt)
	i.add(part.API, part.Cause, part.Machines)
	i.stayed(part.InRotationSeconds)
	for _, a := range part.Actions {
		i.act(a)
	}
}

// List returns the incidents, newest first. Nobody changes what they point to.
func (l *Log) List() []Incident {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Clone(l.incidents)
	slices.Reverse(all)
	return all
}
