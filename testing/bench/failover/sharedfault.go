package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// sharedFaultLength counts from the last server's failure. It is longer than any contender's HTTPS monitor takes to eject that server.
const sharedFaultLength = 30 * time.Second

// stopKMSPlugin makes every server fail /readyz, while it goes on serving reads.
// A server trusts a passed KMS check for 20 s, so they begin to fail up to 20 s apart.
func (e *experiment) stopKMSPlugin(ctx context.Context) error {
	e.plane.kms.stop()
	for _, m := range e.plane.machines {
		e.begin(m, "")
	}
	err := inTurn(func() error { return e.awaitAllUnready(ctx) }, func() error { return wait.Sleep(ctx, sharedFaultLength) })
	if err := errors.Join(err, e.plane.kms.start()); err != nil {
		return err
	}
	return atOnce(e.outages, func(o *outage) error { return o.awaitRepair(ctx) })
}

func (e *experiment) awaitAllUnready(ctx context.Context) error {
	return atOnce(e.plane.machines, func(m *machine) error {
		err := await(ctx, m.name+" to fail /readyz", time.Second, func() bool { return m.anonymousReadyz(ctx) == http.StatusInternalServerError })
		if err == nil {
			log.Printf("  %s answers 500 after %.0f s", m.name, time.Since(e.start).Seconds())
		}
		return err
	})
}
