package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// settleFor leaves time for the writes that lbhealth makes only after it has watched a cluster for a while.
	settleFor = time.Minute
	// quietFor is how long lbhealth must have written nothing before the fault.
	quietFor = 20 * time.Second
	// unreadyAfter is when Cluster API notices a vanished machine: Kubernetes' grace period for a silent node.
	unreadyAfter = 40 * time.Second
	// emptiedInZoneLoss is how many pools lose their other members too.
	emptiedInZoneLoss = 8
)

// tuned is the monitor that lbhealth's defaults ask for.
var tuned = lb.Settings{
	Probe:  lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200,401"},
	Timing: lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2},
}

// outage is a scenario in which a fault hits many clusters of one cloud together.
type outage struct {
	name                 string
	projects, perProject int
	// prepare does what comes before the pools empty, and returns the clusters whose pools are to.
	prepare func(context.Context, *world) ([]*cluster, error)
	// target is the longest that any pool may stay empty.
	target time.Duration
}

var outages = []outage{
	{"mass-4-projects", 4, 50, everyCluster, time.Minute},
	{"mass-200-projects", 200, 1, everyCluster, time.Minute},
	{"zone-6-projects", 6, 50, loseZone, 40 * time.Second},
	{"zone-300-projects", 300, 1, loseZone, 40 * time.Second},
}

func everyCluster(_ context.Context, w *world) ([]*cluster, error) { return w.clusters, nil }

// loseZone makes one member of every cluster vanish, and later marks its Machine unready.
// It picks clusters from all over the fleet, so that no order of handling them is favoured.
func loseZone(ctx context.Context, w *world) (picked []*cluster, err error) {
	for _, c := range w.clusters {
		c.balancer.SetAnswer(simcloud.Dropped, 0)
	}
	if err := wait.Sleep(ctx, unreadyAfter); err != nil {
		return nil, err
	}
	var marking errgroup.Group
	marking.SetLimit(8)
	for _, c := range w.clusters {
		marking.Go(func() error { return c.objects.SetMachineHealthy(ctx, c.objects.Machines[0], false) })
	}
	for i := range emptiedInZoneLoss {
		picked = append(picked, w.clusters[i*(len(w.clusters)-1)/(emptiedInZoneLoss-1)])
	}
	return picked, marking.Wait()
}

// measureOutages runs the scenarios side by side, since they mostly wait for lbhealth's rate limit.
// Each has its own management cluster, cloud and controller.
func measureOutages(ctx context.Context, o options) ([]outageFigures, error) {
	// Creating a fleet keeps the machine busy, so all are created before any is timed.
	var benches []*bench
	for _, scenario := range o.outages {
		log.Printf("%s: create", scenario.name)
		w, err := newWorld(ctx, layout{clouds: 1, projects: scenario.projects, perProject: scenario.perProject, monitor: &tuned})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", scenario.name, err)
		}
		defer w.close()
		benches = append(benches, &bench{world: w, options: o})
	}
	all := make([]outageFigures, len(o.outages))
	group, ctx := errgroup.WithContext(ctx)
	for i, scenario := range o.outages {
		group.Go(func() (err error) {
			b := benches[i]
			defer b.stopController()
			all[i], err = b.measureOutage(ctx, scenario)
			if err != nil {
				return fmt.Errorf("%s: %w%s", scenario.name, err, b.controller.lastWarnings())
			}
			return nil
		})
	}
	return all, group.Wait()
}

func (b *bench) measureOutage(ctx context.Context, scenario outage) (outageFigures, error) {
	log.Printf("%s: settle", scenario.name)
	if err := b.settle(ctx); err != nil {
		return outageFigures{}, err
	}
	log.Printf("%s: fault", scenario.name)
	picked, err := scenario.prepare(ctx, b.world)
	if err != nil {
		return outageFigures{}, err
	}
	for _, c := range picked {
		c.refuseChecks()
	}
	pools, err := b.watchPools(ctx, picked)
	if err != nil {
		return outageFigures{}, err
	}
	log.Printf("%s: end", scenario.name)
	return scenario.summarize(pools), nil
}

func (o outage) summarize(pools []poolHistory) outageFigures {
	f := outageFigures{Scenario: o.name, Clusters: o.projects * o.perProject, TargetSeconds: o.target.Seconds(), LoadAverage: loadAverage(), Failed: len(pools)}
	var empty, untilTCP []span
	for _, p := range pools {
		empty, untilTCP = append(empty, p.empty), append(untilTCP, p.untilTCP)
		if !p.firstEmpty.IsZero() {
			f.Emptied++
		}
	}
	f.LongestEmpty, f.MedianEmpty, f.LongestUntilTCP = longest(empty), medianSpan(empty), longest(untilTCP)
	return f
}

// settle starts lbhealth with its defaults, and waits until it has nothing left to do.
// A process with a raised rate limit first writes each pool's records, which would otherwise take most of the scenario's time.
func (b *bench) settle(ctx context.Context) error {
	if err := b.startOnTuned(ctx); err != nil {
		return err
	}
	b.controller.Stop()
	if err := b.startController(ctx); err != nil {
		return err
	}
	if err := b.awaitTuned(ctx, 2*time.Second); err != nil {
		return err
	}
	if err := b.awaitWatched(ctx); err != nil {
		return err
	}
	if err := wait.Sleep(ctx, settleFor); err != nil {
		return err
	}
	err := b.controller.await(ctx, "lbhealth to stop writing", time.Second, b.patience(), func() (bool, error) {
		recent := func(r simcloud.Request) bool { return r.IsWrite() && time.Since(r.At) < quietFor }
		return count(b.requests(), recent) == 0, nil
	})
	if err != nil {
		return err
	}
	for _, c := range b.clusters {
		if applied := c.balancer.State().Pool().Applied; applied == nil || *applied != tuned {
			return fmt.Errorf("%s lost its HTTPS monitor, or its timing, before the fault", c.balancer.Name)
		}
	}
	return nil
}

// refuseChecks has every member that is still there answer 403, as when the role binding that opens /readyz is removed.
// The load balancer's own checks then eject them, and its next heartbeat tells Octavia.
func (c *cluster) refuseChecks() {
	for i, m := range c.balancer.State().Pool().Members {
		if m.Answer != simcloud.Dropped {
			c.balancer.SetAnswer(simcloud.Forbidden, i)
		}
	}
}
