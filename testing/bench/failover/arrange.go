package main

import (
	"context"
	"log"
	"time"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// noticeHardening is how long the controller gets to see that the servers are hardened. Nothing in their spec tells it.
const noticeHardening = 20 * time.Second

// arrange brings the servers, the load balancers and the controller to where a scenario begins.
func (b *bench) arrange(ctx context.Context, s scenario) error {
	if s.name == takeover {
		return b.renewBalancers(ctx)
	}
	if why := b.whyRebuild(ctx, s); why != "" {
		log.Print("  making a new cluster, because ", why)
		if err := b.rebuild(ctx, s.servers()); err != nil {
			return err
		}
	}
	switch {
	case s.noController:
		return b.controller.stop()
	case s.hardened:
		return b.arrangeHardened(ctx)
	case b.controllerRemembers || !b.controller.running():
		return b.restartController(ctx)
	}
	return nil
}

// whyRebuild returns nothing if the scenario can use the cluster as it is.
func (b *bench) whyRebuild(ctx context.Context, s scenario) string {
	switch {
	case b.broken:
		return "the last trial ended in an error"
	case len(b.plane.machines) != s.servers():
		return "this scenario has another number of servers"
	case b.plane.anyHardened() && !s.hardened:
		return "the servers are hardened"
	case !b.monitorsAreUsual(ctx):
		return "the last trial left a monitor changed"
	}
	return ""
}

// rebuild makes new servers and new load balancers, and lets the controller take those over.
func (b *bench) rebuild(ctx context.Context, servers int) error {
	if err := b.controller.stop(); err != nil {
		return err
	}
	if err := b.deleteBalancers(); err != nil {
		log.Print("  leaving a load balancer behind: ", err)
	}
	b.controllerRemembers = true // it is about to make the takeover's changes
	return inTurn(
		func() error { return b.plane.renewMachines(ctx, servers) },
		func() error { return b.renewBalancers(ctx) },
		func() error { return b.controller.start(ctx) },
		func() error { return b.handOverAll(ctx) },
	)
}

// arrangeHardened hardens the servers that are not yet, and gives a new controller time to adapt the monitors.
func (b *bench) arrangeHardened(ctx context.Context) error {
	if err := b.controller.stop(); err != nil {
		return err
	}
	for _, m := range b.plane.machines {
		if m.hardened {
			continue
		}
		m.harden()
		m.Stop()
		if err := inTurn(m.launch, func() error { return m.WaitReady(ctx) }); err != nil {
			return err
		}
	}
	return inTurn(
		func() error { return b.controller.start(ctx) },
		func() error { return wait.Sleep(ctx, noticeHardening) },
		func() error { return b.awaitControllerRest(ctx) },
		func() error { return b.noteUsualMonitors(ctx) },
	)
}

// restartController makes the next fault a first one. Here faults come a minute apart, and a controller that remembers
// the last one is more careful: it waits longer to undo its remedy, and holds back after lost connections or slow changes.
func (b *bench) restartController(ctx context.Context) error {
	return inTurn(b.controller.stop, func() error { return b.controller.start(ctx) }, func() error { return b.awaitControllerRest(ctx) })
}

func (b *bench) awaitControllerRest(ctx context.Context) error {
	return b.eachCluster(func(c *kube.Cluster) error { return b.controller.awaitRest(ctx, c.Name) })
}
