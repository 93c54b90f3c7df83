package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// bench takes one fleet through the phases, and collects their figures.
type bench struct {
	*world
	options
	figures
	controller *controller
}

// phase is one step of a fleet's run. Each starts from where the last left the fleet.
type phase struct {
	name string
	run  func(context.Context) error
}

func (b *bench) phases() []phase {
	rest := []phase{{"connect", b.awaitWatched}, {"settle", b.awaitObjects}, {"rest", b.atRest}}
	if b.profileDir != "" {
		rest = append(rest, phase{"profile", b.saveProfiles})
	}
	first := phase{"converge", b.converge}
	if b.startTuned {
		first = phase{"start", b.startOnTuned}
	}
	if b.restOnly {
		return append([]phase{first}, rest...)
	}
	return slices.Concat(
		[]phase{first, {"stop", b.stop}, {"restart", b.restart}},
		rest,
		[]phase{{"idle", b.whileIdle}, {"hang", b.whileHung}, {"roll-out", b.whileRollingOut}},
	)
}

// patience bounds a phase that handles every cluster. The trial slots alone give each conversion 0.6 s.
func (b *bench) patience() time.Duration {
	return 5*time.Minute + time.Duration(len(b.clusters))*900*time.Millisecond
}

func (b *bench) awaitTuned(ctx context.Context, pause time.Duration) error {
	done := 0
	err := b.controller.await(ctx, "every cluster to be Tuned", pause, b.patience(), func() (bool, error) {
		m, err := b.controller.scrape(ctx, "lbhealth_cluster_state", "lbhealth_monitor_replacements_total")
		if err != nil {
			log.Printf("trying again: %v", err)
			return false, nil
		}
		if m.Sum("lbhealth_monitor_replacements_total", `result="rolled_back"`) > 0 {
			return false, errors.New("a trial was rolled back; if the machine is so busy that endpoint probes time out, lower -converge-trials")
		}
		done = int(m.Sum("lbhealth_cluster_state", `state="Tuned"`))
		return done == len(b.clusters), nil
	})
	if err != nil {
		return fmt.Errorf("%d are Tuned: %w", done, err)
	}
	return nil
}

// converge takes every cluster from CAPO's TCP monitor to HTTPS, with raised limits.
func (b *bench) converge(ctx context.Context) error {
	writes, err := b.countWrites(ctx)
	if err != nil {
		return err
	}
	if err := b.startController(ctx, "--max-trials", strconv.Itoa(b.trials), "--cloud-qps", strconv.Itoa(b.qps)); err != nil {
		return err
	}
	// A scrape of a large fleet is work for the controller, so there are no more than Prometheus would make.
	if err := b.awaitTuned(ctx, scrapeEvery); err != nil {
		return err
	}
	for _, c := range b.clusters {
		if m := c.balancer.State().Pool().Monitor; m == nil || m.Type != lb.HTTPS {
			return fmt.Errorf("%s is reported Tuned, but its monitor is %s", c.balancer.Name, m)
		}
	}
	used, err := usageOf(b.controller.PID())
	if err != nil {
		return err
	}
	requests := b.requests()
	slot, end := trialSlots(requests)
	f := &b.Converge
	f.MaxTrials, f.CloudQPS, f.PeakMiB, f.CPUSeconds = b.trials, b.qps, used.peakMiB, used.cpuSeconds
	f.Seconds, f.SlotSeconds = end.Sub(b.controller.started).Seconds(), median(slot)
	f.RequestsPerCluster = float64(count(requests, isOctavia)) / float64(b.Clusters)
	perCloud := float64(b.Clusters / cloudCount)
	f.CalculatedByTrials, f.CalculatedByRate = perCloud*f.SlotSeconds/defaultTrials, perCloud*f.RequestsPerCluster/defaultQPS
	if f.Writes, err = writes(); err == nil && (f.Writes.Octavia == 0 || f.Writes.Kubernetes == 0) {
		err = errors.New("the fleet converged with no write counted, so later counts of 0 would prove nothing")
	}
	return err
}

