package watch

import (
	"maps"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
)

const (
	contestLasts = 10 * time.Minute
	// A connection that is silent for this long may stay so after its server is back, so another is sought.
	doubtAfter = 10 * time.Second
)

// connection leads to one member. A member has a second one only while the first is silent.
type connection struct {
	probe.Held
	member, certificate string
	// asked is when the request that awaits an answer was sent, or zero.
	asked time.Time
	// status is that of its latest answer, which came at answered.
	status   int
	answered time.Time
	// doubted is set while it has been silent for doubtAfter.
	doubted bool
}

func (w *watch) connectionsTo(id string) []*connection {
	return slices.DeleteFunc(slices.Clone(w.held), func(c *connection) bool { return c.member != id })
}

// drop closes the connections that match. Their answers, if any come, are ignored.
func (w *watch) drop(matches func(*connection) bool) {
	w.held = slices.DeleteFunc(w.held, func(c *connection) bool {
		if !matches(c) {
			return false
		}
		c.Close()
		return true
	})
}

// keep holds a new connection to a member if it is of use, and otherwise closes it.
func (w *watch) keep(id string, d probe.Dialled, now time.Time) {
	maps.DeleteFunc(w.contested, func(_ string, until time.Time) bool { return now.After(until) })
	_, contested := w.contested[id]
	if both := w.connectionsTo(id); len(both) > 1 && both[1].doubted {
		w.drop(func(c *connection) bool { return c == both[1] })
	}
	c, others := &connection{Held: d.Held, member: id, certificate: d.Certificate.Digest}, w.connectionsTo(id)
	switch {
	case contested || len(others) > 1:
		c.Close()
	case len(others) == 0:
		w.held = append(w.held, c)
		w.ask(c, now)
	case !others[0].asked.IsZero() && now.Sub(others[0].asked) > interval:
		// The silence may be the old connection's alone, as when a NAT has forgotten it.
		// The new one is asked at the next tick, when no cached answer can be left.
		w.held = append(w.held, c)
	case others[0].certificate != c.certificate:
		c.Close()
		w.contest(id, now)
	default:
		c.Close()
	}
}

// contest stops watching a member that two live servers claim to be.
func (w *watch) contest(id string, now time.Time) {
	if w.contested == nil {
		w.contested = map[string]time.Time{}
	}
	w.contested[id] = now.Add(contestLasts)
	w.drop(func(c *connection) bool { return c.member == id })
	w.judge.Forget(id)
}

// ask sends a request, unless the last one still awaits its answer.
func (w *watch) ask(c *connection, now time.Time) {
	if !c.asked.IsZero() {
		if !c.doubted && now.Sub(c.asked) >= doubtAfter {
			c.doubted = true
			w.dialler.searchEagerly(now)
		}
		return
	}
	c.asked = now
	w.judge.Asked(c.member, now)
	path := w.target.Path
	w.start(func() {
		answer := c.Ask(path)
		w.post(func() { w.answered(c, answer) })
	})
}

func (w *watch) answered(c *connection, answer lb.Answer) {
	if !slices.Contains(w.held, c) {
		return
	}
	now, sent, changed := time.Now(), c.asked, answer.Status != c.status
	c.asked, c.answered, c.status, c.doubted = time.Time{}, now, answer.Status, false
	w.host.Answered(answer)
	if answer.Status != 0 {
		w.drop(func(other *connection) bool { return other != c && other.member == c.member })
	} else {
		w.drop(func(other *connection) bool { return other == c })
		w.judge.Ended(c.member, now)
		if len(w.connectionsTo(c.member)) > 0 {
			return
		}
		w.dialler.searchEagerly(now)
	}
	w.judge.Answered(c.member, sent, now, answer)
	w.troubled = w.troubled || changed
	if !slices.ContainsFunc(w.held, func(c *connection) bool { return !c.asked.IsZero() }) {
		w.overdue.Stop()
	}
	w.publishIfComplete()
}
