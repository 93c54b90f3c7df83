package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/tap"
)

// bench is everything that a run starts.
type bench struct {
	provider   lb.Model
	random     *rand.Rand
	contenders []contender
	dir        string
	lab        *lab.Lab
	network    network
	tap        *tap.Tap
	plane      *controlPlane
	// management has its own etcd, so that no fault blinds the controller.
	management *kube.Management
	controller *controller
	balancers  []*balancer
	// broken means that the last trial ended in an error, and may have left anything behind.
	broken bool
	// controllerRemembers means that the running controller has seen a server fail, or has made a change.
	controllerRemembers bool
}

func (b *bench) open(ctx context.Context, o options) (err error) {
	if b.lab, err = lab.Open(ctx); err != nil {
		return err
	}
	if err := b.openNetwork(ctx); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "lbhealth-failover-"); err != nil {
		return err
	}
	if b.tap, err = tap.Start(b.lab.Auth.URL, b.lab.API.Endpoint); err != nil {
		return err
	}
	log.Print("starting the API servers and the controller; the servers' logs are in ", b.dir)
	b.plane = &controlPlane{dir: b.dir, network: b.network}
	if err := b.plane.start(ctx); err != nil {
		return err
	}
	if b.management, err = kube.Start(ctx, kube.CAPO014); err != nil {
		return err
	}
	kubeconfig, err := b.management.AdminKubeconfig()
	if err != nil {
		return err
	}
	config := filepath.Join(b.dir, "config.yaml")
	if err := writeFile(config, configFor(b.contenders)); err != nil {
		return err
	}
	if b.controller, err = newController(o.program, kubeconfig, config, o.logPath); err != nil {
		return err
	}
	b.controller.host = b.network.clients()
	for _, address := range append(b.tap.Addresses(), b.management.Server.Address) {
		if err := b.network.expose(address); err != nil {
			return err
		}
	}
	return inTurn(func() error { return b.network.fetch(b.controller.metricsAddress) }, func() error { return b.controller.start(ctx) })
}

func (b *bench) openNetwork(ctx context.Context) error {
	if b.provider != lb.OVN {
		return nil
	}
	if b.lab.HasOldOVNProvider() {
		return errors.New("this lab's OVN provider cannot disable a member; `make bench-ovn` starts one on Debian 13")
	}
	r, err := b.lab.Route(ctx, 1)
	if err == nil {
		b.lab, b.network = r.Lab, &routed{Routed: r}
	}
	return err
}

// try plays one trial, whatever the one before it has left behind.
func (b *bench) try(ctx context.Context, s scenario) (t trial, err error) {
	defer func() { b.broken = err != nil }()
	if err := b.arrange(ctx, s); err != nil {
		return trial{}, fmt.Errorf("set up: %w", err)
	}
	e := b.newExperiment(s)
	if err := e.run(ctx); err != nil {
		return trial{}, err
	}
	if t, err = e.conclude(ctx); err != nil {
		return trial{}, err
	}
	b.controllerRemembers = len(e.outages) > 0 || t.anySetAside() || b.wroteSince(e.start)
	return t, nil
}

// close undoes as much of open as was done.
func (b *bench) close(keepLogs bool) error {
	var errs []error
	if b.controller != nil {
		errs = append(errs, b.controller.stop())
	}
	errs = append(errs, b.deleteBalancers())
	if b.management != nil {
		b.management.Stop()
	}
	if b.plane != nil {
		errs = append(errs, b.plane.stop())
	}
	if b.tap != nil {
		b.tap.Close()
	}
	b.network.close()
	if !keepLogs {
		errs = append(errs, os.RemoveAll(b.dir))
	}
	return errors.Join(errs...)
}

// wroteSince says whether the controller has written to Octavia after from.
func (b *bench) wroteSince(from time.Time) bool {
	return len(b.tap.Requests(func(r tap.Request) bool { return r.IsWrite() && r.At.After(from) })) > 0
}

// firstWrite returns when the controller first wrote a member after from.
func (b *bench) firstWrite(memberID string, from time.Time) (time.Time, bool) {
	writes := b.tap.Requests(func(r tap.Request) bool { return r.IsWrite() && filepath.Base(r.Path) == memberID && r.At.After(from) })
	if len(writes) == 0 {
		return time.Time{}, false
	}
	return writes[0].At, true
}
