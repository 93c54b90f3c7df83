package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Election names a Lease and says how to hold it.
type Election struct {
	Namespace, Name                           string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

var errLostLease = errors.New("lost the leader's lease")

// Hold waits for the Lease and then runs work. When ctx ends it keeps the Lease until work has returned.
//
// When the Lease cannot be renewed, nobody else can take it either, most likely. So work
// goes on until another holder is seen, and holding hears of each loss and return.
func (e Election) Hold(ctx context.Context, cfg *rest.Config, work func(context.Context) error, holding func(bool)) error {
	lock, err := e.lock(cfg)
	if err != nil {
		return err
	}
	terms, holders := make(chan context.Context), make(chan string)
	candidacy, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		// No ReleaseOnCancel: it also gives the Lease away when a renewal has failed.
		Lock: lock, LeaseDuration: e.LeaseDuration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { send(candidacy, terms, term) },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(holder string) { send(candidacy, holders, holder) },
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		for candidacy.Err() == nil {
			elector.Run(candidacy)
		}
	}()
	defer func() {
		resign()
		<-resigned
		if elector.IsLeader() {
			release(lock)
		}
	}()

	working, stop := context.WithCancel(ctx)
	defer stop()
	var (
		standingBy = ctx.Done()
		termOver   <-chan struct{}
		worked     chan error
	)
	for {
		select {
		case <-standingBy:
			return nil
		case term := <-terms:
			termOver = term.Done()
			holding(true)
			if worked == nil {
				standingBy, worked = nil, make(chan error, 1)
				go func() { worked <- work(working) }()
			}
		case <-termOver:
			termOver = nil
			holding(false)
		case holder := <-holders:
			// Callbacks come in no fixed order, so this may be old news of the leader before us.
			if worked != nil && holder != "" && holder != lock.Identity() && !elector.IsLeader() {
				holding(false)
				stop()
			}
		case err := <-worked:
			if err != nil || ctx.Err() != nil {
				return err
			}
			return errLostLease
		}
	}
}

func (e Election) lock(cfg *rest.Config) (*resourcelock.LeaseLock, error) {
	// One slow request must not use up the whole time there is to renew.
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout = max(e.RenewDeadline/2, time.Second)
	leases, err := coordination.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only a hint for people: the UUID makes the identity unique
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}

// release hands the Lease on, if it is still ours. If that fails, the Lease runs out by itself.
func release(lock resourcelock.Interface) {
	ctx := context.Background() // the client has a timeout
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		_ = lock.Update(ctx, *record)
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
