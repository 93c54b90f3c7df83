package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var (
	ready    = lb.Answer{Status: 200}
	unready  = lb.Answer{Status: 500}
	stopping = lb.Answer{Status: 500, ShuttingDown: true}
	hardened = lb.Answer{Status: 401}
	starting = lb.Answer{Status: 403}
	silent   = lb.NoAnswer.Answer()
	stopped  = lb.Answer{Problem: "connection refused"}
)

// A timeline gives a server's answer from each second on.
type timeline map[int]lb.Answer

func (l timeline) at(elapsed time.Duration) lb.Answer {
	for second := int(elapsed.Seconds()); ; second-- {
		if answer, changes := l[second]; changes {
			return answer
		}
	}
}

// resetsIn runs the agent for 80 s, and returns the seconds at which it reset connections.
func resetsIn(t *testing.T, own, other timeline) (seconds []int) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 80*time.Second)
		defer cancel()
		a := agent{Options: Options{Endpoint: "vip:6443", PodLogs: dir, Log: slog.New(slog.DiscardHandler)}}
		a.sample = func(ctx context.Context, address, _ string, _ int) []lb.Answer {
			answers := []lb.Answer{own.at(time.Since(start))}
			if address == a.Endpoint {
				answers = append(answers, other.at(time.Since(start)))
			}
			if slices.Contains(answers, silent) && !sleep(ctx, 3*time.Second) {
				return nil
			}
			return answers
		}
		a.reset = func(uint16) (int, error) {
			seconds = append(seconds, int(time.Since(start).Seconds()))
			return 1, nil
		}
		if err := a.run(ctx); err != nil {
			t.Error(err)
		}
	})
	return seconds
}

func TestWhenAFailingServerLosesItsClients(t *testing.T) {
	well := timeline{0: ready}
	for name, test := range map[string]struct {
		own, other timeline
		want       []int
	}{
		"it loses etcd":                      {timeline{0: ready, 10: silent, 50: ready}, well, []int{22, 34, 46}},
		"it answers 500":                     {timeline{0: ready, 10: unready, 30: ready}, well, []int{22}},
		"its etcd stalls or restarts":        {timeline{0: ready, 10: silent, 18: unready, 21: ready}, well, nil},
		"again and again":                    {timeline{0: ready, 10: unready, 20: ready, 24: unready, 34: ready}, well, nil},
		"quorum is lost":                     {timeline{0: ready, 10: silent, 55: ready}, timeline{0: ready, 10: silent, 55: ready}, nil},
		"and it is the last to recover":      {timeline{0: ready, 10: silent, 60: ready}, timeline{0: ready, 10: silent, 52: ready}, nil},
		"or does not recover":                {timeline{0: ready, 10: unready}, timeline{0: ready, 10: unready, 60: ready}, []int{72}},
		"it is the only one":                 {timeline{0: ready, 10: silent}, timeline{0: ready, 10: silent}, nil},
		"the endpoint is out of reach":       {timeline{0: ready, 10: unready}, timeline{0: silent}, nil},
		"a cold start":                       {timeline{0: starting, 4: unready, 50: ready}, well, nil},
		"a slow restart":                     {timeline{0: ready, 10: stopped, 14: silent, 20: starting, 24: unready, 60: ready}, well, nil},
		"a long shutdown delay":              {timeline{0: ready, 10: stopping, 70: stopped}, well, nil},
		"a fault after a restart":            {timeline{0: ready, 10: stopped, 14: ready, 20: unready, 40: ready}, well, []int{32}},
		"a refusal does not show readiness":  {timeline{0: ready, 10: unready}, timeline{0: hardened}, nil},
		"nor does a stopping server qualify": {timeline{0: ready, 10: unready}, timeline{0: stopping}, nil},
	} {
		if got := resetsIn(t, test.own, test.other); !slices.Equal(got, test.want) {
			t.Errorf("%s: reset at %v, want %v", name, got, test.want)
		}
	}
}

func TestANodeWhereResetsFailSaysWhy(t *testing.T) {
	for cause, mention := range map[error]string{syscall.EOPNOTSUPP: "CONFIG_INET_DIAG_DESTROY", syscall.EPERM: "NET_ADMIN", nil: "CONFIG_INET_TCP_DIAG"} {
		if err := explainReset(0, errors.Join(cause)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%v: got %v", cause, err)
		}
	}
}

func TestTheEndpointComesFromKubeadm(t *testing.T) {
	for text, want := range map[string]string{
		"kind: ClusterConfiguration\ncontrolPlaneEndpoint: 10.6.0.5:6443\n": "10.6.0.5:6443",
		"controlPlaneEndpoint: '[fd00::5]:443'\r\n":                         "[fd00::5]:443",
		"controlPlaneEndpoint: api.example":                                 "api.example",
		"kind: ClusterConfiguration":                                        "",
	} {
		path := filepath.Join(t.TempDir(), "ClusterConfiguration")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := EndpointIn(path); got != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	if got, err := EndpointIn(filepath.Join(t.TempDir(), "absent")); got != "" || err != nil {
		t.Errorf("with no file: %q, %v", got, err)
	}
}
