package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/pkg/tuning"
	"github.com/lbhealth/lbhealth/testing/traffic"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// slowStartLength is from the opening of a server's port until it may serve.
	slowStartLength = 22 * time.Second
	// rolesInEtcd begins the keys of the Roles. Until a starting server has read them, it answers its clients with 403.
	rolesInEtcd = "/registry/roles/"
)

// hardenInTurn restarts each server with anonymous access off. Like an operator, it goes by
// the servers' own readiness, and does not ask whether a load balancer has taken the last one back.
func (e *experiment) hardenInTurn(ctx context.Context) error {
	for _, m := range e.victims {
		m.harden()
		if err := inTurn(func() error { return e.restartGracefully(ctx, m) }, func() error { return wait.Sleep(ctx, healthWait) }); err != nil {
			return err
		}
	}
	return nil
}

// startSlowly kills a hardened server, and starts it again once every monitor has ejected it.
func (e *experiment) startSlowly(ctx context.Context) error {
	victim := e.victims[0]
	o := e.begin(victim, tuning.Refused)
	victim.Stop()
	var slowestEjection time.Duration
	for _, lane := range e.lanes {
		slowestEjection = max(slowestEjection, lane.predicted.Detect[tuning.Refused])
	}
	return inTurn(
		func() error { return wait.Sleep(ctx, slowestEjection+allowance) },
		func() error { return e.launchSlowly(ctx, victim) },
		func() error { return o.awaitRepair(ctx) },
	)
}

// launchSlowly draws out a phase that every start has, as a slow etcd does: the server answers, but knows nobody's rights yet.
func (e *experiment) launchSlowly(ctx context.Context, m *machine) error {
	release := m.link.delay(rolesInEtcd)
	defer release()
	if err := inTurn(m.launch, func() error { return m.awaitListening(ctx) }); err != nil {
		return err
	}
	listening := time.Now()
	if err := wait.Sleep(ctx, slowStartLength-time.Second); err != nil {
		return err
	}
	client := traffic.Options{Address: m.Address, From: m.host, Path: objectPath, Token: e.plane.token}
	if probe, read := m.anonymousReadyz(ctx), traffic.Once(ctx, client); probe != http.StatusUnauthorized || !read.Failed() {
		return fmt.Errorf("%s should answer the probe with 401 and fail a client, but they got %d and %d", m.name, probe, read.Status)
	}
	if err := wait.Sleep(ctx, time.Until(listening.Add(slowStartLength))); err != nil {
		return err
	}
	release()
	if err := await(ctx, m.name+" to serve", pollInterval, func() bool { return !traffic.Once(ctx, client).Failed() }); err != nil {
		return err
	}
	log.Printf("  %s listened for %.1f s before it served", m.name, time.Since(listening).Seconds())
	return nil
}
