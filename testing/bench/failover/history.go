package main

import (
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/lab"
)

// pool is HAProxy's state of each member, by id.
type pool map[string]lab.HAProxyServer

// up says whether the monitor lets a member serve. "DOWN 1/2", on its way back, is still down.
func (p pool) up(id string) bool {
	server, present := p[id]
	return present && !strings.HasPrefix(server.Status, "DOWN") && !strings.HasPrefix(server.Status, "MAINT")
}

func (p pool) down(id string) bool {
	_, present := p[id]
	return present && !p.up(id)
}

func (p pool) backup(id string) bool { return p[id].Backup }

// inRotation says whether a member gets new connections. A backup does only while no active member is up.
func (p pool) inRotation(id string) bool {
	if p.backup(id) {
		for other := range p {
			if p.up(other) && !p.backup(other) {
				return false
			}
		}
	}
	return p.up(id)
}

func (p pool) empty() bool {
	for id := range p {
		if p.up(id) {
			return false
		}
	}
	return true
}

// view is a pool from a time on.
type view struct {
	since time.Time
	pool  pool
}

// history has a view for each change.
type history []view

// condition is something that holds of a pool, or does not.
type condition func(pool) bool

// member makes a condition of one of pool's questions, as in member(id, pool.down).
func member(id string, is func(pool, string) bool) condition {
	return func(p pool) bool { return is(p, id) }
}

func (c condition) not() condition { return func(p pool) bool { return !c(p) } }

// onsets returns each time that c began to hold.
func (h history) onsets(c condition) (times []time.Time) {
	held := false
	for _, v := range h {
		holds := c(v.pool)
		if holds && !held {
			times = append(times, v.since)
		}
		held = holds
	}
	return times
}

// firstOnset returns when c first began to hold after from.
func (h history) firstOnset(c condition, from time.Time) (time.Time, bool) {
	for _, at := range h.onsets(c) {
		if at.After(from) {
			return at, true
		}
	}
	return time.Time{}, false
}

// total returns for how long c held between from and to.
func (h history) total(c condition, from, to time.Time) (sum time.Duration) {
	for i, v := range h {
		start, end := max(v.since.Sub(from), 0), to.Sub(from)
		if i+1 < len(h) {
			end = min(end, h[i+1].since.Sub(from))
		}
		if end > start && c(v.pool) {
			sum += end - start
		}
	}
	return sum
}
