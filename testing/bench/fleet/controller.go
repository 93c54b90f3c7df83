package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// controller is one run of lbhealth.
type controller struct {
	*binary.Process
	metricsAddress string
	// profilerAddress is served only by the build that -profile makes.
	profilerAddress string
	started         time.Time
}

// startController runs lbhealth, and scrapes it as Prometheus would for as long as it lives.
func (b *bench) startController(ctx context.Context, flags ...string) error {
	address, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return err
	}
	profiler, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return err
	}
	args := []string{
		"run", "--kubeconfig", b.kubeconfig, "--config", b.configPath, "--allowed-cloud-hosts", "127.0.0.1",
		"--metrics-bind-address", address, "--health-probe-bind-address", "0",
		// A long lease lets a stall of the machine show in the figures, where a lost one would end the run.
		"--leader-elect", "--leader-elect-lease-duration", "3m", "--leader-elect-renew-deadline", "2m",
	}
	if !b.watch {
		args = append(args, "--watch-members=false")
	}
	p, err := binary.Command{Path: b.binary, Args: append(args, flags...), Env: []string{"LBHEALTH_PROFILER=" + profiler, "GOGC="}}.Start(ctx)
	if err != nil {
		return err
	}
	c := &controller{Process: p, metricsAddress: address, profilerAddress: profiler, started: time.Now()}
	b.controller = c
	go func() {
		for ticks := time.Tick(scrapeEvery); ; {
			select {
			case <-p.Done():
				return
			case <-ticks:
				_, _ = c.scrape(ctx) // only its cost matters
			}
		}
	}()
	return nil
}

func (b *bench) stopController() {
	if b.controller != nil {
		b.controller.Kill()
	}
}

func (c *controller) scrape(ctx context.Context, names ...string) (binary.Metrics, error) {
	return binary.Scrape(ctx, c.metricsAddress, names...)
}

// await asks done after each pause until it says yes, the time is up, or lbhealth has ended.
func (c *controller) await(ctx context.Context, what string, pause, limit time.Duration, done func() (bool, error)) error {
	if err := wait.Sleep(ctx, pause); err != nil {
		return err
	}
	return wait.Pace{Pause: pause, Limit: limit}.Until(ctx, what, func() (bool, error) {
		select {
		case <-c.Done():
			return false, fmt.Errorf("lbhealth ended with code %d", c.Wait().Code)
		default:
			return done()
		}
	})
}

// lastWarnings is the end of the log, less the routine lines, to follow an error message.
func (c *controller) lastWarnings() string {
	if c == nil {
		return ""
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(c.Logs())), func(l string) bool { return strings.Contains(l, `"level":"INFO"`) })
	return "\n" + strings.Join(lines[max(0, len(lines)-10):], "")
}

func (c *controller) linesAbout(of *cluster) string {
	name := fmt.Sprintf(`"cluster":"%s/%s"`, of.objects.Namespace, of.objects.Name)
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(c.Logs())), func(l string) bool { return !strings.Contains(l, name) }), "")
}
