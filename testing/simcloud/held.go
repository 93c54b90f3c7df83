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
	"github.com/lbhealth/lbhealth/testing/wait"
)

// askTakes is how long a held connection waits for an answer.
const askTakes = 10 * time.Minute

// etcdCheckTakes is how long kube-apiserver needs to find that it has lost etcd.
const etcdCheckTakes = 2 * time.Second

// Dial models probe.Dial on the API port. HAProxy passes the connection on to the next member: at once from a closed port,
// and after its connect timeout from a vanished host. It stays with its server when that is ejected, and is closed when the server's port is.
func (l *LoadBalancer) Dial(ctx context.Context, timeout time.Duration) apiprobe.Dialled {
	d, takes := apiprobe.Dialled{Failure: lb.ConnectionClosed.Answer()}, time.Duration(0)
	late := lb.NoAnswer
	l.locked(func(s *State) {
		if s.amphoraDown {
			takes, late = Forever, lb.NoConnection
			return
		}
		for _, m := range s.Pool().candidates() {
			switch {
			case m.Answer == Dropped && !s.isOVN():
				takes += s.Pool().Listener.ConnectTimeout
			case m.Answer == Dropped:
				takes, late = Forever, lb.NoConnection
			case m.Answer == Frozen:
				takes = Forever
			case m.Answer != Refused:
				held := &held{balancer: l, member: m, restarts: m.restarts, failovers: s.failovers, closed: make(chan struct{})}
				d = apiprobe.Dialled{Held: held, Certificate: s.certificateOf(m)}
			}
			if m.Answer.connects() || s.isOVN() {
				return
			}
		}
	})
	if takes > 0 && (wait.Sleep(ctx, min(takes, timeout)) != nil || takes > timeout) {
		return apiprobe.Dialled{Failure: late.Answer()}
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
	// restarts and failovers are the member's count and the load balancer's when the connection was made.
	restarts, failovers int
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
			return lb.ConnectionClosed.Answer()
		case <-time.After(250 * time.Millisecond):
		}
	}
	return lb.NoAnswer.Answer()
}

func (h *held) try(path string) (answer lb.Answer, answered bool) {
	h.balancer.locked(func(s *State) {
		m := h.member
		answer, answered = m.Answer.toClient(path), m.Answer != Frozen && m.Answer != Dropped
		switch {
		case s.amphoraDown:
			answered = false
		case s.failovers != h.failovers:
			answer, answered = lb.ConnectionClosed.Answer(), true
		case m.Answer == Refused || m.restarts != h.restarts:
			answer = lb.ConnectionClosed.Answer()
		}
	})
	return answer, answered
}

func (h *held) Close() { h.closing.Do(func() { close(h.closed) }) }
