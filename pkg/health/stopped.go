package health

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A controller that stops leaves each of its objects saying that nobody knows. These last writes race
// with the end of the pod's grace period, so only the client's own rate limit holds them back.

const (
	// lastWriters is how many of those writes are under way at once.
	lastWriters = 16
	// If one takes lastWriteTimeout, the API server does not answer, and the rest are not tried.
	lastWriteTimeout = 10 * time.Second
)

// Stopped reports whether the status is the one that a stopping controller leaves.
func (s Status) Stopped() bool { return s.Reason == lb.Unguarded }

// stopped returns the status without all that can change while nobody looks.
// The needs stay, so that the next process does not call one unknown for the seconds until its first request.
func (s Status) stopped(now time.Time) Status {
	return Status{
		API: API{State: gate.APIUnknown}, State: lb.Unknown, Reason: lb.Unguarded,
		Message:      "the controller has stopped, and no other has read the load balancer since",
		LoadBalancer: s.LoadBalancer, Settings: s.Settings, Needs: s.Needs, Lease: s.Lease,
	}.following(s, now)
}

// Stop has the object say that its controller has stopped, unless another Entry has taken this one's place.
// It is for after the context of Run has ended, and does not block: Publisher.Wait does.
func (e *Entry) Stop() {
	if e == nil {
		return
	}
	p := e.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[e.key] != e || !p.stored.HasSynced() { // it never syncs without the CRD or the rights
		return
	}
	p.lastWrites.Go(func() {
		p.lastWriteSlots <- struct{}{}
		defer func() { <-p.lastWriteSlots }()
		if p.unanswered.Load() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), lastWriteTimeout)
		defer cancel()
		if err := e.markStopped(ctx); err != nil {
			p.complain(context.Background(), err)
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				p.unanswered.Store(true)
			}
		}
	})
}

// Wait returns when the objects of all stopped entries have been written, or given up on.
func (p *Publisher) Wait() { p.lastWrites.Wait() }

// markStopped leaves alone an object that a controller with another lease has taken over. If it
// overwrites the word of our own lease's next holder, that one sees the change and writes again.
func (e *Entry) markStopped(ctx context.Context) error {
	p := e.publisher
	cached := p.cached(e.key)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// The cache no longer follows the API server, so it is good for the first try only.
		stored := cached
		if cached = nil; stored == nil {
			u, err := p.client.objects.Namespace(e.namespace).Get(ctx, e.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			stored = parse(u)
		}
		if stored.Status.Lease != p.lease {
			return nil
		}
		marked := *stored
		marked.Status = stored.Status.stopped(time.Now())
		if incidents := e.read().incidents(stored.Status); incidents != nil { // with what has yet to be written
			marked.Status.Incidents = incidents
		}
		return p.write(ctx, &marked)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
