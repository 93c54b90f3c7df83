package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	askEvery = 2 * time.Second
	// failingFor outlasts a stall of etcd, and its restart. A kubelet that moves after this long still renews its lease within 30 s.
	failingFor = 12 * time.Second
	// endpointRequests makes it rare that the load balancer sends all of them back to this server.
	endpointRequests = 6
)

// readiness follows the local server's answers to /readyz.
type readiness struct {
	// wasReady is set once the server has been ready since it began to listen. One that is starting has no clients to free.
	wasReady bool
	// failing is set if its last answer was a failure.
	failing bool
	// aloneSince is set while it fails, and the endpoint shows a server that does not. So the time
	// in which all servers fail together does not count against the one that recovers last.
	aloneSince time.Time
}

// watchReadiness asks the endpoint only while the local server fails.
func (a agent) watchReadiness(ctx context.Context) error {
	var r readiness
	for sent := (time.Time{}); sleep(ctx, time.Until(sent.Add(askEvery))); {
		sent = time.Now()
		var others []lb.Answer
		var asking sync.WaitGroup
		if r.failing {
			asking.Go(func() { others = a.sample(ctx, a.Endpoint, "/readyz", endpointRequests) })
		}
		own := a.sample(ctx, a.Server.String(), "/readyz", 1)
		asking.Wait()
		if len(own) == 0 { // ctx has ended
			return nil
		}
		r.record(sent, own[0], others)
		if r.aloneSince.IsZero() || time.Since(r.aloneSince) < failingFor {
			continue
		}
		// Counting afresh leaves the controller's own connection enough time to find this server failing.
		r.aloneSince = time.Now()
		if err := a.resetBecause(fmt.Sprintf("this API server has failed /readyz for %s, while another is ready", failingFor)); err != nil {
			return err
		}
	}
	return nil
}

// record takes the answers to requests that were sent at that time. others is empty for the first failure.
func (r *readiness) record(sent time.Time, own lb.Answer, others []lb.Answer) {
	anotherIsReady := func(a lb.Answer) bool { return a.Status == lb.StatusOK }
	switch {
	case own.Served():
		// A server that is shutting down still serves, and closes its connections itself. One that refuses us shows nothing.
		*r = readiness{wasReady: r.wasReady || own.Status == lb.StatusOK}
	case !own.HasStatus() && !own.TimedOut():
		*r = readiness{} // it has stopped listening
	case !r.wasReady:
	case !r.failing:
		r.failing, r.aloneSince = true, sent
	case !slices.ContainsFunc(others, anotherIsReady):
		r.aloneSince = time.Time{}
	case r.aloneSince.IsZero():
		r.aloneSince = sent
	}
}
