package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// controller is one `lbhealth run`.
type controller struct {
	*binary.Process
	metricsAddress string
}

// startController returns once the controller watches every server, and has seen the endpoint serve.
func (s *stage) startController(ctx context.Context, mode string) (*controller, error) {
	address, err := binary.FreeAddress()
	if err != nil {
		return nil, err
	}
	config, err := s.writeFile(mode+".yaml", fmt.Appendf(nil, "version: 1\ndefaults: {mode: %s}\n", mode))
	if err != nil {
		return nil, err
	}
	process, err := s.command("run", "--config", config, "--poll-interval", "1s",
		"--metrics-bind-address", address, "--health-probe-bind-address", "0").Start(ctx)
	if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, func() { process.Kill() })
	c := &controller{process, address}
	_, err = c.await(ctx, "lbhealth run to watch every server", func(m binary.Metrics) bool {
		return int(m.Sum("lbhealth_watched_members")) == len(s.servers) && m.Sum("lbhealth_endpoint_state", `state="up"`) > 0
	})
	return c, err
}

// measured waits for a series to be above zero, and returns its value.
func (c *controller) measured(ctx context.Context, name string, labels ...string) (float64, error) {
	metrics, err := c.await(ctx, name, func(m binary.Metrics) bool { return m.Sum(name, labels...) > 0 })
	return metrics.Sum(name, labels...), err
}

// await returns the first scrape that is as wanted.
func (c *controller) await(ctx context.Context, what string, wanted func(binary.Metrics) bool) (metrics binary.Metrics, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = cloudapi.Poll(ctx, what, func() (bool, error) {
		select {
		case <-c.Done():
			return false, fmt.Errorf("it exited with %d", c.Wait().Code)
		default:
		}
		metrics, _ = binary.Scrape(ctx, c.metricsAddress) // it may not be listening yet
		return wanted(metrics), nil
	})
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, c.Logs())
	}
	return metrics, nil
}
