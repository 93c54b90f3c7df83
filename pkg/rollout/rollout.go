// Package rollout stages changes across each cloud: a few trials at a time, and
// none on a cloud in trouble. The controller and apply share it. It never holds
// up a withdrawal, a drain or a restore.
package rollout

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
)

// Trouble counts for haltWindow, and only on its own provider. It halts a project if haltAfter of its clusters have had it.
// Trouble in haltAfter projects halts each namespace that has a troubled cluster, and with haltAfter such namespaces, all of them.
// So a tenant, who has a namespace and any number of projects, cannot halt another.
const (
	haltAfter  = 3
	haltWindow = time.Hour
)

// Rollout is safe for concurrent use.
type Rollout struct {
	slots int

	mu     sync.Mutex
	clouds map[string]*cloud
}

type cloud struct {
	holders map[*Ticket]bool
	queue   []*Ticket
	// troubled holds each cluster's last trouble of any kind, which halts trials.
	// failing holds the last change that failed there, which halts changes of timings too.
	troubled, failing troubles
}

// owner says whose a load balancer is.
type owner struct{ provider, project, namespace string }

type trouble struct {
	owner
	at time.Time
}

type troubles map[*Ticket]trouble

func (all troubles) halt(o owner) bool {
	byProject, namespaces := map[string]int{}, map[string]bool{}
	for _, t := range all {
		if t.provider == o.provider {
			byProject[t.project]++
			namespaces[t.namespace] = true
		}
	}
	if byProject[o.project] >= haltAfter {
		return true
	}
	return len(byProject) >= haltAfter && (namespaces[o.namespace] || len(namespaces) >= haltAfter)
}

// New returns a roll-out with this many trial slots on each cloud.
func New(slots int) *Rollout { return &Rollout{slots: slots, clouds: map[string]*cloud{}} }

// Resume lifts every halt.
func (r *Rollout) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clouds {
		clear(c.troubled)
		clear(c.failing)
	}
}

// Ticket is one cluster's part in the roll-out. It is not safe for concurrent use.
type Ticket struct {
	rollout *Rollout
	wake    func()
	cloud   string
	// owner is guarded by the roll-out's mutex.
	owner owner
	// swapping is set from the observation of a trial until the pool is steady again.
	swapping bool
}

// Join returns a ticket for a cluster of the namespace. wake is called when its wait in the queue is over, and must not block.
func (r *Rollout) Join(namespace string, wake func()) *Ticket {
	return &Ticket{rollout: r, wake: wake, owner: owner{namespace: namespace}}
}

// Stage has the target's changes wait for the roll-out of the named cloud.
func (t *Ticket) Stage(target *engine.Target, cloud string) {
	if cloud != t.cloud {
		t.Leave()
		t.cloud = cloud
	}
	target.AskForSlot, target.Suspended = t.askForSlot, t.Suspended
}

// with runs f on the ticket's cloud, and drops a cloud that has nothing left in it.
func (t *Ticket) with(f func(*cloud)) {
	r := t.rollout
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clouds[t.cloud]
	if c == nil {
		c = &cloud{holders: map[*Ticket]bool{}, troubled: troubles{}, failing: troubles{}}
		r.clouds[t.cloud] = c
	}
	expired := func(_ *Ticket, last trouble) bool { return time.Since(last.at) >= haltWindow }
	maps.DeleteFunc(c.troubled, expired)
	maps.DeleteFunc(c.failing, expired)
	f(c)
	if len(c.holders)+len(c.queue)+len(c.troubled) == 0 {
		delete(r.clouds, t.cloud)
	}
}

// askForSlot takes a slot, or a place in the queue.
func (t *Ticket) askForSlot() (slot rule.Slot) {
	t.with(func(c *cloud) {
		switch {
		case c.troubled.halt(t.owner):
			slot = rule.Halted
		case c.holders[t] || len(c.holders) < t.rollout.slots:
			c.holders[t], slot = true, rule.Granted
		default:
			slot = rule.Queued
			if !slices.Contains(c.queue, t) {
				c.queue = append(c.queue, t)
			}
		}
	})
	return slot
}

// Suspended reports whether changes fail on the ticket's cloud, so that optional ones have to wait.
func (t *Ticket) Suspended() (suspended bool) {
	t.with(func(c *cloud) { suspended = c.failing.halt(t.owner) })
	return suspended
}

// Observed takes an observation, and the changes that it showed.
func (t *Ticket) Observed(s lb.Snapshot, changes []engine.Change) {
	t.with(func(*cloud) { t.owner.provider, t.owner.project = s.Provider, s.ProjectID })
	t.swapping = record.InTrial(s.Pool) || t.swapping && record.PhaseOf(s.Pool) != record.Steady
	for _, change := range changes {
		if change.Trouble != engine.NoTrouble {
			t.troubled(change.Trouble == engine.CloudTrouble)
		}
	}
}

func (t *Ticket) troubled(changeFailed bool) {
	t.with(func(c *cloud) {
		c.troubled[t] = trouble{t.owner, time.Now()}
		if changeFailed {
			c.failing[t] = c.troubled[t]
		}
		// No slot may come free, so those in the queue have to be told.
		c.queue = slices.DeleteFunc(c.queue, func(waiting *Ticket) bool {
			halted := c.troubled.halt(waiting.owner)
			if halted {
				waiting.wake()
			}
			return halted
		})
	})
}

// Concluded takes the report of a reconcile. A swap under way holds a slot even over
// the limit, as an earlier process may have started it, and also while its requests
// fail. One that only a person can end gives its slot up, or three would block a cloud.
func (t *Ticket) Concluded(o engine.Report) {
	forGood := errors.Is(o.Err, lb.ErrDenied) || errors.Is(o.Err, lb.ErrNotFound) || errors.Is(o.Err, lb.ErrQuota) || o.Reason == lb.BadCredentials
	switch {
	case (t.swapping || o.MidSwap) && (o.State == lb.Progressing || o.Err != nil && !forGood):
		t.with(func(c *cloud) { c.holders[t] = true })
	case o.Awaits != rule.TrialSlot:
		t.Leave()
	}
}

// Leave gives up the place in the queue, and passes on the slot if the ticket has one.
func (t *Ticket) Leave() {
	t.with(func(c *cloud) {
		delete(c.holders, t)
		c.queue = slices.DeleteFunc(c.queue, func(other *Ticket) bool { return other == t })
		for len(c.queue) > 0 && len(c.holders) < t.rollout.slots {
			next := c.queue[0]
			c.queue, c.holders[next] = c.queue[1:], true
			next.wake()
		}
	})
}
