package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/internal/wait"
)

const (
	// longestPeriod is a multiple of the contenders' delays.
	longestPeriod = 10 * time.Second
	outageLength  = 60 * time.Second
	stallLength   = 8 * time.Second
	// terminationGrace is how long the kubelet waits before SIGKILL. Open watches keep a server for longer.
	terminationGrace = 30 * time.Second
	// Slow servers run for slowRun, then are stopped for slowStop, over and over.
	slowLength, slowRun, slowStop = 30 * time.Second, 500 * time.Millisecond, 1500 * time.Millisecond
)

type scenario struct {
	name, title string
	play        func(*experiment, context.Context) error
	// repeats is the default number of trials.
	repeats int
	// victims is how many machines it harms one by one. Each has long-lived clients connected to it.
	victims int
	// timed says that the victim's time in rotation is compared with the controller's measurement.
	timed bool
}

const takeover = "takeover"

// The two that can empty a pool come last, as a controller that fails open would change the monitor under the rest.
var amphoraScenarios = []scenario{
	{name: takeover, title: "lbhealth takes over", play: (*experiment).takeOver, repeats: 1},
	{name: "replace", title: "All three machines replaced", play: (*experiment).replaceAll, repeats: 1, victims: 3},
	{name: "restart", title: "Graceful restart", play: (*experiment).restart, repeats: 3, victims: 1},
	{name: "etcd-lost", title: "One server loses etcd for 60 s", play: (*experiment).loseEtcd, repeats: 3, victims: 1, timed: true},
	{name: "frozen", title: "One server frozen for 60 s", play: (*experiment).freeze, repeats: 3, victims: 1, timed: true},
	{name: "vanish", title: "A host vanishes and returns", play: (*experiment).vanish, repeats: 2, victims: 1, timed: true},
	{name: "etcd-stall", title: "etcd stalls for 8 s", play: (*experiment).stallEtcd, repeats: 20},
	{name: "slow", title: "All servers slow but serving", play: (*experiment).slowAll, repeats: 2},
}

// A closed port and a vanished VM cost few requests, so chance matters most there, and they have more trials.
// The restore comes last, so that it meets whatever the faults have left behind.
var ovnScenarios = []scenario{
	{name: takeover, title: "lbhealth takes over", play: (*experiment).takeOver, repeats: 1},
	{name: "replace", title: "All three machines replaced", play: (*experiment).replaceAll, repeats: 1, victims: 3},
	{name: "closed", title: "A port closes for 60 s", play: (*experiment).closePort, repeats: 4, victims: 1},
	{name: "vanish", title: "A VM vanishes for 60 s", play: (*experiment).loseVM, repeats: 3, victims: 1},
	{name: "etcd-lost", title: "One server loses etcd for 60 s", play: (*experiment).loseEtcd, repeats: 2, victims: 1},
	{name: "frozen", title: "One server frozen for 60 s", play: (*experiment).freeze, repeats: 2, victims: 1},
	{name: "hypervisor", title: "A hypervisor is dead for 60 s", play: (*experiment).loseHypervisor, repeats: 2, victims: 1},
	{name: "etcd-stall", title: "etcd stalls for 8 s", play: (*experiment).stallEtcd, repeats: 5},
	{name: "slow", title: "All servers slow but serving", play: (*experiment).slowAll, repeats: 2},
	{name: "restore", title: "lbhealth is stopped, restores, and starts again", play: (*experiment).restore, repeats: 6},
}

// takeOver goes in order, so that the candidates cannot keep the default waiting for a trial.
func (e *experiment) takeOver(ctx context.Context) error {
	return e.each(func(l *balancer) error {
		if !l.managed && !l.observed {
			return nil
		}
		if l.name != ours {
			if err := wait.Sleep(ctx, 3*time.Second); err != nil {
				return err
			}
		}
		return e.handOver(ctx, l)
	})
}

// restore ends with another takeover, so that the bench is as it was.
func (e *experiment) restore(ctx context.Context) error {
	restoreOne := func(l *balancer) error {
		if !l.managed {
			return nil
		}
		if err := e.controller.restore(ctx, l.clusterName); err != nil {
			return err
		}
		settings, err := l.settings(ctx)
		if err == nil && settings != lb.CAPODefault() {
			return fmt.Errorf("restore left the monitor at %s", settings)
		}
		return err
	}
	return inTurn(e.controller.stop, func() error { return e.each(restoreOne) }, func() error { return e.restartController(ctx) })
}

func (e *experiment) closePort(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.Refused)
	victim.Stop()
	return o.endWith(ctx, victim.launch)
}

func (e *experiment) loseVM(ctx context.Context) error {
	return e.cutOff(ctx, tuning.Dropped, e.network.vanish)
}

// loseHypervisor lets OVN's probes through, so that it goes on believing in the member.
func (e *experiment) loseHypervisor(ctx context.Context) error {
	return e.cutOff(ctx, tuning.HypervisorDead, func(m *machine) (func() error, error) { return m.host.Isolate(e.network.clients().IP) })
}

func (e *experiment) cutOff(ctx context.Context, fault tuning.Fault, drop func(*machine) (func() error, error)) error {
	victim := e.victims[0]
	if err := victim.cutOff(drop); err != nil {
		return err
	}
	return e.begin(victim, fault).endWith(ctx, victim.reappear)
}

func (e *experiment) restart(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.Unready)
	if err := victim.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-victim.Exited():
	case <-time.After(terminationGrace):
		victim.Stop()
	case <-ctx.Done():
		return ctx.Err()
	}
	return inTurn(victim.launch, func() error { return o.awaitRepair(ctx) })
}

func (e *experiment) loseEtcd(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.EtcdLost)
	victim.link.cut()
	return o.endWith(ctx, victim.link.connect)
}

func (e *experiment) freeze(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.Frozen)
	if err := suspend(ctx, victim.Signal, outageLength); err != nil {
		return err
	}
	return o.awaitRepair(ctx)
}

func (e *experiment) vanish(ctx context.Context) error {
	victim := e.victims[0]
	if err := victim.cutOff(e.network.vanish); err != nil {
		return err
	}
	o := e.begin(victim, tuning.Dropped)
	return inTurn(
		func() error {
			return e.each(func(l *balancer) error {
				return await(ctx, "the ejection", pollInterval, func() bool { return e.lanes[l].witness.(*recorder).ejected(victim) })
			})
		},
		// The last ejection ends one of CAPO's checks, so a repair now would always be its worst case.
		func() error { return e.randomPause(ctx) },
		victim.reappear,
		func() error { return o.awaitRepair(ctx) },
	)
}

func (e *experiment) stallEtcd(ctx context.Context) error {
	return suspend(ctx, e.plane.etcd.Signal, stallLength)
}

func (e *experiment) slowAll(ctx context.Context) error {
	for range slowLength / (slowRun + slowStop) {
		if err := errors.Join(suspend(ctx, e.plane.signalAll, slowStop), wait.Sleep(ctx, slowRun)); err != nil {
			return err
		}
	}
	return nil
}

func suspend(ctx context.Context, signal func(os.Signal) error, d time.Duration) error {
	if err := signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(wait.Sleep(ctx, d), signal(syscall.SIGCONT))
}
