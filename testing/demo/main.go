// Command demo shows what lbhealth does for a cluster's clients. It breaks one of
// three API servers before and after `lbhealth apply`, and counts the failed
// requests. The binary is the real one; the cloud and the servers are stand-ins.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

const (
	outageLength = 18 * time.Second
	heartbeat    = time.Second
	// requestRate is per second. Three members take turns, so a bad one fails four of these.
	requestRate = 12
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	fmt.Printf(`lbhealth demo (a little over a minute)

The lbhealth binary is the real one. The OpenStack cloud and the three API servers
are stand-ins on loopback; the load balancer really probes and proxies them. Its
heartbeat is %s, where Octavia's is 10s. Clients make %d requests a second, each
on a new connection, and never retry.

Building lbhealth...
`, heartbeat, requestRate)
	if _, err := binary.Path(); err != nil {
		return err
	}
	s, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer s.close()

	fmt.Printf("\n1. With CAPO's default monitor, one server loses etcd for %s.\n", outageLength)
	before, err := s.breakMember(ctx)
	if err != nil {
		return err
	}
	fmt.Print("\n2. lbhealth apply, under traffic. It watches the new probe before it trusts it.\n\n")
	if err := s.apply(ctx); err != nil {
		return err
	}

	fmt.Printf("\n3. With lbhealth run measuring, the same server loses etcd for %s again.\n", outageLength)
	controller, metricsAddress, err := s.startController(ctx)
	if err != nil {
		return err
	}
	defer controller.Kill()
	after, err := s.breakMember(ctx)
	if err != nil {
		return err
	}
	printSideBySide(os.Stdout, before, after)
	if err := printRecovery(ctx, metricsAddress); err != nil {
		return fmt.Errorf("%w\n%s", err, controller.Logs())
	}
	return nil
}

// outage is what clients saw while a member was broken.
type outage struct {
	monitor  string
	start    time.Time
	requests traffic.Timeline
}

func (s *stage) breakMember(ctx context.Context) (outage, error) {
	o := outage{monitor: s.balancer.State().Pool().Monitor.String(), start: time.Now()}
	if err := s.servers[0].Set(member.NotReady); err != nil {
		return o, err
	}
	stream := s.startTraffic(ctx)
	select {
	case <-time.After(outageLength):
	case <-ctx.Done():
	}
	o.requests = stream.Stop()
	if err := ctx.Err(); err != nil {
		return o, err
	}
	fmt.Printf("   %d of %d requests failed.\n", len(o.requests.Failures()), len(o.requests))
	return o, s.servers[0].Set(member.Ready)
}

func (s *stage) apply(ctx context.Context) error {
	stream := s.startTraffic(ctx)
	defer stream.Stop()
	process, err := s.command("apply").Start(ctx)
	if err != nil {
		return err
	}
	result := follow(process)
	if result.Code != 0 {
		return fmt.Errorf("lbhealth apply exited with %d", result.Code)
	}
	requests := stream.Stop()
	fmt.Printf("\n   %d of %d requests failed meanwhile.\n", len(requests.Failures()), len(requests))
	return nil
}

// follow prints a command's progress as it comes, and then its output.
func follow(process *binary.Process) binary.Result {
	printed := 0
	quote := func(text string) (length int) {
		for line := range strings.Lines(text) {
			if strings.HasSuffix(line, "\n") {
				fmt.Print("   | ", line)
				length += len(line)
			}
		}
		return length
	}
	for {
		select {
		case <-time.After(100 * time.Millisecond):
			printed += quote(process.Logs()[printed:])
		case <-process.Done():
			result := process.Wait()
			quote(result.Stderr[printed:] + result.Stdout)
			return result
		}
	}
}

// startController returns once the controller has seen the load balancer healthy.
func (s *stage) startController(ctx context.Context) (*binary.Process, string, error) {
	address, err := binary.FreeAddress()
	if err != nil {
		return nil, "", err
	}
	process, err := s.command("run", "--poll-interval", "1s", "--endpoint-probe-interval", "100ms",
		"--metrics-bind-address", address, "--health-probe-bind-address", "127.0.0.1:0").Start(ctx)
	if err != nil {
		return nil, "", err
	}
	err = cloudapi.Poll(ctx, "lbhealth run to start", func() (bool, error) {
		select {
		case <-process.Done():
			return false, fmt.Errorf("it ended with %s", process.Wait())
		default:
		}
		metrics, _ := binary.Scrape(ctx, address) // it may not be listening yet
		return metrics.Sum("lbhealth_cluster_state", `state="Tuned"`) > 0 && metrics.Sum("lbhealth_endpoint_state", `state="up"`) > 0, nil
	})
	if err != nil {
		process.Kill()
	}
	return process, address, err
}
