// Package agent runs on a control-plane node. It resets the connections that other hosts hold to an API server which
// cannot serve, so that clients reconnect to one that can. No load balancer can move a connection that is open.
//
// It acts on two signs: etcd has logged its removal from the cluster (etcdlog.go), or the server keeps failing /readyz
// while another is well (readiness.go). It changes nothing on the node, so there is nothing to undo when it stops.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
)

const (
	// etcd logs its removal up to a second late. This leaves most of another second to spare.
	readLogEvery = 250 * time.Millisecond
	// A load balancer may still send clients back to a server whose etcd is gone.
	resetAgainEvery = time.Second
)

// Options say where the agent's inputs are.
type Options struct {
	// Server is this node's API server.
	Server netip.AddrPort
	// Endpoint is the cluster's HOST:PORT. Without it, the agent acts only on etcd's removal.
	Endpoint string
	// PodLogs is the kubelet's directory of logs.
	PodLogs string
	Log     *slog.Logger
}

type agent struct {
	Options
	// sample and reset are probe.Sample and resetConnections, but for tests.
	sample func(ctx context.Context, address, path string, n int) []lb.Answer
	reset  func(port uint16) (int, error)
}

// Run works until ctx ends, and then returns nil. It fails at once on a node where it could not help.
func Run(ctx context.Context, o Options) error {
	if err := checkNode(o); err != nil {
		return err
	}
	return agent{Options: o, sample: probe.Sample, reset: resetConnections}.run(ctx)
}

func checkNode(o Options) error {
	if err := checkReset(); err != nil {
		return err
	}
	switch open, err := isListening(o.Server.Port()); {
	case err != nil:
		return err
	case !open:
		return fmt.Errorf("nothing listens on port %d; is this a control-plane node, and the pod on the host's network? If the API server has another port, give --port", o.Server.Port())
	}
	logFile, err := newestEtcdLog(o.PodLogs)
	if err != nil {
		return err
	}
	if logFile == "" && o.Endpoint == "" {
		return fmt.Errorf("there is nothing to go by: %s has no log of etcd, and the cluster's endpoint is unknown; give --endpoint", o.PodLogs)
	}
	o.Log.Info("watching the API server", "server", o.Server, "etcdLog", logFile, "endpoint", o.Endpoint)
	return nil
}

func (a agent) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	var errs [2]error
	running.Go(func() { errs[0] = a.watchEtcd(ctx); stop() })
	if a.Endpoint != "" {
		running.Go(func() { errs[1] = a.watchReadiness(ctx); stop() })
	}
	running.Wait()
	return errors.Join(errs[:]...)
}

func (a agent) watchEtcd(ctx context.Context) error {
	log := etcdLog{podLogs: a.PodLogs}
	for pause := time.Duration(0); sleep(ctx, pause); {
		removed, err := log.saysRemoved()
		if err != nil {
			return err
		}
		if pause = readLogEvery; removed {
			pause = resetAgainEvery
			if err := a.resetBecause("this node's etcd member has been removed"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a agent) resetBecause(why string) error {
	n, err := a.reset(a.Server.Port())
	if n > 0 {
		a.Log.Warn("reset the connections of other hosts, so that they move to another API server", "connections", n, "why", why)
	}
	return err
}

// sleep reports whether the whole time went by before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
