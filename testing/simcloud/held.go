package simcloud

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	apiprobe "github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/internal/wait"
)

// The limits of probe.Dial and of its connections.
const dialTakes, askTakes = 3 * time.Second, 10 * time.Minute

// etcdCheckTakes is how long kube-apiserver needs to find that it has lost etcd.
const etcdCheckTakes = 2 * time.Second

// Dial models probe.Dial on the API port. As through HAProxy, the connection stays with
// its server when that is ejected, and is closed when the server's port is.
func (l *LoadBalancer) Dial(ctx context.Context) apiprobe.Dialled {
	d, hangs := apiprobe.Dialled{Problem: lb.ConnectionClosed}, false
	l.locked(func(s *State) {
		for _, m := range s.Pool().candidates() {
			hangs = m.Answer == Frozen || m.Answer == Dropped
			if m.Answer.connects() && !hangs {
				held := &held{balancer: l, member: m, restarts: m.restarts, closed: make(chan struct{})}
				d = apiprobe.Dialled{Held: held, Certificate: s.certificateOf(m)}
			}
			if m.Answer != Refused || s.isOVN() {
				return
			}
		}
	})
	if hangs {
		_ = wait.Sleep(ctx, dialTakes) // it has failed either way
		d.Problem = lb.NoAnswer
	}
	return d
}

// certificateOf names the member's own address, as kubeadm's does, or all of them, as k3s's does.
func (s *State) certificateOf(m *Member) lb.Certificate {
	c := lb.Certificate{Digest: cmp.Or(s.certificate, m.ID)}
	for _, other := range s.Pool().Members {
		if other == m || s.certificate != "" {
			c.Addresses = append(c.Addresses, other.Address)
			c.Names = append(c.Names, strings.TrimPrefix(other.Name, s.Pool().Name+"-"))
		}
	}
	return c
}

type held struct {
	balancer *LoadBalancer
	member   *Member
	// restarts is the member's count when the connection was made.
	restarts int
	// passed is set if the last answer was 200.
	passed  bool
	closed  chan struct{}
	closing sync.Once
}

func (h *held) Ask(path string) lb.Answer {
	for began := time.Now(); time.Since(began) < askTakes; {
		answer, answered := h.try(path)
		checking := answer.Checks != "" && h.passed && time.Since(began) < etcdCheckTakes
		if answered && !checking {
			h.passed = answer.Status == http.StatusOK
			return answer
		}
		select {
		case <-h.closed:
			return lb.Answer{Problem: lb.ConnectionClosed}
		case <-time.After(250 * time.Millisecond):
		}
	}
	return lb.Answer{Problem: lb.NoAnswer}
}

func (h *held) try(path string) (answer lb.Answer, answered bool) {
	h.balancer.locked(func(*State) {
		m := h.member
		answer, answered = m.Answer.toClient(path), m.Answer != Frozen && m.Answer != Dropped
		switch {
		case m.Answer == Refused || m.restarts != h.restarts:
			answer = lb.Answer{Problem: lb.ConnectionClosed}
		case m.Answer == NotReady && answer.Status == http.StatusInternalServerError:
			answer.Checks = "etcd"
		}
	})
	return answer, answered
}

func (h *held) Close() { h.closing.Do(func() { close(h.closed) }) }
