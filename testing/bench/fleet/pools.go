package main

import (
	"context"
	"log"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const (
	// emptyLimit ends a scenario once a pool has been empty for this long, which is far over every target.
	emptyLimit = 3 * time.Minute
	// watchLimit ends a scenario whose pools serve, but are not all on TCP.
	watchLimit = 6 * time.Minute
)

// poolHistory follows one pool's data plane from the moment its members begin to fail their checks.
type poolHistory struct {
	failed, firstEmpty time.Time
	// empty runs from when the pool emptied until it served again. It stays zero if lbhealth acted before the last ejection.
	empty span
	// untilTCP runs from the failure until the pool served under a TCP monitor.
	untilTCP span
}

// watchPools samples the pools until all are on a working TCP monitor, or a limit is reached.
func (b *bench) watchPools(ctx context.Context, clusters []*cluster) ([]poolHistory, error) {
	started := time.Now()
	histories := make([]poolHistory, len(clusters))
	for i := range histories {
		histories[i].failed = started
	}
	err := b.controller.await(ctx, "the watch of the pools to end", sampleEvery, 2*watchLimit, func() (bool, error) {
		allOnTCP, tooLong := true, time.Since(started) > watchLimit
		for i, c := range clusters {
			h := &histories[i]
			h.observe(time.Now(), c.balancer.State().Pool())
			allOnTCP = allOnTCP && !h.untilTCP.Unfinished
			tooLong = tooLong || h.empty.Unfinished && h.empty.Seconds > emptyLimit.Seconds()
		}
		return allOnTCP || tooLong, nil
	})
	for i, c := range clusters {
		if histories[i].untilTCP.Unfinished && len(clusters) <= emptiedInZoneLoss {
			log.Printf("%s is not on TCP. Its monitor is %s, and the log says:\n%s", c.balancer.Name, c.balancer.State().Pool().Monitor, b.controller.linesAbout(c))
		}
	}
	return histories, err
}

// observe takes one sample. A pool that empties a second time is timed from the first, so a short respite hides nothing.
func (h *poolHistory) observe(now time.Time, p *simcloud.Pool) {
	empty, onTCP := !serves(p), servesOnTCP(p)
	if empty && h.firstEmpty.IsZero() {
		h.firstEmpty = now
	}
	if empty || h.empty.Unfinished {
		h.empty = span{Seconds: now.Sub(h.firstEmpty).Seconds(), Unfinished: empty}
	}
	if !onTCP || h.untilTCP.Unfinished {
		h.untilTCP = span{Seconds: now.Sub(h.failed).Seconds(), Unfinished: !onTCP}
	}
}

// serves is the data plane's word, which Octavia's statuses trail.
func serves(p *simcloud.Pool) bool { return len(p.InRotation()) > 0 }

func servesOnTCP(p *simcloud.Pool) bool {
	return serves(p) && p.Applied != nil && p.Applied.Type == lb.TCP
}
