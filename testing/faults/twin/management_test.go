package twin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// apiTimeout is how long capo.Client waits for a management API that hangs.
const apiTimeout = 30 * time.Second

// settings are what people have set in the management cluster.
type settings struct {
	paused, observe, disabled, badProfile, probeTCP bool
	secret                                          secretState
}

type secretState string

const (
	secretGood      secretState = "the Secret is good"
	secretMissing   secretState = "the Secret is missing"
	secretMalformed secretState = "the Secret is malformed"
	identityDenied  secretState = "the identity is denied"
)

func (s secretState) unusable() bool { return s == secretMissing || s == secretMalformed }

func (w *world) apiIsUp() bool { return !w.apiAway }

// edit waits for the management API, since people cannot do without it either.
func (w *world) edit(what string, change func(*settings)) {
	w.when(w.apiIsUp, func() {
		w.upset(what)
		secret := w.settings.secret
		change(&w.settings)
		if w.settings.secret == secret { // nothing watches Secrets
			w.revision++
			w.publish()
		}
	})
}

// publish tells the watch that the cluster has changed. w.mu is held.
func (w *world) publish() {
	select {
	case w.process.changed <- struct{}{}:
	default:
	}
}

// cluster is what capo.Client would make of the objects. w.mu is held.
func (w *world) cluster() capo.Cluster {
	c := w.ours.Object()
	c.Object = corev1.ObjectReference{Namespace: c.Namespace, Name: c.Name, UID: "uid", ResourceVersion: strconv.Itoa(w.revision)}
	c.Paused, c.Annotations, c.Machines = w.settings.paused, map[string]string{}, nil // the Machines below trail their servers
	if w.settings.disabled {
		c.Annotations["lbhealth/mode"] = "disabled"
	}
	if w.settings.observe {
		c.Annotations["lbhealth/mode"] = "observe"
	}
	if w.settings.badProfile {
		c.Annotations["lbhealth/profile"] = "unknown"
	}
	if w.settings.probeTCP {
		c.Annotations["lbhealth/probe"] = "tcp"
	}
	for _, s := range w.plane {
		if !s.gone {
			c.Machines = append(c.Machines, s.machine)
			c.Rolling = c.Rolling || s.joining || s.machine.Departing()
		}
	}
	return c
}

// source is the stand-in for one process's client of the management API.
type source struct{ *process }

func (s source) Watch(ctx context.Context, _ *slog.Logger, changed func(string, *capo.Cluster), synced func()) error {
	for listed := false; ; {
		var cluster *capo.Cluster
		s.locked(func() {
			if s.apiIsUp() {
				cluster = new(s.cluster())
			}
		})
		if cluster != nil {
			changed(cluster.Key(), cluster)
			if !listed {
				synced()
			}
			listed = true
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s source) List(ctx context.Context) ([]capo.Cluster, error) {
	c, err := s.Get(ctx, capo.Cluster{})
	if err != nil {
		return nil, err
	}
	return []capo.Cluster{c}, nil
}

func (s source) Get(ctx context.Context, c capo.Cluster) (capo.Cluster, error) {
	err := s.request(ctx, func() error {
		c = s.cluster()
		return nil
	})
	return c, err
}

func (s source) Credentials(ctx context.Context, _ capo.Cluster) (creds credentials.Credentials, err error) {
	err = s.request(ctx, func() error {
		s.hear(s.settings.secret)
		text := s.cloud.Secret(simcloud.DefaultProject)
		switch s.settings.secret {
		case secretMissing:
			return credentials.Unusable(errors.New("get Secret default/cloud: not found"))
		case identityDenied:
			return errors.New("OpenStackClusterIdentity cloud: its namespaceSelector does not allow namespace default")
		case secretMalformed:
			text = []byte("clouds: [")
		}
		creds, err = simworld.ReadSecret(text)
		return err
	})
	return creds, err
}

func (s source) ApplyTiming(ctx context.Context, c capo.Cluster, timing *lb.Timing) (capo.Cluster, error) {
	err := s.request(ctx, func() error {
		if c.Object.ResourceVersion != strconv.Itoa(s.revision) {
			return capo.ErrConflict
		}
		s.ours.ApplyTiming(timing)
		s.note(s.name, fmt.Sprint("sets the spec's timings to ", s.ours.Spec.Load().Timing))
		s.writes = append(s.writes, write{action: writeSpec, by: s.process, changed: true, moment: s.now()})
		s.revision++
		s.publish()
		s.wakeCAPO(time.Second)
		c = s.cluster()
		return nil
	})
	return c, err
}

// request runs serve with w.mu held, if the management API can be reached.
func (s source) request(ctx context.Context, serve func() error) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	for pause := 10 * time.Millisecond; wait.Sleep(ctx, pause) == nil; pause = 250 * time.Millisecond {
		hangs, err := false, fmt.Errorf("%w: connection refused", capo.ErrUnavailable)
		s.locked(func() {
			hangs = s.apiAway && s.apiHangs
			if s.apiIsUp() && !s.killed {
				err = serve()
			}
		})
		if !hangs {
			return err
		}
	}
	return fmt.Errorf("%w: %w", capo.ErrUnavailable, ctx.Err())
}
