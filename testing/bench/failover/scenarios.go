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
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// longestPeriod is a multiple of the contenders' delays.
	longestPeriod = 10 * time.Second
	outageLength  = 60 * time.Second
	stallLength   = 8 * time.Second
	// loneOutageLength is how long the port of a cluster's only server is closed.
	loneOutageLength = 12 * time.Second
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
	// victims is how many machines it harms one by one.
	victims int
	// longLived connects long-lived clients to each victim.
	longLived bool
	// timed says that the victim's time in rotation is compared with the controller's measurement.
	timed bool
	// It begins with three servers that allow anonymous access, and a running controller, unless one of these is set.
	lone, hardened, noController bool
}

func (s scenario) servers() int {
	if s.lone {
		return 1
	}
	return usualServers
}

const takeover = "takeover"

// The scenarios that both providers have at their end.
var (
	hardenedStart = scenario{name: "hardened-start", title: "A hardened server listens for 22 s before it serves", play: (*experiment).startSlowly, repeats: 1, victims: 1, hardened: true}
	loneServer    = scenario{name: "lone", title: "A lone server's port closes for 12 s", play: (*experiment).crashLoneServer, repeats: 2, victims: 1, lone: true}
)

// The order saves time. Hardening leaves the servers as the next scenario needs them, so only the last needs a new cluster.
var amphoraScenarios = []scenario{
	{name: takeover, title: "lbhealth takes over", play: (*experiment).takeOver, repeats: 1},
	{name: "replace", title: "All three machines replaced", play: (*experiment).replaceAll, repeats: 1, victims: 3, longLived: true},
	{name: "restart", title: "Graceful restart", play: (*experiment).restart, repeats: 3, victims: 1, longLived: true},
	{name: "etcd-lost", title: "One server loses etcd for 60 s", play: (*experiment).loseEtcd, repeats: 3, victims: 1, longLived: true, timed: true},
	{name: "frozen", title: "One server frozen for 60 s", play: (*experiment).freeze, repeats: 3, victims: 1, longLived: true, timed: true},
	{name: "vanish", title: "A host vanishes and returns", play: (*experiment).vanish, repeats: 2, victims: 1, longLived: true, timed: true},
	{name: "etcd-stall", title: "etcd stalls for 8 s", play: (*experiment).stallEtcd, repeats: 15},
	{name: "slow", title: "All servers slow but serving", play: (*experiment).slowAll, repeats: 2},
	{name: "shared-fault", title: "Every server fails /readyz and goes on serving", play: (*experiment).stopKMSPlugin, repeats: 1},
	{name: "hardening", title: "Anonymous access goes off, with no controller", play: (*experiment).hardenInTurn, repeats: 1, victims: 3, noController: true},
	hardenedStart,
	loneServer,
}

// A closed port and a vanished VM cost few requests, so chance matters most there, and they have more trials.
// The restore follows the faults, so that it meets whatever they have left behind. The last two change the cluster.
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
	hardenedStart,
	loneServer,
}

func (e *experiment) takeOver(ctx context.Context) error { return e.handOverAll(ctx) }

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

// crashLoneServer keeps the port closed for less time than CAPO's monitor takes to eject a member.
func (e *experiment) crashLoneServer(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.Refused)
	victim.Stop()
	return inTurn(func() error { return wait.Sleep(ctx, loneOutageLength) }, victim.launch, func() error { return o.awaitRepair(ctx) })
}

func (e *experiment) restart(ctx context.Context) error {
	return e.restartGracefully(ctx, e.victims[0])
}

func (e *experiment) restartGracefully(ctx context.Context, m *machine) error {
	o := e.begin(m, tuning.Unready)
	return inTurn(func() error { return m.terminate(ctx) }, m.launch, func() error { return o.awaitRepair(ctx) })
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