// trialSlots returns for how many seconds each cluster held a trial slot, and when the last gave its up.
// It holds one for its test scout, and again from the write that opens its trial.
func trialSlots(requests []simcloud.Request) (seconds []float64, end time.Time) {
	type key struct{ project, balancer string } // ids repeat from cloud to cloud
	writes := map[key][]simcloud.Request{}
	for _, r := range requests {
		if k := (key{r.Project, r.LoadBalancerID}); r.Changed {
			writes[k] = append(writes[k], r)
		}
	}
	for _, w := range writes {
		last := w[len(w)-1].At
		scout := slices.IndexFunc(w, func(r simcloud.Request) bool { return r.Method == http.MethodDelete })
		swap := slices.IndexFunc(w, func(r simcloud.Request) bool {
			return r.Method == http.MethodDelete && strings.Contains(r.Route, "healthmonitors")
		})
		if scout > 0 && swap > scout {
			seconds = append(seconds, (w[scout].At.Sub(w[scout-1].At) + last.Sub(w[swap-1].At)).Seconds())
		}
		if last.After(end) {
			end = last
		}
	}
	return seconds, end
}

// stop ends the controller with SIGTERM, once it has nothing left to write.
func (b *bench) stop(ctx context.Context) error {
	if err := b.awaitObjects(ctx); err != nil {
		return err
	}
	b.controller.Stop()
	return nil
}

// restart starts lbhealth at its default limits, and lets it read the whole fleet.
func (b *bench) restart(ctx context.Context) error {
	writes, err := b.countWrites(ctx)
	if err != nil {
		return err
	}
	if b.Restart.Stopped, err = b.stoppedObjects(ctx); err != nil {
		return err
	}
	if err := b.startController(ctx); err != nil {
		return err
	}
	awaitReadings := func(n int) error {
		return b.controller.await(ctx, "the clusters to be read", 250*time.Millisecond, b.patience(), func() (bool, error) {
			read := 0
			for _, c := range b.clouds {
				read += c.Counts()["GET pools/ID"]
			}
			return read >= n, nil
		})
	}
	if err := awaitReadings(b.Clusters / 2); err != nil {
		return err
	}
	// The second token lifetime starts now, when the most requests are under way to be refused together.
	for _, c := range b.clouds {
		c.ExpireTokens()
	}
	if err := awaitReadings(b.Clusters); err != nil {
		return err
	}
	if err := b.awaitTuned(ctx, 500*time.Millisecond); err != nil {
		return err
	}
	f := &b.Restart
	f.Seconds = time.Since(b.controller.started).Seconds()
	for _, c := range b.clouds {
		f.BusiestSecond = max(f.BusiestSecond, c.arrivals.busiestSecond(b.controller.started))
	}
	reading := func(r simcloud.Request) bool {
		return isOctavia(r) && r.Status == http.StatusOK && r.Route != routeList && r.Route != "GET /"
	}
	f.RequestsPerReading = float64(count(b.requests(), reading)) / float64(b.Clusters)
	b.countTokens()
	f.Writes, err = writes()
	return err
}

// countWrites forgets the requests so far, and returns a function that counts the writes from now on.
func (b *bench) countWrites(ctx context.Context) (func() (writeCount, error), error) {
	before, err := b.kubernetesWrites(ctx)
	b.forgetRequests()
	return func() (writeCount, error) {
		after, err := b.kubernetesWrites(ctx)
		return writeCount{Octavia: count(b.requests(), simcloud.Request.IsWrite), Kubernetes: after - before}, err
	}, err
}

// countTokens adds this phase's logins. Each project has one credential.
func (b *bench) countTokens() {
	if b.Tokens == nil {
		b.Tokens = map[string]int{}
	}
	for _, r := range b.requests() {
		if r.Route == simcloud.RouteToken {
			b.Tokens[r.Project]++
		}
	}
}

func isOctavia(r simcloud.Request) bool { return !r.IsKeystone() }

func count(requests []simcloud.Request, matches func(simcloud.Request) bool) (n int) {
	for _, r := range requests {
		if matches(r) {
			n++
		}
	}
	return n
}
