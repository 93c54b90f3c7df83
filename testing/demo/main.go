// Command demo shows what lbhealth does for a cluster's clients. It breaks one of
// three API servers before and after `lbhealth apply`, and sets what `lbhealth run`
// measured beside what clients saw. The binary is the real one; the cloud and the
// servers are stand-ins.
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
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

const (
	outageLength = 18 * time.Second
	heartbeat    = time.Second
	changeTime   = time.Second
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
	fmt.Printf(`lbhealth demo (a minute and a half)

The lbhealth binary is the real one. The OpenStack cloud and the three API servers
are stand-ins on loopback; the load balancer really probes and proxies them. Its
heartbeat is %s, where Octavia's is 10s, and a change takes it %s. Clients make
%d requests a second, each on a new connection, and never retry.

Building lbhealth...
`, heartbeat, changeTime, requestRate)
	if _, err := binary.Path(); err != nil {
		return err
	}
	s, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer s.close()

	fmt.Printf("\n1. With CAPO's default monitor, and lbhealth run only observing, one server loses etcd for %s.\n", outageLength)
	observer, err := s.startController(ctx, "observe")
	if err != nil {
		return err
	}
	before, err := s.breakMember(ctx, observer)
	if err != nil {
		return err
	}
	observer.Stop()

	fmt.Print("\n2. lbhealth apply, under traffic. It watches the new probe before it trusts it.\n\n")
	if err := s.apply(ctx); err != nil {
		return err
	}

	fmt.Printf("\n3. With lbhealth run enforcing, the same server loses etcd for %s again.\n", outageLength)
	enforcer, err := s.startController(ctx, "enforce")
	if err != nil {
		return err
	}
	after, err := s.breakMember(ctx, enforcer)
	if err != nil {
		return err
	}
	printSideBySide(os.Stdout, before, after)
	return printRecovery(ctx, enforcer)
}

// outage is one fault of a member, as clients saw it and as lbhealth measured it.
type outage struct {
	monitor  string
	start    time.Time
	requests traffic.Timeline
	// inRotation is the value of inRotationMetric, in seconds.
	inRotation float64
}

const inRotationMetric = "lbhealth_last_bad_member_in_rotation_seconds"

func (s *stage) breakMember(ctx context.Context, c *controller) (o outage, err error) {
	o = outage{monitor: s.balancer.State().Pool().Monitor.String(), start: time.Now()}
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
	fmt.Printf("   %s requests failed.\n", o.total())
	if err := s.servers[0].Set(member.Ready); err != nil {
		return o, err
	}
	o.inRotation, err = c.measured(ctx, inRotationMetric)
	return o, err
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
