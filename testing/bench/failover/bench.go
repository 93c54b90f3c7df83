package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// bench is everything that a run starts.
type bench struct {
	random *rand.Rand
	dir    string
	lab    *lab.Lab
	tap    *tap
	plane  *controlPlane
	// management has its own etcd, so that no fault blinds the controller.
	management     *kube.Management
	controller     *binary.Process
	metricsAddress string
	balancers      []*balancer
}

func (b *bench) open(ctx context.Context, program string, contenders []contender) (err error) {
	if b.lab, err = lab.Open(ctx); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "lbhealth-failover-"); err != nil {
		return err
	}
	if b.tap, err = newTap(b.lab); err != nil {
		return err
	}
	log.Print("starting the API servers and the controller; logs are in ", b.dir)
	b.plane = &controlPlane{dir: b.dir}
	if err := b.plane.start(ctx); err != nil {
		return err
	}
	if b.management, err = kube.Start(ctx, kube.CAPO014); err != nil {
		return err
	}
	return b.startController(ctx, program, contenders)
}

// startController leaves every setting at its default. The config file holds only the candidates' profiles.
func (b *bench) startController(ctx context.Context, program string, contenders []contender) error {
	kubeconfig, err := b.management.AdminKubeconfig()
	if err != nil {
		return err
	}
	if b.metricsAddress, err = kube.FreeAddress("127.0.0.1"); err != nil {
		return err
	}
	config := filepath.Join(b.dir, "config.yaml")
	if err := writeFile(config, configFor(contenders)); err != nil {
		return err
	}
	b.controller, err = binary.Command{Path: program, Args: []string{
		"run", "--kubeconfig", kubeconfig, "--config", config,
		"--metrics-bind-address", b.metricsAddress, "--health-probe-bind-address", "0",
	}}.Start(ctx)
	return err
}

// close undoes as much of open as was done.
func (b *bench) close(keepLogs bool) error {
	var errs []error
	if b.controller != nil {
		errs = append(errs, writeFile(filepath.Join(b.dir, "lbhealth.log"), []byte(b.controller.Kill().Stderr)))
	}
	errs = append(errs, b.deleteBalancers())
	if b.management != nil {
		b.management.Stop()
	}
	if b.plane != nil {
		b.plane.stop()
	}
	if b.tap != nil {
		b.tap.close()
	}
	if !keepLogs {
		errs = append(errs, os.RemoveAll(b.dir))
	}
	return errors.Join(errs...)
}
