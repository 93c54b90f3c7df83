package octavia

import (
	"slices"
	"time"
)

// window holds the requests of the last second. A request can be held up after its turn, by a new connection or a busy
// CPU, and then reaches the cloud together with later ones. So it counts from its turn, and again from when it is sent.
type window struct {
	most     int
	requests []*time.Time
}

// add counts a request. at is the time of its turn, and is overwritten when the request is sent.
func (w *window) add(at *time.Time) { w.requests = append(w.requests, at) }

// fullFor returns how long the next request has to wait, or zero.
func (w *window) fullFor(now time.Time) time.Duration {
	w.requests = slices.DeleteFunc(w.requests, func(at *time.Time) bool { return now.Sub(*at) >= time.Second })
	if len(w.requests) < w.most {
		return 0
	}
	oldest := slices.MinFunc(w.requests, func(a, b *time.Time) int { return a.Compare(*b) })
	return oldest.Add(time.Second).Sub(now)
}
