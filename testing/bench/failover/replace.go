package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// The waits between Cluster API's steps. They are assumed, and every load balancer gets the same.
// Each change to a pool restarts HAProxy's count of passed checks. With a shorter boot, CAPO's monitor
// would never get the 50 s that it needs to admit a new member, which is no fault of a real roll-out.
const (
	bootWait    = 30 * time.Second // from the member's creation to the API server's start
	healthWait  = 15 * time.Second // from a ready API server to the old Machine's deletion timestamp
	drainWait   = 5 * time.Second  // from there to the removal of its etcd member
	removalWait = 5 * time.Second  // from there to CAPO's request to remove the pool's member
)

func (e *experiment) replaceAll(ctx context.Context) error {
	for i, m := range e.victims {
		err := inTurn(
			func() error { return e.eachCluster(func(c *kube.Cluster) error { return c.SetReplicas(ctx, 4, i+1) }) },
			func() error { return e.join(ctx) },
			func() error { return wait.Sleep(ctx, healthWait) },
			func() error { return e.depart(ctx, m) },
		)
		if err != nil {
			return err
		}
	}
	return e.eachCluster(func(c *kube.Cluster) error { return c.SetReplicas(ctx, 3, 3) })
}

func (e *experiment) join(ctx context.Context) error {
	m, err := e.plane.addMachine(ctx)
	if err != nil {
		return err
	}
	o := e.begin(m, "")
	return inTurn(
		func() error {
			return e.eachCluster(func(c *kube.Cluster) error { return c.AddMachine(ctx, m.name, false) })
		},
		func() error {
			return e.each(func(l *balancer) (err error) {
				l.members[m], err = l.AddMember(ctx, m.name, e.network.memberAddress(m, l.index))
				return err
			})
		},
		func() error { return wait.Sleep(ctx, bootWait) },
		m.boot,
		func() error { return o.awaitRepair(ctx) },
		func() error {
			return e.eachCluster(func(c *kube.Cluster) error { return c.SetMachineHealthy(ctx, m.name, true) })
		},
	)
}

// depart waits for no drain: like Cluster API, it goes on whatever lbhealth does.
func (e *experiment) depart(ctx context.Context, m *machine) error {
	start := time.Now()
	cut := start.Add(drainWait)
	err := e.each(func(l *balancer) error {
		if l.cluster == nil {
			return nil
		}
		if err := l.cluster.DeleteMachine(ctx, m.name); err != nil || !l.managed {
			return err
		}
		return e.timeDrain(ctx, l, m, start, cut)
	})
	if err := errors.Join(err, wait.Sleep(ctx, time.Until(cut))); err != nil {
		return err
	}
	o := e.begin(m, tuning.EtcdLost)
	m.link.cut()
	if err := wait.Sleep(ctx, removalWait); err != nil {
		return err
	}
	o.removed = time.Now()
	if err := e.each(func(l *balancer) error { return l.RemoveMember(ctx, l.members[m]) }); err != nil {
		return err
	}
	if err := m.destroy(e.network); err != nil {
		return err
	}
	e.plane.machines = slices.DeleteFunc(e.plane.machines, func(other *machine) bool { return other == m })
	return e.eachCluster(func(c *kube.Cluster) error { return c.ReleaseMachine(ctx, m.name) })
}

// timeDrain notes how long after start the machine's drain was requested and served, if that was before deadline.
func (e *experiment) timeDrain(ctx context.Context, l *balancer, m *machine, start, deadline time.Time) error {
	lane, id := e.lanes[l], l.members[m]
	drained := func() bool { return lane.witness.drained(ctx, m) }
	if err := await(ctx, "the drain", pollInterval, func() bool { return drained() || time.Now().After(deadline) }); err != nil {
		return err
	}
	var d drain
	if at, written := e.firstWrite(id, start); written {
		d.Request = new(seconds(at.Sub(start)))
	}
	if drained() {
		d.Served = new(seconds(time.Since(start)))
	}
	lane.outcome.Drains = append(lane.outcome.Drains, d)
	return nil
}
