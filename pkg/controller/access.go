package controller

import (
	"context"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
)

// access is a worker's way into its cloud. What a read of the Secret does to it:
//
//	good credentials          they are used, with the old token in reserve until they have worked
//	the API server is down    nothing changes
//	the Secret is unusable    the last token serves to withdraw our own changes, and nothing else
//	the identity is denied    all requests end
type access struct {
	// current is from the latest Secret. If it is nil, problem says why.
	current *octavia.Client
	problem error
	// proven is set once current has read the load balancer.
	proven bool
	// reserve has the last token, while there is no proven client.
	reserve *octavia.Client

	// reading is the read of the Secret that is under way, if one is.
	reading *secretRead
	// fresh is set from the end of a read until the next reconcile.
	fresh bool
}

// client returns the one that is most likely to work, or nil.
func (a *access) client() *octavia.Client {
	if a.reserve != nil {
		return a.reserve
	}
	return a.current
}

// update takes the result of a read of the Secret, and reports whether that changes anything.
func (a *access) update(client *octavia.Client, problem error) (changed bool) {
	if errors.Is(problem, capo.ErrUnavailable) && a.client() != nil {
		return false
	}
	changed = client != a.current || (a.problem == nil) != (problem == nil)
	if client != a.current {
		// A token that never read the load balancer, as when Octavia was down, is better than none.
		if a.proven || a.reserve == nil && a.current != nil && client == nil {
			a.reserve = a.current.TokenOnly()
		}
		a.current, a.proven = client, false
	}
	if problem != nil && !errors.Is(problem, credentials.ErrUnusable) && a.reserve != nil {
		a.reserve, changed = nil, true
	}
	a.problem = problem
	return changed
}

// try runs a reconcile with each client that there is. The reserve goes first, since
// new credentials may name a Keystone that takes long to fail.
func (a *access) try(reconcile func(client *octavia.Client, withdrawOnly bool) engine.Report) engine.Report {
	a.fresh = false
	var withdrawing engine.Report
	if a.reserve != nil {
		withdrawing = reconcile(a.reserve, true)
		if errors.Is(withdrawing.Err, context.Canceled) {
			return withdrawing
		}
		if errors.Is(withdrawing.Err, lb.ErrDenied) {
			a.reserve = nil
		}
	}
	if a.current == nil {
		return fleet.NoCredentials(a.problem)
	}
	o := reconcile(a.current, false)
	if o.Snapshot.ID != "" {
		a.proven, a.reserve = true, nil
	}
	return o
}

// secretWait is how long a reconcile that clients may depend on waits for the Secret.
// The read then goes on by itself, and a result that changes anything brings another reconcile.
const secretWait = 500 * time.Millisecond

// secretRead is one read of a cluster's credentials, in a goroutine of its own.
type secretRead struct {
	// hurry lets the read skip the line, and hurriedAt is when it was first called.
	hurry     context.CancelFunc
	hurriedAt time.Time
	// denied ends if the read finds the identity denied. It stops a reconcile that did not wait for the read.
	denied context.Context
	// The rest is set when done is closed.
	done    chan struct{}
	creds   credentials.Credentials
	client  *octavia.Client
	problem error
}

// readSecret has the credentials read afresh, so that a rotated Secret or a withdrawn
// permission takes effect. It reports whether a reconcile at this priority can go ahead.
func (w *worker) readSecret(priority lb.Priority) bool {
	a := &w.access
	if a.fresh {
		return true
	}
	if a.reading == nil {
		a.reading = w.startSecretRead()
	}
	if priority == lb.Backlog {
		return false
	}
	if a.reading.hurriedAt.IsZero() {
		a.reading.hurriedAt = time.Now()
		a.reading.hurry()
	}
	select {
	case <-a.reading.done:
		w.takeSecret()
		return true
	case <-time.After(secretWait - time.Since(a.reading.hurriedAt)):
		return a.client() != nil
	}
}

func (w *worker) startSecretRead() *secretRead {
	inLine, hurry := context.WithCancel(w.ctx)
	denied, deny := context.WithCancel(context.Background())
	read := &secretRead{hurry: hurry, denied: denied, done: make(chan struct{}), problem: capo.ErrUnavailable}
	w.running.Go(func() {
		defer w.inbox.wake()
		defer close(read.done)
		defer hurry()
		select {
		case w.secretReads <- struct{}{}:
			defer func() { <-w.secretReads }()
		case <-inLine.Done():
		}
		w.contained(w.log, func() { read.creds, read.client, read.problem = w.connect() })
		if read.problem != nil && !errors.Is(read.problem, capo.ErrUnavailable) && !errors.Is(read.problem, credentials.ErrUnusable) {
			deny()
		}
	})
	return read
}

// connect runs outside the worker's goroutine.
func (w *worker) connect() (credentials.Credentials, *octavia.Client, error) {
	ctx, cancel := context.WithTimeout(w.ctx, 2*time.Minute)
	defer cancel()
	creds, err := w.options.Source.Credentials(ctx, w.inbox.latestCluster())
	switch {
	case err != nil && ctx.Err() != nil:
		return creds, nil, capo.ErrUnavailable
	case err != nil:
		return creds, nil, err
	}
	client, err := w.options.Clouds.Client(creds)
	if err != nil {
		return creds, nil, credentials.Unusable(err)
	}
	return creds, client, nil
}

// takeSecret applies the result of a read that has ended, and reports whether that changes anything.
func (w *worker) takeSecret() bool {
	read := w.access.reading
	if read == nil {
		return false
	}
	select {
	case <-read.done:
	default:
		return false
	}
	// A read that no reconcile waits for is not fresh by the time of the next.
	w.access.reading, w.access.fresh = nil, w.due.reconcile != none
	changed := w.access.update(read.client, read.problem)
	if changed && read.client != nil {
		w.reporter.connected(read.client, read.creds)
	}
	w.subscribe(w.access.client())
	return changed
}
