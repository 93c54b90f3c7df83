package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/kube"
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

const (
	// longestPeriod is a multiple of the three contenders' delays.
	longestPeriod = 10 * time.Second
	outageLength  = 60 * time.Second
	stallLength   = 8 * time.Second
	// Slow servers run for slowRun, then are stopped for slowStop, over and over.
	slowLength, slowRun, slowStop = 30 * time.Second, 500 * time.Millisecond, 1500 * time.Millisecond
)

type scenario struct {
	name, title string
	play        func(*experiment, context.Context) error
}

// The two that can empty a pool come last, as a controller that fails open would change the monitor under the rest.
var scenarios = []scenario{
	{"takeover", "lbhealth takes over", (*experiment).takeOver},
	{"replace", "All three machines replaced", (*experiment).replaceAll},
	{"restart", "Graceful restart", (*experiment).restart},
	{"etcd-lost", "One server loses etcd for 60 s", (*experiment).loseEtcd},
	{"frozen", "One server frozen for 60 s", (*experiment).freeze},
	{"vanish", "A host vanishes and returns", (*experiment).vanish},
	{"etcd-stall", "etcd stalls for 8 s", (*experiment).stallEtcd},
	{"slow", "All servers slow but serving", (*experiment).slowAll},
}

func scenarioNames() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func titleOf(name string) string { return scenarios[slices.Index(scenarioNames(), name)].title }

func chooseScenarios(list string) ([]scenario, error) {
	if list == "" {
		return scenarios, nil
	}
	names := append(strings.Split(list, ","), "takeover")
	for _, name := range names {
		if !slices.Contains(scenarioNames(), name) {
			return nil, fmt.Errorf("-scenario: %q is not one of %s", name, strings.Join(scenarioNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !slices.Contains(names, s.name) }), nil
}

// takeOver goes in order, so that the candidates cannot keep the default waiting for a trial.
func (e *experiment) takeOver(ctx context.Context) error {
	return e.each(func(l *balancer) error {
		if !l.managed {
			return nil
		}
		if l.name != ours {
			if err := sleep(ctx, 3*time.Second); err != nil {
				return err
			}
		}
		return e.handOver(ctx, l)
	})
}

func (e *experiment) replaceAll(ctx context.Context) error {
	// The long-lived clients are on the victim, so it goes first.
	old := slices.DeleteFunc(slices.Clone(e.plane.machines), func(m *machine) bool { return m == e.victim })
	for i, m := range append([]*machine{e.victim}, old...) {
		err := inTurn(
			func() error { return e.eachCluster(func(c *kube.Cluster) error { return c.SetReplicas(ctx, 4, i+1) }) },
			func() error { return e.join(ctx) },
			func() error { return sleep(ctx, healthWait) },
			func() error { return e.depart(ctx, m) },
		)
		if err != nil {
			return err
		}
	}
	return e.eachCluster(func(c *kube.Cluster) error { return c.SetReplicas(ctx, 3, 3) })
}

func (e *experiment) join(ctx context.Context) error {
	m, err := e.plane.newMachine()
	if err != nil {
		return err
	}
	e.plane.machines = append(e.plane.machines, m)
	o := e.begin(m, "")
	return inTurn(
		func() error {
			return e.eachCluster(func(c *kube.Cluster) error { return c.AddMachine(ctx, m.name, false) })
		},
		func() error {
			return e.each(func(l *balancer) (err error) {
				l.members[m], err = l.AddMember(ctx, m.name, m.Address)
				return err
			})
		},
		func() error { return sleep(ctx, bootWait) },
		m.Launch,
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
		if err := l.cluster.DeleteMachine(ctx, m.name); err != nil {
			return err
		}
		for !l.isBackup(m) && time.Now().Before(cut) {
			if err := sleep(ctx, pollInterval); err != nil {
				return err
			}
		}
		var d drain
		if at := e.tap.firstWrite(l.members[m]); !at.IsZero() {
			d.Request = new(seconds(at.Sub(start)))
		}
		if l.isBackup(m) {
			d.Configured = new(seconds(time.Since(start)))
		}
		e.outcomes[l.name].Drains = append(e.outcomes[l.name].Drains, d)
		return nil
	})
	if err := errors.Join(err, sleep(ctx, time.Until(cut))); err != nil {
		return err
	}
	o := e.begin(m, tuning.EtcdLost)
	m.link.cut()
	if err := sleep(ctx, removalWait); err != nil {
		return err
	}
	o.removed = time.Now()
	if err := e.each(func(l *balancer) error { return l.RemoveMember(ctx, l.members[m]) }); err != nil {
		return err
	}
	m.Stop()
	e.plane.machines = slices.DeleteFunc(e.plane.machines, func(other *machine) bool { return other == m })
	return e.eachCluster(func(c *kube.Cluster) error { return c.ReleaseMachine(ctx, m.name) })
}

func (e *experiment) restart(ctx context.Context) error {
	o := e.begin(e.victim, tuning.Unready)
	if err := e.victim.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-e.victim.Exited():
	case <-ctx.Done():
		return ctx.Err()
	}
	return inTurn(e.victim.Launch, func() error { return o.awaitRepair(ctx) })
}

func (e *experiment) loseEtcd(ctx context.Context) error {
	o := e.begin(e.victim, tuning.EtcdLost)
	e.victim.link.cut()
	return inTurn(
		func() error { return sleep(ctx, outageLength) },
		e.victim.link.connect,
		func() error { return o.awaitRepair(ctx) },
	)
}

func (e *experiment) freeze(ctx context.Context) error {
	o := e.begin(e.victim, tuning.Frozen)
	if err := suspend(ctx, e.victim.Signal, outageLength); err != nil {
		return err
	}
	return o.awaitRepair(ctx)
}

func (e *experiment) vanish(ctx context.Context) error {
	undo, err := dropPackets(e.victim.Address)
	if err != nil {
		return err
	}
	o := e.begin(e.victim, tuning.Dropped)
	err = inTurn(
		func() error {
			return e.each(func(l *balancer) error {
				return await(ctx, "the ejection", pollInterval, func() bool { return ejected(e.watchers[l].latest()[l.members[e.victim]]) })
			})
		},
		// The last ejection ends one of CAPO's checks, so a repair now would always be its worst case.
		func() error { return e.randomPause(ctx) },
	)
	if err := errors.Join(err, undo()); err != nil {
		return err
	}
	return o.awaitRepair(ctx)
}

func (e *experiment) stallEtcd(ctx context.Context) error {
	return suspend(ctx, e.plane.etcd.Signal, stallLength)
}

func (e *experiment) slowAll(ctx context.Context) error {
	for range slowLength / (slowRun + slowStop) {
		if err := errors.Join(suspend(ctx, e.plane.signalAll, slowStop), sleep(ctx, slowRun)); err != nil {
			return err
		}
	}
	return nil
}

func suspend(ctx context.Context, signal func(os.Signal) error, d time.Duration) error {
	if err := signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(sleep(ctx, d), signal(syscall.SIGCONT))
}
