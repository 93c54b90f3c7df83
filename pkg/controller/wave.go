package controller

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// A cloud's roll-out is halted while this many of its clusters have been rolled back within the window.
const (
	haltAfter  = 3
	haltWindow = time.Hour
)

// waves stages the roll-out: a few trials at a time on each cloud.
type waves struct {
	limit int

	mu      sync.Mutex
	byCloud map[string]*wave
}

type wave struct {
	holders    map[*guard]bool
	queue      []*guard
	rolledBack map[*guard]time.Time
}

// on runs f on a cloud's wave, and drops a wave that has nothing left in it.
func (ws *waves) on(cloud string, f func(*wave)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byCloud[cloud]
	if w == nil {
		w = &wave{holders: map[*guard]bool{}, rolledBack: map[*guard]time.Time{}}
		if ws.byCloud == nil {
			ws.byCloud = map[string]*wave{}
		}
		ws.byCloud[cloud] = w
	}
	maps.DeleteFunc(w.rolledBack, func(_ *guard, at time.Time) bool { return time.Since(at) >= haltWindow })
	f(w)
	if len(w.holders)+len(w.queue)+len(w.rolledBack) == 0 {
		delete(ws.byCloud, cloud)
	}
}

// turn gives the guard a slot, or a place in the queue from which it will be woken.
func (ws *waves) turn(cloud string, g *guard) (turn plan.Turn) {
	ws.on(cloud, func(w *wave) {
		switch {
		case len(w.rolledBack) >= haltAfter:
			turn = plan.Halted
		case w.holders[g] || len(w.holders) < ws.limit:
			w.holders[g], turn = true, plan.Granted
		default:
			if turn = plan.Queued; !slices.Contains(w.queue, g) {
				w.queue = append(w.queue, g)
			}
		}
	})
	return turn
}

// hold counts a trial whatever the limit, as an earlier process may have started it.
func (ws *waves) hold(cloud string, g *guard) {
	ws.on(cloud, func(w *wave) { w.holders[g] = true })
}

// leave takes the guard out of the queue, and passes on its slot if it has one.
func (ws *waves) leave(cloud string, g *guard) {
	ws.on(cloud, func(w *wave) {
		delete(w.holders, g)
		w.queue = slices.DeleteFunc(w.queue, func(other *guard) bool { return other == g })
		for len(w.queue) > 0 && len(w.holders) < ws.limit {
			next := w.queue[0]
			w.queue, w.holders[next] = w.queue[1:], true
			next.wake(lb.Routine)
		}
	})
}

func (ws *waves) rolledBack(cloud string, g *guard) {
	ws.on(cloud, func(w *wave) { w.rolledBack[g] = time.Now() })
}

// resume lifts every halt: a new config is the operator's answer to it.
func (ws *waves) resume() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byCloud {
		clear(w.rolledBack)
	}
}
